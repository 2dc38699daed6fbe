"""What the controller saw for itself. `fsm.proof` and `fsm.git` fill these in, and guards judge them."""

import re
from typing import NamedTuple

from attrs import Factory, frozen

from fsm.protocol.findings import Finding
from fsm.protocol.wording import listed

CANNOT_RUN = (126, 127)  # the shell's codes for "not executable" and "not found"
BY_EXIT_CODE = "exit code"
OUTPUT_SHOWN = 1_500
FAILURES_KEPT = 50
TESTS_SHOWN = 20
MESSAGES_SHOWN = 3  # the other tests get the first line of theirs
MESSAGE_LINES = 12
_ASSERTION = re.compile(r"Assertion|DocTestFailure")
_AFTER_TRACEBACKS = re.compile(r"(?m)^=+ (?:warnings summary|tests coverage|short test summary info) =+$")
# Addresses, line numbers, times and counts of tests.
_VARYING = re.compile(
    r"0x\w+|(?:line |\.\w{1,4}:)[\d:]+|(?<![\d.])[\d.]+ ?(?:m?s\b|%|passed|skipped|tests?\b|items?\b)"
)
_BARE_ASSERTION = "Traceback (most recent call last): File <string> <stdin> in <module> AssertionError"


@frozen(kw_only=True)
class Result:
    """What is kept of an outcome in the journal and the receipt."""

    command: str
    exit_code: int
    seconds: float
    read_from: str  # "junit", "tap", a runner's name, or BY_EXIT_CODE
    passed: int
    skipped: int
    failed: tuple[str, ...]
    flaky: bool

    @property
    def tally(self) -> str:
        if self.read_from == BY_EXIT_CODE:
            return f"exit {self.exit_code}, no results by test name"
        parts = [f"{self.passed:,} passed"]
        if self.failed:
            parts.append(f"{len(self.failed)}{' or more' if len(self.failed) == FAILURES_KEPT else ''} failed")
        return ", ".join([*parts, f"{self.skipped:,} skipped"] if self.skipped else parts)


@frozen
class Detail:
    """What a runner says of one test, beside how it ended."""

    path: str = ""  # its file, or else the narrowest folder known to hold it
    title: str = ""  # as its definition spells it
    error: str = ""  # the class of the exception that failed it
    message: str = ""


@frozen(kw_only=True)
class Outcome:
    """One command's run on one product tree."""

    command: str
    product: str
    exit_code: int
    seconds: float = 0.0
    output: str = ""
    timed_out: bool = False
    expects_report: bool = False
    read_from: str = BY_EXIT_CODE
    report_problem: str = ""  # why a report is not believed: too large, damaged or cut short
    passed: frozenset[str] = frozenset()
    failed: frozenset[str] = frozenset()
    skipped: frozenset[str] = frozenset()
    uncollected: frozenset[str] = frozenset()  # failures that are files which did not load, not tests
    details: dict[str, Detail] = Factory(dict)
    found_no_test: bool = False  # it failed for want of a test file or a selection
    flaky: bool = False  # this tree was handed in before, and failed then
    flaky_tests: frozenset[str] = frozenset()  # they failed, and passed on their retry

    @property
    def reported(self) -> bool:
        """Whether its tests are known by name."""
        return self.read_from != BY_EXIT_CODE

    @property
    def ran(self) -> bool:
        return not self.timed_out and self.exit_code not in CANNOT_RUN

    @property
    def clean(self) -> bool:
        return self.ran and self.exit_code == 0 and not self.failed

    @property
    def red(self) -> bool:
        return self.ran and not self.clean and not self.found_no_test

    def detail(self, test: str) -> Detail:
        return self.details.get(test) or Detail()

    def holds(self, tolerated: frozenset[str]) -> bool:
        """Whether it passes, but for these tests."""
        return self.clean or (self.ran and bool(self.failed) and self.failed <= tolerated)

    def failure(self, tolerated: frozenset[str] = frozenset()) -> str:
        ending = "timed out" if self.timed_out else f"exited {self.exit_code}"
        if not (new := sorted(self.failed - tolerated)):
            return f"`{self.command}` {ending}\n{self.output[-OUTPUT_SHOWN:].strip()}".strip()
        lines = [f"`{self.command}` {ending}, failing {self._name(new[0]) if len(new) == 1 else f'{len(new):,} tests'}"]
        for place, test in enumerate(new[:TESTS_SHOWN]):
            said = self.detail(test).message.strip().splitlines()
            said = said[:MESSAGE_LINES] if place < MESSAGES_SHOWN else [line[:200] for line in said[:1]]
            lines += [f"  {self._name(test)}"] * (len(new) > 1) + [f"    {line}" for line in said]
        lines += [f"  and {len(new) - TESTS_SHOWN:,} more"] * (len(new) > TESTS_SHOWN)
        details = [self.detail(test) for test in new]
        # An assertion says what was expected and what came. Any other error needs its traceback.
        if not (self.ran and all(one.message and _ASSERTION.search(one.error) for one in details)):
            is_explained = self.ran and all(one.message for one in details)
            output = _AFTER_TRACEBACKS.split(self.output)[0] if is_explained else self.output
            lines.append(output[-OUTPUT_SHOWN:].strip())
        return "\n".join(lines).strip()

    def _name(self, test: str) -> str:
        """pytest's reports spell a doctest file's path with dots, as if it were a module."""
        path, (owner, _, title) = self.detail(test).path, test.partition("::")
        return path if (owner, title) == (path.replace("/", "."), path.rpartition("/")[2]) else test

    def false_start(self) -> str | None:
        """A test runner that is not installed exits 1 too, and must not pass for a failure that was there before."""
        if self.ran and (self.failed or (not self.report_problem and (self.reported or not self.expects_report))):
            return None
        why = self.report_problem or ("it wrote no test report" if self.ran else "it did not start or did not finish")
        return f"`{self.command}`: {why}\n{self.output.strip()[-300:]}".strip()

    def blind_spot(self) -> str | None:
        """Why new breakage could hide behind this result, if it could."""
        if self.uncollected:
            errors = self.detail(min(self.uncollected)).message or self.output[-OUTPUT_SHOWN:]
            return f"`{self.command}` cannot load {listed(sorted(self.uncollected), 5)}\n{errors.strip()}"
        if self.report_problem:
            return f"Not all is known, as {self.report_problem}: {self.failure()}"
        if self.reported and not self.passed:
            return f"No test passes: {self.failure()}"
        return None if self.clean or self.failed else f"A check fails and names no test: {self.failure()}"

    def result(self) -> Result:
        return Result(
            command=self.command,
            exit_code=self.exit_code,
            seconds=round(self.seconds, 2),
            read_from=self.read_from,
            passed=len(self.passed),
            skipped=len(self.skipped),
            failed=tuple(sorted(self.failed)[:FAILURES_KEPT]),
            flaky=self.flaky,
        )


