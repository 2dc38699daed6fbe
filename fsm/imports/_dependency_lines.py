"""Who waits for whom, as a Markdown plan says it in words. What looks like a dependency and is not read gets a note."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

from fsm.imports._drafts import Draft, Drafts, one_line

ID = r"(?:TASK-|T-?)\d{1,6}[a-z]{0,2}(?:[.-]\d{1,3}[a-z]?){0,3}(?![a-z0-9_]|\.\d)"
TO = r" ?(?:[-\u2013~]|\.\.|to|through) ?"
MAX_LINE = 2_000
_SPAN = re.compile(rf"(?<![a-z0-9])({ID})(?:{TO}({ID}))?", re.I)
_SPANS = rf"(?:{_SPAN.pattern}(?: \([^()]{{0,80}}\))?(?:[ ,&+/|]|and ){{0,4}})+"
_MUST = r"(?:(?:must|should|has to|have to|needs? to) )?"
_SURELY_WAITS = r"depends? (?:up)?on|dependent on|blocked (?:by|on)|waits? (?:for|on)|waiting (?:for|on)"
_WAITS = rf"{_SURELY_WAITS}|requires?|needs?|after"
_BLOCKS = r"(?:un)?blocks?|before|precedes?"
_FIELD = r"depends|dependenc(?:y|ies)|deps?|prereq(?:uisite)?s?|blockers?"
_FILLER = (
    rf"(?:(?:is|are|all|both) )?{_MUST}(?:(?:be )?(?:completed?|done|finish(?:ed)?|comes?|runs?|starts?|merged) )?"
)
_VERB = rf"{_FILLER}(?:(?P<blocks>{_BLOCKS})|{_WAITS}|{_FIELD})"
_OBJECTS = rf"\b[: \[]{{1,5}}(?:(?:both|all of|tasks?|completion of) )?(?P<ids>{_SPANS})"
_RULE = re.compile(rf"(?P<subjects>{_SPANS})[ :(\u2013\u2014-]{{0,3}}(?<!\w){_VERB}{_OBJECTS}", re.I)
_CLAUSE = re.compile(rf"\b{_VERB}{_OBJECTS}", re.I)
_BETWEEN_RULES = re.compile(r"[ ,;.)\]]*(?:(?:and|but|while|then) )?", re.I)
# After a list of ids, these show that its last ones begin another clause.
_NEXT_VERB = re.compile(
    r" *(?:(?P<many>depend|block|require|need|wait|follow|are)"
    r"|(?:depend|block|require|need|wait|follow)s|is|must|can|should|before|after)\b",
    re.I,
)
_DOUBT = re.compile(r"(?:\b(?:not|no|never|without|cannot|can|may|might|could|if)|n['\u2019]t)\b(?: \w+){0,2} $", re.I)
_ARROW = re.compile(r" ?(?:[-=]{1,2}>|─?[→⇒➔➜]) ?")
_NAME = (
    rf"(?!(?:{_WAITS}|{_BLOCKS}|{_FIELD}|on|by|for|not|no|never|if|unless|can|may|must|should|is|are)\b|{ID})[\w/-]+ "
)
_NAMED_IDS = re.compile(rf"(?<![\w/-])(?:{_NAME}){{1,5}}\(((?:{_SPAN.pattern}[, ]{{0,2}})+)\)", re.I)
_ANY_VERB = re.compile(rf"\b(?:{_WAITS}|{_BLOCKS}|{_FIELD})\b|{_ARROW.pattern}|←|<-", re.I)
ANNOUNCES = re.compile(
    rf"(?:\b(?:{_SURELY_WAITS})\b|(?:^|(?<=[(\[]))(?:{_FIELD}|needs|requires|after)(?=:))[: ]*", re.I
)
_NOTHING = re.compile(r"(?:none|nothing|no\b|n/a|[-\u2013\u2014]|$)", re.I)
_MARKUP = re.compile(r"^[\s>]*(?:[-*+•]|\d+[.)]) +|[*`]|(?<!\w)_+|_+(?!\w)|(?<=\])\([^()\s]*\)")

Edge = tuple[str, str]  # the ids that wait, and those that they wait for


def _objects(found: re.Match[str]) -> tuple[str, int | None]:
    """The ids that belong to this clause, and where the next one begins: None if that cannot be told."""
    spans, start = found["ids"], found.start("ids")
    verb = _NEXT_VERB.match(found.string, found.end())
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


def _rules(line: str) -> tuple[list[Edge], bool]:
    """Of a line that opens with a rule, clause by clause; and whether no id is left over."""
    edges: list[Edge] = []
    at: int | None = 0
    while at is not None and (rule := _RULE.match(line, at)):
        objects, at = _objects(rule)
        edges.append((objects, rule["subjects"]) if rule["blocks"] else (rule["subjects"], objects))
        if at is not None and (gap := _BETWEEN_RULES.match(line, at)):
            at = gap.end()
    return edges, at is not None and not _SPAN.search(line, at)


def _table_rows(lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each line, with what it says: a row under a column of dependencies says a rule."""
    verbs: dict[int, str] = {}
    for line in lines:
        cells = [_MARKUP.sub("", cell).strip() for cell in line[:MAX_LINE].strip().strip("|").split("|")]
        if not line.lstrip().startswith("|"):
            verbs = {}
        elif not verbs:
            verbs = {n: cell for n, cell in enumerate(cells) if n and re.fullmatch(_VERB, cell, re.I)}
        elif said := [f"{cells[0]} {verb} {cells[n]}" for n, verb in verbs.items() if n < len(cells)]:
            yield from ((line, rule) for rule in said)
            continue
        yield line, line


