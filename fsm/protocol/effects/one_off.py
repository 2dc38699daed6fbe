"""`fsm do`: a run for one request, which becomes one slice."""

from fsm.errors import Action, Reason
from fsm.protocol import events
from fsm.protocol.effects import run as runs
from fsm.protocol.effects.plan import free_id, operate, revise
from fsm.protocol.guards.one_off import quoted
from fsm.protocol.operations import Add, Edit, Move
from fsm.protocol.reports import ContractOutcome
from fsm.protocol.states import Lane, Role, SliceState
from fsm.protocol.step import Step
from fsm.protocol.tasks import Task, TaskEdit


def begin(step: Step, event: events.Do) -> None:
    runs.wake(step, event)
    step.update(one_off=True, request=event.request)
    step.update_setup(uncommitted=False)


def apply_contract(step: Step, event: events.DraftContract) -> None:
    """The person's request is the release, so the controller makes it."""
    if not (contract := event.report.contract):
        return
    if id := step.run.only_slice:
        operate(step, [Edit(TaskEdit(id=id, **contract.terms()))])
    else:
        id = free_id(step, event.report.id)
        operate(step, [Add(Task(id=id, lane=Lane.AUTO, **contract.terms()))])
        step.update(only_slice=id)
    if id in step.slices and step.slices[id].state is SliceState.SCOPE:
        operate(step, [Move(id, "release")], Role.CONTROLLER)


def note_contract(step: Step, event: events.DraftContract) -> None:
    revise(step, event)
    step.update_planning(findings=(), replans=step.run.planning.replans + 1)
    step.update_setup(baseline=None)  # whether a broken base will do depends on the contract's kind


def note_declined(step: Step, event: events.DraftContract) -> None:
    cause, request = event.report.summary, quoted(step.run.request)
    if event.report.outcome is ContractOutcome.TOO_LARGE:
        way_out = f"Make it a mission: `fsm start {request}`. Or ask `fsm do` for a part of it."
        reason = Reason("too-large", f"This does not fit one slice. {cause}", way_out, Action.START)
    else:
        way_out = "If something is to change, commit what it depends on, and name it: `fsm do REQUEST`."
        reason = Reason("nothing-to-do", f"The planner found nothing to change. {cause}", way_out, Action.START)
    step.update_activity(refusal=(reason,))


def note_checks_cannot_run(step: Step, event: events.Refuse) -> None:
    way_out = f"Install what it needs, or name another: `fsm do --check COMMAND {quoted(step.run.request)}`."
    step.update_activity(refusal=tuple(reason._replace(way_out=way_out) for reason in event.reasons))
