"""The journal's line format: writing one entry, and reading a file of them."""

import errno
import fcntl
import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from fsm.errors import FsmError, InputError
from fsm.store.disk import CHUNK, Disk

FORMAT = 2
READABLE = (1, FORMAT)
MAX_ENTRY_BYTES = 32 << 20
MAX_NESTING = 100

BOM = b"\xef\xbb\xbf"
SEAL_BYTES = len(b',"sum":""}\n') + 32
FORMAT_FIELD = re.compile(rb'\A\{"format": ?(\d{1,9}),')
FIELDS = {"seq": int, "prev": str, "step": dict, "patches": dict}

Entry = dict[str, Any]

to_json = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


class Position(NamedTuple):
    """Just after entry `seq`, which is also line `seq`. `size` counts its newline."""

    seq: int
    size: int
    sum: str


START = Position(0, 0, "")


class Damaged(FsmError):
    """The journal is not what was written."""

    exit_code = 2

    def __init__(self, path: Path, line: int, cause: str) -> None:
        super().__init__(path, line, cause)
        self.path, self.line, self.cause = path, line, cause

    def __str__(self) -> str:
        return (
            f"{self.path}: line {self.line}: {self.cause}. Run `fsm verify --repair`: "
            "it keeps the file aside and continues from the last good entry."
        )


def checksum(body: bytes) -> str:
    return hashlib.sha256(body).hexdigest()[:32]


def _ending(digest: str) -> bytes:
    return b',"sum":"%s"}\n' % digest.encode()


def seal(fields: dict[str, Any]) -> bytes:
    """One line of ASCII JSON that begins with the format and ends with a checksum of all before it."""
    body = to_json({"format": FORMAT, **fields})[:-1].encode()
    return body + _ending(checksum(body))


def is_sealed(line: bytes) -> bool:
    return line.endswith(_ending(checksum(line[:-SEAL_BYTES])))


def encode(after: Position, step: dict[str, Any], patches: dict[str, Any]) -> tuple[bytes, Entry]:
    """The next line, and the entry as a reader will find it. Raises ValueError if it cannot be stored."""
    too_deep = f"it is nested deeper than the limit of {MAX_NESTING} levels"
    try:
        line = seal({"seq": after.seq + 1, "prev": after.sum, "step": step, "patches": patches})
        if len(line) > MAX_ENTRY_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_ENTRY_BYTES:,} bytes")
        entry = _parse(line)
    except RecursionError:
        raise ValueError(too_deep) from None
    except TypeError as error:
        raise ValueError(str(error)) from None
    if line.count(b"{") + line.count(b"[") > MAX_NESTING and _depth(entry) > MAX_NESTING:
        raise ValueError(too_deep)
    return line, entry


def _depth(entry: Entry) -> int:
    depth = 0
    level: list[Any] = [entry]
    while level:
        depth += 1
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
    return depth


def _parse(line: bytes) -> Entry:
    entry: Entry = json.loads(line.decode())
    for field, kind in FIELDS.items():
        if not isinstance(entry.get(field), kind):
            raise ValueError(f"the field {field!r} is missing or of the wrong type")
    return entry


def decode(line: bytes, path: Path, number: int) -> Entry:
    """Check and parse one line. The formats differ in what the documents hold, so one reader serves both."""
    declared = FORMAT_FIELD.match(line)
    if declared and int(declared[1]) not in READABLE:
        raise InputError(
            f"{path}: line {number}: field 'format' is {int(declared[1])}, and this fsm reads only 1 and {FORMAT}. "
            "Upgrade fsm or, if the file was edited, run `fsm verify --repair`."
        )
    if not declared or not is_sealed(line):
        resaved = line.startswith(BOM) or line.endswith(b"\r\n") or line.isspace()
        cause = "was saved with a BOM, CRLF or an empty line" if resaved else "does not match its checksum"
        raise Damaged(path, number, cause)
    try:
        return _parse(line)
    except (ValueError, RecursionError) as error:
        raise Damaged(path, number, f"is not an entry: {error}") from None


