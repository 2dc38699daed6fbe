"""Putting edits aside without losing them: a worker's under a recovery ref, a person's in the stash."""

from pathlib import Path

from fsm.evidence.commits import loose_commit, move_head, restore
from fsm.evidence.gather import work_of
from fsm.evidence.git import GitFailed, git
from fsm.evidence.history import History
from fsm.evidence.worktree import Worktree
from fsm.protocol.paths import covered
from fsm.protocol.records import Bench, Shelf

# A worker's commits carry this committer, which tells them from a person's after a crash.
WORKER_IDENTITY = {"GIT_COMMITTER_NAME": "fsm worker", "GIT_COMMITTER_EMAIL": "worker@fsm.invalid"}


def made_by_worker(history: History, commit: str) -> bool:
    return WORKER_IDENTITY["GIT_COMMITTER_EMAIL"].encode() in history.commit(commit).committer


def head_is_workers(history: History, bench: Bench, head: str) -> bool:
    if head in (bench.contract.basis, bench.worker_head):
        return True
    since = history.commits_since(bench.worker_head, head)
    return all(made_by_worker(history, commit) for commit in since or [head]) if head else False


def save(root: Path, tree: str, head: str, name: str) -> str:
    ref = f"refs/fsm/recovery/{tree[:12]}-{head[:7] or 'root'}"
    git(root, "update-ref", ref, loose_commit(root, tree, head, f"Unfinished: {name}"))
    return ref


def shelve(worktree: Worktree, history: History, bench: Bench) -> Shelf | None:
    """Save what the implementer left, then go back to the basis. A person's commits are never undone."""
    root, head = worktree.root, history.head()
    workers = head_is_workers(history, bench, head)
    target = bench.contract.basis if workers else head
    snapshot, differences = work_of(worktree, history, bench, target)
    shelf = (
        Shelf(ref=save(root, snapshot.tree, head, bench.contract.slice), basis=target)
        if differences or head != target
        else None
    )
    if workers and snapshot.seen.branch != bench.branch and (shelf or head != target):
        git(
            root,
            *(
                ("symbolic-ref", "HEAD", f"refs/heads/{bench.branch}")
                if bench.branch
                else ("update-ref", "--no-deref", "HEAD", target)
            ),
        )
        target = history.head() if bench.branch and not head_is_workers(history, bench, history.head()) else target
        differences = history.differences(snapshot.tree, history.tree_of(target))
    if history.head() != target:
        move_head(root, target)
    tree = history.tree_of(target) or history.overlay("", {})
    if shelf or snapshot.seen.dirty:
        git(root, "read-tree", "--reset", tree)
        restore(root, tree, (item.path for item in differences), history)
    return shelf


def unshelve(root: Path, history: History, shelf: Shelf, bench: Bench) -> list[str]:
    """Bring back the saved edits that are inside the surfaces, to files that have not changed since."""
    saved, contract = history.resolve(shelf.ref), bench.contract
    if not saved:
        return []
    tree, basis = history.tree_of(saved), history.tree_of(contract.basis)
    paths = [
        item.path
        for item in history.differences(history.tree_of(shelf.basis), tree)
        if covered(item.path, contract.surfaces + contract.test_paths + contract.companions)
        and history.entry(basis, item.path) == item.old
        and item.path not in bench.untracked
    ]
    edited_since = set(Worktree(root).observe().dirty)
    restore(root, tree, (path for path in paths if path not in edited_since), history)
    return paths


def _label(tag: str) -> str:
    return f"put aside by fsm {tag}"


def stash(root: Path, tag: str) -> None:
    git(
        root,
        "stash",
        "push",
        "-q",
        "-m",
        _label(tag),
        "--",
        ".",
        ":(exclude).agent/policy.toml",
        ":(exclude).agent/roles",
    )


def unstash(root: Path, history: History, tag: str) -> str:
    """Bring back what `stash` put aside. Returns what a person should be told, if anything."""
    if not history.resolve("refs/stash"):
        return ""
    ours = [
        line.partition(" ")[0]
        for line in git(root, "stash", "list", "--format=%gd %gs").splitlines()
        if line.endswith(_label(tag))
    ]
    for name in ours[:1]:
        if not Worktree(root).observe().dirty:
            for options in (("--index",), ()):
                try:
                    git(root, "stash", "pop", "-q", *options, name)
                except GitFailed:
                    git(root, "reset", "-q", "--merge")
                else:
                    return unstash(root, history, tag) if ours[1:] else "Your uncommitted edits are back."
        return f"Your uncommitted edits no longer apply cleanly. They are safe in the stash: `git stash pop {name}`."
    return ""
