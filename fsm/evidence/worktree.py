"""Observing a working tree, and turning it into a git tree without touching its index."""

import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from fsm.errors import FsmError
from fsm.evidence.git import finish, git, nul_separated, start
from fsm.protocol.observations import Tree
from fsm.protocol.paths import covered, is_set_up_file
from fsm.protocol.tasks import digest_of
from fsm.store.location import locate

MAX_UNTRACKED = 20_000
_FIELDS_BEFORE_PATH = {"1": 8, "u": 10}
_HIDDEN = re.compile(r"\0[a-zS] ([^\0]*)")  # `ls-files -v`: assume-unchanged in lower case, skip-worktree as S


class Snapshot(NamedTuple):
    seen: Tree
    tree: str
    strays: tuple[str, ...]


class Worktree:
    """`unowned` are untracked paths that are nobody's work: caches and linked folders."""

    def __init__(self, root: Path, unowned: Collection[str] = ()) -> None:
        self.root = root
        self.unowned = unowned

    def _signatures(self, paths: Iterable[str]) -> dict[str, str]:
        found = {}
        for path in paths:
            try:
                info = os.lstat(self.root / path)
            except OSError:
                continue
            found[path] = "folder" if path.endswith("/") else f"{info.st_mode:o} {info.st_size} {info.st_mtime_ns}"
        return found

    def _look(self) -> tuple[Tree, list[str], list[str]]:
        """The tree, the paths that are new to the index, and submodules with uncommitted edits."""
        flags = start(self.root, "ls-files", "-v", "-z")
        arguments = ("--porcelain=v2", "--branch", "--no-ahead-behind", "-z", "-uall", "--no-renames")
        try:
            status = finish(start(self.root, "status", *arguments, "--ignore-submodules=untracked"))
        finally:
            hidden = _HIDDEN.findall("\0" + finish(flags))
        headers: dict[str, str] = {}
        dirty, untracked, staged_new, submodules = [], [], [], []
        for line in status.split("\0")[:-1]:
            if line[0] == "#":
                name, _, headers[name] = line[2:].partition(" ")
            elif line[0] == "?":
                untracked += [] if covered(line[2:], self.unowned) or is_set_up_file(line[2:]) else [line[2:]]
            else:
                *fields, path = line.split(" ", _FIELDS_BEFORE_PATH[line[0]])
                dirty += [] if is_set_up_file(path) else [path]
                staged_new += [path] if "A" in fields[1] else []
                submodules += [path] if fields[2][2] == "M" else []
        if len(untracked) > MAX_UNTRACKED:
            raise FsmError(
                f"{self.root}: has more than the limit of {MAX_UNTRACKED:,} untracked files, such as "
                f"{untracked[len(untracked) // 2]}. Add them to .gitignore or .git/info/exclude."
            )
        seen = Tree(
            head=headers["branch.oid"].replace("(initial)", ""),
            branch=headers["branch.head"].replace("(detached)", ""),
            dirty=tuple(dirty),
            untracked=self._signatures(untracked),
            hidden=self._signatures(hidden),
        )
        return seen, staged_new, submodules

    def observe(self) -> Tree:
        return self._look()[0]

    def fingerprint(self, seen: Tree) -> str:
        """Changes with any write, to the files or to HEAD. Of untracked files only the names count: logs grow."""
        return digest_of([seen.head, seen.branch, self._signatures(seen.dirty), sorted(seen.untracked), seen.hidden])

    def is_unchanged(self, seen: Tree, signatures: dict[str, str]) -> bool:
        now = self.observe()
        same_paths = (now.head, now.dirty, now.untracked.keys()) == (seen.head, seen.dirty, seen.untracked.keys())
        return same_paths and self._signatures(signatures) == signatures

    def signatures_of_work(self, seen: Tree, tolerated: Collection[str]) -> dict[str, str]:
        return self._signatures([*seen.dirty, *(path for path in seen.untracked if path not in tolerated)])

    def snapshot(self, tolerated: Collection[str]) -> Snapshot:
        """Write the files as a tree, leaving out the untracked ones that were there before."""
        seen, staged_new, submodules = self._look()
        fresh = [path for path in seen.untracked if path not in tolerated]
        left_out = {path for path in staged_new if path in tolerated or covered(path, self.unowned)}
        repositories = [path for path in fresh if path.endswith("/")]
        paths = [path for path in (*seen.dirty, *fresh) if not path.endswith("/")]
        # A file that became a folder has to leave the index before what is in the folder can enter.
        folders = {path for path in paths if (self.root / path).is_dir() and not (self.root / path).is_symlink()}
        left_out |= {path for path in folders if not (self.root / path / ".git").exists()}
        with tempfile.TemporaryDirectory(prefix="fsm-index-") as folder:
            index, real = Path(folder, "index"), locate(self.root).git_dir / "index"
            if real.exists():
                shutil.copy2(real, index)  # with its time, which git uses to distrust racy entries
            updates = {
                ("--force-remove",): sorted(left_out),
                ("--add", "--remove", "--replace"): [path for path in paths if path not in left_out],
            }
            for options, listed in updates.items():
                if listed:
                    arguments = ("-c", "core.splitIndex=false", "update-index", *options, "-z", "--stdin")
                    git(self.root, *arguments, stdin=nul_separated(listed), GIT_INDEX_FILE=str(index))
            tree = git(self.root, "write-tree", GIT_INDEX_FILE=str(index))
        strays = [f"{path} (a nested repository)" for path in repositories]
        return Snapshot(seen, tree, (*strays, *(f"{path} (edits inside a submodule)" for path in submodules)))
