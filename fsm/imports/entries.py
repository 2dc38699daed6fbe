"""What a plan file of any format says, in the terms in which it is compared with the plan."""

import re
import unicodedata
from enum import StrEnum
from pathlib import Path

from attrs import frozen

from fsm.protocol.tasks import Brief, Task, digest_of

OWN_FORMAT = "fsm"


class Progress(StrEnum):
    """A slice's state, as far as it travels. Releasing and starting are each clone's own."""

    BACKLOG = "backlog"
    OPEN = "open"
    DONE = "done"
    CANCELLED = "cancelled"


@frozen(kw_only=True)
class Entry:
    name: str  # what the file's other entries call it
    origin: str
    group: str = ""
    task: Task  # with the id that it would like, and names in `needs`
    progress: Progress
    comments: tuple[str, ...] = ()
    description: str  # the part of the spec that is its own, and not its section's


@frozen(kw_only=True)
class PlanFile:
    format: str
    file: str
    entries: tuple[Entry, ...] = ()
    brief: Brief | None = None
    brief_file: str = ""
    notes: tuple[str, ...] = ()


def place_of(path: Path, root: Path) -> str:
    path = path.resolve()
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


def words(text: str) -> str:
    """Without case, emphasis, punctuation and emoji. `C++` and `C#` stay apart from `C`."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("\ufe0f", "")
    kept = (char if unicodedata.category(char)[0] in "LMN" or char in "+#" else " " for char in text)
    return " ".join("".join(kept).split())


def title_words(title: str) -> str:
    """A title may name other tasks, whose numbers change."""
    return words(re.sub(r"\bT\d{3,}\b", "", title)) or title


def short_digest(value: object) -> str:
    return digest_of(value)[:12]


def body_digest(description: str, task: Task) -> str:
    text = " ".join([description, *task.criteria]).split()
    return short_digest(text) if text else ""


def text_digest(task: Task) -> str:
    return short_digest([title_words(task.title), re.sub(r"\d+", "", task.spec).split(), task.criteria])
