"""Observing a working tree, and turning it into a git tree without touching its index."""

import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from fsm.errors import FsmError
from fsm.git.program import finish, git, nul_separated, start
from fsm.protocol.observations import Tree
from fsm.protocol.paths import covered, is_set_up_file
from fsm.protocol.tasks import digest_of
from fsm.store.location import locate

MAX_UNTRACKED = 20_000
_FIELDS_BEFORE_PATH = {"1": 8, "u": 10}
_OPERATIONS = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase or `git am`",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "BISECT_START": "bisection",
}


class Snapshot(NamedTuple):
    seen: Tree
    tree: str
    strays: tuple[str, ...]


class _Look(NamedTuple):
    seen: Tree
    indexed: list[str]
    staged_new: list[str]
    strays: dict[str, str]  # by path


def unfinished_operations(root: Path) -> list[str]:
    """A commit made now would become part of them, and go when they are aborted."""
    git_dir = locate(root).git_dir
    return [
        f"an unfinished {name} (finish or abort it first)"
        for marker, name in _OPERATIONS.items()
        if (git_dir / marker).exists()
    ]


class Worktree:
    """`unowned` are untracked paths that are nobody's work: caches and linked folders."""

    def __init__(
        self, root: Path, unowned: Collection[str] = (), was_ignored: Callable[[str], bool] = lambda _: False
    ) -> None:
        self.root = root
        self.unowned = unowned
        self._was_ignored = was_ignored

    def _signatures(self, paths: Iterable[str]) -> dict[str, str]:
        found = {}
        for path in paths:
            try:
                info = os.lstat(self.root / path)
            except OSError:
                continue
            found[path] = "folder" if path.endswith("/") else f"{info.st_mode:o} {info.st_size} {info.st_mtime_ns}"
        return found

    def _hidden(self, flagged: list[str]) -> dict[str, str]:
        """From `ls-files -v`, which marks assume-unchanged in lower case and skip-worktree as S."""
        hidden = [line[2:] for line in flagged if line[0].islower() or line[0] == "S"]
        present = self._signatures(hidden)
        sparse = ("config", "--type=bool", "--default=false", "core.sparseCheckout")
        if len(present) == len(hidden) or git(self.root, *sparse) == "true":
            return present
        return dict.fromkeys(hidden, "missing") | present

    def _look(self) -> _Look:
        flags = start(self.root, "ls-files", "-v", "-z")
        arguments = ("--porcelain=v2", "--branch", "--no-ahead-behind", "-z", "-uall", "--no-renames")
        try:
            status = finish(start(self.root, "status", *arguments, "--ignore-submodules=untracked"))
        finally:
            flagged = finish(flags).split("\0")[:-1]
        headers: dict[str, str] = {}
        dirty, untracked, staged_new, strays = [], [], [], {}
        for line in status.split("\0")[:-1]:
            if line[0] == "#":
                name, _, headers[name] = line[2:].partition(" ")
            elif line[0] == "?":
                path = line[2:]
                if not (covered(path, self.unowned) or is_set_up_file(path) or self._was_ignored(path)):
                    untracked.append(path)
            else:
                *fields, path = line.split(" ", _FIELDS_BEFORE_PATH[line[0]])
                dirty += [] if is_set_up_file(path) else [path]
                staged_new += [path] if "A" in fields[1] else []
                if fields[2][2] == "M":
                    strays[path] = f"{path} (edits inside a submodule)"
                elif fields[2][0] == "S" and "A" in fields[1] and (self.root / path / ".git").is_dir():
                    strays[path] = f"{path} (a nested repository)"  # a submodule's .git is a file
        if len(untracked) > MAX_UNTRACKED:
            raise FsmError(
                f"{self.root}: has more than the limit of {MAX_UNTRACKED:,} untracked files, such as "
                f"{untracked[len(untracked) // 2]}. Add them to .gitignore or .git/info/exclude."
            )
        seen = Tree(
            head=headers["branch.oid"].replace("(initial)", ""),
            branch=headers["branch.head"].replace("(detached)", ""),
            dirty=(*dirty, *unfinished_operations(self.root)),
            untracked=self._signatures(untracked),
            hidden=self._hidden(flagged),
        )
        return _Look(seen, [line[2:] for line in flagged], staged_new, strays)

    def observe(self) -> Tree:
        return self._look().seen

    def fingerprint(self, seen: Tree) -> str:
        """Changes with any write, to the files or to HEAD. Of untracked files only the names count: logs grow."""
        written = self._signatures(seen.dirty)
        return digest_of([seen.head, seen.branch, seen.dirty, written, sorted(seen.untracked), seen.hidden])

    def is_unchanged(self, seen: Tree, signatures: dict[str, str]) -> bool:
        now = self.observe()
        same_paths = (now.head, now.dirty, now.untracked.keys()) == (seen.head, seen.dirty, seen.untracked.keys())
        return same_paths and self._signatures(signatures) == signatures

    def signatures_of_work(self, seen: Tree, tolerated: Collection[str]) -> dict[str, str]:
        return self._signatures([*seen.dirty, *(path for path in seen.untracked if path not in tolerated)])

    def snapshot(self, tolerated: Collection[str]) -> Snapshot:
        """Write the files as a tree, leaving out the untracked ones that were there before."""
        seen, indexed, staged_new, strays = self._look()
        operations = unfinished_operations(self.root)
        fresh = [path for path in seen.untracked if path not in tolerated]
        # A worker's `git add -A` sweeps these in.
        left_out = {path for path in staged_new if path in tolerated or covered(path, self.unowned)}
        left_out |= {path for path in indexed if f"{path}/" in tolerated or self._was_ignored(path)}
        paths = [path for path in (*seen.dirty, *fresh) if not path.endswith("/") and path not in operations]
        found = [f"{path} (a nested repository)" for path in fresh if path.endswith("/")]
        found += [text for path, text in strays.items() if path not in left_out]
        return Snapshot(seen, self.write_tree(paths, left_out), (*found, *operations))

    def _has_made_way(self, path: str) -> bool:
        """Whether a folder stands where this file was, or a link where its folder was."""
        file = self.root / path
        became_folder = file.is_dir() and not file.is_symlink() and not (file / ".git").exists()
        return became_folder or any((self.root / folder).is_symlink() for folder in Path(path).parents[:-1])

    def write_tree(self, paths: Collection[str], left_out: Iterable[str] = ()) -> str:
        """The index as a tree, with `paths` as they are in the working tree."""
        removed = {*left_out, *filter(self._has_made_way, paths)}
        with tempfile.TemporaryDirectory(prefix="fsm-index-") as folder:
            index, real = Path(folder, "index"), locate(self.root).git_dir / "index"
            if real.exists():
                shutil.copy2(real, index)  # with its time, which git uses to distrust racy entries
            adding = ("--add", "--remove", "--replace", "--ignore-skip-worktree-entries")
            updates = {("--force-remove",): sorted(removed), adding: [path for path in paths if path not in removed]}
            for options, listed in updates.items():
                if listed:
                    arguments = ("-c", "core.splitIndex=false", "update-index", *options, "-z", "--stdin")
                    git(self.root, *arguments, stdin=nul_separated(listed), GIT_INDEX_FILE=str(index))
            return git(self.root, "-c", "core.splitIndex=false", "write-tree", GIT_INDEX_FILE=str(index))
