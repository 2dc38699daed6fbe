"""What must be seen before an implementer's work counts as proved. Most of these read what `prove` found."""

from collections.abc import Iterable

from fsm.errors import Action
from fsm.protocol.events import Begin, Prove
from fsm.protocol.findings import Weight
from fsm.protocol.observations import Outcome
from fsm.protocol.records import Baseline, Run
from fsm.protocol.reports import Dispute, WorkReport
from fsm.protocol.states import Kind
from fsm.protocol.step import Guard, Step, guard
from fsm.protocol.wording import listed, naming

ALLOW_OR_WAIVE = 'If the slice needs it, report "drift" so that its contract can allow it, or a person runs '
FRESH_CHECKOUT = "It runs in a fresh checkout, without the untracked or ignored files that you made."


def contract_commands(step: Step) -> list[str]:
    return [command.run for command in step.subject.contract.commands]


def check_commands(run: Run) -> list[str]:
    return [check.run for check in run.policy.checks]


def failing(run: Run, outcomes: Iterable[Outcome]) -> str | None:
    """Describe the outcomes that fail in a way that the baseline does not know."""
    known = frozenset((run.setup.baseline or Baseline()).tests)
    return "\n".join(outcome.failure(known) for outcome in outcomes if not outcome.holds(known)) or None


def _refuses_findings(name: str, code: str, way_out: str, about: str = "", **exemptions: bool) -> Guard:
    """A guard that refuses what `prove` found under its code, with the places of one cause on one line."""

    def check(step: Step, event: Prove) -> str | None:
        places: dict[str, list[str]] = {}
        for finding in event.evidence.findings:
            if finding.code == code and finding.weight is Weight.REFUSE:
                places.setdefault(finding.cause, []).extend([finding.place] if finding.place else [])
        return "\n".join(f"{listed(found)}: {cause}" if found else cause for cause, found in places.items()) or None

    check.__name__ = name
    return guard(code, way_out, about=about, **exemptions)(check)  # type: ignore[arg-type]


def _waive(code: str) -> str:
    return f"`fsm waive {code} --slice {{slice}} --reason WHY`."


def _unless_allowed(name: str, code: str, advice: str, about: str = "") -> Guard:
    return _refuses_findings(name, code, f"{advice} {ALLOW_OR_WAIVE}{_waive(code)}", about, contract_may_allow=True)


def _unless_waived(name: str, code: str, advice: str, about: str = "") -> Guard:
    return _refuses_findings(name, code, f"{advice} {_waive(code)}", about, waivable=True)


UNDO = 'Undo these changes. If the slice cannot do without them, report "drift".'
INSIDE = "Change only the contract's `surfaces`, `test_paths` and `companions`, and none of its `locked_paths`."
NO_SHORTCUT = (
    "Unless the contract's `allow` permits it, change no test or CI configuration, delete or skip no test, "
    "and add no suppression such as `noqa`."
)
PASSES = (
    "The contract's commands, the repository's checks and your `claims` (at least one) pass every time, "
    "and a test command runs at least one test."
)

# fmt: off
diff_is_inside_surfaces = _refuses_findings("diff_is_inside_surfaces", "outside-surfaces", UNDO, INSIDE)
locks_are_kept = _refuses_findings("locks_are_kept", "path-locked", UNDO, INSIDE)
something_changed = _refuses_findings(
    "something_changed", "empty-diff", 'Do the work, or report "blocked" and say why there is none.')
slice_is_small_enough = _unless_waived(
    "slice_is_small_enough", "ballooned", "Cut the slice into smaller ones, or a person runs")
check_config_is_untouched = _unless_allowed("check_config_is_untouched", "gate-edited", "Undo it.", NO_SHORTCUT)
nothing_is_suppressed = _unless_allowed("nothing_is_suppressed", "new-suppression", "Fix what it hides.", NO_SHORTCUT)
no_secret_is_added = _unless_waived(
    "no_secret_is_added", "secret-added", "Read it from the environment. If it is no secret:",
    "Write no secret from the environment into a file.")
no_test_is_lost = _unless_allowed("no_test_is_lost", "tests-lost", "Bring them back.", NO_SHORTCUT)
old_tests_still_hold_unless_the_kind_is_change = _unless_allowed(
    "old_tests_still_hold_unless_the_kind_is_change", "old-test-fails", "Make the code pass the old test.")
claims_reproduce = _refuses_findings(
    "claims_reproduce", "claim-false", f"Make it pass, or do not claim it. {FRESH_CHECKOUT}", PASSES)
