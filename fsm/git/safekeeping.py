"""Putting edits aside without losing them: a worker's under a recovery ref, a person's in the stash."""

import stat
from pathlib import Path

from fsm.errors import Reason, Refused
from fsm.git.commits import loose_commit, move_head, obstacle, restore
from fsm.git.history import GITLINK, Difference, Entry, History
from fsm.git.program import GitFailed, git, nul_separated
from fsm.git.work import work_of
from fsm.git.worktree import Worktree, unfinished_operations
from fsm.protocol.observations import Tree
from fsm.protocol.paths import covered, is_set_up_file
from fsm.protocol.records import Bench, Shelf
from fsm.protocol.wording import listed

RECOVERY = "refs/fsm/recovery"
# A worker's commits carry this committer, which tells them from a person's after a crash.
WORKER_IDENTITY = {"GIT_COMMITTER_NAME": "fsm worker", "GIT_COMMITTER_EMAIL": "worker@fsm.invalid"}


def made_by_worker(history: History, commit: str) -> bool:
    return WORKER_IDENTITY["GIT_COMMITTER_EMAIL"].encode() in history.commit(commit).committer


def head_is_workers(history: History, bench: Bench, head: str) -> bool:
    if head in (bench.contract.basis, bench.worker_head):
        return True
    since = history.commits_since(bench.worker_head, head)
    return all(made_by_worker(history, commit) for commit in since or [head]) if head else False


def persons_commits(history: History, bench: Bench) -> list[str]:
    """Made on the run's branch since the last turn, and not by a worker that the controller started and marked."""
    tip = history.resolve(f"refs/heads/{bench.branch}" if bench.branch else "HEAD")
    since = history.commits_since(bench.worker_head, tip)
    if since is None:  # an amend or a rebase makes a new commit, and a reset does not
        since = [tip] if tip and history.commits_since(tip, bench.worker_head) is None else []
    return [commit for commit in since if not made_by_worker(history, commit)]


def save(root: Path, tree: str, head: str, name: str) -> str:
    ref = f"{RECOVERY}/{tree[:12]}-{head[:7] or 'root'}"
    git(root, "update-ref", ref, loose_commit(root, tree, head, f"Unfinished: {name}"))
    return ref


def _bring_into_view(worktree: Worktree, bench: Bench) -> None:
    """Else a worker's hidden edit would stay behind, and pass for a person's in the next slice."""
    if hidden := [path for path in worktree.observe().hidden if path not in bench.hidden]:
        for flag in ("--no-assume-unchanged", "--no-skip-worktree"):
            git(worktree.root, "update-index", flag, "-z", "--stdin", stdin=nul_separated(hidden))


def _return_to_branch(root: Path, history: History, bench: Bench) -> str:
    """Point HEAD where it did at selection, leaving the other branch as it is. Returns the commit to restore."""
    basis = bench.contract.basis
    if not bench.branch:
        git(root, "update-ref", "--no-deref", "HEAD", basis)
        return basis
    git(root, "symbolic-ref", "HEAD", f"refs/heads/{bench.branch}")
    tip = history.head()
    return tip if tip and not head_is_workers(history, bench, tip) else basis


def shelve(worktree: Worktree, history: History, bench: Bench) -> Shelf | None:
    """Save what the implementer left, then go back to the basis. A person's commits are never undone."""
    root, head = worktree.root, history.head()
    if operations := unfinished_operations(root):
        cause = f"Unfinished edits cannot be put aside during {operations[0]}."
        raise Refused([Reason("git-busy", cause, "`git status` says how to end it. Then run `fsm run`.")])
    _bring_into_view(worktree, bench)
    workers = head_is_workers(history, bench, head)
    target = bench.contract.basis if workers else head
    snapshot, differences = work_of(worktree, history, bench, target)
    shelf = None
    if differences or head != target:
        shelf = Shelf(ref=save(root, snapshot.tree, head, bench.contract.slice), basis=target)
    if workers and shelf and snapshot.seen.branch != bench.branch:
        target = _return_to_branch(root, history, bench)
        head = history.head()
        differences = history.differences(snapshot.tree, history.tree_of(target))
    if head != target:
        move_head(root, target, seen=head)
    tree = history.tree_of(target) or history.overlay("", {})
    if shelf or snapshot.seen.dirty:
        git(root, "read-tree", "--reset", tree)
        restore(root, tree, (item.path for item in differences), history)
    return shelf


def _occupied(root: Path, changes: list[Difference], seen: Tree) -> list[str]:
    """The paths where making these changes would overwrite something that is in no commit."""
    edited = {*seen.dirty, *seen.hidden}
    leaving = {root / item.path for item in changes if item.new is None and item.path not in edited}

    def is_taken(path: str) -> bool:
        found = obstacle(root, path) or root / path
        files = found.rglob("*") if found.is_dir() and not found.is_symlink() else [found]
        return any((file.is_symlink() or file.is_file()) and file not in leaving for file in files)

    return [item.path for item in changes if item.path in edited or (item.old is None and is_taken(item.path))]


