"""The JUnit and TAP files that a command writes itself, and how they join what a runner reported."""

import glob
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from fsm.runners.base import Case, Ending, UnreadableReport
from fsm.runners.junit import check_size, junit_cases
from fsm.runners.pytest import module_file
from fsm.runners.tap import read_tap

_LONGEST_LINE = 1 << 16
_MOST_WORDS = 60


class Written(NamedTuple):
    cases: list[Case]
    format: str
    complete: bool = True


def files_matching(checkout: Path, patterns: Iterable[str]) -> list[Path]:
    """Old ones get deleted, so a glob never reaches out of the checkout, as through a linked folder."""
    root = checkout.resolve()
    found = {root / name for pattern in patterns for name in glob.glob(pattern, root_dir=root, recursive=True)}
    return sorted(path for path in found if path.is_file() and path.resolve().is_relative_to(root))


def read_file(path: Path, checkout: Path) -> Written:
    check_size(path)
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        if "<" in file.read(1000).lstrip()[:3]:  # after the two bytes that start UTF-16
            cases = [placed(case, checkout) for case in junit_cases(path)]
            return Written([c._replace(path=c.path or module_file(checkout, c.name)) for c in cases], "junit")
        file.seek(0)
        tap = read_tap(iter(partial(file.readline, _LONGEST_LINE), ""))
    if not tap.is_tap and not tap.cases:
        raise UnreadableReport(f"The test report {path.name} is damaged: it is neither JUnit XML nor TAP.")
    return Written([placed(case, checkout) for case in tap.cases], "tap", tap.complete)


def placed(case: Case, checkout: Path) -> Case:
    """Without the checkout's own place, which differs between runs."""
    prefix = f"{checkout}/"
    return case._replace(
        name=case.name.replace(prefix, ""),
        path=case.path.removeprefix(prefix).removeprefix("./"),
        title=case.title.replace(prefix, ""),
        message=case.message.replace(prefix, ""),
    )


def joined(observed: list[Case], written: list[Case]) -> list[Case]:
    """Each test once. One that both list keeps the report's name, and all else that the runner told of it."""
    if not observed or not written:
        return observed or written
    names = {case.name for case in observed}
    failing = {case.name for case in observed if case.failing}
    listed = {case.name for case in written}
    result = list(observed)
    unpaired: defaultdict[tuple[Ending, tuple[str, ...]], list[int]] = defaultdict(list)
    for index, case in reversed(list(enumerate(observed))):
        if case.name not in listed:
            for text in (case.name, case.name.partition("::")[2], case.title or case.path):
                unpaired[case.ending, _words(text)].append(index)
    paired: set[int] = set()
    for case in written:
        if case.name in names:
            if case.ending is Ending.FAILED and case.name not in failing:
                result.append(case)
            continue
        # Reporters join a test's titles in their own ways, but they end with them.
        words = _words(case.name)
        for start in range(len(words)):
            candidates = unpaired.get((case.ending, words[start:]), [])
            while candidates and candidates[-1] in paired:
                candidates.pop()
            if candidates:
                paired.add(twin := candidates.pop())
                result[twin] = observed[twin]._replace(name=case.name)
                break
        else:
            result.append(case)
    return result


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+|[^\w\s:>]", text)[-_MOST_WORDS:])
