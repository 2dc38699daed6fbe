"""One run of one command: the environment that makes its runners report, and what they reported."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

from fsm.runners import pytest
from fsm.runners.base import INSIDE, Case, Ending, Setting, UnreadableReport
from fsm.runners.python import text_of
from fsm.runners.registry import runners
from fsm.runners.reports import Written, files_matching, joined, placed, read_file
from fsm.runners.tap import read_tap

_WORST_FIRST = (Ending.UNLOADED, Ending.FAILED, Ending.PASSED, Ending.SKIPPED)


class Report(NamedTuple):
    cases: dict[str, Case]  # by a name that is unique
    read_from: str  # empty if nothing reported
    expected: bool  # so a run without results is a fault
    reported: bool
    cut_short: bool  # a runner started, and did not reach its own end
    problem: str  # why a report could not be read

    @property
    def failing(self) -> bool:
        return any(case.failing for case in self.cases.values())


def guess_commands(root: Path) -> list[str]:
    """The test commands that this project's people type. A person confirms them."""
    found = list(dict.fromkeys(filter(None, (runner.guess(root) for runner in runners()))))
    makefiles = (text_of(root / name) for name in ("GNUmakefile", "Makefile", "makefile"))
    return found or (["make test"] if any(re.search(r"(?m)^test\s*:(?!=)", text) for text in makefiles) else [])


class Recording:
    """`scratch` is an empty folder outside the checkout, which the command may write to."""

    def __init__(
        self,
        checkout: Path,
        scratch: Path,
        command: str,
        selection: tuple[str, ...] | None = None,
        report_globs: tuple[str, ...] = (),
    ) -> None:
        self._checkout, self._command = checkout.resolve(), command
        self._report, self._bin = scratch / "junit.xml", scratch / "bin"
        self._has_globs = bool(report_globs)
        self._globs = (*report_globs, *pytest.reports_named_in(command))
        self._settings = {
            runner: Setting(self._checkout, scratch / runner.name, self._bin, selection) for runner in runners()
        }

    def environment(self, env: Mapping[str, str]) -> dict[str, str]:
        """All the variables to run the command with. It also clears away old reports."""
        for stale in self._files():
            stale.unlink(missing_ok=True)
        self._bin.mkdir(parents=True, exist_ok=True)
        armed = {name: value for name, value in env.items() if name not in (INSIDE, "NODE_TEST_CONTEXT")}
        for runner, setting in self._settings.items():
            setting.scratch.mkdir(exist_ok=True)
            armed |= runner.arm(setting, armed)
        path = os.pathsep.join((str(self._bin), armed.get("PATH", os.defpath)))
        return armed | {"FSM_REPORT": str(self._report), "PATH": path}

    def read(self, output: str) -> Report:
        """`output` is the end of what the command printed, which may be TAP."""
        started = {runner: setting for runner, setting in self._settings.items() if runner.started(setting)}
        expected = (
            bool(started)
            or self._has_globs
            or "FSM_REPORT" in self._command
            or any(runner.is_named_in(self._command) for runner in self._settings)
        )
        try:
            observed = [placed(case, self._checkout) for runner, at in started.items() for case in runner.cases(at)]
            written = [read_file(path, self._checkout) for path in self._files()]
            finished = all(runner.finished(setting) for runner, setting in started.items())
        except UnreadableReport as error:
            return Report({}, "", expected=True, reported=False, cut_short=False, problem=str(error))
        if not started and not written and (tap := read_tap(output.splitlines())).is_tap and tap.cases:
            written = [Written([placed(case, self._checkout) for case in tap.cases], "tap", tap.complete)]
        cases = joined(observed, [case for report in written for case in report.cases])
        sources = [*(report.format for report in written), *(runner.read_from for runner in started)]
        return Report(
            cases=_numbered(cases),
            read_from=next(iter(sources), ""),
            expected=expected,
            reported=bool(sources),
            cut_short=not finished or not all(report.complete for report in written),
            problem="",
        )

    def _files(self) -> list[Path]:
        return [*([self._report] if self._report.is_file() else []), *files_matching(self._checkout, self._globs)]


def _numbered(cases: Iterable[Case]) -> dict[str, Case]:
    """Namesakes are numbered by result, not by place: a new one must not rename a known failure."""
    namesakes: defaultdict[str, list[Case]] = defaultdict(list)
    for case in cases:
        namesakes[case.name].append(case)
    unique: dict[str, Case] = {}
    for name, found in namesakes.items():
        free = (f"{name}[{number}]" for number in count(2) if f"{name}[{number}]" not in namesakes)
        ordered = sorted(found, key=lambda case: (_WORST_FIRST.index(case.ending), case.path))
        for case, numbered in zip(ordered, chain([name], free), strict=False):
            unique[numbered] = case._replace(name=numbered)
    return unique
