"""spec-kit's tasks.md: `- [ ] T001 [P] [US1] Title`, run from top to bottom."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePath

from fsm.imports._drafts import Draft, Drafts, Key, one_line
from fsm.imports._outline import TICKS, Block, Outline, file_name, section_texts
from fsm.imports._records import labelled

_ID = r"(?:TASK-|T-?)\d{1,6}[a-z]{0,2}(?:[.-]\d{1,3}[a-z]?){0,3}(?![a-z0-9_]|\.\d)"
_TAGS = r"(?:[\s*`]{0,4}\[[^\[\]]{1,20}\](?!\()){0,8}"
_TASK = re.compile(rf"(?:~~)?({_TAGS})[\s*`\[~✅]{{0,6}}({_ID})[*`\]:.]{{0,4}}({_TAGS})(.*)", re.I)
_TO = r" ?(?:[-\u2013~]|\.\.|to|through) ?"
_RANGE = re.compile(_ID + _TO + _ID, re.I)
_SPAN = re.compile(rf"({_ID})(?:{_TO}({_ID}))?", re.I)
_SPANS = rf"(?:{_SPAN.pattern}(?: \([^()]{{0,80}}\))?(?:[ ,&+/]|and ){{0,4}})+"
_DEPENDS = re.compile(
    rf"(?<!not )\b(?:depends(?: on)?|dependenc(?:y|ies)|blocked by|requires)[*: ]{{1,5}}(?P<ids>{_SPANS})",
    re.I,
)
_RULE = re.compile(rf"\**(?P<subjects>{_SPANS})\** ?(?<= )(?P<verb>blocks?|depends? on) (?P<ids>{_SPANS})", re.I)
_BETWEEN_RULES = re.compile(r"[ ,;.]*(?:(?:and|but|while|then) )?", re.I)
# After a list of ids, these show that its last ones begin another clause.
_VERB = re.compile(
    r"[* ]*(?:(?P<many>depend|block|require|need|wait|follow|are)"
    r"|(?:depend|block|require|need|wait|follow)s|is|must|can|should)\b",
    re.I,
)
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
    _state_dependencies(outline, used, drafts)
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
        status=block.status(drafts),
        spec=[block.prose, labelled("Labels", ", ".join(tag for tag in tags if tag.upper() != "P"))],
    )


def _objects(found: re.Match[str]) -> tuple[str, int | None]:
    """The ids that belong to this clause, and where the next one begins: None if that cannot be told."""
    spans, start = found["ids"], found.start("ids")
    verb = _VERB.match(found.string, found.end())
    if verb is None or spans.rstrip().endswith((",", " and")):
        return spans, found.end()
    masked = re.sub(r"\([^()]*\)", lambda aside: " " * len(aside[0]), spans)
    starts = [span.start() for span in _SPAN.finditer(masked)]
    if len(starts) == 1:  # a chain: "T001 blocks T002 blocks T003"
        return spans, start
    if not verb["many"]:
        return spans[: starts[-1]], start + starts[-1]
    if masked.count(",") == 1:
        return spans[: masked.index(",")], start + masked.index(",")
    return spans[: starts[1]], None


def _rules(line: str, drafts: Drafts) -> Iterator[tuple[str, str]]:
    """Who waits and for whom, in each clause of a list item that opens with a rule."""
    at: int | None = 2
    while at is not None and line[:2] in ("- ", "* ") and (rule := _RULE.match(line, at)):
        objects, at = _objects(rule)
        yield (objects, rule["subjects"]) if rule["verb"].lower().startswith("b") else (rule["subjects"], objects)
        if at is not None and (gap := _BETWEEN_RULES.match(line, at)):
            at = gap.end()
    if at is None or (at > 2 and _SPAN.search(line, at)):
        drafts.note("Only partly understood", one_line(line, 200))


def _state_dependencies(outline: Outline, used: set[Block], drafts: Drafts) -> None:
    tasks = list(drafts.by_key.values())
    places = {draft.key[1]: place for place, draft in enumerate(tasks)}

    def ids(spans: str) -> Iterator[str]:
        for first, last in _SPAN.findall(re.sub(r"\([^()]*\)", "", spans).upper()):
            if first in places and last in places and places[first] < places[last]:
                yield from (tasks[place].key[1] for place in range(places[first], places[last] + 1))
            else:
                yield from filter(None, (first, last))

    for draft in tasks:
        for found in _DEPENDS.finditer("\n".join([draft.title, *draft.spec[:1]])):
            drafts.state(draft, ids(_objects(found)[0]))
    for line in (line for block in outline.blocks if block not in used for line in block.body):
        for waiting, blockers in _rules(line.strip(), drafts):
            for id in ids(waiting):
                if id in places:
                    drafts.state(tasks[places[id]], ids(blockers))
                else:
                    drafts.note(id, f"is no task here, so this is left out: {one_line(line)}")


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
