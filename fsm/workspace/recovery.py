"""A slice's latest edits, kept in the person's repository as a commit whose parent is their basis."""

import json
from collections.abc import Collection
from typing import NamedTuple

from attrs import evolve

from fsm.git.commits import loose_commit, message
from fsm.git.history import History
from fsm.git.merge import merge
from fsm.git.refs import RECOVERY, pin, private_ref, resolve
from fsm.protocol.paths import covered
from fsm.protocol.tasks import Contract
from fsm.store.location import Location
from fsm.workspace.records import Record

SET_ASIDE = "set-aside"  # edits that could not all be brought back


class Recovered(NamedTuple):
    tree: str
    conflicts: tuple[str, ...] = ()  # of this merge
    earlier_conflicts: tuple[str, ...] = ()


def terms_of(contract: Contract) -> str:
    return evolve(contract, basis="").digest()


def keep(where: Location, history: History, record: Record, tree: str, conflicts: Collection[str]) -> bool:
    """Whether the ref had to move."""
    ref, parents = private_ref(where, RECOVERY, record.slice), (record.commit,) if record.commit else ()
    trailers = {"Fsm-Terms": record.terms, "Fsm-Conflicts": json.dumps(sorted(conflicts))}
    if old := resolve(where.root, ref):
        if (history.tree_of(old), history.parents(old), history.trailers(old)) == (tree, parents, trailers):
            return False
    elif not history.differences(history.tree_of(record.commit), tree):
        return False
    text = message(f"Unfinished work on {record.slice}", "", trailers)
    pin(where.root, ref, loose_commit(where.root, tree, record.commit, text))
    return True


def recover(where: Location, contract: Contract) -> Recovered:
    """The contract's basis with the slice's edits."""
    commit = resolve(where.root, private_ref(where, RECOVERY, contract.slice))
    with History(where.root) as history:
        basis = history.tree_of(contract.basis)
        if not commit:
            return Recovered(basis)
        old_basis = history.tree_of(next(iter(history.parents(commit)), ""))
        edited, trailers = history.tree_of(commit), history.trailers(commit)
        if trailers.get("Fsm-Terms", terms_of(contract)) != terms_of(contract):
            allowed = contract.surfaces + contract.test_paths + contract.companions
            edits = history.differences(old_basis, edited)
            if outside := {edit.path: edit.old for edit in edits if not covered(edit.path, allowed)}:
                _set_aside(where, contract.slice, commit)
                edited = history.overlay(edited, outside)
        earlier = tuple(json.loads(trailers.get("Fsm-Conflicts", "[]")))
        if old_basis == basis:
            return Recovered(edited, (), earlier)
        merged = merge(where.root, old_basis, basis, edited)
        # Markers hold both sides of a text file. Of any other conflict, the tree has only one.
        if not all(has_markers(history.text(history.entry(merged.tree, path)) or "") for path in merged.conflicts):
            _set_aside(where, contract.slice, commit)
        return Recovered(merged.tree, tuple(merged.conflicts), earlier)


def _set_aside(where: Location, slice: str, commit: str) -> None:
    pin(where.root, f"{private_ref(where, SET_ASIDE, slice)}/{commit[:10]}", commit)


def has_markers(text: str) -> bool:
    return any(line.startswith(("<<<<<<<", ">>>>>>>")) for line in text.split("\n"))
