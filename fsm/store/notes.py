"""`.agent/notes.md`: what turns have learnt of the repository. It is the person's, so fsm only ever adds to its end."""

import hashlib
import os
import re
from collections.abc import Sequence
from contextlib import suppress

from fsm.masking import mask
from fsm.store.location import Location
from fsm.store.locks import hold

NOTES_PER_REPORT = 3
LONGEST_NOTE = 300
FILE_ROOM = 4_000  # characters: all that a prompt shows, and where adding stops
HEADER = (
    "<!-- Planners and implementers add notes here, and later ones read them. Edit or delete any: a deleted note\n"
    f"does not come back. Only the first {FILE_ROOM:,} characters are read, and nothing is added beyond them. -->\n"
)
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)


def _open(where: Location, flags: int) -> int:
    """A repository may have committed a link under this name."""
    return os.open(where.agent / "notes.md", flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o666)


def _content(where: Location) -> bytes:
    with suppress(OSError), open(_open(where, os.O_RDONLY), "rb") as file:
        return file.read(16 * FILE_ROOM)
    return b""


def _is_utf16(content: bytes) -> bool:
    return content.startswith((b"\xff\xfe", b"\xfe\xff"))


def _text(content: bytes) -> str:
    text = content.decode("utf-16" if _is_utf16(content) else "utf-8-sig", errors="replace")
    return _COMMENT.sub("", text).replace("\r\n", "\n").strip()


def _key(note: str) -> str:
    return hashlib.sha256(" ".join(re.findall(r"\w+", note.casefold())).encode()).hexdigest()[:16]


def read_notes(where: Location) -> str:
    return mask(_text(_content(where)))[:FILE_ROOM]


def add_notes(where: Location, notes: Sequence[str]) -> None:
    """A note is only a help, so one that is too long, known already or cannot be written is dropped."""
    lines = [" ".join(mask(note).replace("<!--", "").split()) for note in notes]
    lines = [line for line in lines if len(line) <= LONGEST_NOTE and line.isprintable()][:NOTES_PER_REPORT]
    if not lines:
        return
    with suppress(OSError), hold(where.private / "notes.lock", wait=None):
        content, record = _content(where), where.private / "notes.added"
        text, ending = _text(content), "\r\n" if b"\r\n" in content else "\n"
        known = {*map(_key, text.split("\n")), *(record.read_text().split() if record.exists() else ())}
        added = {}
        for line in lines:
            if _key(line) not in known and len(text := f"{text}\n- {line}") <= FILE_ROOM:
                added[_key(line)] = f"- {line}{ending}"
        if added and not _is_utf16(content):
            start = HEADER if not content else "" if content.endswith(b"\n") else ending
            with open(_open(where, os.O_WRONLY | os.O_APPEND | os.O_CREAT), "wb") as file:
                file.write("".join([start, *added.values()]).encode())
            with record.open("a") as file:
                file.write("".join(f"{key}\n" for key in added))
