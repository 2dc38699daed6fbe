"""Questions and holds. Either stops only the slice that it is on, or only the run's own steps."""

from fsm.errors import Action, Reason
from fsm.protocol.budgets import own_budget_spent, shared_budget_spent
from fsm.protocol.conditions import is_passing, reworked_too_often
from fsm.protocol.effects.plan import tell_planner
from fsm.protocol.events import Answer, Ask, Exhaust, Fail, Refuse, Resume, Retry
from fsm.protocol.records import Comment, Spent
from fsm.protocol.schedule import next_to_start
from fsm.protocol.states import RunState
from fsm.protocol.step import Step


def ask(step: Step, event: Ask) -> None:
    step.update_activity(question=event.text)


def answer(step: Step, event: Answer) -> None:
    text = f"Q: {step.activity.question}\nA: {event.text}"
    step.update(answers=(*step.run.answers, Comment(author=str(step.actor), text=text, at=step.now)))
    step.update_activity(question="")
    step.update_planning(replans=0)
    if not step.subject_id and step.run.state is RunState.REGROUND and step.run.mission:
        tell_planner(step, "A person answered a question. Plan accordingly.")


def hold(step: Step, event: Refuse) -> None:
    step.update_activity(hold=event.reasons)


def hold_next_slice(step: Step, event: Refuse) -> None:
    """The others go on."""
    chosen = next_to_start(step.run, step.slices, step.jobs)
    assert chosen, "the row's condition"
    with step.about(chosen.id):
        hold(step, event)


def hold_after_turn(step: Step, event: Fail) -> None:
    """Trying again would start another worker, so that is left to a person."""
    cause = "The turn could not be recorded, through no fault of its worker. Its edits are kept."
    unrecorded = Reason("turn-not-recorded", cause, "Fix the cause, then run `fsm resume`.", Action.RESUME)
    step.update_activity(hold=(*event.reasons, unrecorded))


def hold_for_budget(step: Step, event: Exhaust) -> None:
    cause = own_budget_spent(step.run, step.activity) or shared_budget_spent(step.run) or ""
    way_out = "Fix or waive the cause, then run `fsm resume`, which grants the budget anew."
    about = f"{step.subject_id}: " if step.subject_id else ""
    step.update_activity(hold=(Reason("budget-spent", about + cause, way_out, Action.RESUME), *step.activity.refusal))


def hold_if_reworked_too_often(step: Step) -> None:
    if reworked_too_often(step):
        id = step.subject_id
        cause = f"{id} has been reopened {len(step.subject.attempts)} times."
        way_out = f"Read `fsm plan show {id}`, edit or cancel it, then run `fsm resume`."
        step.update_activity(hold=(Reason("reopened-too-often", cause, way_out, Action.RESUME),))


def retry(step: Step, event: Retry) -> None:
    for id in ("", *step.run.in_flight):
        with step.about(id):
            if is_passing(step.activity):
                step.update_activity(hold=())


def resume(step: Step, event: Resume) -> None:
    """A slice's question is only passed over if there is nothing else to resume."""
    run = step.run
    had_more = run.state is RunState.PARKED or run.activity.is_stopped or any(it.activity.hold for it in step.in_flight)
    if shared_budget_spent(run):
        step.update(spent=Spent())
    step.update_planning(replans=0)
    for id in ("", *run.in_flight):
        with step.about(id):
            if step.activity.hold:
                step.update_activity(hold=(), failures=0, refusal=())
            if not (id and had_more):
                step.update_activity(question="")