def unshelve(root: Path, history: History, shelf: Shelf, bench: Bench) -> list[str]:
    """Bring back the saved edits that are inside the surfaces, to files that have not changed since."""
    saved, contract = history.resolve(shelf.ref), bench.contract
    if not saved:
        return []
    tree, basis = history.tree_of(saved), history.tree_of(contract.basis)

    def file_in_basis(path: str) -> Entry | None:
        entry = history.entry(basis, path)
        return None if entry and stat.S_ISDIR(entry.mode) else entry

    changes = [
        item
        for item in history.differences(history.tree_of(shelf.basis), tree)
        if covered(item.path, contract.surfaces + contract.test_paths + contract.companions)
        and file_in_basis(item.path) == item.old
    ]
    occupied = set(_occupied(root, changes, _tracked(root)))
    paths = [item.path for item in changes if item.path not in occupied]
    restore(root, tree, paths, history)
    return paths


def _tracked(root: Path) -> Tree:
    return Worktree(root, unowned=("**",)).observe()


def _label(tag: str) -> str:
    return f"put aside by fsm {tag}"


def stash(root: Path, tag: str) -> None:
    """Make an ordinary stash entry of all but the set-up files.

    Not with `git stash push`: it deletes untracked files that stand where a tracked one was, and forgets a merge.
    """
    seen, worktree = _tracked(root), Worktree(root)
    with History(root) as history:
        base = history.tree_of(seen.head)
        entries = {path: history.entry(base, path) for path in seen.dirty}
        paths = [path for path, entry in entries.items() if not (entry and entry.mode == GITLINK)]
        problems = unfinished_operations(root) + ([] if seen.head else ["there is no commit yet"])
        problems += [f"{path} has conflicts" for path in _conflicts(root)]
        problems += [f"{path} is a submodule" for path in entries.keys() - paths]
        problems += [f"something else stands in the place of {path}" for path in paths if obstacle(root, path)]
        if problems:
            cause = f"The uncommitted changes cannot be put aside: {listed(problems)}."
            raise Refused([Reason("cannot-stash", cause, "Commit them or undo them, or run with `--isolate`.")])

        def without_set_up(tree: str) -> str:
            held = history.differences(base, tree)
            return history.overlay(tree, {item.path: item.old for item in held if is_set_up_file(item.path)})

        staged = loose_commit(root, without_set_up(worktree.write_tree(())), seen.head, "index")
        files = without_set_up(worktree.write_tree(paths))
        entry = loose_commit(root, files, seen.head, _label(tag), second_parent=staged)
        git(root, "stash", "store", "-m", _label(tag), entry)
        restore(root, base, paths, history)


def _stashed(root: Path, tag: str) -> dict[str, str]:
    """Our entries, newest first, each with its name in the stash."""
    lines = git(root, "stash", "list", "--format=%H %gd %gs").splitlines()
    return dict(line.split(" ")[:2] for line in lines if line.endswith(_label(tag)))


def _applies(root: Path, entry: str, *options: str) -> bool:
    try:
        git(root, "stash", "apply", "-q", *options, entry)
    except GitFailed:
        return False
    return True


def _bring_back(root: Path, history: History, entry: str, tag: str) -> str:
    base, staged = map(history.tree_of, history.parents(entry))
    files, head = history.tree_of(entry), history.tree_of(history.head())
    paths = sorted({item.path for tree in (files, staged) for item in history.differences(base, tree)})
    kept = f"They are safe in the stash: `git stash pop {_stashed(root, tag)[entry]}`."
    if busy := unfinished_operations(root) + _conflicts(root):
        return f"Your uncommitted edits are not back, because of: {listed(busy)}. {kept}"

    def holds(tree: str, wanted: str) -> bool:
        return all(history.entry(tree, path) == history.entry(wanted, path) for path in paths)

    worktree, conflicts = Worktree(root), []
    if holds(worktree.write_tree(paths), files):  # a kill came between two steps
        as_they_were = holds(worktree.write_tree(()), staged)
    else:
        changes = [Difference(path, history.entry(head, path), history.entry(files, path)) for path in paths]
        if taken := _occupied(root, changes, _tracked(root)):
            return f"Your uncommitted edits are not back, because of newer changes to {listed(taken)}. {kept}"
        # `--index` starts by unstaging everything, so it is only for an index that holds nothing.
        as_they_were = worktree.write_tree(()) == head and _applies(root, entry, "--index")
        if not (as_they_were or _applies(root, entry) or (conflicts := _conflicts(root))):
            return f"Your uncommitted edits no longer apply. {kept}"
    note = "Your uncommitted edits are back."
    if not as_they_were:
        ref = f"{RECOVERY}/yours-{entry[:12]}"
        git(root, "update-ref", ref, entry)
        how = f"with conflicts to resolve in {listed(conflicts)}" if conflicts else "but not staged as they were"
        note = f"Your uncommitted edits are back, {how}. The originals are saved as {ref}."
    git(root, "stash", "drop", "-q", _stashed(root, tag)[entry])
    return note


def _conflicts(root: Path) -> list[str]:
    unmerged = git(root, "ls-files", "--unmerged", "-z").split("\0")[:-1]
    return list(dict.fromkeys(line.partition("\t")[2] for line in unmerged))


def unstash(root: Path, history: History, tag: str) -> str:
    """Bring back what `stash` put aside. Returns what a person should be told, if anything."""
    entries = _stashed(root, tag) if history.resolve("refs/stash") else {}
    return " ".join(dict.fromkeys(_bring_back(root, history, entry, tag) for entry in entries))
