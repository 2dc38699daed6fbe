"""A plain Markdown checklist: every checkbox is a task, and a nested one is a part of the one over it."""

import re
from collections import Counter
from hashlib import sha256
from pathlib import PurePath

from fsm.imports._drafts import Draft, Drafts, one_line
from fsm.imports._outline import Block, Outline, file_name, section_texts
from fsm.imports.entries import words

# People move an item from "To do" to "Done", and add "(complete)" to a heading. It is the same item.
_PROGRESS = re.compile(r"\b(to do|todo|backlog|now|next|later|doing|in progress|wip|done|completed?)\b")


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
    for block, text in section_texts(outline, list(tasks), set(tasks), drafts).items():
        tasks[block].spec.append(text)


def _name(block: Block) -> str:
    said = words(block.text[:200])
    name = said if len(said) <= 40 else said[:41].rsplit(" ", 1)[0]
    return name if re.search("[a-z]", name) else f"item {block.line}"
