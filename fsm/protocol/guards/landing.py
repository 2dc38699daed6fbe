"""What the merge queue asks before a slice goes on the branch, beside a new proof."""

from fsm.errors import Action
from fsm.protocol.events import Commit, Land, Rebase
from fsm.protocol.findings import Weight
from fsm.protocol.paths import covered
from fsm.protocol.schedule import lane_for_paths
from fsm.protocol.step import Step, guard
from fsm.protocol.wording import listed, naming

COMMIT_AGAIN = "Run `fsm run`, which makes the commit again."


@guard("merge-conflict", "Your edits are merged with the branch's. Resolve the conflict markers in these files.")
def work_merges_cleanly(step: Step, event: Rebase) -> str | None:
    return naming("The branch has changed the same lines in", event.conflicts)


@guard("finding-unreviewed", "Check that the work is right on the branch as it is now, and hand it in again.")
def findings_were_reviewed(step: Step, event: Rebase) -> str | None:
    seen = {(finding.code, finding.path) for finding in step.attempt.proof.findings if finding.weight is Weight.REVIEW}
    asking = (finding for finding in event.evidence.findings if finding.weight is Weight.REVIEW)
    new = (finding.headline for finding in asking if (finding.code, finding.path) not in seen)
    return naming("On the branch's head the proof finds what no reviewer has seen", new)


@guard("paths-unreviewed", "Check that the work is right where its files are now, and hand it in again.")
def paths_ask_for_no_more(step: Step, event: Rebase) -> str | None:
    """The branch may have moved a file that the work changes."""
    attempt, paths = step.attempt, [change.path for change in event.evidence.diff.changes]
    moved = [path for path in paths if path not in attempt.proof.paths]
    lane = lane_for_paths(step.run.policy.lanes, moved)
    owed = [f"the `{lane}` lane"] if moved and lane.height > attempt.lane.height else []
    owed += [
        f"the stage {name}"
        for name, stage in step.machines.stages.items()
        if name not in attempt.verdicts and any(covered(path, stage.paths) for path in moved)
    ]
    return naming(f"On the branch's head it changes {listed(moved)}, which calls for", owed)


@guard("basis-differs", COMMIT_AGAIN, Action.RUN)
def commit_is_on_its_basis(step: Step, event: Commit) -> str | None:
    if (basis := step.attempt.contract.basis) == event.head:
        return None
    return f"It was proved on {basis[:10] or 'no commit'}, and its parent is {event.head[:10] or 'none'}."


@guard("tree-differs", COMMIT_AGAIN, Action.RUN)
def commit_is_what_was_proved(step: Step, event: Commit) -> str | None:
    return None if event.product == step.attempt.proof.product else "Its files are not those that were proved."


@guard("not-landed", "Run `fsm run`, which lands it again.", Action.RUN)
def commit_is_in_the_branch(step: Step, event: Land) -> str | None:
    return None if event.in_branch else f"The branch does not hold {step.subject.landing[:10]}."


@guard("commit-in-flight", "Run `fsm run` to finish the landing.", Action.RUN)
def slice_is_not_landing(step: Step, event: object) -> str | None:
    is_landing = step.subject.landing and not step.activity.hold
    return f"{step.subject_id} is being put on the branch, and may be there already." if is_landing else None
