"""Where one worktree's state lives. No git process is started, so that `fsm status` stays fast."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

from fsm.errors import InputError
from fsm.store.journal import Journal

Repo = str | os.PathLike[str]
# Set for every process of a turn, to the repository's `common_dir`. A person's acts are refused under it.
TURN_VARIABLE = "FSM_TURN"
# Starts the `.git` file above a workspace, and is followed by the way to the person's root. git cannot read that file,
# so in a workspace that has lost its own `.git`, it stops there and does not go on to the person's.
WORKSPACE_MARK = "fsm workspace of: "


class Location(NamedTuple):
    root: Path
    git_dir: Path

    @property
    def agent(self) -> Path:
        return self.root / ".agent"

    @property
    def policy(self) -> Path:
        return self.agent / "policy.toml"

    @property
    def journal_file(self) -> Path:
        return self.agent / "store" / "journal.jsonl"

    @property
    def current(self) -> Path:
        return self.agent / "current"

    @property
    def private(self) -> Path:
        """The journal's second name, locks and cached outcomes: out of `git clean`'s reach."""
        return self.git_dir / "fsm"

    @property
    def driver_lock(self) -> Path:
        """Held for as long as an `fsm run` is going."""
        return self.private / "driver.lock"

    @property
    def outcomes(self) -> Path:
        """Saved results of a run's commands."""
        return self.private / "outcomes"

    @property
    def common_dir(self) -> Path:
        pointer = self.git_dir / "commondir"
        return (self.git_dir / pointer.read_text().strip()).resolve() if pointer.exists() else self.git_dir

    @property
    def tag(self) -> str:
        """Tells this worktree from others that share its refs and stashes."""
        return hashlib.sha256(os.fsencode(self.root)).hexdigest()[:8]

    @property
    def outside(self) -> Path:
        """Checkouts stay out of the repository, where tools would find its untracked files by looking upwards."""
        state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state"
        return Path(state).resolve() / "fsm" / f"{self.root.name}-{self.tag}"

    def journal(self) -> Journal:
        return Journal(self.agent / "store", self.private)


def locate_run(repo: Repo) -> Location:
    """Like `locate`, but from inside a workspace it gives the person's repository."""
    start = Path(repo).resolve()
    for folder in (start, *start.parents) if start.is_dir() else ():
        mark = folder.parent.parent / ".git"
        if mark.is_file() and (text := os.fsdecode(mark.read_bytes())).startswith(WORKSPACE_MARK):
            return locate(mark.parent / text.removeprefix(WORKSPACE_MARK))
        if (folder / ".git").exists():
            break
    return locate(repo)


def locate(repo: Repo) -> Location:
    """The nearest worktree root at or above `repo`. A nested repository never gets its parent's."""
    start = Path(repo).resolve()
    if not start.is_dir():
        raise InputError(f"{repo}: is not a directory")
    for folder in (start, *start.parents):
        marker = folder / ".git"
        if marker.is_file():
            marker = (folder / os.fsdecode(marker.read_bytes()).removeprefix("gitdir:").strip()).resolve()
        elif not marker.exists():
            continue
        if not (marker / "HEAD").exists():
            raise InputError(f"{folder / '.git'}: does not lead to a git repository")
        return Location(folder, marker)
    raise InputError(f"{start}: is not in a git repository. Run `git init` first, or name one with -C.")
