"""The store's file operations, and the one file that it keeps under two names."""

import errno
import fcntl
import hashlib
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from fsm.store import locks

CHUNK = 1 << 16
NO_HARD_LINKS = {errno.EXDEV, errno.EPERM, errno.ENOTSUP, errno.EMLINK}

FileId = tuple[int, int]


def _full_sync(fd: int, command: int) -> None:
    """On macOS, fsync stops at the drive's cache. It is all that a network or FUSE volume has, though."""
    try:
        fcntl.fcntl(fd, command)
    except OSError as error:
        if error.errno not in (errno.ENOTSUP, errno.ENOTTY, errno.EINVAL):
            raise
        os.fsync(fd)


class Disk:
    """System calls, which tests replace, and a few helpers that use nothing else."""

    def open(self, path: Path, flags: int) -> int:
        return os.open(path, flags, 0o666)

    def close(self, fd: int) -> None:
        os.close(fd)

    def read(self, fd: int, start: int, end: int) -> bytes:
        return os.pread(fd, end - start, start)

    def write(self, fd: int, data: bytes) -> int:
        return os.write(fd, data)

    def size(self, fd: int) -> int:
        return os.lseek(fd, 0, os.SEEK_END)

    def truncate(self, fd: int, size: int) -> None:
        os.ftruncate(fd, size)

    def sync(self, fd: int) -> None:
        if sys.platform == "darwin":
            _full_sync(fd, fcntl.F_FULLFSYNC)
        else:
            os.fdatasync(fd)

    def sync_folder(self, path: Path) -> None:
        with self.opened(path) as fd:
            os.fsync(fd)

    def stat(self, file: Path | int) -> tuple[FileId, int] | None:
        """Identity and size, through symlinks. None if there is no such file."""
        try:
            found = os.stat(file)
        except (FileNotFoundError, NotADirectoryError):
            return None
        return (found.st_dev, found.st_ino), found.st_size

    def is_folder(self, path: Path) -> bool:
        return os.path.isdir(path)

    def make_folder(self, path: Path) -> None:
        path.mkdir(exist_ok=True)

    def link(self, target: Path, name: Path) -> None:
        os.link(target, name)

    def symlink(self, target: Path, name: Path) -> None:
        # Relative, so that a copy of the whole repository does not lead back to the original.
        os.symlink(os.path.relpath(target.resolve(), name.parent.resolve()), name)

    def rename(self, old: Path, new: Path) -> None:
        os.replace(old, new)

    def remove(self, path: Path) -> None:
        path.unlink(missing_ok=True)

    def flock(self, fd: int, operation: int) -> None:
        fcntl.flock(fd, operation)

    def exclusive(self, path: Path) -> AbstractContextManager[object]:
        return locks.hold(path, wait=None)

    @contextmanager
    def opened(self, path: Path, flags: int = os.O_RDONLY) -> Iterator[int]:
        fd = self.open(path, flags)
        try:
            yield fd
        finally:
            self.close(fd)

    def write_all(self, fd: int, data: bytes) -> None:
        while data:
            data = data[self.write(fd, data) :]

    def chunks(self, path: Path) -> Iterator[bytes]:
        with self.opened(path) as fd:
            offset = 0
            while chunk := self.read(fd, offset, offset + CHUNK):
                yield chunk
                offset += len(chunk)

    def put(self, path: Path, chunks: Iterable[bytes], *, sync: bool) -> None:
        """Replace a file in one move. The scratch name is fixed, so hold the store's lock."""
        scratch = path.with_name(path.name + ".new")
        try:
            self.remove(scratch)
            with self.opened(scratch, os.O_WRONLY | os.O_CREAT | os.O_EXCL) as fd:
                for chunk in chunks:
                    self.write_all(fd, chunk)
                if sync:
                    self.sync(fd)
            self.rename(scratch, path)
        except BaseException:
            with suppress(OSError):
                self.remove(scratch)
            raise


REAL_DISK = Disk()


class TwoNames:
    """The journal's names. Only the spare is made durable, because the other is restored from it."""

    def __init__(self, disk: Disk, store_dir: Path, spare_dir: Path) -> None:
        self.disk = disk
        self.main = store_dir / "journal.jsonl"
        self.spare = spare_dir / "journal.jsonl"

    def joined(self) -> bool:
        main, spare = self.disk.stat(self.main), self.disk.stat(self.spare)
        return main is not None and spare is not None and main[0] == spare[0]

    def files(self) -> list[Path]:
        """One name for each distinct file. The spare leads, as `git clean` may take the other at any time."""
        names = [self.spare] if self.joined() else [self.spare, self.main]
        return [name for name in names if self.disk.stat(name)]

    def first_missing_line(self, whole: Path, part: Path) -> int | None:
        """The number of the first complete line of `part` that `whole` does not have in the same place."""
        line, differs = 1, False
        others = self.disk.chunks(whole)
        for chunk in self.disk.chunks(part):
            other = next(others, b"")
            if not differs and not other.startswith(chunk):
                same = next(n for n in range(len(chunk)) if chunk[n : n + 1] != other[n : n + 1])
                line, differs, chunk = line + chunk.count(b"\n", 0, same), True, chunk[same:]
            if differs and b"\n" in chunk:
                return line
            line += chunk.count(b"\n")
        return None

    def join(self, source: Path | None) -> None:
        """Make both names lead to the content of `source`, or to an empty file."""
        disk, ignore = self.disk, self.main.with_name(".gitignore")
        if not disk.stat(ignore) or b"".join(disk.chunks(ignore)) != b"*\n":
            disk.make_folder(ignore.parent.parent)
            disk.make_folder(ignore.parent)
            disk.put(ignore, [b"*\n"], sync=False)
        if self.joined():
            return
        if source != self.spare:
            self.replace_spare(disk.chunks(source) if source else [])
        # All is synced before the link is made, so whoever finds the names joined has nothing to sync.
        disk.sync_folder(self.spare.parent)
        disk.sync_folder(self.spare.parent.parent)
        disk.remove(self.main)
        disk.sync_folder(self.main.parent)  # Or a power cut could bring a stale or damaged file back.
        try:
            disk.link(self.spare, self.main)
        except OSError as error:
            if error.errno not in NO_HARD_LINKS:
                raise
            disk.symlink(self.spare, self.main)

    def replace_spare(self, chunks: Iterable[bytes]) -> None:
        """Leaves the names apart, to be joined."""
        if self.joined() or not self.disk.stat(self.main):
            self.disk.remove(self.main)  # A symlink would follow to the new file before that is durable.
        self.disk.put(self.spare, chunks, sync=True)

    def set_aside(self, kind: str, content: Path | bytes) -> Path:
        """Keep bytes that are about to leave the journal. Named by hash, so a retry adds nothing."""

        def chunks() -> Iterable[bytes]:
            return [content] if isinstance(content, bytes) else self.disk.chunks(content)

        digest = hashlib.sha256()
        for chunk in chunks():
            digest.update(chunk)
        path = self.spare.with_name(f"{kind}-{digest.hexdigest()[:12]}.jsonl")
        self.disk.put(path, chunks(), sync=True)
        self.disk.sync_folder(path.parent)
        return path
