"""Test results by name, from JUnit XML."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

MAX_REPORT_BYTES = 200 << 20
_SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")


class Tests(NamedTuple):
    passed: frozenset[str] = frozenset()
    failed: frozenset[str] = frozenset()
    skipped: frozenset[str] = frozenset()
    uncollected: frozenset[str] = frozenset()


def read_reports(paths: Iterable[Path]) -> Tests | None:
    """None if there is no report, or one that cannot be trusted."""
    files = sorted(path for path in paths if path.is_file())
    if not files or sum(path.stat().st_size for path in files) > MAX_REPORT_BYTES:
        return None
    groups: dict[str, set[str]] = {name: set() for name in Tests._fields}
    seen: Counter[str] = Counter()
    try:
        for path in files:
            for _, case in ElementTree.iterparse(path):
                if case.tag == "testcase":
                    _sort_in(case, groups, seen)
                    case.clear()
    except (ElementTree.ParseError, LookupError, ValueError):
        return None
    return Tests(**{name: frozenset(tests) for name, tests in groups.items()})


def _sort_in(case: ElementTree.Element, groups: dict[str, set[str]], seen: Counter[str]) -> None:
    name = f"{case.get('classname', '')}::{case.get('name', '')}"
    is_file = bool(_SCRIPT.search(name))  # Node reports a file that has no tests, or does not load, as a test
    seen[name] += 1
    name += f"[{seen[name]}]" if seen[name] > 1 else ""
    marks = {child.tag: child.get("message") for child in case}
    if "skipped" in marks:
        groups["skipped"].add(name)
    elif "failure" in marks or "error" in marks:
        groups["failed"].add(name)
        if is_file or marks.get("error") == "collection failure":
            groups["uncollected"].add(name)
    elif not is_file:
        groups["passed"].add(name)
