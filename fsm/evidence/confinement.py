"""What a worker, or a command that runs an agent's code, may write under bubblewrap."""

from pathlib import Path

from fsm.process import Sandbox, can_confine
from fsm.protocol.policy import Policy
from fsm.store.location import Location


def sandbox_for(where: Location, policy: Policy, directory: Path | None) -> Sandbox | None:
    """`directory` is the one tree that may be written, if any. The git directory and `.agent/` never may."""
    if not (policy.confine and can_confine()):
        return None
    writable = [Path(folder).expanduser() for folder in policy.checkout.writable]
    read_only = [where.agent, where.git_dir, where.common_dir, where.outside, where.root / ".git"]
    if directory:
        writable += [directory, *(where.root / name for name in policy.checkout.link)]
        read_only += [directory / ".agent", directory / ".git"]
    if directory != where.root:
        read_only.append(where.root)
    return Sandbox(tuple(writable), tuple(read_only))
