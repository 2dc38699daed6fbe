"""`Controller`: what the driver, the command, the page and MCP may ask of a run, beside `Workflow`'s verbs.

Modules that need git are imported where they are used, so that a plan edit or a status never loads them.
"""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attrs import evolve

from fsm.errors import Action, Reason, Refused
from fsm.protocol import events
from fsm.protocol.guards import authority
from fsm.protocol.machines import Machines
from fsm.protocol.operations import Operation
from fsm.protocol.records import Claimant, Run, State
from fsm.protocol.states import AT_REST, EVALUATORS, Role, RunState
from fsm.protocol.step import GUARD_FAILED, Due, Guard
from fsm.protocol.tasks import digest_of
from fsm.store.driving import Driver, note_driving
from fsm.store.location import Location
from fsm.store.locks import Busy, hold
from fsm.workflow.session import Options, Session, inside_turn
from fsm.workflow.transition import Listener
from fsm.workflow.usage import Usage

if TYPE_CHECKING:
    from fsm.workflow.turns import Turn
    from fsm.workspace.pool import Workspace

RUN_IN_PROGRESS = Reason("run-in-progress", "Another `fsm run` is going here.", "Wait, or `fsm park` it.", Action.WAIT)


class Controller:
    """Threads may share it."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.where: Location = session.where

    # The caller's side

    @property
    def options(self) -> Options:
        return self._session.options

    def configure(self, **options: Any) -> None:
        """Set fields of `Options`."""
        self._session.options = evolve(self.options, **options)

    @contextmanager
    def listening(self, listener: Listener) -> Iterator[None]:
        self._session.listeners.append(listener)
        try:
            yield
        finally:
            self._session.listeners.remove(listener)

    def progress(self, text: str, slice: str = "") -> None:
        self._session.progress(text, slice)

    @contextmanager
    def as_sole_driver(self, *, wait: float = 1, **options: Any) -> Iterator[None]:
        """Keep a second `fsm run` out. `options` hold for as long."""
        self.require([authority.not_from_inside_a_turn])
        self._session.migrate()
        with ExitStack() as stack:
            try:
                stack.enter_context(hold(self.where.driver_lock, wait=wait))
            except Busy:
                raise Refused([RUN_IN_PROGRESS]) from None
            stack.callback(setattr, self._session, "options", self.options)
            self.configure(**options)
            yield

    @contextmanager
    def inside_a_turn(self) -> Iterator[None]:
        """While a function works, its calls to fsm are a role's and not a person's."""
        token = inside_turn.set(self._session.repository)
        try:
            yield
        finally:
            inside_turn.reset(token)

    # Reading

    @property
    def tables(self) -> Machines:
        """With the run's stages, and no added guard. No extension is run to build them."""
        return self._session.rules.tables(self.run().policy)

    @property
    def machines(self) -> Machines:
        """As they decide steps now, with the extensions as they were confirmed."""
        return self._session.machines_for(self.run())

    def state(self) -> State:
        return self._session.store.read()

    def run(self) -> Run:
        return self._session.store.read_run()

    def seq(self) -> int:
        return self._session.store.seq()

    def due(self) -> list[Due]:
        """What can happen next: for the run first, then for each slice in flight."""
        return self._session.due()

    def objections(self, event: events.Event) -> tuple[Reason, ...]:
        """Why the event would be refused now. Nothing is recorded."""
        return self._session.objections(event)

    def require(self, guards: Iterable[Guard]) -> None:
        self._session.require(guards)

    def require_no_held_turn(self) -> None:
        for id, _ in self.state().leases():
            self._session.require([authority.no_turn_is_held], events.Event(slice=id))

    def is_held(self, key: str) -> bool:
        """Whether the key's turn may still be handed in."""
        event = partial(events.Abandon, key=digest_of(key))
        live = (authority.key_is_current, authority.lease_is_live)
        state = self.state()
        return any(not self._session.consult(live, event(slice=id), state) for id, _ in state.leases())

    # Steps

    @contextmanager
    def changing(self, *, views: bool = True) -> Iterator[None]:
        """Around whatever takes steps: the store is of today's format before, and the views are current after."""
        session = self._session
        if session.actor is not Role.NESTED:
            session.migrate()
        before = self.seq()
        try:
            yield
        finally:
            if views and self.seq() != before:
                self.refresh_views()

    def refresh_views(self) -> None:
        from fsm.workflow.views import refresh_views

        refresh_views(self._session.store, self._session.progress)

    def act(self, event: events.Event) -> None:
        """Take a step that needs no evidence."""
        with self.changing():
            self._session.fire(event)

    def edit_plan(self, *operations: Operation) -> list[str]:
        """Returns the ids of the slices that changed."""
        with self.changing():
            return list(self._session.fire(events.EditPlan(actor=self._session.actor, operations=operations)).changed)

    def _if_possible(self, event: events.Event) -> bool:
        if self.objections(event):
            return False
        with suppress(Refused):  # another process was quicker
            self.act(event)
        return True

    def retry(self) -> bool:
        """Lift the holds that were nobody's fault. False if there are none."""
        return self._if_possible(events.Retry())

    def charge(self, **amounts: Any) -> None:
        self.act(events.Charge(**amounts))

    def expire_leases(self, *, also_driven: bool = False) -> None:
        """End the turns whose holder is dead, or whose time is up."""
        from fsm.workflow.turns import holder_is_dead

        for id, lease in self.state().leases():
            is_dead = holder_is_dead(lease) or (also_driven and lease.claimant.driven)
            self._if_possible(events.Expire(slice=id, key=lease.key, holder_is_dead=is_dead))

    def take_over(self, slice: str = "") -> None:
        """A person ends the first turn that is held, or that slice's."""
        for id, lease in [found for found in self.state().leases() if slice in ("", found[0])][:1]:
            self.act(events.Expire(actor=self._session.actor, slice=id, key=lease.key))

    def needs_evidence(self, due: Due) -> bool:
        """Whether the step may take long."""
        from fsm.workflow.steps import GATHERERS

        return due.event in GATHERERS or any(guard.evidence for guard in self.machines.added)

    def perform(self, due: Due, *, wait: bool = True, views: bool = True) -> tuple[Reason, ...]:
        """Take one of the controller's own steps. A refusal is recorded, and its reasons are returned.

        Without `views`, it is for the caller to refresh them.
        """
        from fsm.workflow.steps import perform

        with self.changing(views=views):
            return perform(self._session, due, wait=wait)

    def advance(self, *, retry: bool = True) -> None:
        """Take the controller's own steps, one by one, until only roles and people are needed."""
        from fsm.workflow.target_branch import synced_head

        self.require([authority.not_from_inside_a_turn])
        with self.changing():
            self.expire_leases()
            if retry:
                self.retry()
            while True:
                dues, seq = self.due(), self.seq()
                if own := next((due for due in dues if due.event), None):
                    self.perform(own)
                    continue
                if dues and not dues[0].slice and self.run().confirmed:
                    synced_head(self._session)  # the run's own roles look at the branch as it is
                if self.seq() == seq:
                    break
            self.clean_up()

    def advance_slice(self, id: str) -> None:
        """Take its own steps only. Raises `Refused` if the work that was handed in is."""
        while due := next((due for due in self.due() if due.event and due.slice == id), None):
            if (reasons := self.perform(due)) and due.event is events.Prove:
                raise Refused(reasons)

    def settle(self) -> None:
        """After a stop: finish any landing that nobody is seeing to, and clean up."""
        for due in self.due():
            if due.event is events.Land:
                with suppress(Busy):
                    self.perform(due, wait=False)
        self.clean_up()

    def clean_up(self, *, always_save: bool = False) -> None:
        """Once the run is parked, save what workers left. Once it has ended, clear the workspaces away too."""
        from fsm.proof.repository import forget_outcomes
        from fsm.workflow.turns import leased_workspaces, pool_of

        session, run = self._session, self.run()
        has_ended, leased = run.state in AT_REST, partial(leased_workspaces, self._session)
        if not (has_ended or always_save or run.state is RunState.PARKED) or session.store.needs_migration():
            return
        for ref in pool_of(session).close(leased) if has_ended else pool_of(session).save_unfinished(leased):
            self.progress(f"unfinished edits are saved as {ref}")
        if has_ended and run.number:
            forget_outcomes(self.where.outcomes)
            self.refresh_views()  # no later step makes up for one that a kill cut short

    def repair(self) -> str:
        from fsm.workflow.diagnosis import repair

        return repair(self._session)

    # Turns

    def claim(self, slice: str, role: Role, claimant: Claimant, *, inside: bool = False) -> "Turn":
        """With `inside`, the workspace lies in the project, for a chat that may write nowhere else.

        If it is the user's own guards that refuse, the subject waits, so that the others can go on.
        """
        from fsm.workflow.turns import claim

        with self.changing():
            try:
                self._note_who_drives(slice, role, claimant)
                return claim(self._session, slice, role, claimant, inside=inside)
            except Refused as refusal:
                if {GUARD_FAILED, *(guard.code for guard in self.machines.added)}.issuperset(refusal.codes):
                    self._if_possible(events.Refuse(slice=slice, step=events.TakeTurn, reasons=refusal.reasons))
                raise

    def _note_who_drives(self, slice: str, role: Role, claimant: Claimant) -> None:
        if self._session.actor is Role.CHAT:
            note_driving(self.where, Driver.CHAT)
        elif self._session.actor is Role.PERSON and claimant.pid is None:
            is_grading = role in EVALUATORS or (role is Role.REGROUNDER and slice)  # that takes another name
            note_driving(self.where, Driver.HAND, None if is_grading else [claimant.name])
        elif self._session.actor is Role.PERSON:
            note_driving(self.where, Driver.RUN)

    def workspace(self, turn: "Turn") -> "AbstractContextManager[Workspace]":
        """Keeps it from the next turn for as long as a worker runs there, even if the lease ends."""
        from fsm.workflow.turns import pool_of

        return pool_of(self._session).open(turn.workspace)

    def new_log(self, turn: "Turn") -> Path:
        from fsm.workflow.logs import new_log

        return new_log(self.where, self.seq(), turn.role, turn.slice, self.options.jobs or self.run().policy.jobs)

    def try_work(self, slice: str, directory: Path) -> tuple[str, tuple[Reason, ...]]:
        """Put an implementer's edits to the guards that run no command. Nothing is recorded."""
        from fsm.workflow.trying import try_work

        return try_work(self._session, slice, directory)

    def logs(self, slice: str) -> list[Path]:
        from fsm.workflow.logs import logs_of

        return logs_of(self.where, slice)

    def submit(
        self, key: str, answer: object, *, usage: Usage | None = None, model: str = "", source: Path | None = None
    ) -> str:
        """End a turn with its report. Returns its slice, whose proof is a step of its own."""
        from fsm.workflow.turns import submit

        with self.changing():
            return submit(self._session, key, answer, usage=usage or Usage(), model=model, source=source)

    def end_turn(self, key: str, *reasons: Reason, usage: Usage | None = None) -> None:
        """Without a report. With reasons it costs an attempt."""
        from fsm.workflow.turns import end_without_report

        with self.changing():
            end_without_report(self._session, key, reasons, usage or Usage())
