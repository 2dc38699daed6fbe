"""What identifies a change apart from its parent. `git patch-id` ignores indentation, and counts three lines around."""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from itertools import dropwhile
from typing import NamedTuple

from fsm.git.history import Difference, Entry, History
from fsm.git.program import finish, start

DIGITS = 16
# One line of context: git merges no edit to a line that touches a change, so a clean rebase keeps that line.
_DIFF = (
    *("--no-replace-objects", "-c", "diff.suppressBlankEmpty=false", "diff", "--text", "--no-color", "--no-ext-diff"),
    *("--no-textconv", "--no-relative", "--unified=1", "--inter-hunk-context=0", "--diff-algorithm=histogram"),
    "--no-indent-heuristic",
)


class ChangeId(NamedTuple):
    before: str  # of the changed files as they were
    after: str  # and as they became
    edits: str  # of the removed and added lines, each run with its two neighbours

    @classmethod
    def of(cls, history: History, differences: Sequence[Difference]) -> "ChangeId":
        return cls(_side(differences, "old"), _side(differences, "new"), _edits(history, differences))

    def matches(self, history: History, differences: Sequence[Difference]) -> bool:
        """Where the files start as they did, they must end as they did. Only otherwise may the edits have moved."""
        if _side(differences, "old") == self.before:
            return _side(differences, "new") == self.after
        return _edits(history, differences) == self.edits


def _digest(parts: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for part in map(os.fsencode, parts):
        digest.update(b"%d:%s" % (len(part), part))
    return digest.hexdigest()[:DIGITS]


def _named(entry: Entry | None) -> str:
    return f"{entry.mode:o} {entry.id}" if entry else ""


def _side(differences: Sequence[Difference], side: str) -> str:
    return _digest(part for item in differences for part in (item.path, _named(getattr(item, side))))


def _edits(history: History, differences: Sequence[Difference]) -> str:
    return _digest(part for item in differences for part in (item.path, *_edit(history, item.old, item.new)))


def _edit(history: History, old: Entry | None, new: Entry | None) -> tuple[str, str]:
    if not (old and new and stat.S_ISREG(old.mode) and stat.S_ISREG(new.mode)):
        return _named(old), _named(new)
    mode = f"{old.mode:o} to {new.mode:o}" if old.mode != new.mode else ""
    if old.id == new.id:
        return mode, ""
    if history.text(old) is None or history.text(new) is None:
        return mode, f"{old.id} to {new.id}"
    return mode, "\n".join(_lines(history, old, new))


def _lines(history: History, old: Entry, new: Entry) -> Iterator[str]:
    output = finish(start(history.root, *_DIFF, old.id, new.id, "--", GIT_DIFF_OPTS=""))
    hunks = dropwhile(lambda line: not line.startswith("@@"), output.split("\n"))
    return (line for line in hunks if not line.startswith("@@"))
