"""Which of an event's rows applies. A condition routes; it never refuses. Its name labels the diagram's edge."""

from fsm.errors import Action
from fsm.protocol.amending import amended
from fsm.protocol.budgets import own_budget_spent, shared_budget_spent
from fsm.protocol.events import Adopt, Confirm, DraftContract, Fail, Plan, Rebase, Rebrief, Refuse, Select, Vote
from fsm.protocol.guards.proof import check_commands, red_came_before_green, slice_is_small_enough
from fsm.protocol.guards.start import checks_can_run
from fsm.protocol.records import Activity, AttemptOutcome
from fsm.protocol.reports import ContractOutcome, Verdict
from fsm.protocol.schedule import lacks_contract, next_ready, next_to_start, open_slices, planner_could_release
from fsm.protocol.states import WORKER_ROLES, SliceState
from fsm.protocol.step import Step

# Past this many, the cause is hardly one slice's, and holding each of a large plan would only be slow.
MOST_HELD_AT_SELECTION = 20

# The run


def no_checks_given(step: Step, event: Confirm) -> bool:
    return not (step.run.setup.proposal or event.policy.checks)


def extensions_changed(step: Step, event: Adopt) -> bool:
    return event.extensions != step.run.setup.extensions


def brief_differs(step: Step, event: Rebrief) -> bool:
    return step.run.brief is None or bool(amended(step.run, event).changes)


def no_checks_set(step: Step, _: object) -> bool:
    return not step.run.policy.checks and not step.run.setup.checks_deferred


def set_up_owed(step: Step, _: object) -> bool:
    return step.run.setup.uncommitted


def no_baseline(step: Step, _: object) -> bool:
    return step.run.setup.baseline is None


def wave_outdated(step: Step, _: object) -> bool:
    return step.run.setup.uncommitted or step.wave.epoch != step.run.epoch


def something_to_plan(step: Step, event: object) -> bool:
    if step.run.one_off:
        return no_baseline(step, event) or lacks_contract(step.run, step.slices)
    if step.run.planning.findings or no_checks_set(step, event) or no_baseline(step, event):
        return True
    candidate = next_to_start(step.run, step.slices, step.jobs)
    return bool(candidate and candidate.task.missing_terms())


def nothing_to_plan(step: Step, event: object) -> bool:
    return not something_to_plan(step, event)


def slice_can_start(step: Step, _: object) -> bool:
    return next_to_start(step.run, step.slices, step.jobs) is not None


def no_slice_open(step: Step, _: object) -> bool:
    """A standing "no" keeps the wave shut: voting again with nothing changed is not offered."""
    run = step.run
    return run.mission and not (run.in_flight or run.planning.objection or open_slices(step.slices))


def none_ready(step: Step, _: object) -> bool:
    return not step.run.in_flight and next_ready(step.run, step.slices) is None


def none_ready_on_board(step: Step, event: object) -> bool:
    return not step.run.mission and none_ready(step, event)


def declines(step: Step, event: DraftContract) -> bool:
    return event.report.outcome is not ContractOutcome.READY


def says_no(step: Step, event: Vote) -> bool:
    return event.report.verdict is Verdict.REJECT


def last_judge(step: Step, _: object) -> bool:
    return len(step.wave.votes) + 1 >= step.run.policy.judges


def not_verified(step: Step, _: object) -> bool:
    return step.wave.checks is None


def finds_work(step: Step, event: Plan) -> bool:
    return bool(event.report.add or event.report.release)


def nothing_to_reconcile(step: Step, _: object) -> bool:
    """The judges have checked the brief, so a last planning turn is only for work that was left in `scope`."""
    return step.wave.reconciled or not (step.run.planning.findings or planner_could_release(step.slices))


def mission_unconfirmed(step: Step, _: object) -> bool:
    return step.run.mission and not step.run.confirmed


def board_unconfirmed(step: Step, _: object) -> bool:
    return not step.run.confirmed


# Budgets, holds and refusals


def _activities(step: Step) -> list[Activity]:
    return [step.run.activity, *(item.activity for item in step.in_flight)]


def attempts_spent(step: Step, _: object) -> bool:
    return own_budget_spent(step.run, step.activity) is not None


def _can_move(step: Step, id: str) -> bool:
    with step.about(id):
        return step.machines.next_for(step) is not None


