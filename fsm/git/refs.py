"""Refs, always through the `git` program, which alone knows every way to store them."""

from collections.abc import Iterable
from pathlib import Path

from fsm.git.program import NO_HOOKS, finish, git, start
from fsm.store.location import Location

RECOVERY = "recovery"  # a slice's latest edits, proved or not
ATTEMPTS = "attempts"  # its proved commits
BASES = "bases"  # by workspace: what its edits stand on, which a person may rewrite meanwhile


def resolve(root: Path, ref: str) -> str:
    """Empty if there is no such ref."""
    return finish(start(root, "rev-parse", "--quiet", "--verify", "--end-of-options", ref), fine=(0, 1)).strip()


def current_branch(root: Path) -> str:
    """Empty when HEAD is detached."""
    return finish(start(root, "symbolic-ref", "--quiet", "HEAD"), fine=(0, 1)).strip().removeprefix("refs/heads/")


def private_ref(where: Location, kind: str, slice: str) -> str:
    """Worktrees share their refs, and each has a plan of its own. The name stays when a folder is moved."""
    owner = "main" if where.git_dir == where.common_dir else f"worktree-{where.git_dir.name}"
    return f"refs/fsm/{kind}/{owner}/{slice.replace('.', '%2e')}"


def pin(root: Path, ref: str, commit: str) -> None:
    """Keep a commit safe from `git gc`."""
    git(root, *NO_HOOKS, "update-ref", ref, commit)


def unpin(root: Path, *prefixes: str) -> None:
    """Delete these refs, and those below them."""
    delete_refs(root, refs_under(root, *prefixes))


def refs_under(root: Path, *prefixes: str) -> list[str]:
    return list(filter(None, git(root, "for-each-ref", "--format=%(refname)", *prefixes).split("\n")))


def delete_refs(root: Path, refs: Iterable[str]) -> None:
    if orders := "".join(f"delete {ref}\n" for ref in refs):
        git(root, *NO_HOOKS, "update-ref", "--stdin", stdin=orders.encode())
