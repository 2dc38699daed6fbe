"""One process's hold on a repository's machines and store."""

import logging
import time
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple

from fsm.errors import Refused
from fsm.process.ancestry import inherited
from fsm.protocol import events
from fsm.protocol.guards.authority import not_from_inside_a_turn
from fsm.protocol.machines import Machines
from fsm.protocol.records import State, replaced
from fsm.protocol.states import Role
from fsm.protocol.step import Guard, Moved, Step
from fsm.store.location import TURN_VARIABLE, Location
from fsm.store.redaction import redacted
from fsm.store.state import Store

# Stands in for TURN_VARIABLE while the worker is a function in this process.
inside_turn: ContextVar[str] = ContextVar("inside_turn", default="")
NOTE_LENGTH = 400


class Transition(NamedTuple):
    """One recorded step."""

    seq: int
    at: float
    event: str
    actor: str
    source: str
    target: str
    slice: str
    note: str
    moves: tuple[Moved, ...]

    def as_json(self) -> dict[str, Any]:
        return self._asdict() | {"moves": [move._asdict() for move in self.moves]}

    @classmethod
    def of(cls, seq: int, step: Mapping[str, Any]) -> "Transition":
        known = {name: step[name] for name in cls._fields[1:-1]}
        return cls(seq, **known, moves=tuple(Moved(*move) for move in step["moves"]))


Listener = Callable[[Transition], object]


def _note(event: events.Event, step: Step) -> str:
    if isinstance(event, events.EditPlan):
        return ", ".join(dict.fromkeys(move.event for move in step.moves))
    if reasons := getattr(event, "reasons", None):
        return "\n".join(f"[{reason.code}] {reason.cause.partition(chr(10))[0][:NOTE_LENGTH]}" for reason in reasons)
    if report := getattr(event, "report", None):
        verdict = getattr(report, "verdict", None) or getattr(report, "decision", None)
        return f"{f'{verdict}: ' if verdict else ''}{report.summary}"[:NOTE_LENGTH]
    match event:
        case events.TakeTurn():
            return event.claimant.name
        case events.Commit():
            return event.commit
        case events.Decide():
            return f"{event.verdict}: {event.note}"[:NOTE_LENGTH]
        case events.Waive():
            return f"{event.code}: {event.reason}"[:NOTE_LENGTH]
        case events.Ask() | events.Answer():
            return event.text[:NOTE_LENGTH]
    return ""


def _with_task_redacted(state: State, event: events.Event) -> State:
    """A task may have been written where a variable was not set, and selection is its way into a commit."""
    item = state.slices.get(event.slice) if isinstance(event, events.Select) else None
    if item is None or (task := redacted(item.task)) is item.task:
        return state
    return State(state.run, {**state.slices, item.id: replaced(item, {"task": task})})


class Session:
    def __init__(self, where: Location, machines: Machines, listeners: Iterable[Listener], actor: Role) -> None:
        self.where = where
        self.machines = machines
        self.store = Store(where)
        self.listeners = list(listeners)
        self.progress: Callable[[str], None] = lambda _: None
        self.stop_requested: Callable[[], bool] = lambda: False
        self.families: dict[Role, tuple[str, ...]] = {}  # of the workers that will take each role's turns
        self.repository = str(where.common_dir)
        self._actor = Role.NESTED if inherited(TURN_VARIABLE, self.repository) else actor

    @property
    def actor(self) -> Role:
        return Role.NESTED if inside_turn.get() == self.repository else self._actor

    def fire(self, event: events.Event, now: float | None = None) -> Step:
        """Decide the event on the latest state and record it, or raise `Refused` and record nothing."""
        now = now or time.time()
        if event.actor is Role.NESTED:  # a confined role cannot take the lock, and should hear the real reason
            self.require([not_from_inside_a_turn])
        event = redacted(event)
        with self.store.locked() as state:
            step = self.machines.decide(_with_task_redacted(state, event), event, now)
            described = {
                "at": round(now, 3),
                "event": event.name,
                "actor": event.actor,
                "source": state.run.state,
                "target": step.run.state,
                "slice": "" if isinstance(event, events.EditPlan) else step.run.current or state.run.current,
                "note": _note(event, step),
                "moves": step.moves,
            }
            seq = self.store.record(described, step.run, step.changed)
        for listener in self.listeners:
            try:
                listener(Transition.of(seq, described))
            except Exception:  # the step is on disk, and the caller must not take it for failed
                logging.getLogger("fsm").exception("A listener failed on step %d", seq)
        return step

    def rehearse(self, event: events.Event) -> Step:
        """Decide without recording, before an act that should not happen for a step that is refused."""
        return self.machines.decide(self.store.read(), redacted(event), time.time())

    def require(self, guards: Iterable[Guard], event: object = None, state: State | None = None) -> None:
        step = Step(self.machines, state or self.store.read(), self.actor, time.time())
        step.consult(guards, event)
        if step.reasons:
            raise Refused(step.reasons)
