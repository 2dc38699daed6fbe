"""Commits by the names that people type."""

from pathlib import Path

from fsm.errors import InputError
from fsm.git.program import finish, git, start

FETCH = "Fetch the whole history: `git fetch --unshallow`, or `fetch-depth: 0` in GitHub Actions."
MAIN_BRANCHES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")


def _answer(root: Path, *arguments: str) -> str:
    return finish(start(root, *arguments), fine=(0, 1, 128)).strip()


def _shallow_hint(root: Path) -> str:
    return f" The clone is shallow. {FETCH}" if git(root, "rev-parse", "--is-shallow-repository") == "true" else ""


def find_commit(root: Path, name: str) -> str:
    """Empty if there is none."""
    return _answer(root, "rev-parse", "--quiet", "--verify", "--end-of-options", f"{name}^{{commit}}")


def commit_named(root: Path, name: str, source: str) -> str:
    if commit := find_commit(root, name):
        return commit
    raise InputError(f"{source}: {name!r} is not a commit in this repository.{_shallow_hint(root)}")


def fork_point(root: Path, base: str, head: str) -> str:
    """Where `head` left `base`. What `base` has gained since is no part of the change."""
    if commit := _answer(root, "merge-base", base, head):
        return commit
    raise InputError(f"{base[:10]} and {head[:10]} have no commit in common.{_shallow_hint(root)}")


def start_of_branch(root: Path) -> str:
    """Where HEAD left the main branch: HEAD itself if there is none, and empty before the first commit."""
    head = find_commit(root, "HEAD")
    main = next(filter(None, (find_commit(root, name) for name in MAIN_BRANCHES)), head)
    return head and fork_point(root, main, head)
