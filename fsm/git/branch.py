"""The branch that a run lands on, by its short name. "" means that the run began on a detached HEAD."""

import os
import shlex
import time
from collections.abc import Callable
from pathlib import Path

from fsm.errors import Action, Reason, Refused
from fsm.git.advance import BranchMoved, Request
from fsm.git.faults import faults_explained
from fsm.git.mover import advance
from fsm.git.program import NO_HOOKS, finish, git, start
from fsm.git.refs import current_branch, resolve
from fsm.git.worktrees import worktree_of
from fsm.store.location import locate

__all__ = ["BranchMoved", "branch_for_run", "contains", "fast_forward", "faults_explained", "own_branch", "tip"]

LOCK_PATIENCE = 10.0  # seconds
_PAUSE = 0.2


def branch_for_run(root: Path) -> str:
    """Refuses while a rebase or a bisect has detached HEAD, which is about to leave that place again."""
    if not (branch := current_branch(root)):
        worktree_of(locate(root), "")
    return branch


def tip(root: Path, branch: str, known: str) -> str:
    """Empty for a branch that is yet to get its first commit. `known` is the last head that the caller saw."""
    if branch:
        commit = resolve(root, f"refs/heads/{branch}")
        if commit or not known:
            return commit
        cause, command = f"The run's branch {branch} is gone.", f"git branch {shlex.quote(branch)} {known}"
    else:
        commit = resolve(root, "HEAD")
        if not (now := current_branch(root)):
            return commit
        cause, command = f"The run began on a detached HEAD, which is now on {now}.", f"git switch --detach {known}"
    raise Refused([Reason("branch-missing", cause, f"Run `{command}`, then `fsm run`.", Action.RUN)])


def contains(root: Path, head: str, commit: str) -> bool:
    """`head` is one that a ref names. False too if `commit` is not there."""
    if not (head and commit):
        return False
    if head == commit:
        return True
    process = start(root, *NO_HOOKS, "merge-base", "--is-ancestor", "--end-of-options", commit, head)
    finish(process, fine=(0, 1, 128))
    return process.returncode == 0


def _is_in_use(root: Path, branch: str) -> bool:
    try:
        return worktree_of(locate(root), branch) is not None
    except Refused:
        return True


def own_branch(root: Path, name: str) -> str:
    """Bring an isolated run's branch to HEAD, unless it holds work that HEAD lacks, or is in use. Returns its tip."""
    ref = f"refs/heads/{name}"
    head, old = resolve(root, "HEAD"), resolve(root, ref)
    if head in ("", old) or (old and not contains(root, head, old)) or _is_in_use(root, name):
        return old
    with faults_explained(locate(root).common_dir):
        git(root, *NO_HOOKS, "update-ref", "-m", "fsm: start of a run", ref, head, old)
    return head


def fast_forward(
    root: Path, branch: str, old: str, new: str, *, autostash: bool, cancelled: Callable[[], bool] = lambda: False
) -> str:
    """Move the branch from `old` to its child `new`, with the files of the worktree that has it checked out.

    Raises `BranchMoved` if it is not at `old`. Returns a note for the person, or "".
    """
    deadline = time.monotonic() + LOCK_PATIENCE
    while True:
        patient = time.monotonic() < deadline
        try:
            return advance(Request(os.path.abspath(root), branch, old, new, autostash, heed_other_worktrees=patient))
        except Refused as refused:
            if refused.codes != ("git-locked",) or not patient or cancelled():
                raise
        time.sleep(_PAUSE)
