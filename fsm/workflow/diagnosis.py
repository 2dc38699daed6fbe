"""Answers to "why is it not moving?" and "is it sound?". Nothing here takes a step."""

from fsm.errors import Reason
from fsm.git.refs import resolve
from fsm.protocol import events
from fsm.protocol.guards import authority, stop
from fsm.protocol.guards.sets import STOP
from fsm.protocol.records import State
from fsm.protocol.schedule import next_ready, why_nothing_is_ready
from fsm.protocol.states import AT_REST, Role, RunState
from fsm.store.set_up import policy_on_disk
from fsm.store.status import InFlight, Status
from fsm.workflow.run_steps import selection
from fsm.workflow.session import Session
from fsm.workflow.stopping import stop_evidence
from fsm.workflow.views import refresh_views


def verify(session: Session, *, stopping: bool) -> tuple[Reason, ...]:
    rule, journal = stop.control_plane_is_consistent, session.store.journal
    if problems := journal.verify() if journal.exists() else []:
        return tuple(Reason(rule.code, problem, rule.way_out, rule.action) for problem in problems)
    if (unreadable := policy_on_disk(session.where, {}).problems) or not stopping:
        return unreadable
    state = session.store.read()
    target = state.run.target
    is_the_runs = target.branch and (target.isolated or state.run.state not in AT_REST)
    head = resolve(session.where.root, f"refs/heads/{target.branch}" if is_the_runs else "HEAD")
    if state.run.state is RunState.DONE and state.run.wave and head == target.head:
        head = state.run.wave.head  # an earlier release put a commit of its own after what was judged
    return session.consult(STOP, events.VerifyStop(evidence=stop_evidence(session, state, head)))


def repair(session: Session) -> str:
    session.require([authority.by_a_person], state=State())  # the real state may be what is damaged
    outcome = session.store.journal.repair() if session.store.journal.exists() else "There is no journal yet."
    refresh_views(session.store, session.progress)
    return outcome


def _waiting(standing: Status | InFlight, code: str, cause: str) -> Reason:
    is_a_command = standing.next.startswith("fsm ")
    way_out = f"Run `{standing.next.replace(', or ', '` or `')}`." if is_a_command else f"Next: {standing.next}."
    return Reason(code, cause, way_out, standing.action)


def _in_the_way(standing: Status | InFlight) -> tuple[Reason, ...]:
    if standing.role is not Role.PERSON or standing.state is RunState.BLOCKED:
        return standing.reasons
    waits = f"{standing.slice or 'The run'} waits in `{standing.state}`."
    return (_waiting(standing, "needs-person", standing.question or waits),)


def why(session: Session) -> tuple[Reason, ...]:
    state, status = session.store.read(), session.store.status()
    run = state.run
    if run.one_off and run.state in AT_REST and run.activity.refusal:
        return run.activity.refusal
    if run.state in AT_REST:
        ready = next(iter(run.in_flight), "") or ((item := next_ready(run, state.slices)) and item.id)
        cause = f"{ready} is ready, and no run is going." if ready else why_nothing_is_ready(state.slices)
        return (_waiting(status, "at-rest", cause), *status.obstacles)
    reasons = [*_in_the_way(status), *(reason for item in status.in_flight for reason in _in_the_way(item))]
    for id, _ in state.leases():
        reasons += session.consult([authority.no_turn_is_held], events.Event(slice=id), state)
    own = next((due.event for due in session.due(state) if not due.slice), None)
    if own is events.Select:
        reasons += session.objections(selection(session, state))
    elif own in (events.VerifyStop, events.Close):
        reasons += verify(session, stopping=True)
    return tuple(dict.fromkeys((*reasons, *status.obstacles)))
