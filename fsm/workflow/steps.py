"""The controller's own steps. The machines say which is due and where a refusal leads; this only gathers and fires."""

from collections.abc import Callable
from contextlib import nullcontext

from fsm.errors import Reason, Refused
from fsm.git.branch import BranchMoved, faults_explained
from fsm.proof.repository import Interrupted
from fsm.protocol import events
from fsm.protocol.guards.sets import OUTDATED
from fsm.protocol.records import State
from fsm.protocol.step import Due
from fsm.workflow import merge_queue, run_steps, slice_steps
from fsm.workflow.session import Session
from fsm.workflow.work_locks import branch_lock, step_lock

# A step may be due again by the time that it is refused so: for another slice, or because a hold came and went.
NOT_DUE = ("wrong-state", "wrong-slice-state")

# An event that is not here needs no evidence.
GATHERERS: dict[type[events.Automatic], Callable[[Session, State, str], None]] = {
    events.SetUp: run_steps.set_up,
    events.Survey: run_steps.survey,
    events.Select: run_steps.select,
    events.OpenWave: run_steps.open_wave,
    events.Rest: run_steps.rest,
    events.VerifyStop: run_steps.verify_stop,
    events.Close: run_steps.close,
    events.Begin: slice_steps.begin,
    events.Prove: slice_steps.prove,
    events.RunStage: slice_steps.run_stage,
    events.Rebase: merge_queue.rebase,
    events.Commit: merge_queue.commit,
    events.Land: merge_queue.land,
}


def _take(session: Session, state: State, id: str, kind: type[events.Automatic]) -> None:
    if kind not in GATHERERS:
        session.fire(kind(slice=id))
    elif id and kind is not events.Land and slice_steps.is_lost(session, state.slices[id]):
        session.fire(events.Lose(slice=id))
    else:
        with faults_explained(session.where.common_dir):
            GATHERERS[kind](session, state, id)


def perform(session: Session, due: Due, *, wait: bool = True) -> tuple[Reason, ...]:
    """Take the step if it is still due. If it is refused, record that instead, and return the reasons."""
    assert due.event, "a role's turn is claimed, not performed"
    with (
        step_lock(session, due.slice, wait=wait),
        branch_lock(session, wait=wait) if due.event is events.Land else nullcontext(),
    ):
        seq, state = session.store.seq(), session.store.read()
        try:
            if due in session.due(state):
                _take(session, state, due.slice, due.event)
        except BranchMoved:
            pass
        except Refused as refusal:
            if session.options.stop_requested():  # a wait that was cut short is not the step's fault
                raise Interrupted("The run was stopped.") from None
            return _record_refusal(session, due.slice, due.event, refusal, seq)
    return ()


def _record_refusal(
    session: Session, id: str, kind: type[events.Automatic], refusal: Refused, seq: int
) -> tuple[Reason, ...]:
    is_due = any((due.slice, due.event) == (id, kind) for due in session.due())
    outdated = {*NOT_DUE, *(rule.code for rule in OUTDATED)}
    is_outdated = not outdated.isdisjoint(refusal.codes) and session.store.seq() != seq
    if is_outdated or not is_due:
        return ()
    seq = session.store.seq()
    try:
        session.fire(events.Refuse(slice=id, step=kind, reasons=refusal.reasons))
    except Refused:
        if session.store.seq() == seq:
            raise refusal from None  # no row takes it
    return refusal.reasons
