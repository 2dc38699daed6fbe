"""One try at a fast-forward, in a process that outlives a killed controller, as a git would.

`git merge --ff-only` will not do. It moves whichever branch HEAD names by then, from wherever that is, and it lets go
of the index before it moves the branch. Here git's own locks on both are held until both have moved.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from fsm.errors import FsmError, Refused
from fsm.git.autostash import Autostash
from fsm.git.faults import faults_explained, locked
from fsm.git.following import Following
from fsm.git.index import Index
from fsm.git.program import NO_HOOKS, GitFailed, finish, git, inheriting, start_dialogue
from fsm.git.refs import current_branch, resolve
from fsm.git.worktrees import git_dirs, worktree_of
from fsm.store.location import Location, locate

_LONGEST_REQUEST = 1 << 16
_MOST_LOCKS = 64


class BranchMoved(FsmError):
    """The branch is not where the caller saw it. Nothing was changed."""


class Request(NamedTuple):
    root: str
    branch: str
    old: str
    new: str
    autostash: bool
    # A held index may mean a switch to the branch. One that stays held is some other work, and no reason to stop.
    heed_other_worktrees: bool

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.branch}" if self.branch else "HEAD"


def _require_unmoved(request: Request) -> None:
    root = Path(request.root)
    if resolve(root, request.ref) != request.old or (not request.branch and current_branch(root)):
        raise BranchMoved(f"{request.branch or 'HEAD'} has moved.")


@contextmanager
def _index_locked(git_dir: Path) -> Iterator[None]:
    lock = git_dir / "index.lock"
    try:
        lock.touch(exist_ok=False)
    except FileExistsError:
        raise locked(lock) from None
    try:
        yield
    finally:
        lock.unlink(missing_ok=True)


@contextmanager
def _moving_ref(where: Location, request: Request, worktree: Location | None) -> Iterator[None]:
    """The ref is locked at `old` meanwhile. It moves at the end, unless something is raised."""
    arguments = (*NO_HOOKS, "update-ref", "--no-deref", "-m", "fsm: fast-forward", "--stdin")
    old = request.old or "0" * len(request.new)
    with start_dialogue((worktree or where).root, *arguments, errors=subprocess.PIPE) as process:
        assert process.stdin and process.stdout  # at the end of its input, git aborts
        process.stdin.write(os.fsencode(f"start\nupdate {request.ref} {request.new} {old}\nprepare\n"))
        process.stdin.flush()
        if [process.stdout.readline() for _ in range(2)][-1] != b"prepare: ok\n":
            _require_unmoved(request)
            finish(process, fine=())
        if worktree_of(where, request.branch) != worktree:  # a switch lets go of the index before it moves HEAD
            raise locked((worktree or where).git_dir / "HEAD.lock")
        yield
        process.stdin.write(b"commit\n")
        finish(process)


def _advance_with_files(where: Location, request: Request, worktree: Location, folder: Path) -> str:
    real, index = worktree.git_dir / "index", Index(worktree.root, folder / "index")
    if real.exists():
        shutil.copy2(real, index.file)  # with its time, which git uses to distrust racy entries
    trees = (f"{commit}^{{tree}}" for commit in (request.old or git(where.root, "mktree"), request.new))
    following = Following(index, *git(where.root, "rev-parse", *trees).split())
    following.require_clear_way(autostash=request.autostash)
    stash = Autostash(following, request.old) if following.edited else None
    stash_needed = False
    try:
        with _moving_ref(where, request, worktree):
            stash_needed = True
            if stash:
                stash.move()
            else:
                following.move(following.new, following.new)
            # The index first: if the power fails now, it shows our commit as staged, and not its revert.
            index.file.replace(real)
        note = stash.note() if stash else ""
        stash_needed = bool(note)
        return note
    finally:
        if stash and not stash_needed:
            with suppress(GitFailed):  # a spare entry does no harm
                stash.drop()


def _advance(where: Location, request: Request) -> str:
    worktree = worktree_of(where, request.branch)
    with ExitStack() as held:
        for git_dir in [worktree.git_dir] if worktree else git_dirs(where) if request.heed_other_worktrees else []:
            held.enter_context(_index_locked(git_dir))
        _require_unmoved(request)
        if not worktree:
            with _moving_ref(where, request, None):
                return ""
        for left in worktree.git_dir.glob("fsm-index-*"):  # by a kill
            shutil.rmtree(left, ignore_errors=True)
        folder = held.enter_context(tempfile.TemporaryDirectory(prefix="fsm-index-", dir=worktree.git_dir))
        try:
            return _advance_with_files(where, request, worktree, Path(folder))
        except Refused:
            _require_unmoved(request)  # what seemed in the way may have been the person's next commit
            raise


def _answer(request: Request) -> tuple[str, object]:
    try:
        where = locate(request.root)
        with faults_explained(where.common_dir if request.branch else where.git_dir):
            return "done", _advance(where, request)
    except Refused as refused:
        return "refused", refused.reasons
    except (FsmError, OSError) as error:
        return "moved" if isinstance(error, BranchMoved) else "failed", str(error)


def serve() -> None:
    """Take requests until the controller is gone. Each comes with the controller's locks, to hold until it is done."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that git's locks are taken away
    requests = socket.socket(fileno=0)
    while (received := socket.recv_fds(requests, _LONGEST_REQUEST, _MOST_LOCKS))[0]:
        text, locks = received[:2]
        with inheriting(*locks):
            answer = _answer(Request(*json.loads(text)))
        for lock in locks:
            os.close(lock)
        print(json.dumps(answer), flush=True)
