"""A plain Markdown checklist: every checkbox is a task, and a nested one is a part of the one over it."""

import re
from collections import Counter
from hashlib import sha256
from pathlib import PurePath

from fsm.imports._dependency_lines import DependencyLines
from fsm.imports._drafts import Draft, Drafts, one_line
from fsm.imports._outline import Block, Outline, file_name, section_texts
from fsm.imports._own_ids import OwnIds
from fsm.imports.entries import words

# People move an item from "To do" to "Done", and add "(complete)" to a heading. It is the same item.
_PROGRESS = re.compile(r"\b(to do|todo|backlog|now|next|later|doing|in progress|wip|done|completed?)\b")
_ASIDE = re.compile(r"\((.+)\)")
_NOT_WANTED = re.compile(r"out of scope|not in scope|non goals|won ?t (do|fix|have)|cancell?ed|dropped")


def read(outline: Outline, place: PurePath, drafts: Drafts) -> None:
    file = file_name(place)
    paths: dict[Block | None, str] = {None: ""}
    repeats: Counter[str] = Counter()
    tasks: dict[Block, Draft] = {}
    for block in outline.blocks:
        is_task = block.box is not None
        said = words(block.text) or block.text
        if not is_task:
            said = "" if block is outline.title else " ".join(_PROGRESS.sub("", words(block.text)).split())
        above = paths[block.parent]
        paths[block] = path = sha256(f"{above}/{said}".encode(errors="replace")).hexdigest() if said else above
        if is_task and not block.text:
            drafts.note(block.where, "left out an empty checkbox")
        elif is_task:
            repeats[path] += 1
            parent = next((tasks[above] for above in block.ancestors() if above in tasks), None)
            draft = Draft(
                key=(file, f"{path[:16]}-{repeats[path]}"),
                name=_name(block),
                where=block.where,
                title=block.text,
                status=block.status(drafts),
                parent=parent.key if parent else None,
                spec=[block.prose, f"Part of: {one_line(parent.title[:400], 200)}" if parent else ""],
            )
            tasks[block] = drafts.add(draft)
    for block, draft in tasks.items():
        unwanted = next(
            (one for one in outline.headings_over(block) if _NOT_WANTED.fullmatch(words(one.text[:80]))), None
        )
        if unwanted and draft.status == "open":
            draft.status = "cancelled"
            drafts.note(draft.name, f"counts as cancelled, being under {one_line(unwanted.text)!r}")
    _state_dependencies(outline, tasks, drafts)
    for block, text in section_texts(outline, list(tasks), set(tasks), drafts).items():
        tasks[block].spec.append(text)


def _state_dependencies(outline: Outline, tasks: dict[Block, Draft], drafts: Drafts) -> None:
    ids = OwnIds(tasks)
    lines = DependencyLines(drafts, ids.units, ids.translate)
    lines.read_section(outline.preamble.split("\n"))
    for block in outline.blocks:
        if block in tasks:
            lines.read_task(tasks[block], [block.text, *block.body])
        elif block is outline.title:
            lines.read_section(block.body)
        else:
            under = ids.sections.get(block, [])
            heading = [aside[1]] if (aside := _ASIDE.search(block.text[:400])) else []
            lines.read_section([*heading, *block.body], under)


def _name(block: Block) -> str:
    said = words(block.text[:200])
    name = said if len(said) <= 40 else said[:41].rsplit(" ", 1)[0]
    return name if re.search("[a-z]", name) else f"item {block.line}"
