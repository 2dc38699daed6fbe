"""The machines' state, kept in the journal as differences between documents."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from operator import is_
from typing import Any, cast

import attrs

from fsm.protocol.records import Run, Slice, State
from fsm.protocol.states import AT_REST
from fsm.store.codec import converter, dump, load
from fsm.store.documents import Patch
from fsm.store.location import Location
from fsm.store.status import RUN_KEY, SLICE_PREFIX, Status, status_of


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
    def __init__(self, where: Location) -> None:
        self.where = where
        self.journal = where.journal()
        self._run = Run()
        self._slices: dict[str, Slice] = {}
        self._unread: set[str] = set()
        self._mutex = threading.RLock()

    def read(self) -> State:
        """A copy that later steps leave as it is."""
        with self._mutex:
            self._take_in(self.journal.refresh())
            return State(self._run, dict(self._slices))

    def read_slices(self) -> Mapping[str, Slice]:
        """Not a copy: for a quick look-up only."""
        self.read_run()
        return self._slices

    def read_run(self) -> Run:
        with self._mutex:
            self._take_in(self.journal.refresh())
            return self._run

    def seq(self) -> int:
        """The number of the latest step."""
        with self._mutex:
            self._unread |= self.journal.refresh()
            return self.journal.seq

    def status(self) -> Status:
        with self._mutex:
            self._unread |= self.journal.refresh()
            return status_of(self.where, self.journal.documents, self.journal.seq)

    @contextmanager
    def locked(self) -> Iterator[State]:
        """The latest state, with every other writer shut out."""
        with self._mutex, self.journal.locked() as changed:
            self._take_in(changed)
            yield State(self._run, self._slices)

    def record(self, step: dict[str, Any], run: Run, slices: Mapping[str, Slice]) -> int:
        """One synced append, inside `locked`. Memory follows only once the disk has it."""
        patches = {SLICE_PREFIX + id: _patch(self._slices.get(id), item) for id, item in slices.items()}
        patches[RUN_KEY] = _patch(self._run if self.journal.seq else None, run)
        # A hint that lets a host's hook return at once. It may outlast a run, but never start late.
        was_active, is_active = self._run.state not in AT_REST, run.state not in AT_REST
        if is_active and not was_active:
            (self.where.private / "active").touch()
        self._unread.update(patches)  # if an interrupt comes before the next lines, these are read back
        seq = self.journal.append(step, patches)
        self._run = run
        self._slices.update(slices)
        self._unread.clear()
        if was_active and not is_active:
            (self.where.private / "active").unlink(missing_ok=True)
        return seq

    def _take_in(self, keys: set[str]) -> None:
        self._unread |= keys
        if not self._unread:
            return
        documents, source = self.journal.documents, self.where.journal_file
        fresh = self._unread & documents.keys()
        if RUN_KEY in fresh:
            self._run = load(Run, documents[RUN_KEY], f"{source}: {RUN_KEY}")
        slices = [load(Slice, documents[key], f"{source}: {key}") for key in fresh if key.startswith(SLICE_PREFIX)]
        self._slices.update((item.id, item) for item in sorted(slices, key=lambda item: item.order))
        self._unread.clear()