def budget_spent(step: Step, event: object) -> bool:
    """Turns under way and the controller's steps are let finish: what was paid for lands."""
    if attempts_spent(step, event):
        return True
    if not shared_budget_spent(step.run) or any(_can_move(step, id) for id in step.run.in_flight):
        return False
    activities = _activities(step)
    return any(one.awaits in WORKER_ROLES for one in activities) and not any(one.leases for one in activities)


def asked(step: Step, _: object) -> bool:
    return bool(step.activity.question)


def something_is_stopped(step: Step, _: object) -> bool:
    return any(activity.is_stopped for activity in _activities(step))


def is_passing(activity: Activity) -> bool:
    """Whether its hold may have lifted by itself."""
    return bool(activity.hold) and all(reason.action is not Action.RESUME for reason in activity.hold)


def hold_may_have_passed(step: Step, _: object) -> bool:
    return any(map(is_passing, _activities(step)))


def _codes(event: Refuse) -> set[str]:
    return {reason.code for reason in event.reasons}


def checks_cannot_run(step: Step, event: Refuse) -> bool:
    return checks_can_run.code in _codes(event)


def slice_may_not_start(step: Step, event: Refuse) -> bool:
    has_room = sum(item.state is SliceState.TODO for item in step.in_flight) < MOST_HELD_AT_SELECTION
    is_a_fault = any(reason.action in (Action.RUN, Action.RESUME) for reason in event.reasons)
    return event.step is Select and not is_a_fault and has_room and slice_can_start(step, event)


def one_off_cannot_check(step: Step, event: Refuse) -> bool:
    return step.run.one_off and checks_cannot_run(step, event)


def planner_can_fix(step: Step, event: Refuse) -> bool:
    return any(reason.action is Action.PLAN for reason in event.reasons)


def _work_is_at_fault(event: Refuse) -> bool:
    return all(reason.action is Action.FIX for reason in event.reasons)


def nobodys_fault(step: Step, event: Fail) -> bool:
    return all(reason.action in (Action.RUN, Action.WAIT) for reason in event.reasons)


def worker_can_fix(step: Step, event: Refuse) -> bool:
    return handed_in(step, event) and _work_is_at_fault(event)


def ballooned_or_never_red(step: Step, event: Refuse) -> bool:
    last_attempt = step.activity.failures + 1 >= step.run.policy.budgets.attempts
    hopeless = {slice_is_small_enough.code, *([red_came_before_green.code] if last_attempt else [])}
    return worker_can_fix(step, event) and not hopeless.isdisjoint(_codes(event))


def fails_on_head(step: Step, event: Refuse) -> bool:
    return event.step is Rebase and _work_is_at_fault(event)


# A slice


def handed_in(step: Step, _: object) -> bool:
    return step.assignment.submission is not None


def rejected(step: Step, _: object) -> bool:
    return step.attempt.rejected


def verdict_owed(step: Step, _: object) -> bool:
    return not step.attempt.rejected and step.machines.stages[step.subject.stage].is_owed(step.run, step.subject)


def passed_or_not_needed(step: Step, _: object) -> bool:
    return not (step.attempt.rejected or verdict_owed(step, None))


def undecided(step: Step, _: object) -> bool:
    return step.attempt.needs_gate


def approved_or_auto(step: Step, _: object) -> bool:
    return not step.attempt.needs_gate and not step.attempt.rejected


def landing_begun(step: Step, _: object) -> bool:
    return bool(step.subject.landing)


def _is_first(step: Step) -> bool:
    """One at a time, so that each is proved on top of the one before. None goes while checks are owed, or while
    the planner has yet to weigh the slices under way against a changed brief."""
    if no_checks_set(step, None) or step.run.planning.brief_changed:
        return False
    moving = [step.slices[id] for id in step.run.queue if not step.slices[id].activity.hold]
    return moving[0].id == step.subject_id and not any(item.landing for item in moving)


def _is_proved_on_head(step: Step) -> bool:
    attempt = step.attempt
    same_checks = [result.command for result in attempt.proof.checks] == check_commands(step.run)
    return same_checks and attempt.contract.basis == step.run.target.head


def first_and_behind(step: Step, _: object) -> bool:
    return _is_first(step) and not _is_proved_on_head(step)


def first_and_current(step: Step, _: object) -> bool:
    return _is_first(step) and _is_proved_on_head(step)


def reworked_too_often(step: Step) -> bool:
    budgets, item = step.run.policy.budgets, step.subject
    lost_too_often = item.count(AttemptOutcome.LOST) > budgets.reopenings + budgets.attempts
    return lost_too_often or item.count(AttemptOutcome.REJECTED) > budgets.reopenings
