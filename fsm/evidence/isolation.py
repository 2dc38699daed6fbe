"""The worktree and branch of an isolated run."""

from pathlib import Path

from fsm.errors import Reason, Refused
from fsm.evidence.checkout import link_folders
from fsm.evidence.git import GitFailed, git
from fsm.evidence.history import History
from fsm.evidence.worktree import Worktree
from fsm.protocol.policy import Checkout
from fsm.store.location import Location


def workspace_of(where: Location) -> Path:
    return where.outside / "work"


def open_workspace(where: Location, settings: Checkout, *, new_run: bool) -> Path:
    """A new run starts from the person's HEAD, unless the branch still has commits that are not merged."""
    path = workspace_of(where)
    if not (path / ".git").exists():
        with History(where.root) as history:
            head, tip = history.head(), history.resolve(f"refs/heads/{where.branch}")
            merged = not tip or (new_run and history.commits_since(tip, head) is not None)
        if not head:
            raise Refused(
                [Reason("no-commit", "A worktree needs a commit to start from.", "Make one, or do not isolate.")]
            )
        path.parent.mkdir(parents=True, exist_ok=True)
        if merged:
            git(where.root, "update-ref", f"refs/heads/{where.branch}", head)
        git(where.root, "worktree", "add", "-q", "-ff", str(path), where.branch)
    link_folders(where.root, path, settings)
    return path


def close_workspace(where: Location, unowned: tuple[str, ...]) -> str:
    """Remove the worktree unless that would lose something. The branch stays."""
    path = workspace_of(where)
    if not (path / ".git").exists():
        return ""
    seen = Worktree(path, unowned).observe()
    if seen.dirty or seen.untracked or seen.branch != where.branch:
        return f"The run's worktree holds uncommitted work, so it stays: {path}"
    try:
        git(where.root, "worktree", "remove", "--force", str(path))
    except GitFailed as error:
        return f"The run's worktree stays at {path}: {error}"
    return ""
