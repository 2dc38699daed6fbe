"""What the commands' results on the new tree show, beside their results on the base."""

from collections.abc import Iterable, Iterator, Mapping

from fsm.protocol.findings import Finding, Weight
from fsm.protocol.observations import Outcome
from fsm.protocol.wording import listed

Outcomes = Mapping[str, Outcome]


def failures(code: str, outcomes: Iterable[Outcome], tolerated: frozenset[str]) -> Iterator[Finding]:
    for outcome in outcomes:
        if not outcome.holds(tolerated):
            paths = {outcome.detail(test).path for test in outcome.failed - tolerated}
            path = paths.pop() if len(paths) == 1 else ""
            yield Finding(code=code, weight=Weight.REFUSE, cause=outcome.failure(tolerated), path=path)


def was_blind(outcome: Outcome, base: Outcome, tolerated: frozenset[str]) -> bool:
    """Whether a check fails as it did on the base, in a way that could hide new breakage."""
    names_nothing = not (outcome.clean or outcome.failed or base.clean or base.failed)
    return bool(outcome.blind_spot()) and not outcome.clean and (outcome.holds(tolerated) or names_nothing)


def check_failures(after: Outcomes, bases: Outcomes, tolerated: frozenset[str]) -> Iterator[Finding]:
    for command, base in bases.items():
        if was_blind(outcome := after[command], base, tolerated):
            cause = f"Here as on the base, so new breakage would go unseen. {outcome.blind_spot()}"
            yield Finding(code="broken-base", weight=Weight.REFUSE, cause=cause)
        else:
            yield from failures("check-failed", [outcome], tolerated)


def empty_runs(after: Outcomes, bases: Outcomes, tolerated: frozenset[str]) -> Iterator[Finding]:
    for command, outcome in after.items():
        base = bases.get(command)
        was_reported = base and base.reported
        if not outcome.holds(tolerated) or (outcome.failed and base and base.report_problem):
            continue
        if outcome.report_problem:
            why = outcome.report_problem
        elif outcome.clean and not outcome.passed and outcome.reported:
            why = "no test passed"
        elif outcome.clean and not outcome.reported and (outcome.expects_report or was_reported):
            why = "it wrote no test report"
        else:
            continue
        cause = f"`{command}` exited {outcome.exit_code} and does not show that its tests passed: {why}"
        yield Finding(code="no-tests-ran", weight=Weight.REFUSE, cause=cause)


def unsteady(after: Outcomes) -> Iterator[Finding]:
    for outcome in after.values():
        if outcome.flaky:
            cause = f"`{outcome.command}` failed and then passed on the very same tree"
            yield Finding(code="flaky", weight=Weight.REFUSE, cause=cause)
    for test in sorted({test for outcome in after.values() for test in outcome.flaky_tests}):
        yield Finding(code="flaky", weight=Weight.NOTE, cause=f"{test} is flaky: it failed once and passed once")


def old_failures(tests: Iterable[str]) -> Iterator[Finding]:
    if names := listed(sorted(tests)):
        yield Finding(code="old-failure", weight=Weight.NOTE, cause=f"Tolerated, as failing twice on the base: {names}")
