"""`fsm.run`: advance, hand the turn to a worker, submit, until a person is needed or the run ends."""

import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress

from fsm import process
from fsm.driver.dispatch import Dispatcher
from fsm.driver.notice import Notifier
from fsm.driver.roster import Roster
from fsm.driver.staff import Workers
from fsm.errors import FsmError, Reason, Refused
from fsm.inputs.policy import read_policy
from fsm.proof.repository import Interrupted
from fsm.protocol import events
from fsm.protocol.guards import authority
from fsm.protocol.states import ROLE_OF_STATE, WORKING, Role, RunState
from fsm.store.location import Repo
from fsm.store.locks import Busy, hold
from fsm.store.status import Status
from fsm.workflow.chores import UNFINISHED, advance, put_things_back
from fsm.workflow.facade import Workflow
from fsm.workflow.session import Transition
from fsm.workflow.starting import stash_edits
from fsm.workflow.views import refresh_views


class Driver:
    def __init__(self, flow: Workflow, workers: Workers | None, roles: Collection[Role] | None = None) -> None:
        self._flow, self._session = flow, flow._session
        self._roles = tuple(dict.fromkeys(ROLE_OF_STATE.values())) if roles is None else roles
        self._roster = Roster(workers, flow.root)
        self._dispatcher = Dispatcher(flow._session, self._roster)

    def check_staff(self) -> None:
        """Before anything changes, so that a missing judge is not found out hours later."""
        run, waking = self._session.store.read_run(), self._flow.has_work_at_rest()
        if waking or run.role not in (None, Role.PERSON):
            policy = read_policy(self._session.where) if waking else run.policy
            for role in self._roles:
                if role is not Role.BOOTSTRAPPER or not policy.checks:
                    self._roster.present(policy, role)

    def drive(self, *, once: bool, stash: bool, isolate: bool) -> None:
        session = self._session
        run = session.store.read_run()
        if run.claim and run.claim.claimant.driven:
            session.fire(events.Expire(holder_is_dead=True))  # we hold the lock that its driver held
        if self._flow.has_work_at_rest():
            self._flow.wake(stash=stash, isolate=isolate)
        elif stash and run.confirmed and run.state in WORKING:
            stash_edits(session)
        settled: list[Transition] = []

        def note_settled(step: Transition) -> None:
            if any(move.event in ("accept", "reopen", "send_back") for move in step.moves):
                settled.append(step)

        session.listeners.append(note_settled)
        try:
            while self._step(lambda: once and bool(settled)):
                pass
        finally:
            session.listeners.remove(note_settled)
        if once and settled:
            put_things_back(session)

    def _step(self, has_had_enough: Callable[[], bool]) -> bool:
        session = self._session
        if session.stop_requested():
            raise Interrupted
        session.families = self._roster.families(session.store.read_run().policy)
        try:
            advance(session, may_select=lambda: not has_had_enough())
            run = session.store.read_run()
            if has_had_enough() or run.role is None or run.role not in self._roles:
                return False
            if not session.stop_requested():
                self._dispatcher.take_turn(run, run.role)
        except Interrupted:
            pass  # parked from outside, or told to stop: the next step sees which
        return True


@contextmanager
def _sole_driver(
    flow: Workflow, progress: Callable[[str], None] | None, stop: threading.Event | None
) -> Iterator[None]:
    session = flow._session
    session.require([authority.not_from_inside_a_turn])
    with ExitStack() as stack:
        try:
            stack.enter_context(hold(session.where.private / "driver.lock", wait=1))
        except Busy:
            raise Refused(
                [Reason("run-in-progress", "Another `fsm run` is going here.", "Wait, or `fsm park` it.")]
            ) from None
        stack.callback(vars(session).update, progress=session.progress, stop_requested=session.stop_requested)
        session.progress = progress or session.progress
        session.stop_requested = stop.is_set if stop else session.stop_requested
        yield


def _park(flow: Workflow) -> None:
    flow._session.stop_requested = process.never
    if flow.status().state in WORKING:
        with suppress(Refused):  # a chat may not park
            flow.park()
    advance(flow._session, only=UNFINISHED)


def run(
    repo: Repo | Workflow = ".",
    *,
    worker: Workers | None = None,
    once: bool = False,
    stash: bool = False,
    isolate: bool = False,
    roles: Collection[Role] | None = None,
    progress: Callable[[str], None] | None = None,
    stop: threading.Event | None = None,
) -> Status:
    """Work until the run ends or needs a person. With no run going, start on the board's released slices.

    `worker` is a function of a `Turn`, an adapter's name or a shell command; a list of them in order of fallback;
    or a mapping from roles (and "default") to either. Without it the policy decides. `once` stops after one slice,
    and `roles` as soon as another role is due. Setting `stop`, like Ctrl-C, parks the run.
    """
    flow = repo if isinstance(repo, Workflow) else Workflow.open(repo)
    with _sole_driver(flow, progress, stop):
        driver, notifier, first_step = Driver(flow, worker, roles), Notifier(flow._session), flow.status().step
        driver.check_staff()
        try:
            driver.drive(once=once, stash=stash, isolate=isolate)
        except Interrupted:
            _park(flow)
        except KeyboardInterrupt:
            _park(flow)
            raise
        except FsmError as error:
            notifier.tell_of(error)
            raise
        finally:
            if flow.status().step != first_step:
                refresh_views(flow._session)
        status = flow.status()
        if status.continuation in ("await_user", "blocked") and status.step != first_step:
            notifier.tell_of(None)
        elif status.state is RunState.IDLE and any(
            move.event == "send_back" for step in flow.log(first_step) for move in step.moves
        ):
            notifier.tell_of(Refused(flow.why()))
        return status
