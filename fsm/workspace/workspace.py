"""The private checkout in which one turn reads or works."""

import hashlib
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from attrs import evolve

from fsm import process
from fsm.checkout.checkout import Checkout, files_of
from fsm.checkout.edits import Edits, find_edits, write_tree
from fsm.checkout.files import delete, is_direct, is_folder, names_in, read, write
from fsm.checkout.repository import limit_untracked
from fsm.errors import InputError
from fsm.git.history import History
from fsm.git.program import inheriting
from fsm.git.refs import BASES, RECOVERY, pin, private_ref, unpin
from fsm.process import Finished, Sandbox
from fsm.protocol.paths import covered, segments
from fsm.protocol.policy import Policy
from fsm.protocol.tasks import Contract
from fsm.store.location import TURN_VARIABLE, WORKSPACE_MARK, Location
from fsm.store.locks import hold
from fsm.workspace import recovery
from fsm.workspace.installs import Installs
from fsm.workspace.records import (
    Record,
    all_names,
    file_of,
    folder_of,
    is_inside,
    read_record,
    write_record,
)


class Snapshot(NamedTuple):
    tree: str
    strays: tuple[str, ...]  # "path (why)" for each edit that no commit can hold


def holders_of(where: Location, policy: Policy, slice: str) -> list["Workspace"]:
    records = {name: read_record(where, name) for name in all_names(where)}
    return [Workspace(where, policy, name) for name, its in records.items() if its.has_work and its.slice == slice]


