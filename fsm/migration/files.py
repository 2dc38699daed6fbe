"""Reading some paths of a working tree into git, and making them what a tree has."""

import stat
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from fsm.git.history import Entry, History
from fsm.git.index import Index, index_of
from fsm.git.program import NO_HOOKS, git, listed, nul_separated
from fsm.store.location import locate


def real_index(root: Path) -> Index:
    return Index(root, locate(root).git_dir / "index")


def file_entry(history: History, tree: str, path: str) -> Entry | None:
    entry = history.entry(tree, path)
    return None if entry and stat.S_ISDIR(entry.mode) else entry


def as_text(entry: Entry | None) -> str | None:
    return entry and f"{entry.mode:o} {entry.id}"


def as_entry(text: str | None) -> Entry | None:
    return Entry(int(text[:6], 8), text[7:]) if text else None


def may_differ(root: Path, tree: str) -> set[str]:
    """From `tree`, in the files or in the index. Ignored files are left out, and so are repositories."""
    index = real_index(root)
    found = {*index.differences("diff-index", tree), *index.differences("diff-index", "--cached", tree)}
    found.update(listed(root, *NO_HOOKS, "ls-files", "-z", "--others", "--exclude-standard"))
    return {path for path in found if not (root / path / ".git").exists()}


def hidden(root: Path) -> set[str]:
    """The files that git was told not to look at. `ls-files -v` marks them in lower case, or as S."""
    lines = listed(root, *NO_HOOKS, "ls-files", "-z", "-v")
    return {line[2:] for line in lines if line[0].islower() or (line[0] == "S" and (root / line[2:]).exists())}


def _is_behind_a_file(root: Path, path: str) -> bool:
    return any((root / folder).is_symlink() or (root / folder).is_file() for folder in Path(path).parents[:-1])


def _is_file(root: Path, path: str) -> bool:
    return ((root / path).is_symlink() or (root / path).is_file()) and not _is_behind_a_file(root, path)


def snapshot(root: Path, tree: str, paths: Collection[str]) -> str:
    """`tree` with these paths as they are in the working tree."""
    with index_of(root, tree) as index:
        index.update((path for path in paths if not _is_file(root, path)), "--force-remove")
        index.update((path for path in paths if _is_file(root, path)), "--add", "--replace")
        return index.git("write-tree")


def put_back(root: Path, history: History, tree: str, paths: Iterable[str]) -> None:
    """In the files and in the index. A path stays as it is if git would have to delete another file to write it."""
    entries = {path: file_entry(history, tree, path) for path in paths}
    absent = [path for path, entry in entries.items() if not entry]
    real_index(root).update(absent, "--force-remove")
    for path in absent:
        if _is_file(root, path):
            (root / path).unlink()
            with suppress(OSError):
                for folder in Path(path).parents[:-1]:
                    (root / folder).rmdir()
    present = [
        path
        for path, entry in entries.items()
        if entry and (_is_file(root, path) or not ((root / path).exists() or _is_behind_a_file(root, path)))
    ]
    if present:
        restore = ("restore", "--staged", "--worktree", "--no-recurse-submodules", f"--source={tree}")
        on_stdin = ("--pathspec-from-file=-", "--pathspec-file-nul")
        git(root, *NO_HOOKS, "--literal-pathspecs", *restore, *on_stdin, stdin=nul_separated(present))
