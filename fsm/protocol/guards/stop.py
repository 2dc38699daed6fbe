"""What must hold before a mission may end."""

from fsm.errors import Action
from fsm.protocol.events import VerifyStop, Vote
from fsm.protocol.guards.authority import OBJECTION
from fsm.protocol.guards.proof import check_commands, failing
from fsm.protocol.records import Baseline
from fsm.protocol.reports import Verdict
from fsm.protocol.schedule import open_slices
from fsm.protocol.step import Step, guard
from fsm.protocol.wording import naming


@guard("vote-stale", "Run `fsm run`, which opens a new wave on the project as it is now.", Action.CLAIM)
def vote_is_current(step: Step, event: Vote) -> str | None:
    if event.head != step.wave.head:
        return "The branch moved during the wave."
    return None if step.wave.epoch == step.run.epoch else "The plan or the brief changed during the wave."


@guard("slices-open", "Finish them with `fsm run`, or drop them with `fsm plan cancel ID`.", Action.PLAN)
def no_slice_is_open(step: Step, event: VerifyStop) -> str | None:
    unaccepted = (item.id for item in step.slices.values() if item.sent_back and item.unaccepted_on_branch)
    return naming("These slices are still open", [*(item.id for item in open_slices(step.slices)), *unaccepted])


@guard("stop-check-failed", "Plan a slice that makes it pass.", Action.PLAN)
def checks_pass_on_head(step: Step, event: VerifyStop) -> str | None:
    evidence = event.evidence
    ran = {outcome.command for outcome in evidence.checks if outcome.product == evidence.product}
    absent = naming("These checks did not run on HEAD", (run for run in check_commands(step.run) if run not in ran))
    waived = (step.run.setup.baseline or Baseline()).commands
    return absent or failing(step.run, (one for one in evidence.checks if one.failed or one.command not in waived))


@guard(
    "judged-fault-remains",
    f"Plan a slice that makes it pass. If the command is wrong, a person runs `fsm waive {OBJECTION} --reason WHY`.",
    Action.PLAN,
)
def faults_that_judges_showed_are_fixed(step: Step, event: VerifyStop) -> str | None:
    ran, faults = {outcome.command: outcome for outcome in event.evidence.shown}, step.run.planning.shown
    known = frozenset((step.run.setup.baseline or Baseline()).tests)
    absent = (fault.command for fault in faults if fault.command not in ran)
    left = (ran[fault.command].failure() for fault in faults if not fault.is_fixed(ran[fault.command], known))
    return naming("These commands did not run on HEAD", absent) or "\n".join(left) or None


@guard("control-plane", "Run `fsm verify --repair`.", Action.REPAIR)
def control_plane_is_consistent(step: Step, event: VerifyStop) -> str | None:
    return naming("The saved state is inconsistent", event.evidence.problems)


@guard(
    "work-missing",
    "Bring the commits back, or a person runs `fsm waive work-missing --reason WHY`.",
    Action.WAIVE,
    waivable=True,
)
def accepted_work_is_in_head(step: Step, event: VerifyStop) -> str | None:
    return naming("The branch no longer holds the commits of", event.evidence.missing)


@guard("votes-missing", "Run `fsm run`, which holds a stop wave once no slice is open.", Action.RUN)
def wave_is_unanimous_and_current(step: Step, event: VerifyStop) -> str | None:
    wave, wanted = step.run.wave, step.run.policy.judges
    current = wave and wave.epoch == step.run.epoch and wave.head == event.evidence.head
    agreed = {vote.by.name for vote in wave.votes if vote.verdict is Verdict.ACCEPT} if wave and current else set()
    return None if len(agreed) >= wanted else f"{len(agreed)} of {wanted} judges agreed on this HEAD and epoch."
