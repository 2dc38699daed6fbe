"""The machines' state, kept in the journal as differences between documents."""

import json
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from operator import is_
from typing import Any, cast

import attrs

from fsm.errors import FsmError
from fsm.protocol.records import Run, Slice, State
from fsm.protocol.states import AT_REST
from fsm.store.codec import converter, dump, load
from fsm.store.documents import Patch
from fsm.store.location import Location
from fsm.store.locks import Gone
from fsm.store.slices import Slices, Stored
from fsm.store.status import (
    MALFORMED,
    RUN_KEY,
    SLICE_PREFIX,
    Status,
    current_documents,
    is_format_1,
    malformed,
    status_of,
)

__all__ = ["Gone", "Store"]

REPLACED_BYTES_PER_LINE = 8 << 20  # well within a line's limit


@cache
def _dumper(cls: Any, name: str) -> Callable[[Any], Any]:
    return converter.get_unstructure_hook(attrs.fields_dict(cls)[name].type)


def _patch(old: Run | Slice | None, new: Run | Slice) -> Patch:
    """Only what changed, so that an entry does not grow with a slice's history."""
    if old is None:
        return {"set": dump(new)}
    patch: Patch = {}
    earlier, cls = vars(old), cast(Any, type(new))
    for name, after in vars(new).items():
        if (before := earlier[name]) is after or before == after:
            continue
        if type(after) is tuple and before and len(after) > len(before) and all(map(is_, before, after)):
            patch.setdefault("add", {})[name] = _dumper(cls, name)(after[len(before) :])
        else:
            patch.setdefault("set", {})[name] = _dumper(cls, name)(after)
    return patch


class Store:
    """Threads may share one. What it hands out never changes."""

    def __init__(self, where: Location) -> None:
        self.where = where
        self.journal = where.journal()
        self._documents = self.journal.documents  # or their upgrade, until the store is migrated
        self._run = Run()
        self._slices = self._no_slices()
        self._unread: set[str] = set()
        self._mutex = threading.RLock()

    def read(self) -> State:
        with self._mutex:
            self._take_in(self.journal.refresh())
            return State(self._run, self._slices)

    def read_slices(self) -> Mapping[str, Slice]:
        return self.read().slices

    def read_run(self) -> Run:
        return self.read().run

    def seq(self) -> int:
        """The number of the latest step."""
        with self._mutex:
            self._unread |= self.journal.refresh()
            return self.journal.seq

    def status(self) -> Status:
        return self.read_with_status()[2]

    def read_with_status(self) -> tuple[Run, Slices, Status]:
        """All of one step."""
        with self._mutex:
            self._take_in(self.journal.refresh())
            status = status_of(self.where, self._documents, self.journal.seq, self._slices.counts)
            return self._run, self._slices, status

    def needs_migration(self) -> bool:
        with self._mutex:
            if self.journal.seq and not is_format_1(self.journal.documents):  # there is no way back
                self.journal.require_home()
                return False
            self._unread |= self.journal.refresh()
            return is_format_1(self.journal.documents)

    @contextmanager
    def locked(self) -> Iterator[State]:
        """The latest state, with every other writer shut out."""
        with self._mutex, self.journal.locked() as changed:
            self._take_in(changed)
            yield State(self._run, self._slices)

    def record(self, step: dict[str, Any], run: Run, slices: Mapping[str, Slice]) -> int:
        """One synced append, inside `locked`. Memory follows only once the disk has it."""
        if is_format_1(self.journal.documents):
            raise FsmError(f"{self.where.journal_file}: an older fsm has just written to it. Try again.")
        patches = {SLICE_PREFIX + id: _patch(self._slices.get(id), item) for id, item in slices.items()}
        patches[RUN_KEY] = _patch(self._run if self.journal.seq else None, run)
        return self._append(step, patches, run, slices)

    def record_whole(self, step: dict[str, Any], state: State) -> int:
        """Like `record`, but every document is replaced. A large plan takes several lines, the run's last."""
        patches: dict[str, Patch] = {}
        size = 0
        for id, item in sorted(state.slices.items(), key=lambda pair: pair[0] == step["slice"]):
            document = dump(item)
            if (size := size + len(json.dumps(document))) > REPLACED_BYTES_PER_LINE and patches:
                self._unread.update(patches)
                self.journal.append(step | {"note": ""}, patches)
                patches, size = {}, len(json.dumps(document))
            patches[SLICE_PREFIX + id] = Patch(put=document)
        return self._append(step, patches | {RUN_KEY: Patch(put=dump(state.run))}, state.run, state.slices)

    def _append(self, step: dict[str, Any], patches: dict[str, Patch], run: Run, slices: Mapping[str, Slice]) -> int:
        # A hint that lets a host's hook return at once. It may outlast a run, but never start late.
        was_active, is_active = self._run.state not in AT_REST, run.state not in AT_REST
        if is_active and not was_active:
            self.journal.require_home()
            (self.where.private / "active").touch()
        self._unread.update(patches)  # if an interrupt comes before the next lines, these are read back
        seq = self.journal.append(step, patches)
        self._run, self._documents = run, self.journal.documents
        if slices:
            stored = {id: Stored(self._documents[SLICE_PREFIX + id], item) for id, item in slices.items()}
            self._slices = self._slices.updated(stored)
        self._unread.clear()
        if was_active and not is_active:
            (self.where.private / "active").unlink(missing_ok=True)
        return seq

    def _no_slices(self) -> Slices:
        return Slices(f"{self.where.journal_file}: {SLICE_PREFIX}")

    def _take_in(self, keys: set[str]) -> None:
        self._unread |= keys
        if not self._unread:
            return
        documents = current_documents(self.where, self.journal.documents)
        slices, fresh = self._slices, self._unread & documents.keys()
        if documents is not self._documents or len(fresh) == len(documents):  # an upgrade, a first look or a repair
            slices, fresh = self._no_slices(), set(documents)
        if RUN_KEY in fresh:
            self._run = load(Run, documents[RUN_KEY], f"{self.where.journal_file}: {RUN_KEY}")
        try:
            changed = sorted((documents[key]["order"], key) for key in fresh if key.startswith(SLICE_PREFIX))
            self._slices = slices.updated({key[len(SLICE_PREFIX) :]: Stored(documents[key]) for _, key in changed})
        except MALFORMED as error:
            raise malformed(self.where, error) from None
        self._documents = documents
        self._unread.clear()
