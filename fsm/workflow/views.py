"""`.agent/current/`: the state as plain files, for people and tools. fsm writes them and never believes them."""

import hashlib
import json
import shutil
from typing import Any

from fsm.protocol import events
from fsm.protocol.states import RunState
from fsm.store.codec import dump
from fsm.store.location import Location
from fsm.store.locks import hold
from fsm.store.status import SLICE_PREFIX
from fsm.workflow.session import Session, Transition

SLICE_HISTORY = "slice-history.jsonl"
STOP_HISTORY = "stop-check-history.jsonl"
STOP_EVENTS = {event.name for event in (events.OpenWave, events.Vote, events.VerifyStop, events.StopRefused)}


def _manifest(where: Location) -> dict[str, Any]:
    try:
        manifest: dict[str, Any] = json.loads((where.private / "views.json").read_text())
    except (OSError, ValueError):
        return {"seq": 0, "sums": {}}
    return manifest


def _sum(where: Location, name: str) -> str | None:
    try:
        with (where.current / name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def edited_views(where: Location) -> list[str]:
    """A deleted view is no edit: `git clean` does that."""
    with hold(where.private / "views.lock", wait=None):
        sums = _manifest(where)["sums"]
        return [f".agent/current/{name}" for name, known in sums.items() if _sum(where, name) not in (known, None)]


def catch_up_views(session: Session) -> None:
    """For a run at rest, where no later step would make up for a refresh that a crash cut short."""
    status, where = session.store.status(), session.where
    if where.current.exists() if status.state is RunState.DONE else _manifest(where)["seq"] != status.step:
        refresh_views(session)


def refresh_views(session: Session) -> None:
    try:
        _write_views(session)
    except OSError as error:  # the step is on disk, and the caller must not take it for failed
        session.progress(f"{session.where.current} could not be refreshed: {error}")


def _write_views(session: Session) -> None:
    where, store = session.where, session.store
    with hold(where.private / "views.lock", wait=None):
        state, status, known = store.read(), store.status(), _manifest(where)
        # Without a manifest nothing counts as edited, so a crash in here blames nobody.
        (where.private / "views.json").unlink(missing_ok=True)
        if status.state is RunState.DONE or not status.step:
            shutil.rmtree(where.current, ignore_errors=True)
            return
        (where.current / "tmp").mkdir(parents=True, exist_ok=True)
        (where.current / ".gitignore").write_text("*\n")
        item = state.slices.get(state.run.current)
        documents = store.journal.documents
        views = {
            "state.json": status.as_json(),
            "startup-brief.json": dump(state.run.brief),
            "plan.json": [documents[SLICE_PREFIX + id]["task"] | {"state": s.state} for id, s in state.slices.items()],
            "active-slice.json": item and dump(item) | {"contract": state.run.bench and dump(state.run.bench.contract)},
            "verification-evidence.json": dump(item.attempts[-1].proof) if item and item.attempts else None,
        }
        for name, value in views.items():
            (where.current / name).write_text(json.dumps(value, indent=1) + "\n")
        intact = all(_sum(where, name) == known["sums"].get(name, "") for name in (SLICE_HISTORY, STOP_HISTORY))
        seq = _write_histories(session, known["seq"] if intact and known["seq"] <= status.step else 0)
        sums = {name: _sum(where, name) for name in (*views, SLICE_HISTORY, STOP_HISTORY)}
        (where.private / "views.json").write_text(json.dumps({"seq": seq, "sums": sums}))


def _write_histories(session: Session, seq: int) -> int:
    mode, folder = "a" if seq else "w", session.where.current
    with (folder / SLICE_HISTORY).open(mode) as slices, (folder / STOP_HISTORY).open(mode) as stops:
        for entry in session.store.journal.entries(seq):
            seq = entry["seq"]
            step = Transition.of(seq, entry["step"])
            for move in step.moves:
                print(json.dumps({"seq": seq, "at": step.at, "actor": step.actor} | move._asdict()), file=slices)
            if step.event in STOP_EVENTS:
                print(json.dumps(step.as_json()), file=stops)
    return seq