commands_pass = _refuses_findings("commands_pass", "command-failed", f"Make it pass. {FRESH_CHECKOUT}", PASSES)
checks_pass = _refuses_findings("checks_pass", "check-failed", f"Make it pass. {FRESH_CHECKOUT}", PASSES)
checks_can_show_breakage = _refuses_findings(
    "checks_can_show_breakage", "broken-base",
    'Make it pass, or report "blocked". A person can run `fsm waive broken-base --reason WHY`.', waivable=True)
tests_really_ran = _refuses_findings(
    "tests_really_ran", "no-tests-ran", "Let the test runner finish, with at least one test that passes.", PASSES)
results_are_steady = _unless_waived("results_are_steady", "flaky", "Make it steady, or a person runs", PASSES)
red_came_before_green = _refuses_findings(
    "red_came_before_green", "not-red",
    'Add a test that fails without the change. If none can, report "cannot_go_red".')
tests_slice_adds_tests = _refuses_findings(
    "tests_slice_adds_tests", "not-only-tests",
    'Change test paths only, and add a test that passes. If tests cannot be counted, report "drift".')
# fmt: on


@guard("evidence-stale", "Run `fsm run`, which gathers it again.", Action.RUN)
def evidence_is_current(step: Step, event: Prove) -> str | None:
    evidence, item = event.evidence, step.subject
    if evidence.contract != (item.assignment or step.attempt).digest:
        return "The evidence was gathered for an earlier contract."
    if step.reasons and not evidence.after:
        return None  # an earlier guard has refused, so nothing was run
    wanted = dict.fromkeys((*check_commands(step.run), *contract_commands(step), *event.report.claims))
    absent = [run for run in wanted if run not in evidence.after or evidence.after[run].product != evidence.product]
    return naming("These commands did not run on the tree to commit", absent)


def still_failing(step: Step, event: Prove) -> dict[str, Outcome]:
    """Of the commands that showed faults in the slice's earlier attempts."""
    after, tolerated = event.evidence.after, frozenset(event.evidence.tolerated)
    ran = ((fault, after[fault.command]) for fault in step.subject.shown_faults if fault.command in after)
    return {fault.command: outcome for fault, outcome in ran if not fault.is_fixed(outcome, tolerated)}


def dispute_of(report: WorkReport, command: str) -> Dispute | None:
    """A long command may be named by its start."""
    whole = " ".join(command.split())
    return next((one for one in report.disputes if whole.startswith(" ".join(one.command.split()))), None)


@guard(
    "fault-remains",
    f"Fix the fault. If the command is wrong, say why under `disputes`. Or a person runs {_waive('fault-remains')}",
    waivable=True,
    about="Each command that showed a fault passes now, or is listed under `disputes`.",
)
def shown_faults_are_fixed(step: Step, event: Prove) -> str | None:
    if not event.evidence.after:
        return None  # another guard has refused, so nothing was run
    absent = (fault.command for fault in step.subject.shown_faults if fault.command not in event.evidence.after)
    left = (one.failure() for run, one in still_failing(step, event).items() if not dispute_of(event.report, run))
    return naming("These commands did not run on the work", absent) or "\n".join(left) or None


@guard("commit-rejected", "Fix what the hook objects to, or give a `subject` that it accepts, then report again.")
def hooks_accept_the_work(step: Step, event: Prove) -> str | None:
    return event.evidence.hook_failure and f"A commit hook rejects the work: {event.evidence.hook_failure}"


@guard(
    "hook-changed-files",
    "Fix the hook, or add them to the surfaces with `fsm plan edit {slice} --amend`, then run `fsm run`. "
    "For all later slices, list them as `companions` under [slices] in the policy.",
    Action.RUN,
)
def hooks_keep_to_the_surfaces(step: Step, event: Prove) -> str | None:
    return naming("A commit hook, and not the worker, changes files outside the surfaces", event.evidence.hook_paths)


@guard(
    "stray-change",
    f"Undo it. If it does no harm, a person runs {_waive('stray-change')}",
    waivable=True,
    about="Leave no conflict marker or nested repository, and edit no submodule.",
)
def nothing_is_left_astray(step: Step, event: Prove) -> str | None:
    return naming("Changed in a way that the commit cannot hold", event.evidence.strays)


@guard("no-claims", "List the commands that you ran and saw pass under `claims`.", about=PASSES)
def work_is_claimed(step: Step, event: Prove) -> str | None:
    return None if event.report.claims else "`done` came with no claim."


@guard(
    "red-gate",
    "Fix the command or the kind with `fsm plan edit {slice}`, then `fsm plan release {slice}`.",
    Action.PLAN,
)
def basis_suits_the_kind(step: Step, event: Begin) -> str | None:
    kind = step.assignment.contract.kind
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
