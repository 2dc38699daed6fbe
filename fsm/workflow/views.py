"""`.agent/current/`: the state as plain files, for people and tools. fsm writes them and never reads them."""

import json
import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from fsm.protocol import events
from fsm.protocol.states import RunState
from fsm.protocol.step import Moved
from fsm.store.codec import dump
from fsm.store.journal import Journal
from fsm.store.lines import START, Entry, Position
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

    at: Position = START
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
    now = shown = _shown(note, folder, store.journal)
    stale = set[str]()
    if shown.at.seq < status.step:
        stale, now = _extend_histories(folder, shown, store.journal.between(shown.at, status.step), status.slice)
    if status.slice != shown.slice:
        stale |= {ACTIVE_SLICE, EVIDENCE}
    views: dict[str, Callable[[], str]] = {
        STATE: lambda: _text(status.as_json()),
        BRIEF: lambda: _text(dump(run.brief and run.brief_to_share)),
        PLAN: lambda: "[\n" + ",\n".join(slices.rows()) + "\n]\n",
        ACTIVE_SLICE: lambda: _text(_active_slice(slices, status.slice)),
        EVIDENCE: lambda: _text(_evidence(slices, status.slice)),
    }
    for name, text in views.items():
        if name in stale or not present >= {name, f".{Path(name).stem}"} or shown.at == START:
            (folder / ".new").write_text(text())
            _put_in_place(folder / ".new", folder / name)
    if now != shown:
        note.write_text(json.dumps(now))


def _put_in_place(new: Path, view: Path) -> None:
    """A view is a link to a file with no suffix: prettier reads no nested .gitignore, but it follows no link."""
    content = view.with_name(f".{view.stem}")
    new.replace(content)  # a reader never sees half a file
    if not view.is_symlink():
        view.unlink(missing_ok=True)
        view.symlink_to(content.name)


def _shown(note: Path, folder: Path, journal: Journal) -> Shown:
    """Nothing, if the note is lost or does not fit: then all is written anew."""
    try:
        at, slice, sizes = json.loads(note.read_text())
        shown = Shown(Position(*at), slice, tuple(sizes))
        whole = all((folder / name).stat().st_size >= size for name, size in zip(HISTORIES, shown.sizes, strict=True))
        return shown if whole and journal.holds(shown.at) else Shown()
    except (OSError, ValueError, TypeError):
        return Shown()


def _extend_histories(
    folder: Path, shown: Shown, entries: Iterable[tuple[Entry, Position]], active: str
) -> tuple[set[str], Shown]:
    """Returns the other views that the entries changed, and what will be shown once those are written."""
    stale, end = {STATE}, shown.at
    with (folder / HISTORIES[0]).open("ab") as moves, (folder / HISTORIES[1]).open("ab") as stops:
        for file, size in zip((moves, stops), shown.sizes, strict=True):
            if file.tell() > size:  # a refresh was cut short
                file.truncate(size)
                file.seek(size)
        for entry, at in entries:
            end = at
            step = {"seq": entry["seq"]} | entry["step"]
            step["moves"] = [Moved(*move)._asdict() for move in step["moves"]]
            for move in step["moves"]:
                moves.write(_line({name: step[name] for name in ("seq", "at", "actor")} | move))
            if step["event"] in STOP_EVENTS or (step["event"] in STOP_REFUSALS and step["source"] == RunState.CLOSING):
                stops.write(_line(step))
            for key, patch in entry["patches"].items():
                stale.update(_views_of(key, {field for part in patch.values() for field in part}, active))
        return stale, Shown(end, active, (moves.tell(), stops.tell()))


def _views_of(key: str, fields: set[str], active: str) -> list[str]:
    """Those that show these fields of a document."""
    is_active = key == SLICE_PREFIX + active
    shows = {
        BRIEF: key == RUN_KEY and not fields.isdisjoint(("brief", "brief_ids")),
        PLAN: key != RUN_KEY and not fields.isdisjoint(("task", "state")),
        ACTIVE_SLICE: is_active,
        EVIDENCE: is_active and "attempts" in fields,
    }
    return [name for name, does in shows.items() if does]


def _line(value: object) -> bytes:
    return json.dumps(value).encode() + b"\n"


def _text(value: object) -> str:
    return json.dumps(value, indent=1) + "\n"


def _active_slice(slices: Slices, id: str) -> dict[str, Any] | None:
    if not id:
        return None
    item = slices[id]
    return slices.document(id) | {"contract": dump(item.contract) if item.assignment or item.attempts else None}


def _evidence(slices: Slices, id: str) -> object:
    return dump(slices[id].attempts[-1].proof) if id and slices[id].attempts else None
