"""Telling a failure that comes back from one that does not."""

from attrs import evolve

from fsm.proof.repository import Repository
from fsm.protocol.observations import Outcome


def _files_of(outcome: Outcome, tests: frozenset[str]) -> tuple[str, ...] | None:
    paths = {outcome.detail(test).path for test in tests}
    return tuple(sorted(paths)) if all(paths) else None


def retry(repository: Repository, outcome: Outcome, tree: str, tests: frozenset[str], label: str) -> Outcome:
    """Run these failed tests again. Those that pass count as passed, and as flaky."""
    command, files = outcome.command, _files_of(outcome, tests)
    again = repository.run(command, tree, f"{label}, again for what failed", files)
    if files and not tests <= again.failed and not outcome.details.keys() <= again.details.keys():
        # A test that only fails after the others is broken, not flaky.
        again = repository.run(command, tree, f"{label}, again in the full order")
    recovered = tests & again.passed
    if not recovered:
        return outcome
    failed = outcome.failed - recovered
    steady = evolve(
        outcome,
        # Whatever follows the tests in the command has only run in the retry.
        exit_code=outcome.exit_code if failed or again.failed else again.exit_code,
        output=outcome.output if failed or again.failed else again.output,
        passed=outcome.passed | recovered,
        failed=failed,
        flaky_tests=outcome.flaky_tests | recovered,
    )
    if again.failed and not failed:  # another test failed this time, and it passed before
        steady = evolve(steady, exit_code=0, flaky_tests=steady.flaky_tests | again.failed)
    return repository.remember(steady, tree)


def confirmed(repository: Repository, outcome: Outcome, tree: str, label: str) -> Outcome:
    """A result on the base in which all that fails has failed twice."""
    if outcome.clean or outcome.timed_out:
        return outcome
    if outcome.failed and not outcome.uncollected:
        return retry(repository, outcome, tree, outcome.failed, label)
    again = repository.run(outcome.command, tree, f"{label}, again")
    once = again.failed - outcome.failed
    return repository.remember(evolve(again, failed=again.failed - once, flaky_tests=once), tree)


def survey(repository: Repository, *, afresh: bool = False) -> tuple[Outcome, ...]:
    """The policy's checks on the commit that the repository stands on."""
    tree = repository.history.tree_of(repository.base)
    run = repository.run if afresh else repository.outcome
    outcomes = (run(check.run, tree, "HEAD") for check in repository.policy.checks)
    return tuple(confirmed(repository, outcome, tree, "HEAD") for outcome in outcomes)
