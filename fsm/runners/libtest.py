"""Reads what one Rust test binary, or one crate's doctests, printed."""

import re
from collections import Counter
from collections.abc import Callable

from fsm.runners.base import Ending
from fsm.runners.invocation import extended

_START = re.compile(r"running (\d+) tests?$")
_RESULT = re.compile(r"test (\S.*?) \.\.\. (?:(ok|FAILED|ignored)(?:, (.*))?$)?")
_SUMMARY = re.compile(r"test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored")
_OUTPUT = re.compile(r"---- (.+) stdout ----$")
_MODE = re.compile(r" - (?:should panic|compile fail|compile)$")


class Report:
    """Captured output follows the results, but a child process writes in among them. So the totals must agree."""

    def __init__(self, *, is_doc: bool) -> None:
        self.has_begun = False
        self.messages: dict[str, str] = {}
        self._is_doc = is_doc
        self._announced = 0
        self._verdicts: dict[str, str | None] = {}
        self._totals: list[Counter[Ending]] = []  # doctests may come in several batches
        self._is_summed_up = False
        self._failures: set[str] = set()
        self._listed: set[str] | None = None
        self._speaker = ""

    def read(self, line: str) -> None:
        if (start := _START.search(line)) and (not self.has_begun or (self._is_doc and self._is_summed_up)):
            self.has_begun, self._is_summed_up, self._speaker = True, False, ""
            self._announced += int(start[1])
            self._totals.append(Counter())
        elif not self.has_begun:
            return
        elif summary := _SUMMARY.match(line):
            passed, failed, ignored = map(int, summary.groups())
            self._totals[-1] = Counter({Ending.PASSED: passed, Ending.FAILED: failed, Ending.SKIPPED: ignored})
            self._failures = (self._failures if self._is_doc else set()) | (self._listed or set())
            self._is_summed_up, self._listed = True, None
        elif output := _OUTPUT.match(line):
            self._speaker, self._listed = output[1], None
        elif line == "failures:":
            self._listed = set()
        elif self._listed is not None and line.startswith("    "):
            self._listed.add(line[4:])
        elif self._speaker and len(self._verdicts) >= self._announced:
            self.messages[self._speaker] = extended(self.messages.get(self._speaker, ""), f"{line}\n")
        elif result := _RESULT.search(line):
            name = _MODE.sub("", result[1])
            if self._verdicts.get(name) in {None, "ok"}:
                self._verdicts[name] = result[2]
            if result[3]:
                self.messages[name] = result[3]
        elif (
            line in {"ok", "FAILED"}
            and self._verdicts
            and self._verdicts[last := next(reversed(self._verdicts))] is None
        ):
            self._verdicts[last] = line

    def endings(self, list_tests: Callable[[], set[str] | None]) -> tuple[dict[str, Ending], bool]:
        """Also whether they are complete. The real names are asked for only when more are seen than were announced."""
        verdicts = self._verdicts
        if len(verdicts) > self._announced and (real := list_tests()) is not None:
            verdicts = {name: verdict for name, verdict in verdicts.items() if name in real}
        if self._is_summed_up:
            endings = {
                name: Ending.FAILED
                if name in self._failures
                else Ending.SKIPPED
                if verdict == "ignored"
                else Ending.PASSED
                for name, verdict in verdicts.items()
            }
            if len(endings) == self._announced and Counter(endings.values()) == sum(self._totals, Counter()):
                return endings, True
        spelled: dict[str | None, Ending] = {"ok": Ending.PASSED, "ignored": Ending.SKIPPED}
        return {name: spelled.get(verdict, Ending.FAILED) for name, verdict in verdicts.items()}, False
