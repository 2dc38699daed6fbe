"""What a commit changed in the product, as a unified diff with secrets masked.

It is lazy, so a reader that stops early pays less.
"""

from collections.abc import Iterator
from itertools import dropwhile
from typing import NamedTuple

from fsm.git.history import GITLINK, MAX_TEXT_BYTES, Difference, Entry, History
from fsm.git.program import finish, start
from fsm.masking import mask
from fsm.protocol.paths import is_control

# Nothing in the person's configuration or the repository's attributes may change what is shown.
_DIFF = (
    *("--no-replace-objects", "-c", "diff.suppressBlankEmpty=false", "diff", "--text", "--no-color", "--no-ext-diff"),
    *("--no-textconv", "--no-relative", "--unified=3", "--inter-hunk-context=0", "--diff-algorithm=myers"),
)


class FilePatch(NamedTuple):
    path: str
    note: str  # what the lines cannot show, such as "added" or "binary"
    lines: Iterator[str]  # each starts with "@@", "+", "-", a backslash or a space


def _split(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []  # `splitlines` would hide a change of line endings


def _whole(history: History, entry: Entry | None) -> list[str]:
    is_submodule = entry and entry.mode == GITLINK
    return [f"Subproject commit {entry.id}"] if entry and is_submodule else _split(mask(history.text(entry) or ""))


def _span(lines: list[str]) -> str:
    return {0: "0,0", 1: "1"}.get(len(lines), f"1,{len(lines)}")


def _lines(history: History, old: Entry | None, new: Entry | None) -> Iterator[str]:
    if old and new and GITLINK not in (old.mode, new.mode):
        output = finish(start(history.root, *_DIFF, old.id, new.id, "--", GIT_DIFF_OPTS=""))
        text = output.encode(errors="surrogateescape").decode(errors="replace")
        lines = dropwhile(lambda line: not line.startswith("@@"), _split(mask(text)))
        # git cuts the heading after the line numbers short, maybe in the middle of a secret.
        yield from (f"{line.partition(' @@')[0]} @@" if line.startswith("@@") else line for line in lines)
        return
    removed, added = _whole(history, old), _whole(history, new)
    if removed or added:
        yield f"@@ -{_span(removed)} +{_span(added)} @@"
        yield from (f"-{line}" for line in removed)
        yield from (f"+{line}" for line in added)


def _file_patch(history: History, item: Difference) -> FilePatch:
    notes = ["added"] if not item.old else ["deleted"] if not item.new else []
    if item.old and item.new and item.old.mode != item.new.mode:
        notes.append(f"mode {item.old.mode:o} to {item.new.mode:o}")
    before, after = history.size(item.old), history.size(item.new)
    if max(before, after) > MAX_TEXT_BYTES:
        notes.append(f"too large to show: from {before:,} to {after:,} bytes")
    elif history.text(item.old) is None or history.text(item.new) is None:
        notes.append("binary")
    else:
        return FilePatch(item.path, ", ".join(notes), _lines(history, item.old, item.new))
    return FilePatch(item.path, ", ".join(notes), iter(()))


def file_patches(history: History, basis: str, commit: str) -> Iterator[FilePatch]:
    """One for each changed path outside `.agent/`. An empty `basis` stands for a repository with no commit."""
    differences = history.differences(history.tree_of(basis), history.as_tree(commit))
    return (_file_patch(history, item) for item in differences if not is_control(item.path))
