"""The journal: every step as one synced line, and the documents that the lines add up to."""

import errno
import fcntl
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from fsm.errors import FsmError, InputError
from fsm.store import snapshot
from fsm.store.disk import REAL_DISK, Disk, FileId, TwoNames
from fsm.store.documents import Documents, Patch, apply, check
from fsm.store.lines import START, Damaged, Entry, Position, Reader, encode
from fsm.store.locks import Gone

__all__ = ["Damaged", "Entry", "Journal", "Patch"]


class Journal:
    """`documents` and `seq` are for reading only, and are never ahead of the disk."""

    def __init__(self, store_dir: Path, spare_dir: Path, *, disk: Disk = REAL_DISK) -> None:
        self._fd: int | None = None
        self._opened: tuple[int, FileId] | None = None  # By which process, and which file.
        self._disk = disk
        self._names = TwoNames(disk, store_dir, spare_dir)
        self._snapshot = store_dir / "snapshot"
        self._lock = spare_dir / "journal.lock"  # Where `git clean` cannot take it from its holder.
        self._homes = (store_dir.parent.parent, spare_dir.parent)  # The worktree and its git directory.
        self._memory = threading.RLock()
        self._holder: int | None = None
        self.documents: Documents = {}
        self._at = START
        self._loaded = False  # False also while documents change, so that an interrupt forces a reload.
        self._changed: set[str] = set()
        self._snapshot_due = 0

    @property
    def seq(self) -> int:
        return self._at.seq

    def require_home(self) -> None:
        for folder in self._homes:
            if not self._disk.is_folder(folder):
                raise Gone(folder)

    def exists(self) -> bool:
        self.require_home()
        with self._explained():
            return bool(self._names.files())

    @contextmanager
    def locked(self) -> Iterator[set[str]]:
        """Shut out other writers, catch up, and yield the keys that changed since the last look."""
        with self._exclusive():
            with self._memory:
                try:
                    if not self._is_current():
                        self._prepare_to_write()
                except OSError as error:
                    raise self._failure(error) from error
                changed, self._changed = self._changed, set()
            self._holder = threading.get_ident()
            try:
                yield changed
            finally:
                self._holder = None

    def refresh(self) -> set[str]:
        """Catch up without writing anything. Waits for an append under way, but not for `locked`."""
        with self._memory, self._explained():
            self._catch_up()
            changed, self._changed = self._changed, set()
            return changed

    def append(self, step: dict[str, Any], patches: dict[str, Patch]) -> int:
        """Record one step durably, and return its number."""
        with self._memory:
            if self._holder != threading.get_ident() or self._fd is None or not self._loaded:
                raise RuntimeError("append() needs an open locked() block")
            try:
                line, entry = encode(self._at, step, patches)
                check(self.documents, entry["patches"])
            except ValueError as error:
                raise InputError(f"{self._names.main}: the step was not recorded: {error}") from None
            try:
                self._write(self._fd, line)
            except OSError as error:
                raise self._failure(error, "The step was not recorded. ") from error
            self._loaded = False
            apply(self.documents, entry["patches"])
            self._at = Position(entry["seq"], self._at.size + len(line), entry["sum"])
            self._loaded = True
            self._snapshot_if_due()
            return self._at.seq

    def entries(self, after: int = 0) -> Iterator[Entry]:
        """Stream the entries with a `seq` above `after`, as far as the journal went at the first of them."""
        seen, at = self.seq, START
        with self._explained():
            if source := self._source():
                with self._reading(source) as reader:
                    at = start = reader.seek(after)
                    for entry, at, _ in reader.entries(start):
                        if at.seq > after:
                            yield entry
        self._require(at, seen, "this process")

    def between(self, start: Position, seq: int) -> Iterator[tuple[Entry, Position]]:
        """The entries after a position that the journal `holds`, up to `seq`. Nothing before them is read."""
        with self._explained(), self._reading(self._source() or self._names.main, self._at.size) as reader:
            for entry, at, _ in islice(reader.entries(start), seq - start.seq):
                yield entry, at

    def holds(self, at: Position) -> bool:
        """False once a repair has dropped that entry."""
        with self._memory, self._explained():
            if at == self._at:
                return True
            with self._reading(self._source() or self._names.main, self._at.size) as reader:
                return at.seq < self.seq and reader.holds(at)

    def verify(self) -> list[str]:
        """Replay everything. What repairs itself (a torn tail, a missing name) is not a problem."""
        with self._explained():
            seen, had_snapshot = self.seq, self._disk.stat(self._snapshot)
            saved = snapshot.read(self._disk, self._snapshot)
            documents: Documents = {}
            problems, at, confirmed = [], START, False
            try:
                if source := self._source():
                    with self._reading(source) as reader:
                        for _, at, _ in _replay(reader, documents, START):
                            if saved and at == saved.at:
                                confirmed = documents == saved.documents
                self._require(at, saved.at.seq if saved else 0, "the snapshot")
                self._require(at, seen, "this process")
            except Damaged as damage:
                problems.append(str(damage))
            unreached = saved and at.seq < saved.at.seq
            if had_snapshot and not confirmed and not unreached:
                problems.append(
                    f"{self._snapshot}: is not what the journal adds up to. Run `fsm verify --repair` to rebuild it."
                )
            return problems

    def repair(self) -> str:
        """Continue from the last good entry. Documents may go back or vanish; every key counts as changed."""
        with self._exclusive(), self._memory, self._explained():
            try:
                problems = self.verify()
            except InputError as error:  # An edited format number is repaired; a newer format raises again.
                problems = [str(error)]
            if not problems:
                return "Nothing to repair."
            if problems[0].startswith(str(self._snapshot)):  # Listed last, so the journal is sound.
                self._disk.remove(self._snapshot)
                outcome = "Rebuilt the snapshot from the journal."
            else:
                outcome = self._keep_good_lines()
            self._at, self._loaded, self._changed = START, False, set()
            self._prepare_to_write()
            return f"{outcome} The store continues after step {self.seq}."

    def close(self) -> None:
        with self._memory:
            fd, self._fd = self._fd, None
            if fd is not None:
                self._disk.close(fd)

    def __del__(self) -> None:
        with suppress(OSError, AttributeError):
            self.close()

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        if self._holder == threading.get_ident():
            raise RuntimeError("the journal's lock is not re-entrant")
        with self._disk.exclusive(self._lock):
            yield

    def _is_current(self) -> bool:
        """The hot path: both names lead to the open file, and it ends where memory does."""
        found = self._disk.stat(self._names.main)
        return (
            self._loaded
            and self._fd is not None
            and found is not None
            and found == self._disk.stat(self._names.spare)
            and found[1] == self._at.size
            and self._opened == (os.getpid(), found[0])  # A fork would share the descriptor's flock.
        )

    def _source(self) -> Path | None:
        """The name that has every line."""
        names, files = self._names, self._names.files()
        self.require_home()
        if len(files) < 2:
            return files[0] if files else None
        for whole, part in (files, files[::-1]):
            line = names.first_missing_line(whole, part)
            if line is None:
                return whole
        raise Damaged(names.main, line or 1, f"differs from its second name, {names.spare}")

    @contextmanager
    def _reading(self, path: Path, synced: int = 0) -> Iterator[Reader]:
        with self._disk.opened(path) as fd:
            yield Reader(self._disk, fd, self._names.main if self._names.joined() else path, synced)

    def _catch_up(self) -> tuple[Path | None, bytes]:
        """Bring memory up to date. Returns the file that was read, and its torn tail."""
        # The snapshot is read first, so that it cannot be newer than the journal.
        saved = None if self._loaded else snapshot.read(self._disk, self._snapshot)
        source = self._source()
        if source is None:
            self._require(START, saved.at.seq if saved else 0, "the snapshot")
            self._require(START, self.seq, "this process")
            return None, b""
        with self._reading(source, self._at.size) as reader:
            if not reader.holds(self._at):
                cause = "is gone or changed since this process read it (after a repair, restart the process)"
                raise Damaged(reader.path, self.seq, cause)
            if self._loaded:
                self._loaded = False
                for entry, at, _ in _replay(reader, self.documents, self._at):
                    self._at = at
                    self._changed.update(entry["patches"])
            else:
                self._load(reader, saved)
            self._loaded = True
            return source, reader.torn

    def _load(self, reader: Reader, saved: snapshot.Snapshot | None) -> None:
        start, documents, due = START, {}, 0
        if saved and reader.holds(saved.at):
            start, documents, due = saved.at, saved.documents, snapshot.next_due(saved.at, saved.size)
        elif not self._disk.stat(self._snapshot):
            due = snapshot.next_due(START, 0)
        at = start
        for _, position, _ in _replay(reader, documents, start):
            at = position
        self._require(at, saved.at.seq if saved else 0, "the snapshot")
        self.documents.clear()
        self.documents.update(documents)
        self._at, self._snapshot_due = at, due
        self._changed.update(documents)

    def _require(self, end: Position, seq: int, witness: str) -> None:
        if end.seq < seq:
            raise Damaged(self._names.main, end.seq + 1, f"is missing, though {witness} has seen {seq} steps")

    def _prepare_to_write(self) -> None:
        self.close()
        source, torn = self._catch_up()  # Before any change: a store that is refused stays as it is.
        self._names.join(source)
        if not self._disk.stat(self._snapshot):
            self._snapshot_due = snapshot.next_due(START, 0)
        self._opened = None
        self._fd = fd = self._disk.open(self._names.spare, os.O_WRONLY | os.O_APPEND)
        if torn:
            self._names.set_aside("torn", torn)
            self._disk.flock(fd, fcntl.LOCK_EX)
            try:
                self._disk.truncate(fd, self._at.size)
            finally:
                self._disk.flock(fd, fcntl.LOCK_UN)
        elif self._disk.size(fd) == self._at.size - 1:
            self._disk.write_all(fd, b"\n")
        if found := self._disk.stat(fd):
            self._opened = (os.getpid(), found[0])
        self._loaded = True
        self._snapshot_if_due()

    def _write(self, fd: int, line: bytes) -> None:
        self._disk.flock(fd, fcntl.LOCK_EX)  # Readers stay out until the line is synced or cut back.
        try:
            if self._disk.size(fd) != self._at.size:
                raise FsmError(f"{self._names.main}: changed while locked. Nothing was recorded; try again.")
            try:
                self._disk.write_all(fd, line)
                self._disk.sync(fd)
            except BaseException:
                self._cut_back(fd)
                raise
        finally:
            self._disk.flock(fd, fcntl.LOCK_UN)

    def _cut_back(self, fd: int) -> None:
        try:
            self._disk.truncate(fd, self._at.size)
            self._disk.sync(fd)  # Or a power cut could bring back a step that was reported as failed.
        except OSError as error:
            raise self._failure(error, "The step may have been recorded: see `fsm log`. ") from error

    def _snapshot_if_due(self) -> None:
        if self._at.size < self._snapshot_due:
            return
        size = 0
        if self.seq:
            size = snapshot.write(self._disk, self._snapshot, self._at, self.documents)
        else:
            self._disk.remove(self._snapshot)
        self._snapshot_due = snapshot.next_due(self._at, size)

    def _keep_good_lines(self) -> str:
        names = self._names
        good = {path: sum(1 for _ in self._good_lines(path)) for path in names.files()}
        best = max(good, key=good.__getitem__, default=None)
        aside = " and ".join(str(names.set_aside("damaged", path)) for path in good)
        names.replace_spare(self._good_lines(best) if best else [])
        self._disk.remove(self._snapshot)
        names.join(names.spare)
        return f"Kept the damaged journal whole as {aside}." if aside else "No journal was left."

    def _good_lines(self, path: Path) -> Iterator[bytes]:
        with self._reading(path) as reader, suppress(Damaged):
            for _, _, line in _replay(reader, {}, START, repair=True):
                yield line

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self._failure(error) from error

    def _failure(self, error: OSError, outcome: str = "") -> FsmError:
        if error.errno == errno.ENOENT:
            self.require_home()
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            cause, way_out = "the disk is full", "Free some space"
        else:
            cause, way_out = error.strerror or str(error), "Check the disk and the file's permissions"
        return FsmError(f"{error.filename or self._names.main}: {cause}. {outcome}{way_out}, then try again.")


def _replay(
    reader: Reader, documents: Documents, start: Position, *, repair: bool = False
) -> Iterator[tuple[Entry, Position, bytes]]:
    for entry, at, line in reader.entries(start, repair=repair):
        try:
            check(documents, entry["patches"])
        except ValueError as error:
            raise Damaged(reader.path, at.seq, str(error)) from None
        apply(documents, entry["patches"])
        yield entry, at, line
