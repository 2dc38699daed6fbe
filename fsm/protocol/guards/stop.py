"""What must hold before a mission may end."""

from fsm.protocol.events import VerifyStop, Vote
from fsm.protocol.guards.proof import check_commands, failing
from fsm.protocol.records import Baseline
from fsm.protocol.reports import Verdict
from fsm.protocol.schedule import open_slices
from fsm.protocol.step import Step, guard
from fsm.protocol.wording import naming


@guard("vote-stale", "Run `fsm run`, which opens a new wave on the project as it is now.")
def vote_is_current(step: Step, event: Vote) -> str | None:
    if event.head != step.wave.head:
        return "HEAD moved during the wave."
    return None if step.wave.epoch == step.run.epoch else "The plan or the brief changed during the wave."


@guard("slices-open", "Finish them with `fsm run`, or drop them with `fsm plan cancel ID`.")
def no_slice_is_open(step: Step, event: VerifyStop) -> str | None:
    return naming("Released slices are still open", (item.id for item in open_slices(step.slices)))


@guard("stop-tree-dirty", "Commit these files, or let `fsm run --stash` put them aside.")
def final_tree_is_clean(step: Step, event: VerifyStop) -> str | None:
    return naming("There are uncommitted changes", event.evidence.seen.dirty)


@guard("stop-check-failed", "Plan a slice that makes it pass.")
def checks_pass_on_head(step: Step, event: VerifyStop) -> str | None:
    evidence = event.evidence
    ran = {outcome.command for outcome in evidence.checks if outcome.product == evidence.product}
    absent = naming("These checks did not run on HEAD", (run for run in check_commands(step.run) if run not in ran))
    waived = (step.run.baseline or Baseline()).commands
    return absent or failing(step.run, (one for one in evidence.checks if one.failed or one.command not in waived))


@guard("control-plane", "Run `fsm verify --repair`.")
def control_plane_is_consistent(step: Step, event: VerifyStop) -> str | None:
    return naming("The control plane is inconsistent", event.evidence.problems)


@guard("work-missing", "Bring the commits back, or a person runs `fsm waive work-missing --reason WHY`.", waivable=True)
def accepted_work_is_in_head(step: Step, event: VerifyStop) -> str | None:
    return naming("HEAD no longer holds the commits of", event.evidence.missing)


@guard("votes-missing", "Run `fsm run`, which holds a stop wave once no slice is open.")
def wave_is_unanimous_and_current(step: Step, event: VerifyStop) -> str | None:
    wave, wanted = step.run.wave, step.run.policy.judges
    current = wave and wave.epoch == step.run.epoch and wave.head == event.evidence.seen.head
    agreed = {vote.by.name for vote in wave.votes if vote.verdict is Verdict.ACCEPT} if wave and current else set()
    return None if len(agreed) >= wanted else f"{len(agreed)} of {wanted} judges agreed on this HEAD and epoch."
