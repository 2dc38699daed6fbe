"""What the journal tells of each run. The state holds the latest one only."""

from collections.abc import Iterator
from typing import Any

from attrs import Factory, define

from fsm.protocol.briefs import by_id
from fsm.protocol.records import Waiver
from fsm.protocol.states import AT_REST, RunState, SliceState
from fsm.protocol.step import Moved
from fsm.protocol.tasks import Brief
from fsm.store.codec import load
from fsm.store.documents import Documents, apply
from fsm.store.journal import Journal
from fsm.store.status import RUN_KEY

_FIELDS = ("number", "state", "brief", "brief_ids", "request", "waivers")


@define(eq=False)
class PastRun:
    number: int = 0
    state: str = RunState.IDLE
    brief: Brief | None = None
    statements: dict[str, str] = Factory(dict)
    request: str = ""
    waivers: tuple[Waiver, ...] = ()
    landed: list[str] = Factory(list)
    set_aside: list[str] = Factory(list)  # cancelled, withdrawn or sent back, if only for a while
    added: list[str] = Factory(list)

    def note(self, move: Moved) -> None:
        if move.event == "add":
            self.added.append(move.slice)
        elif move.target == move.source:
            return
        elif move.target == SliceState.DONE:
            self.landed += [move.slice] * (move.source != SliceState.BACKLOG)  # else it was imported as done
        elif move.target == SliceState.CANCELLED or (move.target == SliceState.SCOPE and move.event != "scope"):
            self.set_aside.append(move.slice)


def _narrowed(patch: dict[str, Any]) -> Any:
    return {part: {name: fields[name] for name in _FIELDS if name in fields} for part, fields in patch.items()}


def past_runs(journal: Journal) -> Iterator[PastRun]:
    """Oldest first. What a person does to the plan between runs belongs to none."""
    documents: Documents = {RUN_KEY: {}}
    runs: dict[int, tuple[PastRun, dict[str, Any]]] = {}
    for entry in journal.entries() if journal.exists() else ():
        apply(documents, {RUN_KEY: _narrowed(dict(entry["patches"].get(RUN_KEY, {})))})
        step, number = entry["step"], documents[RUN_KEY].get("number", 0)
        run = runs[number][0] if number in runs else PastRun(number)
        runs[number] = run, documents[RUN_KEY]
        for move in (Moved(*move) for move in step["moves"]):
            if step["source"] not in AT_REST or move.target == SliceState.DONE:
                run.note(move)
    for run, stored in runs.values():
        run.state, run.request = stored.get("state", RunState.IDLE), stored.get("request", "")
        run.brief = load(Brief, stored["brief"], "the journal") if stored.get("brief") else None
        run.statements = by_id(run.brief, stored.get("brief_ids", ()))
        run.waivers = load(tuple[Waiver, ...], stored.get("waivers", []), "the journal")
        yield run
