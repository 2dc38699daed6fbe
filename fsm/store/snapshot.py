"""The documents at one journal position. Only a cache: checksummed, never synced, rebuilt when bad."""

import json
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fsm.store.disk import Disk
from fsm.store.documents import Documents
from fsm.store.lines import READABLE, SEAL_BYTES, Position, is_sealed, seal

MIN_TAIL_BYTES = 32 << 10
TAIL_FRACTION = 8


class Snapshot(NamedTuple):
    at: Position
    documents: Documents
    size: int


def next_due(at: Position, size: int) -> int:
    """The journal size that earns the next snapshot. A bigger one waits longer, so a step's share is flat."""
    return at.size + max(MIN_TAIL_BYTES, size // TAIL_FRACTION)


def write(disk: Disk, path: Path, at: Position, documents: Documents) -> int:
    """Returns the snapshot's size, also if the disk refused it: the journal has everything."""
    line = seal({"at": at, "documents": documents})
    with suppress(OSError):
        disk.put(path, [line], sync=False)
    return len(line)


def read(disk: Disk, path: Path) -> Snapshot | None:
    """None if it is missing, unreadable, damaged or of an unknown format."""
    try:
        line = b"".join(disk.chunks(path))
        fields = json.loads(line) if is_sealed(line) else None
    except (OSError, ValueError, RecursionError):
        return None
    match fields:
        case {"format": version, "at": [int(seq), int(size), str(digest)], "documents": dict(documents)}:
            if version in READABLE and size > SEAL_BYTES:
                return Snapshot(Position(seq, size, digest), documents, len(line))
    return None
