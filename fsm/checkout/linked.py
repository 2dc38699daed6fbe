"""A reusable linked worktree, outside the repository, that holds one tree and copies of the dependencies."""

import os
import re
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from fsm.checkout.dependencies import Dependencies, belongings_of
from fsm.checkout.files import delete
from fsm.checkout.untracked import Untracked
from fsm.errors import InputError
from fsm.git.commits import loose_commit
from fsm.git.history import History
from fsm.git.program import GitFailed, git
from fsm.git.worktree import unfinished_operations
from fsm.protocol.policy import CheckoutSettings
from fsm.store.location import locate

_QUIET = ("-c", "core.hooksPath=/dev/null", "-c", "core.sparseCheckout=false", "-c", "core.fsmonitor=false")
_HIDDEN = re.compile(r"^[a-zS] ", re.MULTILINE)  # assume-unchanged and skip-worktree, in `ls-files -v`


def is_linked_worktree(home: Path, path: Path) -> bool:
    """Both ends must agree: a `.git` file that leads elsewhere would turn our resets on somebody's own checkout."""
    try:
        git_dir = locate(path).git_dir
        leads_back = (git_dir / os.fsdecode((git_dir / "gitdir").read_bytes()).strip()).resolve()
    except (InputError, OSError):
        return False
    return leads_back == path.resolve() / ".git" and git_dir.parent.parent == locate(home).common_dir.resolve()


class LinkedWorktree:
    """A linked worktree of `home`, so that its filters and line-ending rules apply."""

    def __init__(self, home: Path, path: Path, history: History) -> None:
        self.home = home
        self.path = path
        self._history = history

    def load(self, tree: str, head: str, settings: CheckoutSettings) -> None:
        tree = tree or self._history.overlay("", {})
        head = head or loose_commit(self.home, self._history.overlay("", {}), "", "No commit yet")
        dependencies = Dependencies(self.home, self.path)
        dependencies.refresh(Untracked(self.home, settings).dependencies)
        try:
            self._reset(tree, head)
        except GitFailed:  # it is new, or whatever ran in it broke it
            self._remove_worktree()
            self.path.parent.mkdir(parents=True, exist_ok=True)
            git(self.home, *_QUIET, "worktree", "add", "-ff", "--detach", "--no-checkout", str(self.path), head)
            self._reset(tree, head)
        for path, commit in self._history.submodules(tree):
            self._fill_submodule(path, commit)
        dependencies.lay_in()

    def _reset(self, tree: str, head: str) -> None:
        if not is_linked_worktree(self.home, self.path):
            raise GitFailed(f"{self.path}: is not a checkout")
        if unfinished_operations(self.path) or _HIDDEN.search(git(self.path, *_QUIET, "ls-files", "-v")):
            raise GitFailed(f"{self.path}: has changes that a reset would leave")
        git(self.path, *_QUIET, "update-ref", "--no-deref", "HEAD", head)
        git(self.path, *_QUIET, "read-tree", "--reset", "-u", "--no-recurse-submodules", tree)
        git(self.path, *_QUIET, "clean", "-ffdxq")

    def _fill_submodule(self, path: str, commit: str) -> None:
        source, target = self.home / path, self.path / path
        if (source / ".git").exists():
            shutil.rmtree(target, ignore_errors=True)
            target.mkdir(parents=True)
            with tempfile.TemporaryDirectory(prefix="fsm-index-") as folder:
                arguments = ("read-tree", "--reset", "-u", "--no-recurse-submodules", commit)
                git(source, *_QUIET, *arguments, GIT_INDEX_FILE=f"{folder}/index", GIT_WORK_TREE=str(target))

    def remove(self) -> None:
        self._remove_worktree()
        delete(belongings_of(self.path))

    def _remove_worktree(self) -> None:
        if not self.path.exists():
            return
        try:
            git(self.home, "worktree", "remove", "-ff", str(self.path))
        except GitFailed:  # git no longer knows it
            shutil.rmtree(self.path, ignore_errors=True)
            with suppress(GitFailed):  # its entry, which git only gives up once the folder is gone
                git(self.home, "worktree", "remove", "-ff", str(self.path))