def _leading_object(data: bytes) -> bytes:
    """The whole JSON object that `data` begins with, if any. No torn write holds one."""
    if data.startswith(b"{"):
        with suppress(ValueError, RecursionError):
            return data[: json.JSONDecoder().raw_decode(data.decode("latin-1"))[1]]
    return b""


def _mended(line: bytes) -> bytes:
    """The line as it was written, where the checksum proves that only its edges were changed."""
    if is_sealed(line):
        return line
    body = _leading_object(line.removeprefix(BOM))
    guesses = (FORMAT_FIELD.sub(b'{"format":%d,' % number, body) + b"\n" for number in READABLE)
    return next(filter(is_sealed, guesses), line)


class Reader:
    """A journal file as it stood at one moment between appends."""

    def __init__(self, disk: Disk, fd: int, path: Path, synced: int = 0) -> None:
        self.disk, self.fd, self.path = disk, fd, path
        disk.flock(fd, fcntl.LOCK_SH)  # Waits out an append, which may yet fail and be cut back.
        try:
            self.size = disk.size(fd)
            self._lines_end = self._line_start(self.size)
            if self.size - self._lines_end > MAX_ENTRY_BYTES:
                rest, self._lines_end = b"", self.size  # Too long for a torn write: refused when reached.
            else:
                rest = disk.read(fd, self._lines_end, self.size)
        finally:
            disk.flock(fd, fcntl.LOCK_UN)
        # An entry that lacks only its newline may have been acknowledged, so it counts.
        self._unended, self.torn = (rest + b"\n", b"") if _leading_object(rest) else (b"", rest)
        if self.size > synced:
            self._make_durable()

    def _make_durable(self) -> None:
        """A writer may have died between its write and its sync."""
        try:
            self.disk.sync(self.fd)
        except OSError as error:
            if error.errno not in (errno.EROFS, errno.EINVAL):  # Read-only media have nothing to sync.
                raise

    def _line_start(self, offset: int) -> int:
        while offset:
            start = max(0, offset - 4096)
            newline = self.disk.read(self.fd, start, offset).rfind(b"\n")
            if newline >= 0:
                return start + newline + 1
            offset = start
        return 0

    def _lines(self, offset: int) -> Iterator[bytes]:
        pending = bytearray()
        for start in range(offset, self._lines_end, CHUNK):
            *ended, rest = self.disk.read(self.fd, start, min(start + CHUNK, self._lines_end)).split(b"\n")
            for part in ended:
                yield bytes(pending) + part + b"\n"
                pending.clear()
            pending += rest
            if len(pending) > MAX_ENTRY_BYTES:
                break
        if pending:
            yield bytes(pending)
        elif self._unended and offset <= self._lines_end:
            yield self._unended

    def holds(self, at: Position) -> bool:
        """Whether the entry that ended at `at` still does. Its checksum stands for all before it."""
        if at == START:
            return True
        ending = _ending(at.sum)
        return self.disk.read(self.fd, at.size - SEAL_BYTES, at.size) in (ending, ending[:-1])

    def entries(self, at: Position = START, *, repair: bool = False) -> Iterator[tuple[Entry, Position, bytes]]:
        for line in self._lines(at.size):
            if repair:
                if line.isspace():
                    continue
                line = _mended(line)
            entry = decode(line, self.path, at.seq + 1)
            if entry["seq"] != at.seq + 1 or entry["prev"] != at.sum:
                raise Damaged(self.path, at.seq + 1, "does not follow from the line before it")
            at = Position(entry["seq"], at.size + len(line), entry["sum"])
            yield entry, at, line

    def seek(self, seq: int) -> Position:
        """The last position not after entry `seq`, by bisection, so recent history is cheap to read."""
        best, end = START, self._lines_end
        with suppress(Damaged, InputError):  # Reading on from `best` reports it with the right line.
            while best.seq < seq and best.size < end:
                start = self._line_start((best.size + end) // 2)
                line = next(self._lines(start), b"")
                entry = decode(line, self.path, 0)
                if entry["seq"] <= seq:
                    best = Position(entry["seq"], start + len(line), entry["sum"])
                else:
                    end = start
        return best
