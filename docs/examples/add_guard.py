"""Add a rule of your own to the proof, without subclassing or copying a table."""

from sample import BRIEF, CHECKS, model, repository

import fsm


@fsm.guard("no-changelog", "Add a line to CHANGELOG.md.", waivable=True)
def changelog_is_updated(step, event):
    changed = [change.path for change in event.evidence.diff.changes]
    return None if "CHANGELOG.md" in changed else f"{step.subject.id} leaves the changelog as it was."


GUARDS = {"prove": [changelog_is_updated]}
machines = fsm.Machines(GUARDS)  # for `fsm explore --machines add_guard:machines`

if __name__ == "__main__":
    with repository() as repo:
        fsm.Workflow.start(repo, BRIEF, checks=CHECKS, confirm=True)
        flow = fsm.Workflow.open(repo, guards=GUARDS)
        status = fsm.run(flow, worker=model)
        print(*status.reasons, sep="\n")
        assert status.state is fsm.RunState.BLOCKED

        flow.waive("no-changelog", "This project has none.")
        flow.resume()
        assert fsm.run(flow, worker=model).state is fsm.RunState.DONE
