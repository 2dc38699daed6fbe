"""`.agent/current/`: the state as plain files, for people and tools. fsm writes them and never reads them."""

import json
import os
import shutil
from collections.abc import Callable, Iterable
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from fsm.protocol import events
from fsm.protocol.states import RunState
from fsm.protocol.step import Moved
from fsm.store.codec import dump
from fsm.store.journal import Entry
from fsm.store.locks import hold
from fsm.store.slices import Slices
from fsm.store.state import Store
from fsm.store.status import RUN_KEY, SLICE_PREFIX

STATE = "state.json"
BRIEF = "startup-brief.json"
PLAN = "plan.json"
ACTIVE_SLICE = "active-slice.json"
EVIDENCE = "verification-evidence.json"
HISTORIES = ("slice-history.jsonl", "stop-check-history.jsonl")
STOP_EVENTS = {event.name for event in (events.OpenWave, events.Vote, events.VerifyStop)}
STOP_REFUSALS = {events.Refuse.name, "stop_refused"}  # the second is in lines of format 1


class Shown(NamedTuple):
    """What the views were last written from."""

    seq: int = 0
    slice: str = ""
    sizes: tuple[int, ...] = (0, 0)  # of the histories


def refresh_views(store: Store, progress: Callable[[str], None]) -> None:
    """Write the views that are missing, or that the steps since the last refresh changed."""
    if store.needs_migration() or not store.journal.seq:
        return
    try:
        with hold(store.where.private / "views.lock", wait=None):
            _refresh(store)
    except OSError as error:  # the step is on disk, and the caller must not take it for failed
        store.journal.require_home()
        progress(f"{store.where.current} could not be refreshed: {error}")


def _refresh(store: Store) -> None:
    folder, note = store.where.current, store.where.private / "views.json"
    run, slices, status = store.read_with_status()
    if run.state is RunState.DONE:
        shutil.rmtree(folder, ignore_errors=True)
        return
    folder.mkdir(exist_ok=True)
    present = set(os.listdir(folder))
    if ".gitignore" not in present:
        (folder / ".gitignore").write_text("*\n")
    shown = _shown(note, folder, status.step)
    stale, sizes = set[str](), shown.sizes
    if shown.seq < status.step:
        entries = takewhile(lambda entry: entry["seq"] <= status.step, store.journal.entries(shown.seq))
        stale, sizes = _extend_histories(folder, shown, entries, status.slice)
    if status.slice != shown.slice or not shown.seq:
        stale |= {ACTIVE_SLICE, EVIDENCE}
    views: dict[str, Callable[[], str]] = {
        STATE: lambda: _text(status.as_json()),
        BRIEF: lambda: _text(dump(run.brief)),
        PLAN: lambda: _plan(slices),
        ACTIVE_SLICE: lambda: _text(_active_slice(slices, status.slice)),
        EVIDENCE: lambda: _text(_evidence(slices, status.slice)),
    }
    for name, text in views.items():
        if name in stale or name not in present or not shown.seq:
            (folder / ".new").write_text(text())
            (folder / ".new").replace(folder / name)  # a reader never sees half a file
    if shown.seq < status.step:
        note.write_text(json.dumps(Shown(status.step, status.slice, sizes)._asdict()))


def _shown(note: Path, folder: Path, step: int) -> Shown:
    """Nothing, if the note is lost or does not fit: then all is written anew."""
    try:
        shown = Shown(**json.loads(note.read_text()))
        whole = all((folder / name).stat().st_size >= size for name, size in zip(HISTORIES, shown.sizes, strict=True))
        return shown if whole and shown.seq <= step else Shown()
    except (OSError, ValueError, TypeError):
        return Shown()


def _extend_histories(
    folder: Path, shown: Shown, entries: Iterable[Entry], active: str
) -> tuple[set[str], tuple[int, ...]]:
    """Returns the other views that the entries changed, and the histories' new sizes."""
    stale = {STATE}
    with (folder / HISTORIES[0]).open("ab") as moves, (folder / HISTORIES[1]).open("ab") as stops:
        for file, size in zip((moves, stops), shown.sizes, strict=True):
            if file.tell() > size:  # a refresh was cut short
                file.truncate(size)
                file.seek(size)
        for entry in entries:
            step = {"seq": entry["seq"]} | entry["step"]
            step["moves"] = [Moved(*move)._asdict() for move in step["moves"]]
            for move in step["moves"]:
                moves.write(_line({name: step[name] for name in ("seq", "at", "actor")} | move))
            if step["event"] in STOP_EVENTS or (step["event"] in STOP_REFUSALS and step["source"] == RunState.CLOSING):
                stops.write(_line(step))
            for key, patch in entry["patches"].items():
                stale.update(_views_of(key, {field for part in patch.values() for field in part}, active))
        return stale, (moves.tell(), stops.tell())


def _views_of(key: str, fields: set[str], active: str) -> list[str]:
    """Those that show these fields of a document."""
    is_active = key == SLICE_PREFIX + active
    shows = {
        BRIEF: key == RUN_KEY and "brief" in fields,
        PLAN: key != RUN_KEY and not fields.isdisjoint(("task", "state")),
        ACTIVE_SLICE: is_active,
        EVIDENCE: is_active and "attempts" in fields,
    }
    return [name for name, does in shows.items() if does]


def _line(value: object) -> bytes:
    return json.dumps(value).encode() + b"\n"


def _text(value: object) -> str:
    return json.dumps(value, indent=1) + "\n"


def _plan(slices: Slices) -> str:
    """One slice to a line: `indent` would make `json` several times slower."""
    lines = (json.dumps(item["task"] | {"state": item["state"]}) for item in map(slices.document, slices))
    return "[\n" + ",\n".join(lines) + "\n]\n"


def _active_slice(slices: Slices, id: str) -> dict[str, Any] | None:
    if not id:
        return None
    item = slices[id]
    return slices.document(id) | {"contract": dump(item.contract) if item.assignment or item.attempts else None}


def _evidence(slices: Slices, id: str) -> object:
    return dump(slices[id].attempts[-1].proof) if id and slices[id].attempts else None
