"""What the page shows, as JSON values. Nothing here takes a step or waits for the work lock."""

from typing import Any

from fsm.board.acts import question_seen
from fsm.board.lifecycles import lifecycles
from fsm.board.timeline import Timeline
from fsm.board.upcoming import upcoming
from fsm.errors import InputError
from fsm.protocol.concerns import open_concerns
from fsm.protocol.records import Attempt, AttemptOutcome, Run, Slice, State
from fsm.protocol.schedule import ready_slices, waits_for, why_nothing_is_ready
from fsm.protocol.states import AT_REST, Role, SliceState
from fsm.protocol.tasks import digest_of
from fsm.store.codec import dump
from fsm.store.driving import read_driving
from fsm.store.status import Status
from fsm.workflow.facade import Workflow
from fsm.workflow.lanes import coming_run, shown_lane
from fsm.workflow.token_stats import token_stats

Json = dict[str, Any]
LATEST = {"comments": 100, "turns": 100, "attempts": 10}
LATEST_ANSWERS = 100


def _outcome(item: Slice, attempt: Attempt) -> str:
    """A decision shows at once, though only a run records what follows from it."""
    if attempt.rejected:
        return "rejected"
    if attempt.outcome is AttemptOutcome.PENDING:
        return "approved" if attempt.approval else "pending"
    is_dropped = item.state is SliceState.CANCELLED and attempt is item.attempts[-1]
    return "cancelled" if is_dropped and attempt.outcome is AttemptOutcome.REJECTED else attempt.outcome


def _card(state: State, coming: Run, item: Slice, timeline: Timeline) -> Json:
    outcomes = [_outcome(item, attempt) for attempt in item.attempts]
    is_pending = item.attempts and item.attempts[-1].outcome is AttemptOutcome.PENDING
    return {
        "id": item.id,
        "title": item.task.title,
        "state": item.stage or item.state,
        "since": timeline.moved.get(item.id),
        "lane": shown_lane(coming, item),
        "priority": item.task.priority,
        "needs": item.task.needs,
        "waits": waits_for(item, state.slices),
        "comments": len(item.comments),
        "rejections": outcomes.count("rejected"),
        "decided": outcomes[-1] if is_pending and outcomes[-1] != "pending" else "",
        "needs_you": item.activity.awaits is Role.PERSON,
    }


def _stops(state: State, timeline: Timeline) -> Json:
    """What lies behind each question and hold, by slice. The key "" stands for the run."""
    return {
        id: {
            "question": activity.question,
            "seen": question_seen(state, id),
            "asked": timeline.asked.get(id) if activity.question else None,
            "hold": [reason._asdict() for reason in activity.hold],
            "tries": timeline.tries(id),
        }
        for id, activity in state.activities()
        if activity.is_stopped
    }


def _run(state: State, coming: Run, timeline: Timeline) -> Json:
    run = state.run
    return {
        "is_mission": run.mission,
        "at_rest": run.state in AT_REST,
        "request": run.request,
        "brief": dump(run.brief),
        "statements": run.statements,
        "amendments": [{"at": one.at, "text": str(one)} for one in run.amendments],
        "concerns": dump(open_concerns(state)),
        "closed_concerns": dump([one for one in run.concerns if one.closed]),
        "tokens": token_stats(state),
        "token_budget": run.policy.budgets.tokens,
        "checks": [check.run for check in run.setup.proposal or (run if run.confirmed else coming).policy.checks],
        "baseline": dump(run.setup.baseline),
        "judges": run.policy.judges,
        "wave": dump(run.wave),
        "votes": timeline.votes,
        "objection": run.planning.objection,
        "waivers": dump(run.waivers),
        "answers": timeline.answers(run)[-LATEST_ANSWERS:],
    }


def mark_of(status: Status) -> str:
    """The page asks for the board again when this changes. A broken policy file, say, takes no step."""
    return digest_of(status.as_json())


def summary(flow: Workflow, timeline: Timeline) -> Json:
    status = flow.status()  # first, so that a step taken meanwhile makes the page ask again
    state = flow.state
    coming = coming_run(flow.controller.where, state.run)
    timeline.catch_up(status.step)
    has_no_work = status.state in AT_REST and not flow.has_work_at_rest()
    return {
        "name": flow.root.name,
        "status": status.as_json(),
        "mark": mark_of(status),
        "go_on": read_driving(flow.controller.where).command,
        "run_state": state.run.state,
        "run": _run(state, coming, timeline),
        "stops": _stops(state, timeline),
        "waits_for_planner": state.run.planning.brief_changed,
        "queue": state.run.queue,
        "ready": [item.id for item in ready_slices(state.run, state.slices)],
        "upcoming": upcoming(state),
        "idle_because": why_nothing_is_ready(state.slices) if has_no_work else "",
        "columns": flow.controller.tables.slice_states,
        "lifecycles": lifecycles(flow.controller.tables),
        "slices": [_card(state, coming, item, timeline) for item in state.slices.values()],
    }


def find(state: State, id: str) -> Slice:
    if id not in state.slices:
        raise InputError(f"There is no slice {id[:80]!r}.")
    return state.slices[id]


def _attempt(item: Slice, number: int) -> Json:
    attempt = item.attempts[number - 1]
    is_current = attempt is item.attempts[-1] and attempt.approval is None  # a rebase numbers the findings anew
    due = item.findings_to_rule_on if is_current else {}
    rulings = {due.get(one.finding.strip().upper()): one for one in attempt.rulings}
    shown: Json = dump(attempt)
    return shown | {
        "number": number,
        "outcome": _outcome(item, attempt),
        "findings": [dump(one) | {"ruling": dump(rulings.get(one))} for one in attempt.proof.findings],
    }


def details(state: State, coming: Run, item: Slice, timeline: Timeline) -> Json:
    given, numbers = item.assignment, range(1, len(item.attempts) + 1)
    return {
        "card": _card(state, coming, item, timeline),
        "task": dump(item.task),
        "lacks": item.task.missing_terms(),
        "frozen": given and {"contract": dump(given.contract), "digest": given.digest},
        "waivers": dump(item.waivers),
        "totals": {name: len(getattr(item, name)) for name in LATEST},
        **{name: dump(getattr(item, name)[-LATEST[name] :]) for name in ("comments", "turns")},
        "attempts": [_attempt(item, number) for number in numbers[-LATEST["attempts"] :]],
        "under_review": [attempt.commit for attempt in item.under_review],
        "answers": [one for one in timeline.answers(state.run) if one["slice"] == item.id][-LATEST_ANSWERS:],
    }
