"""The worktree and branch of an isolated run."""

import shlex
import tempfile
from pathlib import Path

from fsm.checkout.dependencies import belongings_of
from fsm.checkout.files import delete
from fsm.checkout.furnishing import furnish, furnishings
from fsm.checkout.linked import is_linked_worktree
from fsm.errors import FsmError, Reason, Refused
from fsm.git.history import History
from fsm.git.program import finish, git, start
from fsm.git.worktree import Worktree
from fsm.protocol.paths import covered
from fsm.protocol.policy import CheckoutSettings
from fsm.protocol.wording import listed
from fsm.store.location import Location, locate


def workspace_of(where: Location) -> Path:
    return where.outside / "work"


def _held_elsewhere(where: Location) -> str:
    """Another worktree that has the run's branch checked out, and whose HEAD our commits would move."""
    for block in git(where.root, "worktree", "list", "--porcelain", "-z").split("\0\0"):
        first, *facts = block.split("\0")
        path = Path(first.removeprefix("worktree "))
        if f"branch refs/heads/{where.branch}" in facts and path != workspace_of(where) and path.exists():
            return str(path)
    return ""


def open_workspace(where: Location, settings: CheckoutSettings, *, new_run: bool) -> Path:
    """A new run starts from the person's HEAD, unless the branch still has commits that are not merged."""
    path = workspace_of(where)
    is_open = is_linked_worktree(where.root, path)
    if new_run or not is_open:
        with History(where.root) as history:
            head, tip = history.head(), history.resolve(f"refs/heads/{where.branch}")
            afresh = not tip or (new_run and history.commits_since(tip, head) is not None)
        if afresh and not head:
            cause = "A worktree needs a commit to start from."
            raise Refused([Reason("no-commit", cause, "Make one, or do not isolate.")])
        if holder := _held_elsewhere(where):
            cause = f"The run's branch {where.branch} is checked out in {holder}."
            raise Refused([Reason("branch-in-use", cause, "Switch to another branch there, then try again.")])
        if not is_open:
            _add_worktree(where, head if afresh else "")
        elif afresh and head != tip:  # the last run's worktree had to stay
            git(path, "merge", "-q", "--ff-only", "--no-overwrite-ignore", "--no-autostash", head)
    furnish(where.root, path, settings, afresh=new_run or not is_open)
    return path


def _add_worktree(where: Location, commit: str) -> None:
    path = workspace_of(where)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists():  # git has forgotten it, as after a new clone to the same place, but it may hold work
        path.rename(Path(tempfile.mkdtemp(prefix="kept-", dir=path.parent), path.name))
    if commit:
        git(where.root, "update-ref", "-m", "fsm: a new isolated run", f"refs/heads/{where.branch}", commit)
    git(where.root, "worktree", "add", "-q", "-ff", str(path), where.branch)


def _would_be_lost(where: Location, unowned: tuple[str, ...]) -> list[str]:
    path = workspace_of(where)
    ours = set(furnishings(where.root, path))
    seen = Worktree(path, unowned).observe()
    others = finish(start(path, "ls-files", "-z", "--others", "--modified")).split("\0")[:-1]  # ignored ones too
    folders = tuple(f"{name}/" for name in ours)
    others = [name for name in others if name not in ours and not name.startswith(folders)]
    found = [*seen.dirty, *seen.hidden, *(name for name in others if not covered(name, unowned))]
    found += ["the repositories of its submodules"] if (locate(path).git_dir / "modules").exists() else []
    return list(dict.fromkeys(found + ([] if seen.branch else ["a detached HEAD"])))


def close_workspace(where: Location, unowned: tuple[str, ...]) -> str:
    """Remove the worktree unless that would lose something. The branch stays."""
    path = workspace_of(where)
    if not is_linked_worktree(where.root, path):
        delete(belongings_of(path))
        return ""
    try:
        if found := _would_be_lost(where, unowned):
            return (
                f"The run's worktree stays, for it holds what no commit does: {listed(found, 5)}. "
                f"To drop it: git worktree remove --force {shlex.quote(str(path))}"
            )
        git(where.root, "worktree", "remove", "--force", str(path))
        delete(belongings_of(path))
    except FsmError as error:
        return f"The run's worktree stays at {path}: {error}"
    return ""
