"""What a worker, or a command that runs an agent's code, may write under bubblewrap, and what to compare without it."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from attrs import evolve

from fsm.checkout.environment import tools_of
from fsm.checkout.tool_folders import tool_sandbox
from fsm.git.program import git
from fsm.process import Sandbox, can_confine
from fsm.protocol.policy import Policy
from fsm.store.location import Location

# Editors and `git push -u` write these at any time, and they do not shape a commit.
_HARMLESS_SETTINGS = ("branch.", "remote.")


def sandbox_for(where: Location, policy: Policy, directory: Path | None) -> Sandbox | None:
    """`directory` is the one tree that may be written, if any. The git directory and `.agent/` never may."""
    if not (policy.confine and can_confine()):
        return None
    tools = tool_sandbox(policy.checkout.writable, where.root)
    writable = list(tools.writable)
    read_only = [*tools.read_only, where.agent, where.git_dir, where.common_dir, where.outside, where.root / ".git"]
    linked = [where.root / name for name in policy.checkout.link]  # they may be links that lead out of the root
    if directory:
        writable += [directory, *(linked if directory == where.root else [tools_of(directory)])]
        read_only += [directory / ".agent", directory / ".git"]
    if directory != where.root:
        read_only += [where.root, *linked]
    return evolve(tools, writable=tuple(writable), read_only=tuple(read_only))


def signatures_under(base: Path, paths: Iterable[Path]) -> dict[str, str]:
    """For each file at or below `paths`, named from `base`: a text that changes with any write."""
    found = {}
    for file in (file for path in paths for file in (path, *path.rglob("*"))):
        with suppress(OSError):
            if not file.is_dir():
                info = file.lstat()
                found[os.path.relpath(file, base)] = f"{info.st_mode:o} {info.st_size} {info.st_ctime_ns}"
    return found


def git_settings(where: Location) -> dict[str, str]:
    """The hooks and settings through which a role could have the controller's own git run or hide something."""
    shared = where.common_dir
    found = signatures_under(where.root, [shared / "hooks", shared / "info/exclude", shared / "info/attributes"])
    for setting in git(where.root, "config", "--list", "-z").split("\0"):
        key, _, value = setting.partition("\n")
        if key and not key.startswith(_HARMLESS_SETTINGS):
            found[f"git config {key}"] = found.get(f"git config {key}", "") + f"{value}\n"
    return found
