"""spec-kit's tasks.md: `- [ ] T001 [P] [US1] Title`, run from top to bottom."""

import re
from collections import defaultdict
from pathlib import PurePath

from fsm.imports._dependency_lines import ID, TO, DependencyLines
from fsm.imports._drafts import Draft, Drafts, Key, one_line
from fsm.imports._outline import TICKS, Block, Outline, file_name, is_struck, section_texts
from fsm.imports._records import labelled

_TAGS = r"(?:[\s*`]{0,4}\[[^\[\]]{1,20}\](?!\()){0,8}"
_TASK = re.compile(rf"(?:~~)?({_TAGS})[\s*`\[~✅]{{0,6}}({ID})[*`\]:.]{{0,4}}({_TAGS})(.*)", re.I)
_RANGE = re.compile(ID + TO + ID, re.I)
_PLAIN_ITEM = re.compile(rf"\s*(?:[-*+]|\d+[.)]) [*`]*({ID})", re.I)
_INPUT_LINE = re.compile(r"\*\*Input\b.{0,200}?specs/([\w.-]{1,200})/")


def _task_lines(outline: Outline) -> dict[Block, re.Match[str]]:
    found = {block: match for block in outline.blocks if (match := _TASK.match(block.text))}
    boxed = {match[2].upper() for block, match in found.items() if block.box is not None}
    # A heading with an id is a task too, unless it only announces tasks: "T004-T007", "T004 notes".
    return {
        block: match
        for block, match in found.items()
        if block.box is not None or not (match[2].upper() in boxed or _RANGE.match(block.text, match.start(2)))
    }


def recognises(outline: Outline) -> bool:
    tasks = _task_lines(outline)
    strays = sum(
        block.box is not None and block not in tasks and tasks.keys().isdisjoint(block.ancestors())
        for block in outline.blocks
    )
    return len(tasks) > strays


def read(outline: Outline, place: PurePath, drafts: Drafts) -> None:
    feature = _feature(outline, place)
    tasks: dict[Block, Draft] = {}
    groups: list[list[Draft]] = []
    parallel_under: tuple[Block | None] | None = None
    ticks = defaultdict(list)
    used = set()
    lines = _task_lines(outline)
    for block in outline.blocks:
        owner = next((tasks[above] for above in block.ancestors() if above in tasks), None)
        if match := lines.get(block):
            tags = re.findall(r"\[(.+?)\]", match[1] + match[3])
            draft = tasks[block] = drafts.add(_draft(block, match, tags, feature, drafts))
            draft.parent = owner.key if owner else None
            if owner is None:
                # Neighbours marked [P] under one heading may run side by side.
                here = (block.parent,) if "P" in map(str.upper, tags) else None
                if here is None or here != parallel_under:
                    groups.append([])
                groups[-1].append(draft)
                parallel_under = here
            else:
                draft.spec.append(f"Part of {owner.name}: {one_line(owner.title[:400], 200)}")
        elif owner is None:
            if block.box is not None:
                drafts.note(block.where, f"left out a checkbox with no task id: {one_line(block.text)}")
            continue
        elif block.box is None:
            owner.spec.append(f"{block.text}\n{block.prose}")
        else:
            owner.criteria.append(f"{block.text}\n{block.prose}")
            ticks[owner].append(block.box in TICKS)
        used.add(block)
    for block, draft in tasks.items():
        if block.box is None and ("✅" in block.text or (ticks[draft] and all(ticks[draft]))):
            draft.status = "done"
    _state_dependencies(outline, tasks, used, drafts)
    for block, text in section_texts(outline, list(tasks), used, drafts).items():
        tasks[block].spec += [text, labelled("Feature", feature)]
    _keep_order(groups, drafts)


def _feature(outline: Outline, place: PurePath) -> str:
    """What tells this T001 from that of another feature: at best, the folder that spec-kit made."""
    if place.parent.parent.name == "specs":
        return place.parent.name
    if found := _INPUT_LINE.search(outline.title.prose if outline.title else outline.preamble):
        return found[1]
    title = one_line(outline.title.text, 200) if outline.title else ""
    return f"{file_name(place)} {title}".strip()


def _draft(block: Block, match: re.Match[str], tags: list[str], feature: str, drafts: Drafts) -> Draft:
    title = match[4].lstrip(" :-\u2013\u2014")
    if "**" in block.text[: match.start(2)] and title.count("**") % 2:
        title = title.replace("**", "", 1)  # it closed the emphasis that began before the id
    return Draft(
        key=(feature, match[2].upper()),
        name=match[2],
        where=block.where,
        title=title,
        status="cancelled" if block.box not in TICKS and is_struck(title) else block.status(drafts),
        spec=[block.prose, labelled("Labels", ", ".join(tag for tag in tags if tag.upper() != "P"))],
    )


def _state_dependencies(outline: Outline, tasks: dict[Block, Draft], used: set[Block], drafts: Drafts) -> None:
    units = {draft.key[1]: [draft] for draft in tasks.values()}
    lines = DependencyLines(drafts, units)
    lines.read_section(outline.preamble.split("\n"))
    for block in outline.blocks:
        if block in used:
            owner = tasks[next(one for one in (block, *block.ancestors()) if one in tasks)]
            lines.read_task(owner, [owner.title if block in tasks else block.text, *block.body])
            continue
        lines.read_section(block.body)
        for line in block.body:
            if (item := _PLAIN_ITEM.match(line)) and item[1].upper() not in units:
                drafts.note(item[1], "has no checkbox, so it is no task")


def _keep_order(groups: list[list[Draft]], drafts: Drafts) -> None:
    drafts.in_order(groups)
    # Tasks nested in another start when it may start.
    root: dict[Key, int] = {draft.key: place for place, group in enumerate(groups) for draft in group}
    parts = defaultdict(list)
    for draft in drafts.by_key.values():
        if draft.parent is not None:
            root[draft.key] = root[draft.parent]
            parts[root[draft.key]].append(draft)
    for place, waiting in parts.items():
        drafts.all_wait(waiting, groups[place - 1] if place else [])
