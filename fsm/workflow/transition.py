"""A recorded step, as the log and listeners get it."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from fsm.protocol import events
from fsm.protocol.step import Moved, Step

NOTE_LENGTH = 400


class Transition(NamedTuple):
    """`source` and `target` are the run's states. The slices' are in `moves`."""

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
    match event:
        case events.EditPlan():
            return ", ".join(dict.fromkeys(move.event for move in step.moves))
        case events.Fail() | events.Refuse() | events.Exhaust():
            reasons = step.activity.hold[:1] if isinstance(event, events.Exhaust) else event.reasons
            return "\n".join(f"[{one.code}] {one.cause.partition(chr(10))[0][:NOTE_LENGTH]}" for one in reasons)
        case events.Prove() | events.Commit():
            return event.commit
        case events.Land():
            return step.attempt.commit
        case events.RunStage():
            return step.attempt.verdicts[step.subject.stage].summary[:NOTE_LENGTH]
        case events.Stale():
            return event.head
        case events.TakeTurn():
            return event.claimant.name
        case events.Decide():
            return f"{event.verdict}: {event.note}"[:NOTE_LENGTH]
        case events.Waive():
            return f"{event.code}: {event.reason}"[:NOTE_LENGTH]
        case events.CloseConcern():
            return f"{', '.join(event.ids)}: {event.reason}"[:NOTE_LENGTH]
        case events.Ask() | events.Answer():
            return event.text[:NOTE_LENGTH]
    if report := getattr(event, "report", None):
        verdict = getattr(report, "verdict", None)
        return f"{f'{verdict}: ' if verdict else ''}{report.summary}"[:NOTE_LENGTH]
    return ""


def described(event: events.Event, step: Step) -> dict[str, Any]:
    """For the journal."""
    tried = {"tried": event.summary} if isinstance(event, events.Ask) else {}
    return {
        "at": round(step.now, 3),
        "event": event.name,
        "actor": event.actor,
        "source": step.before.run.state,
        "target": step.run.state,
        "slice": event.slice,
        "note": _note(event, step),
        "moves": step.moves,
        **tried,
    } | ({"evidence": step.gathered} if step.gathered else {})
