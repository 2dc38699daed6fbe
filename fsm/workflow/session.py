"""One process's hold on a repository's machines and store: deciding a step and recording it."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from functools import partial

from attrs import Factory, frozen

from fsm.errors import Reason, Refused
from fsm.extensions.rules import Rules
from fsm.masking import mask
from fsm.process.ancestry import inherited
from fsm.protocol import events
from fsm.protocol.added_guards import Guards
from fsm.protocol.guards.authority import not_from_inside_a_turn
from fsm.protocol.machines import Machines
from fsm.protocol.records import Run, State, replaced
from fsm.protocol.states import Role
from fsm.protocol.step import Due, Guard, Moment, Step
from fsm.store.location import TURN_VARIABLE, Location
from fsm.store.redaction import redacted
from fsm.store.state import Store
from fsm.workflow.guard_evidence import GuardEvidence, Postponed
from fsm.workflow.transition import Listener, Transition, described

# Stands in for TURN_VARIABLE while the worker is a function in this process.
inside_turn: ContextVar[str] = ContextVar("inside_turn", default="")


@frozen(kw_only=True)
class Options:
    """What the caller brings to a run, and the journal does not keep."""

    progress: Callable[[str], None] = lambda _: None
    stop_requested: Callable[[], bool] = lambda: False
    families: Mapping[Role, tuple[str, ...]] = Factory(dict)  # of the workers that will take each role's turns
    jobs: int = 0  # in place of the policy's
    autostash: bool = False


def this_moment() -> Moment:
    return Moment(time.time(), time.monotonic())


def _with_task_redacted(state: State, event: events.Event) -> State:
    """A task may have been written where a variable was not set, and selection is its way into a commit."""
    item = state.slices.get(event.slice) if isinstance(event, events.Select) else None
    if item is None or (task := redacted(item.task)) is item.task:
        return state
    return State(state.run, {**state.slices, item.id: replaced(item, {"task": task})})


class Session:
    def __init__(self, where: Location, guards: Guards | None, listeners: Iterable[Listener], actor: Role) -> None:
        self.where = where
        self.rules = Rules(where, guards)
        self.store = Store(where)
        self.listeners = list(listeners)
        self.options = Options()
        self.repository = str(where.common_dir)
        self._actor = Role.NESTED if inherited(TURN_VARIABLE, self.repository) else actor
        self._in_order = threading.RLock()  # listeners hear of one step at a time, in the journal's order

    @property
    def actor(self) -> Role:
        return Role.NESTED if inside_turn.get() == self.repository else self._actor

    def progress(self, text: str, slice: str = "") -> None:
        if text:
            self.options.progress(f"{slice}: {text}" if slice else text)

    def migrate(self) -> None:
        """Before anything is written, to the journal or to git."""
        if self.store.needs_migration():
            from fsm.migration import migrate

            migrate(self.store, self.progress)

    def due(self, state: State | None = None) -> list[Due]:
        state = state or self.store.read()
        return self.rules.tables(state.run.policy).due(state, self.options.jobs)

    def machines_for(self, run: Run, event: events.Event | None = None) -> Machines:
        return self.rules.machines(self.rules.choose(run, event))

    def _decide(self, state: State, event: events.Event, moment: Moment, evidence: GuardEvidence) -> Step:
        choice = self.rules.choose(state.run, event)
        if evidence.is_locked and not self.rules.is_loaded(choice):
            raise Postponed(partial(self.rules.machines, choice))
        state, jobs = _with_task_redacted(state, event), self.options.jobs
        machines = self.rules.machines(choice)
        return machines.decide(state, event, moment.now, uptime=moment.uptime, jobs=jobs, observer=evidence, mask=mask)

    def fire(self, event: events.Event, moment: Moment | None = None) -> Step:
        """Decide the event on the latest state and record it, or raise `Refused` and record nothing."""
        if event.actor is Role.NESTED:  # a confined role cannot take the lock, and should hear the real reason
            self.require([not_from_inside_a_turn])
        self.migrate()
        event, evidence = redacted(event), GuardEvidence(self)
        while True:
            try:
                with evidence.locked():
                    return self._record(event, moment or this_moment(), evidence)
            except Postponed as postponed:
                work = postponed.work
            work()

    def _record(self, event: events.Event, moment: Moment, evidence: GuardEvidence) -> Step:
        with self._in_order:
            with self.store.locked() as state:
                step = self._decide(state, event, moment, evidence)
                description = described(event, step)
                seq = self.store.record(description, step.run, step.changed)
            for listener in tuple(self.listeners):
                try:
                    listener(Transition.of(seq, description))
                except Exception:  # the step is on disk, and the caller must not take it for failed
                    logging.getLogger("fsm").exception("A listener failed on step %d", seq)
        return step

    def rehearse(self, event: events.Event) -> Step:
        """Decide without recording, before an act that should not happen for a step that is refused.

        A guard that asks for evidence is left out, unless the act is the one that cannot be taken back.
        """
        evidence = GuardEvidence(self, gathers=isinstance(event, events.Land))
        return self._decide(self.store.read(), redacted(event), this_moment(), evidence)

    def objections(self, event: events.Event) -> tuple[Reason, ...]:
        try:
            self.rehearse(event)
        except Refused as refusal:
            return refusal.reasons
        return ()

    def consult(
        self, guards: Iterable[Guard], event: events.Event | None = None, state: State | None = None
    ) -> tuple[Reason, ...]:
        """What these guards alone would say."""
        event, state = event or events.Event(actor=self.actor), state or self.store.read()
        step = self.rules.tables(state.run.policy).draft(state, event, this_moment(), self.options.jobs)
        step.consult(guards, event)
        return tuple(step.reasons)

    def require(self, guards: Iterable[Guard], event: events.Event | None = None, state: State | None = None) -> None:
        if reasons := self.consult(guards, event, state):
            raise Refused(reasons)
