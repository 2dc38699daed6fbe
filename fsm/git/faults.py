"""Faults that are nobody's work: the step is simply taken again."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fsm.errors import Action, Reason, Refused
from fsm.git.program import GitFailed

_LOCK = re.compile(r"Unable to create '([^\n]*\.lock)': File exists")
_REFTABLE_LOCKED = "cannot lock references"
CANNOT_WRITE = "unable to write file"  # of a working file, where git does not say why
_DISK_FAULTS = (*map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)), "Out of diskspace")


def locked(file: Path | str) -> Refused:
    way_out = "If no git is running, delete that file. Then run `fsm run`."
    return Refused([Reason("git-locked", f"git is locked by {file}.", way_out, Action.RUN)])


@contextmanager
def faults_explained(git_dir: Path = Path(".git")) -> Iterator[None]:
    """Turns a held lock and a full disk into refusals. `git_dir` is for the one lock that git does not name."""
    try:
        yield
    except (GitFailed, OSError) as error:
        said = str(error)
        if lock := _LOCK.search(said):
            raise locked(lock[1]) from None
        if any(sign in said for sign in (*_DISK_FAULTS, f"error: {CANNOT_WRITE}")):
            way_out = "Free some space or repair the disk, then run `fsm run`."
            raise Refused([Reason("disk-failed", said, way_out, Action.RUN)]) from None
        if _REFTABLE_LOCKED in said:
            raise locked(git_dir / "reftable/tables.list.lock") from None
        raise
