"""Answers to "why is it not moving?" and "is it sound?". Nothing here takes a step."""

from fsm.errors import Reason, Refused
from fsm.inputs.policy import set_up_digest
from fsm.protocol import events
from fsm.protocol.guards import authority, stop
from fsm.protocol.records import State
from fsm.protocol.schedule import next_ready, why_nothing_is_ready
from fsm.protocol.states import AT_REST, Role, RunState
from fsm.protocol.step import Guard
from fsm.protocol.tables import STOP
from fsm.workflow.chores import put_things_back, selection
from fsm.workflow.session import Session
from fsm.workflow.site import on_site
from fsm.workflow.stopping import control_plane_problems, stop_evidence
from fsm.workflow.views import refresh_views


def _objections(session: Session, guards: tuple[Guard, ...], event: object) -> tuple[Reason, ...]:
    try:
        session.require(guards, event)
    except Refused as refusal:
        return refusal.reasons
    return ()


def verify(session: Session, *, stop: bool) -> tuple[Reason, ...]:
    if problems := _control_plane(session):
        return problems
    if not stop:
        return ()
    with on_site(session) as site:
        state = session.store.read()
        evidence = stop_evidence(site, state)
        if state.run.state in AT_REST:  # no run will end and clear the checkout away
            put_things_back(session)
        return _objections(session, STOP, events.VerifyStop(evidence=evidence))


def repair(session: Session) -> str:
    session.require([authority.by_a_person], state=State())  # the real state may be what is damaged
    outcome = session.store.journal.repair() if session.store.journal.exists() else "There is no journal yet."
    refresh_views(session)
    return outcome


def _control_plane(session: Session) -> tuple[Reason, ...]:
    rule = stop.control_plane_is_consistent
    problems = control_plane_problems(session) if session.store.journal.exists() else []
    return tuple(Reason(rule.code, problem, rule.way_out) for problem in problems)


def why(session: Session) -> tuple[Reason, ...]:
    state, status = session.store.read(), session.store.status()
    run, way_out = state.run, f"Run `{status.next.replace(', or ', '` or `')}`."
    if run.state in AT_REST:
        ready = next_ready(run, state.slices)
        cause = f"{ready.id} is ready, and no run is going." if ready else why_nothing_is_ready(state.slices)
        return (Reason("at-rest", cause, way_out),)
    if status.role is Role.PERSON and run.state is not RunState.BLOCKED:
        return (Reason("needs-person", status.question or f"The run waits in `{run.state}`.", way_out),)
    control = events.TurnEnd(key="", control=set_up_digest(session.where))
    reasons = run.refusal + _objections(
        session, (authority.no_turn_is_held, authority.set_up_files_are_as_confirmed), control
    )
    chore = session.machines.chore_due(state)
    if chore in (events.Select, events.OpenWave):
        with on_site(session) as site:
            try:
                wave = events.OpenWave(seen=site.worktree.observe())
                session.rehearse(selection(site, state) if chore is events.Select else wave)
            except Refused as refusal:
                reasons += refusal.reasons
    elif chore in (events.VerifyStop, events.Close):
        reasons += verify(session, stop=True)
    return reasons
