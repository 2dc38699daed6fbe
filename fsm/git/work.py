"""What an implementer left in the working tree."""

import os

from fsm.git.history import Difference, History
from fsm.git.worktree import Snapshot, Worktree
from fsm.protocol.observations import Tree
from fsm.protocol.paths import covered, is_set_up_file
from fsm.protocol.records import Bench


def work_of(worktree: Worktree, history: History, bench: Bench, basis: str) -> tuple[Snapshot, list[Difference]]:
    """The tree as the implementer left it, less what is not its work, and how that differs from `basis`."""
    snapshot, old = worktree.snapshot(bench.untracked), history.tree_of(basis)
    differences = history.differences(old, snapshot.tree)
    # A worker's own `git add -A` sweeps these in. The set-up files are watched by their digest instead.
    foreign = {
        item.path: item.old
        for item in differences
        if is_set_up_file(item.path)
        or (item.old is None and (item.path in bench.untracked or covered(item.path, worktree.unowned)))
    }
    if foreign:
        snapshot = snapshot._replace(tree=history.overlay(snapshot.tree, foreign))
    return snapshot, [item for item in differences if item.path not in foreign]


def strays_of(worktree: Worktree, bench: Bench, seen: Tree) -> list[str]:
    surfaces = bench.contract.surfaces + bench.contract.test_paths
    strays = [
        f"{path} (hidden from git)"
        for path in seen.hidden | bench.hidden
        if seen.hidden.get(path) != bench.hidden.get(path)
    ]
    for path, signature in bench.untracked.items():
        if not os.path.lexists(worktree.root / path):
            strays.append(f"{path} (a person's untracked file, deleted)")
        elif seen.untracked.get(path, signature) != signature and covered(path, surfaces):
            strays.append(f"{path} (a person's untracked file)")
    return strays
