"""What only the journal's history knows: when a slice moved, who asked, what was tried, and how judges voted."""

import threading
from collections import defaultdict, deque
from typing import Any

from fsm.protocol import events
from fsm.protocol.records import Run
from fsm.protocol.reports import Verdict
from fsm.protocol.states import RunState
from fsm.store.location import Location
from fsm.store.status import MALFORMED, malformed
from fsm.workflow.transition import NOTE_LENGTH, Transition

Json = dict[str, Any]
LATEST_TRIES = 6
STARTS = {event.name for event in (events.Propose, events.Wake, events.Do)}
TRIES = {
    event.name
    for event in (
        *(events.HandIn, events.GiveUp, events.Fail, events.Refuse, events.Plan, events.ProposeChecks),
        *(events.Review, events.Audit, events.Assess, events.RunStage, events.Decide, events.Vote),
    )
}


def _note(step: Transition) -> str:
    return step.note + "…" * (len(step.note) == NOTE_LENGTH)


class Timeline:
    """It reads each step once. The key "" stands for the run."""

    def __init__(self, where: Location) -> None:
        self._where, self._journal, self._lock = where, where.journal(), threading.Lock()
        self._forget()

    def _forget(self) -> None:
        self._seq = 0
        self._holders: dict[str, str] = {}
        self._tries: defaultdict[str, deque[Json]] = defaultdict(lambda: deque(maxlen=LATEST_TRIES))
        self._answers: list[Json] = []
        self.moved: dict[str, float] = {}
        self.asked: dict[str, Json] = {}
        self.votes: list[Json] = []

    def catch_up(self, seq: int) -> "Timeline":
        with self._lock:
            if seq < self._seq:  # a repair has dropped steps
                self._forget()
            for entry in self._journal.entries(self._seq) if seq > self._seq else ():
                if entry["seq"] > seq:
                    break
                try:
                    self._take(Transition.of(entry["seq"], entry["step"]), entry["step"].get("tried", ""))
                except MALFORMED as error:
                    raise malformed(self._where, error) from None
                self._seq = entry["seq"]
        return self

    def _take(self, step: Transition, tried: str) -> None:
        id, when = step.slice, {"at": step.at}
        self.moved |= {move.slice: step.at for move in step.moves if move.source != move.target}
        if step.event in STARTS:
            self.votes = []
            self._tries.pop("", None)
        if step.event in TRIES and step.note:
            self._tries[id].append(when | {"role": step.actor, "event": step.event, "note": _note(step)})
        match step.event:
            case events.TakeTurn.name:
                self._holders[id] = step.note
            case events.Ask.name | events.Rest.name:
                # Judges sit side by side, so the latest claim need not be the asker's.
                name = self._holders.get(id, "") if id else ""
                self.asked[id] = when | {"role": step.actor, "name": name, "tried": tried, "text": _note(step)}
            case events.Answer.name:
                asked = self.asked.get(id, {})
                text = f"Q: {asked.get('text', '')}\nA: {_note(step)}"
                self._answers.append(when | {"slice": id, "role": asked.get("role", ""), "text": text})
            case events.Vote.name:
                verdict = Verdict.REJECT if step.target == RunState.REGROUND else Verdict.ACCEPT
                self.votes.append(when | {"verdict": verdict, "summary": _note(step).removeprefix(f"{verdict}: ")})

    def tries(self, id: str) -> list[Json]:
        with self._lock:
            return list(self._tries.get(id, ()))

    def answers(self, run: Run) -> list[Json]:
        """A step's note is only the start of a long text. The run that was answered has all of it."""
        whole = {round(answer.at, 3): answer.text for answer in run.answers}
        return [one | {"text": whole.get(one["at"], one["text"])} for one in self._answers]
