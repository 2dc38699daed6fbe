"""What must be seen before an implementer's work is committed: in git, in the diff and in the tests."""

import re
from collections import Counter
from collections.abc import Iterable

from fsm.protocol.events import Begin, Commit, Prove, Reprove
from fsm.protocol.fields import MAX_ITEMS
from fsm.protocol.observations import Evidence, Outcome
from fsm.protocol.paths import covered, is_control
from fsm.protocol.records import Baseline, Run
from fsm.protocol.states import Kind
from fsm.protocol.step import Step, guard, listed, naming

Work = Prove | Reprove

QUOTED = re.compile(r""""[^"]*"|(?<!\w)'[^']*'""")
ALLOW_OR_WAIVE = 'If the slice needs it, report "drift" so that its contract can allow it, or a person runs '


def _paths(event: Work) -> list[str]:
    return [change.path for change in event.evidence.diff.changes]


def _outcomes(found: dict[str, Outcome], commands: Iterable[str]) -> list[Outcome]:
    return [found[command] for command in commands if command in found]


def contract_commands(step: Step) -> list[str]:
    return [command.run for command in step.bench.contract.commands]


def check_commands(run: Run) -> list[str]:
    return [check.run for check in run.policy.checks]


def failing(run: Run, outcomes: Iterable[Outcome], *, are_checks: bool = False) -> str | None:
    """Describe the outcomes that fail in a way that the baseline does not know."""
    known = run.baseline or Baseline()
    causes = []
    for outcome in outcomes:
        new = sorted(outcome.failed - set(known.tests))
        old = not new if outcome.failed else are_checks and outcome.command in known.commands
        if not outcome.clean and not (outcome.ran and old):
            ending = "timed out" if outcome.timed_out else f"exited {outcome.exit_code}"
            tests = f", failing {listed(new)}" if new else ""
            causes.append(f"`{outcome.command}` {ending}{tests}\n{outcome.output[-1500:].strip()}".strip())
    return "\n".join(causes) or None


def turned_green(step: Step, evidence: Evidence) -> bool:
    for before in _outcomes(evidence.before, contract_commands(step)):
        after = evidence.after.get(before.command)
        if not (after and before.red):
            continue
        # A failure that merely went away proves nothing: a test must pass in its place.
        mended = before.failed - after.failed - after.skipped and after.passed - before.passed
        # For a `fix`, `tests-lost` speaks of a failing test that went away, and may be waived.
        if mended or (after.clean and (not before.failed or step.bench.contract.kind is Kind.FIX)):
            return True
    return False


@guard("evidence-stale", "Stop whatever is still writing to the tree, then report again.")
def evidence_is_current(step: Step, event: Work) -> str | None:
    evidence = event.evidence
    if evidence.contract != step.bench.digest:
        return "The evidence was gathered for an earlier contract."
    if not evidence.settled:
        return "The working tree changed while the commands ran."
    wanted = dict.fromkeys((*check_commands(step.run), *contract_commands(step), *event.report.claims))
    absent = [run for run in wanted if run not in evidence.after or evidence.after[run].product != evidence.product]
    return naming("These commands did not run on the tree to commit", absent)


@guard("history-changed", "Go back to the branch, run `git reset --soft BASIS`, and leave the commit to fsm.")
def history_is_intact(step: Step, event: Work) -> str | None:
    bench, evidence = step.bench, event.evidence
    basis = f"BASIS is {bench.contract.basis or 'no commit (use `git update-ref -d HEAD`)'}."
    if evidence.seen.branch != bench.branch:
        return f"HEAD is on {evidence.seen.branch or 'no branch'}, not on {bench.branch or 'no branch'}. {basis}"
    if evidence.commits is None:
        return f"The basis was reset, amended or rebased. {basis}"
    return f"One attempt is one commit, and there are {evidence.commits}. {basis}" if evidence.commits > 1 else None


@guard("outside-surfaces", 'Undo these changes. If the slice cannot do without them, report "drift".')
def diff_is_inside_surfaces(step: Step, event: Work) -> str | None:
    contract = step.bench.contract
    allowed = contract.surfaces + contract.test_paths + contract.companions
    outside = [
        f"{change.path} (a link out of the project)" if change.escapes else change.path
        for change in event.evidence.diff.changes
        if change.escapes or is_control(change.path) or not covered(change.path, allowed)
    ]
    return naming("Changed outside the slice's surfaces", outside)


@guard("path-locked", 'Undo these changes. If the slice cannot do without them, report "drift".')
def locks_are_kept(step: Step, event: Work) -> str | None:
    locked = step.bench.contract.locked_paths
    return naming("Changed although locked", (path for path in _paths(event) if covered(path, locked)))


@guard(
    "stray-change",
    "Undo what you did to them. If a person made the change: `fsm waive stray-change --slice {slice} --reason WHY`.",
    waivable=True,
)
def nothing_is_left_astray(step: Step, event: Work) -> str | None:
    return naming("Changed in a way that the commit cannot hold", event.evidence.strays)


