"""Which of the person's worktrees has a branch checked out, and what git is in the middle of there."""

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fsm.errors import Action, InputError, Reason, Refused
from fsm.git.program import finish, git, start
from fsm.git.refs import current_branch, resolve
from fsm.store.location import Location, locate

# Each operation's mark in the git directory. The first that is found tells which it is.
_MARKS = {"rebase-apply/applying": "am", "rebase-apply": "rebase", "rebase-merge": "rebase", "MERGE_HEAD": "merge"}
_REFS = {"CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert"}  # under reftable they are no files
# Where an operation that detaches HEAD notes the branches that it will come back to.
_NOTES = {
    "rebase-merge/head-name": "rebase",
    "rebase-merge/update-refs": "rebase",
    "rebase-apply/head-name": "rebase",
    "BISECT_START": "bisect",
}


def busy(cause: str, way_out: str) -> Refused:
    return Refused([Reason("git-busy", cause, f"{way_out} Then run `fsm run`.", Action.RUN)])


def _unfinished(operation: str, place: Path) -> Refused:
    end = "git bisect reset" if operation == "bisect" else f"git {operation} --abort"
    return busy(f"`git {operation}` is unfinished in {place}.", f"Finish it, or end it there with `{end}`.")


def _words(file: Path) -> list[str]:
    try:
        return os.fsdecode(file.read_bytes()).split()
    except FileNotFoundError:
        return []


def _operations(where: Location) -> Iterator[str]:
    yield from (name for mark, name in _MARKS.items() if (where.git_dir / mark).exists())
    yield from (name for ref, name in _REFS.items() if resolve(where.root, ref))
    if to_do := _words(where.git_dir / "sequencer/todo"):  # between two commits, only this is left
        yield "revert" if to_do[0] == "revert" else "cherry-pick"
    if (where.git_dir / "BISECT_START").exists():
        yield "bisect"


def git_dirs(where: Location) -> list[Path]:
    """One for each worktree."""
    return [where.common_dir, *sorted(head.parent for head in where.common_dir.glob("worktrees/*/HEAD"))]


def _root_of(where: Location, git_dir: Path) -> Path:
    """It may be there no longer."""
    if git_dir == where.git_dir:
        return where.root
    if git_dir == where.common_dir:
        return Path(git(git_dir.parent, f"--git-dir={git_dir}", "rev-parse", "--show-toplevel"))
    return (git_dir / os.fsdecode((git_dir / "gitdir").read_bytes()).rstrip("\n")).resolve().parent


def _has_checked_out(where: Location, git_dir: Path, branch: str) -> bool:
    head = finish(start(where.root, f"--git-dir={git_dir}", "symbolic-ref", "--quiet", "HEAD"), fine=(0, 1))
    if head.rstrip("\n") != f"refs/heads/{branch}":
        return False
    return git_dir == where.git_dir or git(git_dir, "--git-dir=.", "rev-parse", "--is-bare-repository") == "false"


def worktree_of(where: Location, branch: str) -> Location | None:
    """The one whose files follow the branch, if any. Refuses while the branch or that worktree is in use by git."""
    if not branch:
        holders = [] if current_branch(where.root) else [where.git_dir]
    else:
        holders = []
        for git_dir in git_dirs(where):
            for note, operation in _NOTES.items():
                if {branch, f"refs/heads/{branch}"} & set(_words(git_dir / note)):
                    raise _unfinished(operation, _root_of(where, git_dir))
            holders += [git_dir] if _has_checked_out(where, git_dir, branch) else []
    if not holders:
        return None
    roots = [_root_of(where, git_dir) for git_dir in holders]
    if len(roots) > 1:
        way_out = f"Leave it in one only, as with `git -C {shlex.quote(str(roots[-1]))} switch --detach`."
        raise busy(f"{branch} is checked out in {' and '.join(map(str, roots))}.", way_out)
    found = None
    with suppress(InputError):
        found = locate(roots[0])
    if not found or found.git_dir != holders[0]:
        way_out = "Run `git worktree repair` where it is now, or `git worktree prune` if it is gone for good."
        raise busy(f"{branch} is checked out in a worktree that is no longer at {roots[0]}.", way_out)
    if operation := next(_operations(found), ""):
        raise _unfinished(operation, found.root)
    return found
