"""Which of an event's rows applies. A condition routes; it never refuses. Its name labels the diagram's edge."""

from fsm.protocol.events import Audit, Confirm, Fail, Plan, Vote
from fsm.protocol.guards.proof import red_came_before_green, slice_is_small_enough
from fsm.protocol.records import Run
from fsm.protocol.reports import Decision, Verdict
from fsm.protocol.schedule import next_ready, open_slices, review_is_required
from fsm.protocol.states import Role, SliceState
from fsm.protocol.step import Step


def spent_budget(run: Run) -> str | None:
    spent, budgets = run.spent, run.policy.budgets
    uses = {
        "attempts": (spent.failures, budgets.attempts),
        "replans": (spent.replans if run.role is Role.REGROUNDER else 0, budgets.replans),
        "turns": (spent.turns, budgets.turns),
        "hours": (spent.seconds / 3600, budgets.hours),
        "cost": (spent.cost, budgets.cost),
        "wait_hours": (spent.waited / 3600, budgets.wait_hours),
    }
    over = [f"{name}: {used:.4g} of {limit:g}" for name, (used, limit) in uses.items() if used and used >= limit]
    return f"A budget is spent ({', '.join(over)})." if over else None


def budget_spent(step: Step, _: object) -> bool:
    return step.run.role is not Role.PERSON and spent_budget(step.run) is not None


def no_checks_given(step: Step, event: Confirm) -> bool:
    return not (step.run.proposal or event.policy.checks)


def no_checks_set(step: Step, _: object) -> bool:
    return not step.run.policy.checks and not step.run.checks_deferred


def set_up_owed(step: Step, _: object) -> bool:
    return step.run.needs_set_up


def policy_or_plan_changed(step: Step, _: object) -> bool:
    run = step.run
    dropped = bool(run.current) and step.subject.state is SliceState.CANCELLED
    return run.needs_set_up or dropped or (run.wave is not None and run.wave.epoch != run.epoch)


def edits_left_over(step: Step, _: object) -> bool:
    return step.run.leftover is not None


def no_baseline(step: Step, _: object) -> bool:
    return step.run.baseline is None


def review_owed(step: Step, _: object) -> bool:
    return bool(step.run.current) and step.subject.state is SliceState.COMMITTED


def audit_owed(step: Step, _: object) -> bool:
    return bool(step.run.current) and step.subject.state is SliceState.REVIEWED


def approval_owed(step: Step, _: object) -> bool:
    return bool(step.run.current) and step.attempt.needs_gate and not step.attempt.rejected


def decision_owed(step: Step, _: object) -> bool:
    return bool(step.run.current)


def contract_ready(step: Step, _: object) -> bool:
    ready = None if step.run.findings else next_ready(step.run, step.slices)
    return ready is not None and not ready.task.missing_terms()


def no_slice_open(step: Step, _: object) -> bool:
    """A standing "no" keeps the wave shut: voting again with nothing changed is not offered."""
    run = step.run
    return run.mission and not (run.findings or run.objection or open_slices(step.slices))


def none_ready(step: Step, _: object) -> bool:
    return not step.run.findings and next_ready(step.run, step.slices) is None


def none_ready_on_board(step: Step, event: object) -> bool:
    return not step.run.mission and none_ready(step, event)


def just_selected(step: Step, _: object) -> bool:
    return step.subject.state is SliceState.SELECTED


def proved(step: Step, _: object) -> bool:
    return step.bench.intent is not None


def proved_once(step: Step, event: object) -> bool:
    return proved(step, event) and not step.bench.proved_twice


def ballooned_or_never_red(step: Step, event: Fail) -> bool:
    codes = {reason.code for reason in event.reasons}
    last_attempt = step.run.spent.failures + 1 >= step.run.policy.budgets.attempts
    return slice_is_small_enough.code in codes or (last_attempt and red_came_before_green.code in codes)


def policy_drops_review(step: Step, _: object) -> bool:
    return not (step.attempt.review_required or review_is_required(step.run, step.attempt.lane))


def lane_asks_and_nothing_failed(step: Step, event: Audit) -> bool:
    return approval_owed(step, event) and event.report.verdict is Verdict.ACCEPT


def nothing_found(step: Step, _: object) -> bool:
    return not step.attempt.rejected and not step.attempt.gaps


def reopened(step: Step, event: Plan) -> bool:
    return event.report.decision is Decision.REOPEN


def reopened_too_often(step: Step, event: Plan) -> bool:
    return reopened(step, event) and len(step.subject.attempts) > step.run.policy.budgets.reopenings


def says_no(step: Step, event: Vote) -> bool:
    return event.report.verdict is Verdict.REJECT


def last_judge(step: Step, _: object) -> bool:
    return len(step.wave.votes) + 1 >= step.run.policy.judges


def not_verified(step: Step, _: object) -> bool:
    return step.wave.checks is None


def finds_work(step: Step, event: Plan) -> bool:
    return bool(event.report.add or event.report.release)


def reconciled(step: Step, _: object) -> bool:
    return step.wave.reconciled


def mission_unconfirmed(step: Step, _: object) -> bool:
    return step.run.mission and not step.run.confirmed


def board_unconfirmed(step: Step, _: object) -> bool:
    return not step.run.confirmed
