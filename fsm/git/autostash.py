"""git's `--autostash`, for only the files that are in the way. `git stash` would rewrite every edited file."""

from fsm.git.commits import loose_commit
from fsm.git.following import Following, named
from fsm.git.index import with_entries
from fsm.git.merge import merge
from fsm.git.program import NO_HOOKS, git
from fsm.git.refs import resolve

_SUBJECT = "fsm: autostash"


class Autostash:
    def __init__(self, following: Following, head: str) -> None:
        """Saves the edits as an ordinary stash entry. `head` is the commit that they were made on."""
        self._following = following
        self._root = root = following.root
        old, new = following.old, following.new
        staged = with_entries(root, old, following.staged)
        self._merged_files, self._merged_index = merge(root, old, new, following.source), merge(root, old, new, staged)
        head = head or loose_commit(root, old, "", "no commit yet")
        index = loose_commit(root, staged, head, "index")
        self._commit = loose_commit(root, following.source, head, _SUBJECT, second_parent=index)
        git(root, *NO_HOOKS, "update-ref", "--create-reflog", "-m", _SUBJECT, "refs/stash", self._commit)

    def move(self) -> None:
        """Bring the commit and the edits together. What cannot stay staged is left unstaged."""
        staged = self._following.new if self._merged_index.conflicts else self._merged_index.tree
        self._following.move(self._merged_files.tree, staged)

    def note(self) -> str:
        """Empty if all was put back, so that the entry can go."""
        originals = f"The originals are in `git stash list`, as {_SUBJECT!r} ({self._commit[:10]})."
        if conflicts := self._merged_files.conflicts:
            return (
                f"Your edits conflict with what landed: {named([*conflicts])}. Look for conflict markers. {originals}"
            )
        if conflicts := self._merged_index.conflicts:
            return f"What you had staged conflicts with what landed: {named([*conflicts])}. It is unstaged. {originals}"
        return ""

    def drop(self) -> None:
        if resolve(self._root, "refs/stash") == self._commit:  # or the person has stashed since
            git(self._root, *NO_HOOKS, "stash", "drop", "--quiet")
