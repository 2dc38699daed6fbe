"""An index file of our own, on which git works in place of the person's."""

import os
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from fsm.git.program import NO_HOOKS, git, listed, nul_separated

# An entry is "<mode> <id>", as git prints it, and None is a path that is not there.
Entries = Mapping[str, str | None]


class Index:
    def __init__(self, root: Path, file: Path, *settings: str) -> None:
        self.root, self.file = root, file
        self._options = (*NO_HOOKS, *settings)

    def git(self, *arguments: str, stdin: bytes = b"") -> str:
        return git(self.root, *self._options, *arguments, stdin=stdin, GIT_INDEX_FILE=str(self.file))

    def listed(self, *arguments: str) -> list[str]:
        return listed(self.root, *self._options, *arguments, GIT_INDEX_FILE=str(self.file))

    def update(self, paths: Iterable[str], *options: str) -> None:
        if stdin := nul_separated(paths):
            self.git("update-index", *options, "-z", "--stdin", stdin=stdin)

    def set(self, entries: Entries) -> None:
        self.update((path for path, entry in entries.items() if not entry), "--force-remove")
        if stdin := nul_separated(f"{entry}\t{path}" for path, entry in entries.items() if entry):
            self.git("update-index", "-z", "--index-info", stdin=stdin)

    def differences(self, command: str, *arguments: str) -> dict[str, tuple[str | None, str | None]]:
        """What `diff-tree` or `diff-index` finds, as the entries before and after."""
        words = self.listed(command, "-r", "-z", "--no-renames", "--ignore-submodules=none", *arguments, "--")
        found = {}
        for line, path in zip(words[::2], words[1::2], strict=True):
            old_mode, new_mode, old, new, _ = line[1:].split()
            found[path] = (
                f"{old_mode} {old}" if int(old_mode) else None,
                f"{new_mode} {new}" if int(new_mode) else None,
            )
        return found


@contextmanager
def index_of(root: Path, tree: str) -> Iterator[Index]:
    with tempfile.TemporaryDirectory(prefix="fsm-index-") as folder:
        index = Index(
            root,
            Path(os.path.abspath(folder), "index"),
            "-c",
            "core.splitIndex=false",
            "-c",
            "core.sparseCheckout=false",
        )
        index.git("read-tree", tree or "--empty")
        yield index


def outside_sparse_checkout(root: Path, paths: Collection[str]) -> set[str]:
    """Found by checking out empty files of these names elsewhere, since `check-rules` came only with git 2.41."""
    if not paths or git(root, "config", "--type=bool", "--default=false", "core.sparseCheckout") == "false":
        return set()
    tree = with_entries(root, "", dict.fromkeys(paths, "100644 " + git(root, "hash-object", "-w", "--stdin")))
    with tempfile.TemporaryDirectory(prefix="fsm-sparse-") as folder:
        Path(folder, "files").mkdir()
        index = Index(root, Path(folder, "index"), "-c", "core.splitIndex=false", f"--work-tree={folder}/files")
        index.git("read-tree", "-m", "-u", tree)
        return {line[2:] for line in index.listed("ls-files", "-t", "-z") if line[0] == "S"}


def with_entries(root: Path, tree: str, entries: Entries) -> str:
    with index_of(root, tree) as index:
        index.set(entries)
        return index.git("write-tree")
