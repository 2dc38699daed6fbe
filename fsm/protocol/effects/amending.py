"""A person changes the brief."""

from fsm.protocol.amending import amended
from fsm.protocol.briefs import Amendment
from fsm.protocol.effects.plan import tell_planner
from fsm.protocol.effects.run import new_run
from fsm.protocol.effects.turns import end_all
from fsm.protocol.events import Rebrief, Wake
from fsm.protocol.states import Role, RunState
from fsm.protocol.step import Step

CHANGED = "A person changed the brief. Where statements disagree, the one that changed last holds."
TO_THE_PLANNER = (
    "Bring the plan in line with it. Done slices stay: to undo their work, add a slice. If the change concerns a slice "
    "that is under way, `edit` or `cancel` it: it then stops, and starts again from its edits. The others go on."
)


def reopen(step: Step, event: Rebrief) -> None:
    """The mission has ended. It goes on as a new run, which a person confirms like any other."""
    old = step.run
    new_run(step, Wake(policy=old.policy, isolated=old.target.isolated))
    kept = ("mission", "request", "brief", "brief_ids", "amendments", "answers", "landed")
    step.update(**{name: getattr(old, name) for name in kept})
    is_done = old.state is RunState.DONE  # then the judges' faults were fixed, and the new brief may overrule them
    step.update_planning(brief_changed=is_done, shown=() if is_done else old.planning.shown)


def amend(step: Step, event: Rebrief) -> None:
    run, new = step.run, amended(step.run, event)
    step.update(brief=new.brief, brief_ids=new.ids)
    if run.brief is None:
        step.update(request="\n".join((run.request, *event.add)))
    elif not new.changes:
        return
    if run.state is not RunState.BOOTSTRAP:
        # What the planner is writing or has asked is about the old brief. It starts again, and so plans only once.
        if any(lease.role is Role.REGROUNDER for lease in run.activity.leases):
            end_all(step, event)
        step.update_activity(question="")
    if new.changes:
        amendment = Amendment(at=step.now, changes=new.changes)
        step.update(amendments=(*run.amendments, amendment), epoch=run.epoch + 1)
        if run.confirmed or run.planning.brief_changed:
            _tell(step, amendment)


def _tell(step: Step, amendment: Amendment) -> None:
    """Which slices it concerns is for the planner to say, so all that are under way hear of it."""
    step.update_planning(objection="", replans=0, brief_changed=True)
    tell_planner(step, f"{CHANGED}\n{amendment}\n{TO_THE_PLANNER}")
    for id in step.run.in_flight:
        with step.about(id):
            step.comment(Role.CONTROLLER, f"{CHANGED}\n{amendment}")