@frozen(kw_only=True)
class Reproduction:
    """An evaluator's command, run on the commit that it judged."""

    outcome: Outcome
    before: Outcome | None = None  # without the work, if it fails with it

    @property
    def failed_before(self) -> bool:
        """Whether it is seen to fail in the same way without the work.

        A command for new code fails there too, for want of that code. Only what it prints can tell the two apart, so
        silence, its own words and a bare failed assertion are no sign of an old fault.
        """

        def words(outcome: Outcome) -> list[str]:
            return re.findall(r"-?\w+", _VARYING.sub("", outcome.output))

        now, before = self.outcome, self.before
        if not before or (before.exit_code, before.failed, words(before)) != (now.exit_code, now.failed, words(now)):
            return False
        return bool(now.failed or set(words(now)) - set(re.findall(r"-?\w+", f"{now.command} {_BARE_ASSERTION}")))


@frozen(kw_only=True)
class Change:
    """One path that differs between the basis and the new tree. A rename is two."""

    path: str
    lines: int = 0  # added and removed


@frozen(kw_only=True)
class Diff:
    changes: tuple[Change, ...] = ()
    added: tuple[str, ...] = ()  # paths


@frozen(kw_only=True)
class Judgement:
    """What `prove` gives. It has no outcomes if the diff alone was refused."""

    product: str
    diff: Diff
    findings: tuple[Finding, ...] = ()
    after: dict[str, Outcome] = Factory(dict)  # checks, commands and claims, on the new tree
    before: dict[str, Outcome] = Factory(dict)  # the commands of the red check, on the basis as the kind asks
    tolerated: tuple[str, ...] = ()  # what fails now, and failed twice on the basis
    new_tests: tuple[str, ...] = ()  # titles


@frozen(kw_only=True)
class Evidence(Judgement):
    """Everything seen of an implementer's work."""

    contract: str  # the digest that it was gathered for
    tree: str  # the git tree to commit
    basis: str | None = None  # the commit that it was proved on; None stands for the contract's
    strays: tuple[str, ...] = ()  # changes that no commit can hold
    hook_failure: str = ""  # what a commit hook said in rejecting the work
    hook_paths: tuple[str, ...] = ()  # what the hooks changed and the contract does not cover


@frozen(kw_only=True)
class StopEvidence:
    head: str
    product: str = ""
    checks: tuple[Outcome, ...] = ()
    shown: tuple[Outcome, ...] = ()  # of the commands with which judges have shown faults
    problems: tuple[str, ...] = ()  # in the journal
    missing: tuple[str, ...] = ()  # done slices whose receipt is not in the branch


class Line(NamedTuple):
    number: int  # from 1, in the file as the work leaves it
    text: str
