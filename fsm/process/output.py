"""Holding a child's output in bounded memory and on bounded disk."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


class Tail:
    """The last `keep` bytes of a stream."""

    def __init__(self, keep: int) -> None:
        self._keep = keep
        self.data = bytearray()
        self.dropped = 0

    def add(self, chunk: bytes) -> None:
        self.data += chunk
        excess = len(self.data) - self._keep
        if excess > 0:
            del self.data[:excess]
            self.dropped += excess

    def text(self) -> str:
        return self.data.decode(errors="replace")


class Log:
    """The first `keep` bytes are written as they come, and the last `keep` bytes at the end."""

    def __init__(self, file: BinaryIO, keep: int) -> None:
        self._file, self._room, self._rest = file, keep, Tail(keep)

    def add(self, chunk: bytes) -> None:
        head = chunk[: self._room]
        if head:
            self._file.write(head)
            self._file.flush()
            self._room -= len(head)
        self._rest.add(chunk[len(head) :])

    def finish(self) -> None:
        if self._rest.dropped:
            self._file.write(f"\n[{self._rest.dropped:,} bytes left out]\n".encode())
        self._file.write(self._rest.data)


@contextmanager
def open_log(path: Path, keep: int) -> Iterator[Log]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        log = Log(file, keep)
        try:
            yield log
        finally:
            log.finish()
