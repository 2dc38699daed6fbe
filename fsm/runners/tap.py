"""Test results by name, from the Test Anything Protocol."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from fsm.runners.base import Case, Ending
from fsm.runners.junit import MESSAGE_KEPT, error_named_in

_POINT = re.compile(r"(not )?ok(?: +\d+\b)?(?: +-)?(?: +(.*))?")
_DIRECTIVE = re.compile(r"(?:^|\s)#\s*(?:(skip|todo)\S*\s*(.*)|time=.*)", re.IGNORECASE)
_PLAN = re.compile(r"1\.\.(\d+)\s*(?:#.*)?")
_FILE = re.compile(r"\S+\.[cm]?[jt]sx?")


class Tap(NamedTuple):
    cases: list[Case]
    is_tap: bool  # it has a plan or a version line: a line that starts with "ok" is not enough
    complete: bool  # as many results as were planned, and no "Bail out!"


def read_tap(lines: Iterable[str]) -> Tap:
    """Several documents may follow each other. Subtests are indented, and come before the point that sums them up."""
    waiting: defaultdict[int, list[Case]] = defaultdict(list)  # by indentation
    planned = plans = versions = points = depth = 0
    bailed = in_details = after_point = False
    for raw in lines:
        line, indent = raw.strip(), len(raw) - len(raw.lstrip(" "))
        if in_details and (indent > depth or not line):
            in_details = line != "..."
            _add_detail(waiting[depth], line if in_details else "")
            continue
        in_details = after_point and line == "---"
        after_point = False
        if indent % 4 == 0 and (point := _POINT.fullmatch(line)):
            depth, after_point = indent, True
            points += not indent
            inner = [case for deeper in sorted(waiting) if deeper > indent for case in waiting.pop(deeper)]
            case = _case(point[2] or "", failed=bool(point[1]))
            waiting[indent] += [*(child._replace(name=f"{case.name}::{child.name}") for child in inner), case]
        elif not indent and (plan := _PLAN.fullmatch(line)):
            planned, plans = planned + int(plan[1]), plans + 1
        elif not indent and line.startswith("TAP version "):
            versions += 1
        elif line.startswith("Bail out!"):
            bailed = True
        elif line.startswith("# ") and not line.startswith("# Subtest") and indent == depth and points != planned:
            _add_detail(waiting[depth], line[2:])
    cases = [_settled(case) for indent in sorted(waiting) for case in waiting[indent]]
    complete = not bailed and plans >= max(versions, 1) and planned == points
    return Tap([case for case in cases if case], bool(plans or versions), complete)


def _case(description: str, *, failed: bool) -> Case:
    """The number is left out of the name: a new test would rename all that follow it."""
    directive = _DIRECTIVE.search(description)
    title = re.sub(r"\\([#\\])", r"\1", description[: directive.start() if directive else None]).strip()
    name = title or "unnamed"
    if directive and directive[1] and (directive[1].lower() == "todo" or not failed):
        return Case(name, Ending.SKIPPED, title=title, message=directive[2])
    return Case(name, Ending.FAILED if failed else Ending.PASSED, title=title)


def _add_detail(cases: list[Case], line: str) -> None:
    if not cases:
        return
    last = cases[-1]
    if line == "type: 'suite'" and last.ending is not Ending.FAILED:
        cases[-1] = last._replace(name="")
    elif last.ending is Ending.FAILED and line and len(last.message) < MESSAGE_KEPT:
        cases[-1] = last._replace(message=f"{last.message}\n{line}".strip()[:MESSAGE_KEPT])


def _settled(case: Case) -> Case | None:
    """Node gives a point to each suite, and to a file that has no tests or does not load."""
    only_sums_up = "type: 'suite'" in case.message and "failureType: 'subtestsFailed'" in case.message
    if not case.name or only_sums_up:
        return None
    case = case._replace(error=error_named_in(re.sub(r"(?m)^name: '?", "", case.message)))
    if not _FILE.fullmatch(case.title) or case.name != case.title:
        return case
    return case._replace(ending=Ending.UNLOADED, path=case.title) if case.ending is Ending.FAILED else None