@guard("empty-diff", 'Do the work, or report "blocked" and say why there is none.')
def something_changed(step: Step, event: Work) -> str | None:
    last = step.subject.attempts[-1] if step.subject.attempts else None
    # Its blockers, or a person's rewrite of history, may already hold all that is needed.
    may_be_empty = last and (last.blockers or last.outcome == "lost")
    return None if event.evidence.diff.changes or may_be_empty else "Nothing differs from the basis."


@guard(
    "ballooned",
    "Cut the slice into smaller ones, or a person runs `fsm waive ballooned --slice {slice} --reason WHY`.",
    waivable=True,
)
def slice_is_small_enough(step: Step, event: Work) -> str | None:
    limits, surfaces = step.run.policy.slices, step.bench.contract.surfaces + step.bench.contract.test_paths
    # Debris outside the surfaces is another guard's matter, and deserves a retry.
    counted = [
        c for c in event.evidence.diff.changes if covered(c.path, surfaces) and not covered(c.path, limits.companions)
    ]
    lines = sum(change.lines for change in counted)
    if len(counted) <= limits.max_files and lines <= limits.max_lines:
        return None
    return (
        f"The slice changes {len(counted):,} files and {lines:,} lines. "
        f"The policy allows {limits.max_files:,} and {limits.max_lines:,}."
    )


@guard(
    "gate-edited",
    f"Undo it. {ALLOW_OR_WAIVE}`fsm waive gate-edited --slice {{slice}} --reason WHY`.",
    contract_may_allow=True,
)
def gate_is_untouched(step: Step, event: Work) -> str | None:
    diff = event.evidence.diff
    edits = diff.gate_edits
    if step.bench.contract.kind is Kind.SETUP:
        edits = tuple(path for path in edits if path not in diff.added and path not in diff.gate_additions)
    own = _added_earlier(step)
    return naming("The work changes what decides whether it passes", (path for path in edits if path not in own))


@guard(
    "new-suppression",
    f"Mend what it hides. {ALLOW_OR_WAIVE}`fsm waive new-suppression --slice {{slice}} --reason WHY`.",
    contract_may_allow=True,
)
def nothing_is_suppressed(step: Step, event: Work) -> str | None:
    diff, basis, now = event.evidence.diff, event.evidence.checks_before.values(), event.evidence.after.values()
    skipped = {test for outcome in basis for test in outcome.skipped}
    all_still_run = any(outcome.reported for outcome in basis) and all(outcome.skipped <= skipped for outcome in now)
    return naming("New suppressions", diff.suppressions + (() if all_still_run else diff.conditional_skips))


def _names(test: str) -> list[str]:
    """From the outermost suite to the test, without parameters or quoted data."""
    return re.split("::| > ", re.sub(r"(?<=[\w)])\[.*", "", QUOTED.sub("0", test), flags=re.DOTALL))


def _family(test: str) -> str:
    """What the cases of one table share: the function's name, or the plain words of the title."""
    name = _names(test)[-1]
    return " ".join(filter(str.isalpha, name.split())) if " " in name else name


def additions(evidence: Evidence) -> tuple[str, ...]:
    tests: set[str] = set()
    for command, before in evidence.checks_before.items():
        if before.reported and not before.uncollected and (after := evidence.after.get(command)):
            tests |= set(map(_family, after.passed)) - set(map(_family, before.passed | before.failed | before.skipped))
    return (*evidence.diff.added, *sorted(tests - {""})[:MAX_ITEMS])


def _added_earlier(step: Step) -> set[str]:
    """What a rejected attempt brought in is this slice's to repair, and no part of the project's gate yet."""
    return {name for attempt in step.subject.attempts for name in attempt.proof.added}


def _no_longer_run(before: Outcome, after: Outcome, renamed: dict[str, str]) -> list[str]:
    """Each test that ran needs one that runs in its place: itself, moved or renamed, or another case of its table."""
    ran, runs = (before.passed | before.failed) - before.uncollected, after.passed | after.failed
    heirs = Counter(_family(test) for test in runs - ran)
    new_names = {_family(old): _family(new) for old, new in renamed.items()}
    # Runners list a suite that holds no test as a test, until it gets one.
    filled = {suite for test in runs - ran for suite in _names(test)[-2:-1]}
    lost = []
    for test in sorted(test for test in ran - runs if test in after.skipped or _names(test)[-1] not in filled):
        name = _family(test)
        heir = next((heir for heir in (name, new_names.get(name)) if heir is not None and heirs[heir]), None)
        if heir is None or test in after.skipped:
            lost.append(test)
        else:
            heirs[heir] -= 1
    return lost


