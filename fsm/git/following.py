"""Making a worktree's index and files follow a commit, around what the person has not committed."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from fsm.errors import Action, Reason, Refused
from fsm.git.faults import CANNOT_WRITE
from fsm.git.index import Entries, Index, outside_sparse_checkout, with_entries
from fsm.git.program import GitFailed
from fsm.git.worktrees import busy

_SUBMODULE = "160000"
_MOST_NAMED = 10


def named(paths: list[str]) -> str:
    more = f" and {len(paths) - _MOST_NAMED} more" if len(paths) > _MOST_NAMED else ""
    return ", ".join(path if path.isprintable() else ascii(path) for path in paths[:_MOST_NAMED]) + more


def _folders(path: str) -> list[str]:
    """Outermost first."""
    return [path[:end] for end, character in enumerate(path) if character == "/"]


def _is_submodule(entry: str | None) -> bool:
    return bool(entry and entry.startswith(_SUBMODULE))


def _is_folder(file: Path) -> bool:
    return not os.path.islink(file) and os.path.isdir(file)


class Following:
    """From the tree `old` to `new`. `index` is a copy of the person's, and until `move` nothing else is written."""

    def __init__(self, index: Index, old: str, new: str) -> None:
        self.index, self.root, self.old, self.new = index, index.root, old, new
        self._changes = index.differences("diff-tree", old, new)
        self._removed = {path.casefold(): path for path, (_, after) in self._changes.items() if not after}
        self._flags, self._indexed = self._read_index()
        staged = index.differences("diff-index", "--cached", "--ita-invisible-in-index", old)
        self.staged: Entries = {
            path: staged[path][1] if path in staged else before for path, (before, _) in self._changes.items()
        }
        self.working = self._read_files()
        # A file that is already the new one loses nothing, unless a third version of it is staged.
        self.edited = [
            path
            for path, (before, after) in self._changes.items()
            if (self.staged[path], self.working[path]) not in ((before, before), (before, after), (after, after))
        ]

    def _read_index(self) -> tuple[dict[str, str], dict[str, str]]:
        """`ls-files -v` marks assume-unchanged in lower case, and skip-worktree as S."""
        flags, entries = {}, {}
        for line in self.index.listed("ls-files", "-v", "--stage", "-z"):
            facts, _, path = line.partition("\t")
            flags[path], mode, id, stage = facts.split()
            entries[path] = f"{mode} {id}"
            if stage != "0":
                raise busy(
                    f"{named([path])} has an unresolved conflict in {self.root}.", "Resolve it and `git add` it."
                )
        return flags, entries

    def _is_file(self, path: str) -> bool:
        file = self.root / path
        if not (all(_is_folder(self.root / folder) for folder in _folders(path)) and os.path.lexists(file)):
            return False
        # Where the disk ignores case, a file that is renamed so answers to its new name too.
        is_twin = self._removed.get(path.casefold(), path) != path and file.name not in os.listdir(file.parent)
        return not (is_twin or _is_folder(file))

    def _read_files(self) -> Entries:
        """Enters the files that the commit changes in the index, through git's filters."""
        files = {path for path in self._changes if self._is_file(path)}
        # git leaves a submodule's folder alone, and a sparse checkout lacks files on purpose.
        missing = [
            path
            for path in self._changes.keys() & self._indexed.keys() - files
            if not (_is_submodule(self._indexed[path]) or self._flags[path] in "Ss")
        ]
        flagged = [path for path in files if self._flags.get(path, "H") != "H"]
        self.index.update(flagged, "--no-assume-unchanged")
        self.index.update(flagged, "--no-skip-worktree")
        self.index.update(missing, "--force-remove")
        self.index.update(files & self._indexed.keys(), "--replace")
        # An ignored file may hold secrets, which do not belong among the objects.
        self.index.update(files - self._indexed.keys(), "--add", "--replace", "--info-only")
        entries = self._read_index()[1]
        return {path: entries.get(path) for path in self._changes}

    def _contents(self, folder: str) -> Iterator[str]:
        for name in os.listdir(self.root / folder):
            path = f"{folder}/{name}"
            if name == ".git":
                yield folder
            elif _is_folder(self.root / path):
                yield from self._contents(path)
            elif path not in self._changes:
                yield path

    def _strangers(self) -> Iterator[str]:
        """What is in the way and no edit of a tracked file. git itself would overwrite those that are ignored."""
        yield from (path for path in self.edited if self.working[path] and not self.staged[path])
        written = {path: after for path, (_, after) in self._changes.items() if after}
        folders = {folder for path in written for folder in _folders(path)}
        tracked_folders = {folder for path in self._indexed for folder in _folders(path)}
        for folder in folders:
            is_repository = folder not in tracked_folders and os.path.lexists(self.root / folder / ".git")
            if is_repository or (folder not in self._changes and self._is_file(folder)):
                yield folder
        for path, entry in written.items():
            if not _is_submodule(entry) and all(_is_folder(self.root / part) for part in (*_folders(path), path)):
                yield from self._contents(path)
        for path in self._indexed.keys() - self._changes.keys():  # staged, and perhaps no longer on disk
            if path in folders or not written.keys().isdisjoint(_folders(path)):
                yield path

    def require_clear_way(self, *, autostash: bool) -> None:
        strangers = set(self._strangers())
        if paths := sorted(strangers if autostash else strangers.union(self.edited)):
            cause = f"Landing would overwrite uncommitted work in {self.root}: {named(paths)}."
            way_out = (
                "Commit or move them, then run `fsm run`."
                if strangers
                else "Commit or undo these edits, then run `fsm run`; or run `fsm run --stash`."
            )
            raise Refused([Reason("files-in-the-way", cause, way_out, Action.RUN)])

    @cached_property
    def source(self) -> str:
        """The old tree, with the files that the commit changes as they are on disk."""
        differing = {path: entry for path, entry in self.working.items() if entry != self._changes[path][0]}
        return with_entries(self.root, self.old, differing) if differing else self.old

    def _undo_torn_files(self, said: str) -> None:
        """A full disk leaves half a file, which the next try would take for the person's edit."""
        for path in self._changes:
            if f"{CANNOT_WRITE} {path}\n" in f"{said}\n":
                (self.root / path).unlink(missing_ok=True)
                with suppress(GitFailed):  # a new file has nothing to go back to
                    self.index.git("checkout-index", "--", path)

    def _absent_by_choice(self, files: str) -> Entries:
        """The changes that are only for the index. One that carries an edit of the person's is never among them."""
        wanted = self.index.differences("diff-tree", self.source, files)
        absent = {
            path: after
            for path, (before, after) in self._changes.items()
            if wanted.get(path) == (before, after)
            and not (os.path.lexists(self.root / path) or any(map(self._is_file, _folders(path))))
        }
        outside = outside_sparse_checkout(self.root, absent.keys() - self._indexed.keys())
        return {path: entry for path, entry in absent.items() if path in outside or self._flags.get(path, "H") in "Ss"}

    def move(self, files: str, staged: str) -> None:
        """Take the files to the tree `files`, and the index to `staged`."""
        source = self.source
        # Left to apply a sparse checkout's rules, git would delete files that the person has outside it.
        if absent := self._absent_by_choice(files):
            self.index.set(absent)
            self.index.update(filter(absent.get, absent), "--skip-worktree")
            source = with_entries(self.root, source, absent)
        try:
            self.index.git("read-tree", "-m", "-u", "--no-sparse-checkout", "--no-recurse-submodules", source, files)
        except GitFailed as error:
            self._undo_torn_files(str(error))
            raise
        if staged != files:
            differences = self.index.differences("diff-tree", files, staged)
            self.index.set({path: after for path, (_, after) in differences.items()})
        if flagged := {path: self._flags[path] for path in self._changes if self._flags.get(path, "H") != "H"}:
            kept = flagged.keys() & self._read_index()[1].keys()
            self.index.update((path for path in kept if flagged[path].islower()), "--assume-unchanged")
            self.index.update((path for path in kept if flagged[path] in "Ss"), "--skip-worktree")
