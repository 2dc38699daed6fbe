"""Test results by name, from JUnit XML."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

MAX_REPORT_BYTES = 200 << 20
MAX_SUITE_DEPTH = 100
_SCRIPT = re.compile(r"(?:/.*|\S+)\.[cm]?[jt]sx?")
_NODE_CLASS = "test"  # Node gives every test this class, so only the suites around it tell it from its namesakes
_WORST_FIRST = ("uncollected", "failed", "passed", "skipped")


class Tests(NamedTuple):
    passed: frozenset[str] = frozenset()
    failed: frozenset[str] = frozenset()
    skipped: frozenset[str] = frozenset()
    uncollected: frozenset[str] = frozenset()


def read_reports(paths: Iterable[Path], root: Path) -> Tests | None:
    """None if there is no report, or one that cannot be trusted. `root` is where the runner ran."""
    files = {path for path in paths if path.is_file()}
    if not files or sum(path.stat().st_size for path in files) > MAX_REPORT_BYTES:
        return None
    endings: defaultdict[str, list[str]] = defaultdict(list)
    try:
        for path in files:
            for name, ending in _cases(path):
                endings[name.replace(f"{root}/", "")].append(ending)
    except (ElementTree.ParseError, LookupError, ValueError):
        return None
    groups: dict[str, set[str]] = {group: set() for group in Tests._fields}
    for name, found in endings.items():
        # Namesakes are numbered by result, not by place: a new one must not rename a known failure.
        for number, ending in enumerate(sorted(found, key=_WORST_FIRST.index), 1):
            groups[ending].add(f"{name}[{number}]" if number > 1 else name)
    groups["failed"] |= groups["uncollected"]
    return Tests(**{group: frozenset(names) for group, names in groups.items()})


def _cases(path: Path) -> Iterator[tuple[str, str]]:
    suites: list[str] = []
    previous = None
    with path.open("rb") as file:
        for event, element in ElementTree.iterparse(file, ("start", "end")):
            if element.tag == "testsuite":
                suites = [*suites, element.get("name", "")] if event == "start" else suites[:-1]
                if len(suites) > MAX_SUITE_DEPTH:
                    raise ValueError("suites are nested too deeply")
            elif element.tag == "testcase" and event == "end":
                owner, name = element.get("classname", ""), element.get("name", "")
                ending = _ending(element, is_file=(not suites or owner == name) and bool(_SCRIPT.fullmatch(name)))
                # pytest lists a test twice if it fails and its teardown does too.
                is_echo = previous == (owner, name) and any(
                    child.get("message", "").startswith("failed on teardown") for child in element
                )
                if ending and not is_echo:
                    yield "::".join((owner, *(suites if owner == _NODE_CLASS else ()), name)), ending
                previous = (owner, name)
                element.clear()


def _ending(case: ElementTree.Element, *, is_file: bool) -> str | None:
    """Node and Vitest list a file that has no tests, or does not load, as if it were a test."""
    marks = {child.tag: child.get("message") for child in case}
    if "skipped" in marks:
        return "skipped"
    if "failure" in marks or "error" in marks:
        return "uncollected" if is_file or marks.get("error") == "collection failure" else "failed"
    # pytest leaves a nameless entry for the test that it was stopped in.
    return "passed" if case.get("name") and not is_file else None