class DependencyLines:
    """`units` are what an id stands for, in the file's order. `translate` puts a text's own ids into that form."""

    def __init__(
        self,
        drafts: Drafts,
        units: Mapping[str, Sequence[Draft]],
        translate: Callable[[str, Draft | None], str] = lambda text, _: text,
    ) -> None:
        self._drafts, self._units, self._translate = drafts, units, translate
        self._names = list(units)
        self._places = {name: place for place, name in enumerate(units)}
        self._by_number = {_number(name): name for name in units}

    def _known(self, id: str) -> str:
        return id if id in self._units else self._by_number.get(_number(id), id)

    def _ids(self, spans: str) -> Iterator[str]:
        for span in _SPAN.findall(re.sub(r"\([^()]*\)", "", spans).upper()):
            first, last = map(self._known, span)
            if self._places.get(first, len(self._names)) < self._places.get(last, -1):
                yield from self._names[self._places[first] : self._places[last] + 1]
            else:
                yield from filter(None, (first, last))

    def _wait(self, waiting: Iterable[Draft], spans: str) -> None:
        for draft in waiting:
            for id in self._ids(spans):
                self._drafts.state(draft, [one.key[1] for one in self._units[id]] if id in self._units else [id])

    def _waiting(self, spans: str, line: str) -> Iterator[Draft]:
        for id in self._ids(spans):
            if id not in self._units:
                self._drafts.note(id, f"is no task here, so this is left out: {one_line(line)}")
            yield from self._units.get(id, ())

    def _plain(self, line: str, near: Draft | None) -> str:
        if _ANY_VERB.search(line, MAX_LINE) or _SPAN.search(line, MAX_LINE):
            self._note(line)
        text = self._translate(" ".join(_MARKUP.sub("", line[:MAX_LINE]).split()), near)
        return _NAMED_IDS.sub(r"\1", re.sub(rf"[\[{{]((?:{_SPAN.pattern}[, ]{{0,2}})+)[\]}}]", r"\1", text, flags=re.I))

    def _arrows(self, line: str) -> tuple[list[Edge], bool]:
        """Some draw an arrow to what comes next and some to what is needed, so only the file's order is believed."""
        steps = _ARROW.split(re.sub(r" ?\([^()]*\)", "", line.rpartition(": ")[2]).rstrip("."))
        if not all(re.fullmatch(_SPANS, step, re.I) for step in steps):
            return [], False
        places = [[self._places.get(id, -1) for id in self._ids(step)] for step in steps]
        if any(max(before) >= min(after) for before, after in pairwise(places)):
            return [], False
        # In "T1 → T2, T3 → T4" the comma may part two chains. What holds either way is kept.
        parts = [step.split(",") if 0 < n < len(steps) - 1 else [step] for n, step in enumerate(steps)]
        return [(after[0], before[-1]) for before, after in pairwise(parts)], all(len(one) == 1 for one in parts)

    def _read_rules(self, line: str, text: str) -> bool:
        """Returns whether all of it was read."""
        edges, is_whole = self._arrows(text) if _ARROW.search(text) else _rules(text)
        for waiting, blockers in edges:
            self._wait(self._waiting(waiting, line), blockers)
        return is_whole

    def _read_clauses(self, line: str, text: str, own: Sequence[Draft]) -> bool:
        """In a task's own text, a clause with no subject is about that task."""
        at, is_whole = 0, True
        rules = {rule.start("ids"): rule for rule in _RULE.finditer(text)}
        for found in _CLAUSE.finditer(text):
            is_whole &= not _announces(text[at : found.start()])
            at, (objects, rest) = found.end(), _objects(found)
            if _DOUBT.search(text[: found.start()][-60:]):
                continue
            rule = rules.get(found.start("ids"))
            if rule and text[: rule.end("subjects")].rstrip().endswith((",", " and")):
                rule = None  # those ids end the clause before
            subjects = list(self._waiting(list(_SPAN.finditer(rule["subjects"]))[-1][0], line)) if rule else own
            if found["blocks"]:
                for blocked in self._waiting(objects, line):
                    self._drafts.state(blocked, [one.key[1] for one in subjects])
            else:
                self._wait(subjects, objects)
            goes_on = found["ids"].rstrip().endswith((",", " and")) and not _CLAUSE.match(text, at)
            is_whole &= rest is not None and not goes_on and not text[at:].startswith("or ")
        return is_whole and not _announces(text[at:])

    def _note(self, line: str) -> None:
        self._drafts.note("Only partly understood", one_line(line, 200))

    def read_task(self, draft: Draft, lines: Iterable[str]) -> None:
        for line in _with_listed_ids(lines):
            if _ANY_VERB.search(line.replace("_", " ")) and not self._read_clauses(
                line, self._plain(line, draft), [draft]
            ):
                self._note(line)

    def read_section(self, lines: Iterable[str], tasks: Sequence[Draft] = ()) -> None:
        """Text outside any task. A line such as "Depends on: ..." is about the `tasks` of its section."""
        for line, said in _table_rows(_with_listed_ids(lines)):
            if not _ANY_VERB.search(said.replace("_", " ")):
                continue
            text = self._plain(said, next(iter(tasks), None))
            if tasks and (ANNOUNCES.match(text) or _CLAUSE.match(text)):
                is_whole = self._read_clauses(line, text, tasks)
            else:
                ids = len(_SPAN.findall(text))
                is_whole = (ids < 2 and not (ids and _announces(text))) or (ids > 1 and self._read_rules(line, text))
            if not is_whole:
                self._note(line)


def _number(id: str) -> str:
    """T3 and TASK-003 are T003."""
    return re.sub(r"^\D*0*(?=\d)", "", id)


def _announces(text: str) -> bool:
    return any(
        not _NOTHING.match(text, found.end()) and not _DOUBT.search(text[: found.start()][-60:])
        for found in ANNOUNCES.finditer(text)
    )


def _with_listed_ids(lines: Iterable[str]) -> Iterator[str]:
    """The items of a list under "Depends on:" each get those words."""
    lead, indent = "", 0
    for line in lines:
        depth, text = len(line) - len(line.lstrip()), _MARKUP.sub("", line[:MAX_LINE]).strip()
        is_item = line.lstrip()[:2] in ("- ", "* ", "+ ")
        if lead and is_item and depth >= indent and not _ANY_VERB.search(text):
            yield f"{lead} {text}"
            continue
        is_lead = text.endswith(":") and re.fullmatch(_VERB, text[:-1], re.I)
        lead, indent = text if is_lead else lead * (not text), depth + is_item if text else indent
        yield line