class Workspace:
    """Comes from a `Pool`. `slice` is the one that it was reserved for, and `lock` its flock."""

    def __init__(self, where: Location, policy: Policy, name: str, slice: str = "", lock: int | None = None) -> None:
        self._where, self._policy, self._slice = where, policy, slice
        self._locks = () if lock is None else (lock,)
        self._folder = folder_of(where, name).resolve()
        self.name = name
        self.path = files_of(self._folder, where.root)

    def _checkout(self) -> Checkout:
        return Checkout(self._where.root, self._folder, self._policy.checkout, confine=self._policy.confine)

    @contextmanager
    def _busy(self) -> Iterator[Record]:
        """Nobody holds two of these locks at once, so one workspace can always wait for another."""
        with hold(file_of(self._where, self.name, "busy"), wait=None) as lock, inheriting(lock, *self._locks):
            yield read_record(self._where, self.name)

    def _note(self, record: Record) -> None:
        write_record(self._where, self.name, record)

    def _is_there(self) -> bool:
        return is_direct(self.path) and bool(names_in(self.path))

    def _require(self, is_loaded: bool) -> None:
        if not (is_loaded and self._is_there()):
            raise InputError(f"{self.path}: this workspace is gone. Take a new turn, which rebuilds it.")

    def load_for_reading(self, commit: str, extras: Mapping[str, bytes]) -> None:
        """Exactly that commit, as a clean HEAD. `extras` are uncommitted files that the brief names."""
        with self._busy() as record, self._checkout() as checkout:
            self._vacate(record)
            self._mark()
            record = Record(slice=self._slice or record.slice, commit=commit)
            checkout.prepare(commit, Installs(self._where).roots(self._slice))
            checkout.load(checkout.history.tree_of(commit), commit)
            self._finish_loading(checkout, record, extras)

    def load_for_work(self, contract: Contract, branch: str, extras: Mapping[str, bytes]) -> tuple[str, ...]:
        """The basis as HEAD, and the slice's latest edits uncommitted. Returns the paths that are in conflict."""
        for other in holders_of(self._where, self._policy, contract.slice):
            if other.name != self.name:
                other.vacate(contract.slice)
        wanted = Record(
            slice=contract.slice,
            has_work=True,
            commit=contract.basis,
            terms=recovery.terms_of(contract),
            surfaces=[*contract.surfaces, *contract.test_paths],
        )
        with self._busy() as record, self._checkout() as checkout:
            is_same = (record.slice, record.commit, record.terms) == (wanted.slice, wanted.commit, wanted.terms)
            if record.has_work and is_same and self._is_there():
                self._mark()
                checkout.reopen(contract.basis, branch)
                self._finish_loading(checkout, record, extras)
                return self._with_markers(record.conflicts)
            self._vacate(record)
            self._mark()
            if contract.basis:
                pin(self._where.root, private_ref(self._where, BASES, self.name), contract.basis)
            found = recovery.recover(self._where, contract)
            checkout.prepare(contract.basis, Installs(self._where).roots(contract.slice))
            checkout.load(found.tree, contract.basis, branch, staged=False)
            conflicts = sorted({*found.conflicts, *self._with_markers(found.earlier_conflicts)})
            self._finish_loading(checkout, evolve(wanted, conflicts=conflicts), extras)
            return tuple(conflicts)

    def _mark(self) -> None:
        root = self._where.root
        if is_inside(self.name) and not (rules := self._folder.parent / ".gitignore").exists():
            rules.parent.mkdir(parents=True, exist_ok=True)
            rules.write_text("/*\n")
        for folder in (self._folder, self.path.parent):
            if not is_folder(folder):
                delete(folder)
        way = os.path.relpath(root, self._folder) if is_inside(self.name) else root
        write(self._folder / ".git", f"{WORKSPACE_MARK}{way}")

    def _finish_loading(self, checkout: Checkout, record: Record, extras: Mapping[str, bytes]) -> None:
        written, tree = {}, checkout.history.tree_of(record.commit)
        for name, content in extras.items():
            file, name = self.path / name, "/".join(segments(name))
            is_within = file.is_relative_to(self.path) and is_direct(file.parent) and ".git" not in segments(name)
            is_free = not os.path.lexists(file) or record.extras.get(name) == _digest(file)
            if is_within and is_free and not checkout.history.entry(tree, name):
                with suppress(FileExistsError, NotADirectoryError):  # the tree has a file on the way
                    write(file, content)
                    written[name] = _digest(file)
        copied = sorted({*record.copied, *checkout.copied()})
        self._note(evolve(record, loaded=True, copied=copied, extras=record.extras | written))

    def note_prompt(self, characters: int) -> None:
        with self._busy() as record:
            self._note(evolve(record, prompt=characters))

    def _with_markers(self, paths: Collection[str]) -> tuple[str, ...]:
        files = (path for path in paths if os.path.isfile(self.path / path))
        return tuple(path for path in files if recovery.has_markers(read(self.path / path)))

    def _edits(self, checkout: Checkout, record: Record, leave_out: Collection[str]) -> Edits:
        unowned = (*self._policy.slices.caches, *self._policy.checkout.link, *leave_out)

        def is_left_out(path: str) -> bool:
            return covered(path, unowned) or (
                path in record.extras and record.extras[path] == _digest(self.path / path)
            )

        if not checkout.repository.index_of(self.path).exists():
            checkout.index_at(record.commit)
        return find_edits(checkout.repository, self.path, record.copied, is_left_out)

    def changes(self, leave_out: Collection[str] = ()) -> tuple[str, ...]:
        """The paths that a reader changed, apart from caches and ignored files."""
        with self._busy() as record, self._checkout() as checkout:
            self._require(record.loaded)
            edits = self._edits(checkout, record, leave_out)
            return tuple(sorted({*edits.changed, *edits.new, *edits.strays}))

    def save(self, leave_out: Collection[str] = ()) -> Snapshot:
        """The files as a tree in the person's object store, pinned by the slice's recovery ref."""
        with self._busy() as record:
            self._require(record.has_work)
            # A later save that nobody asked for must leave these out too.
            if files := {name: digest for name in leave_out if (digest := _digest(self.path / name))}:
                self._note(record := evolve(record, extras=record.extras | files))
            return self._save(record, leave_out)[0]

    def _to_commit(
        self, checkout: Checkout, history: History, record: Record, leave_out: Collection[str]
    ) -> tuple[list[str], tuple[str, ...]]:
        """The paths, and the strays."""
        changed, new, strays = self._edits(checkout, record, leave_out)
        limit_untracked(self.path, new)
        home, basis = self._where.root, history.tree_of(record.commit)
        named = [path for path in record.surfaces if _differs(self.path / path, home / path)]
        named = [path for path in named if not history.entry(basis, path)]
        # Landing would overwrite such a file, of which git has no copy.
        theirs = checkout.repository.ignored(home, (path for path in (*new, *named) if _exists(home / path)))
        strays |= {path: "the person has an ignored file there" for path in named if path in theirs}
        strays |= dict.fromkeys(self._with_markers(record.conflicts), "conflict markers are left in it")
        paths = [*changed, *(path for path in new if path not in theirs)]
        return paths, tuple(f"{path} ({why})" for path, why in sorted(strays.items()))

    def _save(self, record: Record, leave_out: Collection[str] = ()) -> tuple[Snapshot, bool]:
        """Also says whether anything was unsaved."""
        with self._checkout() as checkout, History(self._where.root) as history:
            basis = history.tree_of(record.commit) or history.overlay("", {})
            paths, strays = self._to_commit(checkout, history, record, leave_out)
            tree = write_tree(checkout.repository, self.path, paths) if paths else basis
            was_unsaved = recovery.keep(self._where, history, record, tree, self._with_markers(record.conflicts))
            Installs(self._where).keep(record.slice, checkout, history, tree, paths)
        return Snapshot(tree, strays), was_unsaved

    def preview(self, scratch: Checkout) -> Snapshot:
        """What `save` would give, as a tree that only `scratch` has. Nothing else is written."""
        record, history = read_record(self._where, self.name), scratch.history
        self._require(record.has_work)
        scratch.repository.stage(self.path, history.tree_of(record.commit) or history.overlay("", {}))
        paths, strays = self._to_commit(scratch, history, record, ())
        return Snapshot(write_tree(scratch.repository, self.path, paths, publish=False), strays)

    def _save_unsaved(self, record: Record) -> str:
        if record.has_work and self._is_there() and self._save(record)[1]:
            return private_ref(self._where, RECOVERY, record.slice)
        return ""

    def _vacate(self, record: Record) -> None:
        self._save_unsaved(record)
        self._note(Record(slice=record.slice))

    def save_unsaved(self) -> str:
        """The recovery ref, if there was anything to save."""
        with self._busy() as record:
            return self._save_unsaved(record)

    def vacate(self, slice: str, *, save: bool = True) -> None:
        """Stop holding that slice's work."""
        with self._busy() as record:
            if record.has_work and record.slice == slice:
                self._vacate(evolve(record, has_work=save))

    def remove(self) -> str:
        """Save and delete it. Returns what `save_unsaved` does."""
        with self._busy() as record:
            ref = self._save_unsaved(record)
            unpin(self._where.root, private_ref(self._where, BASES, self.name))
            delete(file_of(self._where, self.name, "json"))  # first, or half a folder would be taken for work
            delete(self._folder)
            for kind in ("json.fsm-draft", "busy", "lock"):
                delete(file_of(self._where, self.name, kind))
            return ref

    def run(self, command: str, *, writes: bool) -> Finished:
        """A shell command, with what a worker's process gets."""
        return process.run(
            ["bash", "-o", "pipefail", "-c", command],
            cwd=self.path,
            env=self.environment(),
            timeout=self._policy.budgets.check_minutes * 60,
            sandbox=self.sandbox(writes=writes),
        )

    def environment(self) -> dict[str, str]:
        """All of it, for a worker's process."""
        return self._checkout().environment() | {TURN_VARIABLE: str(self._where.common_dir)}

    def writable_outside(self) -> list[Path]:
        return self._checkout().writable_outside()

    def sandbox(self, *, writes: bool) -> Sandbox | None:
        return self._checkout().sandbox(writes=writes)


def _digest(file: Path) -> str:
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as stream:
                return hashlib.file_digest(stream, "sha256").hexdigest()
    return ""


def _exists(path: Path) -> bool:
    """git cannot say whether a path beyond a link is ignored."""
    return os.path.lexists(path) and is_direct(path.parent)


def _differs(ours: Path, theirs: Path) -> bool:
    return os.path.isfile(ours) and os.path.isfile(theirs) and _digest(ours) != _digest(theirs)
