"""What a commit changed in the product, as a unified diff. It is lazy, so a reader that stops early pays less."""

import difflib
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from fsm.git.history import GITLINK, Difference, Entry, History
from fsm.protocol.paths import is_control

MAX_COMPARED_LINES = 20_000  # difflib's time can grow with the square of this


class FilePatch(NamedTuple):
    path: str
    note: str  # what the lines cannot show, such as "added" or "binary or too large"
    lines: Iterator[str]  # each starts with "@@", "+", "-" or a space


def _lines(history: History, entry: Entry | None) -> list[str] | None:
    if entry and entry.mode == GITLINK:
        return [f"Subproject commit {entry.id}"]
    text = history.text(entry)
    if not text:
        return None if history.content(entry) else []
    return text.removesuffix("\n").split("\n")  # `splitlines` would hide a change of line endings


def _file_patch(history: History, item: Difference) -> FilePatch:
    notes = ["added"] if not item.old else ["deleted"] if not item.new else []
    if item.old and item.new and item.old.mode != item.new.mode:
        notes.append(f"mode {item.old.mode:o} to {item.new.mode:o}")
    old, new = _lines(history, item.old), _lines(history, item.new)
    if old is None or new is None or min(len(old), len(new)) > MAX_COMPARED_LINES:
        return FilePatch(item.path, ", ".join([*notes, "binary or too large"]), iter(()))
    if old == new and not notes:
        notes.append("only a final newline or a byte order mark differs")
    return FilePatch(item.path, ", ".join(notes), islice(difflib.unified_diff(old, new, lineterm=""), 2, None))


def file_patches(history: History, basis: str, commit: str) -> Iterator[FilePatch]:
    """One for each changed path outside `.agent/`. An empty `basis` stands for a repository with no commit."""
    differences = history.differences(history.tree_of(basis), history.tree_of(commit))
    return (_file_patch(history, item) for item in differences if not is_control(item.path))
