"""What must be seen before an implementer's work is committed. Most of these read what `prove` found."""

from collections.abc import Iterable

from fsm.protocol.events import Begin, Commit, Prove, Reprove
from fsm.protocol.findings import Weight
from fsm.protocol.observations import Outcome
from fsm.protocol.records import Baseline, Run
from fsm.protocol.states import Kind
from fsm.protocol.step import Guard, Step, guard
from fsm.protocol.wording import listed, naming

Work = Prove | Reprove

ALLOW_OR_WAIVE = 'If the slice needs it, report "drift" so that its contract can allow it, or a person runs '
FRESH_CHECKOUT = "It runs in a fresh checkout, without the untracked or ignored files that you made."


def contract_commands(step: Step) -> list[str]:
    return [command.run for command in step.bench.contract.commands]


def check_commands(run: Run) -> list[str]:
    return [check.run for check in run.policy.checks]


def failing(run: Run, outcomes: Iterable[Outcome]) -> str | None:
    """Describe the outcomes that fail in a way that the baseline does not know."""
    known = frozenset((run.baseline or Baseline()).tests)
    return "\n".join(outcome.failure(known) for outcome in outcomes if not outcome.holds(known)) or None


def _found(event: Work, rule: Guard) -> str | None:
    """The findings that refuse under this guard's code, with the places of one cause on one line."""
    places: dict[str, list[str]] = {}
    for finding in event.evidence.findings:
        if finding.code == rule.code and finding.weight is Weight.REFUSE:
            places.setdefault(finding.cause, []).extend([finding.place] if finding.place else [])
    lines = (f"{listed(found)}: {cause}" if found else cause for cause, found in places.items())
    return "\n".join(lines) or None


@guard("evidence-stale", "Stop whatever is still writing to the tree, then report again.")
def evidence_is_current(step: Step, event: Work) -> str | None:
    evidence = event.evidence
    if evidence.contract != step.bench.digest:
        return "The evidence was gathered for an earlier contract."
    if not evidence.settled:
        return "The working tree changed while the commands ran."
    if step.reasons and not evidence.after:
        return None  # an earlier guard has refused, so nothing was run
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
    return _found(event, diff_is_inside_surfaces)


@guard("path-locked", 'Undo these changes. If the slice cannot do without them, report "drift".')
def locks_are_kept(step: Step, event: Work) -> str | None:
    return _found(event, locks_are_kept)


@guard(
    "stray-change",
    "Undo what you did to them. If a person made the change: `fsm waive stray-change --slice {slice} --reason WHY`.",
    waivable=True,
)
def nothing_is_left_astray(step: Step, event: Work) -> str | None:
    return naming("Changed in a way that the commit cannot hold", event.evidence.strays)


@guard("empty-diff", 'Do the work, or report "blocked" and say why there is none.')
def something_changed(step: Step, event: Work) -> str | None:
    return _found(event, something_changed)


@guard(
    "ballooned",
    "Cut the slice into smaller ones, or a person runs `fsm waive ballooned --slice {slice} --reason WHY`.",
    waivable=True,
)
def slice_is_small_enough(step: Step, event: Work) -> str | None:
    return _found(event, slice_is_small_enough)


@guard(
    "gate-edited",
    f"Undo it. {ALLOW_OR_WAIVE}`fsm waive gate-edited --slice {{slice}} --reason WHY`.",
    contract_may_allow=True,
)
def gate_is_untouched(step: Step, event: Work) -> str | None:
    return _found(event, gate_is_untouched)


@guard(
    "new-suppression",
    f"Mend what it hides. {ALLOW_OR_WAIVE}`fsm waive new-suppression --slice {{slice}} --reason WHY`.",
    contract_may_allow=True,
)
def nothing_is_suppressed(step: Step, event: Work) -> str | None:
    return _found(event, nothing_is_suppressed)


@guard(
    "secret-added",
    "Read it from the environment. If it is no secret: `fsm waive secret-added --slice {slice} --reason WHY`.",
    waivable=True,
)
def no_secret_is_added(step: Step, event: Work) -> str | None:
    return _found(event, no_secret_is_added)


@guard(
    "tests-lost",
    f"Bring them back. {ALLOW_OR_WAIVE}`fsm waive tests-lost --slice {{slice}} --reason WHY`.",
    contract_may_allow=True,
)
def no_test_is_lost(step: Step, event: Work) -> str | None:
    return _found(event, no_test_is_lost)


@guard(
    "old-test-fails",
    f"Make the code pass the old test. {ALLOW_OR_WAIVE}`fsm waive old-test-fails --slice {{slice}} --reason WHY`.",
    contract_may_allow=True,
)
def old_tests_still_hold_unless_the_kind_is_change(step: Step, event: Work) -> str | None:
    return _found(event, old_tests_still_hold_unless_the_kind_is_change)


@guard("no-claims", "List the commands that you ran and saw pass under `claims`.")
def work_is_claimed(step: Step, event: Work) -> str | None:
    return None if event.report.claims else "`done` came with no claim."


@guard("claim-false", f"Make it pass, or do not claim it. {FRESH_CHECKOUT}")
def claims_reproduce(step: Step, event: Work) -> str | None:
    return _found(event, claims_reproduce)


@guard("command-failed", f"Make it pass. {FRESH_CHECKOUT}")
def commands_pass(step: Step, event: Work) -> str | None:
    return _found(event, commands_pass)


@guard("check-failed", f"Make it pass. {FRESH_CHECKOUT}")
def checks_pass(step: Step, event: Work) -> str | None:
    return _found(event, checks_pass)


@guard(
    "broken-base",
    'Make it pass, or report "blocked". A person can run `fsm waive broken-base --reason WHY`.',
    waivable=True,
)
def checks_can_show_breakage(step: Step, event: Work) -> str | None:
    return _found(event, checks_can_show_breakage)


@guard("no-tests-ran", "Let the test runner finish, with at least one test that passes.")
def tests_really_ran(step: Step, event: Work) -> str | None:
    return _found(event, tests_really_ran)


@guard("flaky", "Make it steady, or a person runs `fsm waive flaky --slice {slice} --reason WHY`.", waivable=True)
def results_are_steady(step: Step, event: Work) -> str | None:
    return _found(event, results_are_steady)


@guard("not-red", 'Add a test that fails without the change. If none can, report "cannot_go_red".')
def red_came_before_green(step: Step, event: Work) -> str | None:
    return _found(event, red_came_before_green)


@guard(
    "not-only-tests", 'Change test paths only, and add a test that passes. If tests cannot be counted, report "drift".'
)
def tests_slice_adds_tests(step: Step, event: Work) -> str | None:
    return _found(event, tests_slice_adds_tests)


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
