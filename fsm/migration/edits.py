"""An implementer of format 1 worked in a tree of the person's. Its edits go to the slice's recovery ref."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fsm.checkout.files import read
from fsm.git.commits import loose_commit, message
from fsm.git.history import History
from fsm.git.program import NO_HOOKS, git
from fsm.git.refs import RECOVERY, current_branch, pin, private_ref
from fsm.git.worktrees import worktree_of
from fsm.migration import files, untracked_files
from fsm.migration.commits import commit_of, receipt_path
from fsm.protocol.paths import covered, is_control
from fsm.protocol.wording import listed
from fsm.store.documents import Document, Documents
from fsm.store.location import Location, locate
from fsm.store.status import RUN_KEY, SLICE_PREFIX
from fsm.workspace.recovery import SET_ASIDE

WORKER_EMAIL = b"worker@fsm.invalid"  # the committer of a worker's own commits
LEDGER = ".agent/metrics.jsonl"
# No contract has these terms, so the next implementer gets only what is inside its own.
ANY_TERMS = {"Fsm-Terms": "format 1"}
BENCH_TRAILER = "Fsm-Bench"


def take_over(
    where: Location, root: Path | None, history: History, documents: Documents, tell: Callable[[str], None]
) -> None:
    """`root` is where the run worked, if that is still there."""
    run = documents[RUN_KEY]
    bench = run["bench"] or run["leftover"]
    for key, item in documents.items():
        if key.startswith(SLICE_PREFIX) and item.get("shelf") and (saved := history.resolve(item["shelf"]["ref"])):
            id = item["task"]["id"]
            if not (bench and id == bench["contract"]["slice"] and history.resolve(private_ref(where, RECOVERY, id))):
                _keep(where, id, history.tree_of(saved), item["shelf"]["basis"], {})
    if bench and (intent := bench["intent"]):
        _keep(where, bench["contract"]["slice"], intent["proof"]["tree"], bench["contract"]["basis"], {})
    if root is None:
        return
    if bench:
        _Bench(where, root, history, documents, bench).clear(tell)
    if unfiled := _memo(where, "filing"):
        files.put_back(root, history, _tree(history, _head(root)), unfiled)


def _memo(where: Location, name: str) -> list[Any] | None:
    """What an older fsm noted before an act of several git calls."""
    try:
        return list(json.loads(read(where.private / f"{name}.json")))
    except ValueError:
        return None


def _keep(where: Location, slice: str, tree: str, basis: str, trailers: dict[str, str]) -> None:
    text = message(f"Unfinished work on {slice}", "", ANY_TERMS | trailers)
    pin(where.root, private_ref(where, RECOVERY, slice), loose_commit(where.root, tree, basis, text))


def _tree(history: History, commit: str) -> str:
    return history.tree_of(commit) or history.overlay("", {})


def _head(root: Path) -> str:
    with History(root) as history:
        return history.head()


class _Bench:
    """The working tree's side of the slice that was being implemented."""

    def __init__(self, where: Location, root: Path, history: History, documents: Documents, bench: Document) -> None:
        self.where, self.root, self.history, self.documents, self.bench = where, root, history, documents, bench
        self.contract = contract = bench["contract"]
        self.id: str = contract["slice"]
        self.item = documents[SLICE_PREFIX + self.id]
        self.head = _head(root)
        is_on_branch = current_branch(root) == bench["branch"]
        can_return = is_on_branch or (bench["branch"] and self._is_workers(self._tip()))
        # A person's commits are never undone.
        self.basis: str = contract["basis"] if can_return and self._is_workers(self.head) else self.head
        self.tree = _tree(history, self.basis)

    def clear(self, tell: Callable[[str], None]) -> None:
        root, history = self.root, self.history
        worktree_of(locate(root), current_branch(root))  # refuses during a merge or a rebase
        hidden = files.hidden(root) - self.bench["hidden"].keys()
        paths = self._inside(files.may_differ(root, self.tree) | hidden)
        found = files.snapshot(root, self.tree, paths)
        staged = {path: new for path, (_, new) in self._staged().items()}
        if intent := self.bench["intent"]:  # what differs from the proved tree is a person's later edit
            proved = intent["proof"]["tree"]
            paths = [path for path in paths if history.entry(found, path) == history.entry(proved, path)]
        else:
            self._save(found)
        only_staged = {
            path: files.as_entry(staged[path])
            for path in paths
            if staged.get(path) not in (None, files.as_text(history.entry(found, path)))
        }
        if only_staged or self.head != self.basis:
            aside = loose_commit(root, history.overlay(found, only_staged), self.head, f"The index of {self.id}")
            pin(root, ref := f"{private_ref(self.where, SET_ASIDE, self.id)}/{aside[:10]}", aside)
            tell(f"what was staged or committed for {self.id} without a proof is saved as {ref}")
        for flag in ("--no-assume-unchanged", "--no-skip-worktree"):
            files.real_index(root).update(hidden, flag)
        files.put_back(root, history, self.tree, [*paths, *self._receipts()])
        self._unstage()
        self._return_to_basis()
        if history.resolve(ref := private_ref(self.where, RECOVERY, self.id)):
            tell(f"the unfinished edits of {self.id} are saved as {ref}, and its next turn starts from them")
        if left := sorted(files.real_index(root).listed("diff", "-z", "--name-only", "--no-ext-diff", self.tree, "--")):
            tell(f"these edits are left as they are in {root}: {listed(left)}")

    def _tip(self) -> str:
        return self.history.resolve(f"refs/heads/{self.bench['branch']}")

    def _is_workers(self, head: str) -> bool:
        bench, history = self.bench, self.history
        if head in (self.contract["basis"], bench["worker_head"]):
            return True
        if not head or (bench["intent"] and head == commit_of(history, bench["intent"], head)):  # a hook changed it
            return bool(head) and history.parents(head) in ((self.contract["basis"],), ())
        since = history.commits_since(bench["worker_head"], head) or [head]
        return all(WORKER_EMAIL in history.commit(commit).committer for commit in since)

    def _inside(self, paths: set[str]) -> list[str]:
        """Those that the contract covers, but for the person's own untracked, ignored and hidden files."""
        contract, policy = self.contract, self.documents[RUN_KEY]["policy"]
        allowed = contract["surfaces"] + contract["test_paths"] + contract["companions"]
        unowned = policy["slices"]["caches"] + policy["checkout"]["link"]
        was_ignored = untracked_files.was_ignored(self.where, self.root)

        def is_work(path: str) -> bool:
            if is_control(path) or path in self.bench["hidden"] or not covered(path, allowed):
                return False
            is_foreign = path in self.bench["untracked"] or covered(path, unowned) or was_ignored(path)
            return not is_foreign or self.history.entry(self.tree, path) is not None

        return sorted(filter(is_work, paths))

    def _staged(self) -> dict[str, tuple[str | None, str | None]]:
        return files.real_index(self.root).differences("diff-index", "--cached", self.tree)

    def _save(self, found: str) -> None:
        history, occasion = self.history, [self.bench["digest"], len(self.item["turns"])]
        edits = {edit.path: edit.new for edit in history.differences(self.tree, found)}
        earlier = self._saved_earlier(occasion)
        if edits or earlier != self.tree:
            tree = history.overlay(earlier, edits)
            _keep(self.where, self.id, tree, self.basis, {BENCH_TRAILER: json.dumps(occasion)})

    def _saved_earlier(self, occasion: list[object]) -> str:
        """A kill may have come while edits were put back, or brought in. Then the files hold only some of them."""
        history = self.history
        kept = history.resolve(private_ref(self.where, RECOVERY, self.id))
        is_of_this_bench = kept and history.trailers(kept).get(BENCH_TRAILER) == json.dumps(occasion)
        was_coming_in = kept and self.item["state"] == "selected"
        if (is_of_this_bench or was_coming_in) and next(iter(history.parents(kept)), "") == self.basis:
            return history.tree_of(kept)
        match _memo(self.where, "shelving"):
            case [noted, {"ref": str(ref), "basis": self.basis}] if noted == occasion and history.resolve(ref):
                return history.tree_of(history.resolve(ref))
        return self.tree

    def _receipts(self) -> list[str]:
        """Those that were written for a commit that was not made."""
        if not self.bench["intent"]:
            return []
        slices = (self.documents[SLICE_PREFIX + id] for id in (*self.documents[RUN_KEY]["unfiled"], self.id))
        earlier = (receipt_path(it["task"]["id"], one["digest"]) for it in slices for one in it["attempts"][-1:])
        return [LEDGER, receipt_path(self.id, self.bench["digest"]), *earlier]

    def _unstage(self) -> None:
        """What the worker or the controller staged, and no person: the files stay."""
        intent = self.bench["intent"]
        theirs = [_tree(self.history, self.head), *([intent["proof"]["tree"]] if intent else [])]
        files.real_index(self.root).set(
            {
                path: old
                for path, (old, new) in self._staged().items()
                if (old is None and path in self.bench["untracked"])
                or any(new == files.as_text(self.history.entry(tree, path)) for tree in theirs)
            }
        )

    def _return_to_basis(self) -> None:
        if self.head == self.basis:
            return
        ref, seen = (f"refs/heads/{self.bench['branch']}", self._tip()) if self.bench["branch"] else ("HEAD", self.head)
        move = (ref, self.basis, seen) if self.basis else ("-d", ref, seen)
        if seen != self.basis:
            git(self.root, *NO_HOOKS, "update-ref", "-m", "fsm: back to the basis", *move)
        if current_branch(self.root) != self.bench["branch"]:  # the worker's own branch stays as it is
            git(self.root, *NO_HOOKS, "symbolic-ref", "HEAD", ref)
