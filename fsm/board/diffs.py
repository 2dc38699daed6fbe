"""An attempt's whole change against its basis. Every file is listed; the lines of a folded one are asked for apart."""

from fnmatch import fnmatch
from itertools import islice
from typing import Any

from fsm.errors import InputError
from fsm.git.history import History
from fsm.git.patch import FilePatch, file_patches
from fsm.protocol.records import Attempt

Json = dict[str, Any]
LOCK_FILES = ("*.lock", "*.lockb", "*.lockfile", "*[.-]lock.*", "npm-shrinkwrap.json", "go.sum", "package.resolved")
LOCK_SUFFIXES = ("lock", "lockb", "lockfile", "json", "yaml", "hcl", "toml", "sum", "resolved")
OPEN_FILES = 100
OPEN_LINES = 5_000
LONG_FILE_LINES = 1_000
LONG_FILE_CHARACTERS = 100_000
MOST_LINES = 20_000  # of one file, once it is unfolded
GONE = "This commit, or its basis, is no longer in the repository."


def _is_a_lock_file(path: str) -> bool:
    name = path.rpartition("/")[2].lower()
    return name.rpartition(".")[2] in LOCK_SUFFIXES and any(fnmatch(name, pattern) for pattern in LOCK_FILES)


def _patches(history: History, attempt: Attempt) -> list[FilePatch] | None:
    basis, commit = attempt.contract.basis, attempt.commit
    return list(file_patches(history, basis, commit)) if all(history.has(id) for id in (basis, commit) if id) else None


def command_for(attempt: Attempt) -> str:
    basis, commit = attempt.contract.basis[:12], attempt.commit[:12]
    return f"git diff {basis} {commit}" if basis else f"git show {commit}"


def _body(patch: FilePatch) -> Json:
    lines = list(islice(patch.lines, MOST_LINES))
    return {"lines": lines, "left_out": sum(1 for _ in patch.lines)}


def diff(history: History, attempt: Attempt, *, unfolded_too: bool = False) -> Json:
    """A folded file has no `body`, unless `unfolded_too` is set."""
    patches, files = _patches(history, attempt), []
    files_left, lines_left = OPEN_FILES, OPEN_LINES
    for patch in patches or ():
        is_full = files_left <= 0 or lines_left <= 0
        folded = "lock file" if _is_a_lock_file(patch.path) else "large change" if is_full else ""
        body = _body(patch) if unfolded_too or not folded else None
        if body and not folded:
            if len(body["lines"]) > LONG_FILE_LINES or sum(map(len, body["lines"])) > LONG_FILE_CHARACTERS:
                folded, body = "long", body if unfolded_too else None
            else:
                files_left, lines_left = files_left - 1, lines_left - len(body["lines"])
        files.append({"path": patch.path, "note": patch.note, "folded": folded, "body": body})
    return {"files": files, "note": GONE if patches is None else "", "command": command_for(attempt)}


def file_body(history: History, attempt: Attempt, place: int) -> Json:
    """Of the file at that place in the diff."""
    patches = _patches(history, attempt)
    if patches is None or place >= len(patches):
        raise InputError(GONE if patches is None else "The diff has no such file.")
    return _body(patches[place])