@guard(
    "tests-lost",
    f"Bring them back. {ALLOW_OR_WAIVE}`fsm waive tests-lost --slice {{slice}} --reason WHY`.",
    contract_may_allow=True,
)
def no_test_is_lost(step: Step, event: Work) -> str | None:
    evidence, known = event.evidence, set((step.run.baseline or Baseline()).tests)
    lost = list(evidence.diff.deleted_tests)
    named = {_family(test) for test in lost}
    if not any(outcome.reported for outcome in evidence.checks_before.values()):
        lost += evidence.diff.deleted_scripts
    for before in (*evidence.checks_before.values(), *evidence.before.values()):
        after = evidence.after.get(before.command)
        # A run with a new failure may have ended early, and `check-failed` or `command-failed` refuses it.
        if after and after.reported and not after.failed - known:
            gone = _no_longer_run(before, after, evidence.diff.renamed_tests)
            lost += [test for test in gone if _family(test) not in named]
    own = _added_earlier(step)
    others = (test for test in lost if not own & {_family(test), test.partition("::")[0]})
    return naming("Tests of the basis no longer run", dict.fromkeys(others))


@guard("no-claims", "List the commands that you ran and saw pass under `claims`.")
def work_is_claimed(step: Step, event: Work) -> str | None:
    return None if event.report.claims else "`done` came with no claim."


@guard("claim-false", "Make it pass, or do not claim it. It runs in a fresh checkout, without ignored files.")
def claims_reproduce(step: Step, event: Work) -> str | None:
    return failing(step.run, _outcomes(event.evidence.after, event.report.claims))


@guard("command-failed", "Make it pass. It runs in a fresh checkout, without untracked or ignored files.")
def commands_pass(step: Step, event: Work) -> str | None:
    return failing(step.run, _outcomes(event.evidence.after, contract_commands(step)))


@guard("check-failed", "Make it pass. It runs in a fresh checkout, without untracked or ignored files.")
def checks_pass(step: Step, event: Work) -> str | None:
    return failing(step.run, _outcomes(event.evidence.after, check_commands(step.run)), are_checks=True)


@guard("no-tests-ran", "Let the test runner finish, with at least one test that passes.")
def tests_really_ran(step: Step, event: Work) -> str | None:
    evidence = event.evidence
    empty = []
    for command, outcome in evidence.after.items():
        before = evidence.checks_before.get(command) or evidence.before.get(command)
        if outcome.clean and not outcome.passed:
            if outcome.reported:
                empty.append(f"`{command}` (no test passed)")
            elif outcome.expects_report or (before and before.reported):
                empty.append(f"`{command}` (it wrote no test report)")
    return naming("Exit 0 without a passing test", empty)


@guard("flaky", "Make it steady, or a person runs `fsm waive flaky --slice {slice} --reason WHY`.", waivable=True)
def results_are_steady(step: Step, event: Work) -> str | None:
    flaky = (f"`{outcome.command}`" for outcome in event.evidence.after.values() if outcome.flaky)
    return naming("Failed and then passed on the very same tree", flaky)


@guard("not-red", 'Add a test that fails without the change. If none can, report "cannot_go_red".')
def red_came_before_green(step: Step, event: Work) -> str | None:
    if step.bench.contract.kind not in (Kind.CHANGE, Kind.FIX) or step.subject.was_red:
        return None
    if failing(step.run, _outcomes(event.evidence.after, contract_commands(step))):
        return None  # not green yet, which `command-failed` says
    if turned_green(step, event.evidence):
        return None
    return (
        "No command of the contract fails on the basis and passes now. A missing test or an empty selection is not red."
    )


@guard(
    "not-only-tests", 'Change test paths only, and add a test that passes. If tests cannot be counted, report "drift".'
)
def tests_slice_adds_tests(step: Step, event: Work) -> str | None:
    contract, evidence = step.bench.contract, event.evidence
    if contract.kind is not Kind.TESTS:
        return None
    tests = contract.test_paths + step.run.policy.slices.test_paths
    if cause := naming("A `tests` slice changed other files", (p for p in _paths(event) if not covered(p, tests))):
        return cause
    pairs = [(before, evidence.after.get(run)) for run, before in (evidence.before | evidence.checks_before).items()]
    counted = [len(after.passed) > len(before.passed) for before, after in pairs if after and after.reported]
    if any(counted) or step.subject.attempts:
        return None
    return (
        "No more tests pass than before." if counted else "No command writes a test report, so tests cannot be counted."
    )


@guard("red-gate", "Mend the command or the kind with `fsm plan edit {slice}`, then `fsm plan release {slice}`.")
def basis_suits_the_kind(step: Step, event: Begin) -> str | None:
    kind = step.bench.contract.kind
    if step.subject.attempts:
        return None
    if kind is Kind.FIX and not any(outcome.red for outcome in event.before):
        return "A `fix` needs an existing command that fails before the work, and none does."
    if kind is not Kind.PRESERVE:
        return None
    ran = {outcome.command for outcome in event.before}
    absent = naming("These commands did not run", (run for run in contract_commands(step) if run not in ran))
    cause = absent or failing(step.run, event.before)
    return cause and f"A `preserve` slice must be green before the work: {cause}"


@guard("commit-differs", "Make the commit hooks leave the proved files as they are, then report again.")
def commit_is_what_was_proved(step: Step, event: Commit) -> str | None:
    intent, basis = step.bench.intent, step.bench.contract.basis
    if intent and event.product == intent.proof.product and event.parents == ((basis,) if basis else ()):
        return None
    return "The commit does not hold exactly the proved tree on top of the basis."
