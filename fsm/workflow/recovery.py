"""What the next controller needs to know of an act that was cut short, and faults that are nobody's work."""

import errno
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fsm.errors import Reason, Refused
from fsm.git.program import GitFailed
from fsm.store.location import Location

_GIT_LOCK = re.compile(r"'([^'\n]*/(?:index|HEAD|packed-refs|refs/[^'\n]*)\.lock)'")
_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)


class Memo:
    """Written before an act of several git calls, and dropped after it. It is no step: losing it loses no work."""

    def __init__(self, where: Location, name: str) -> None:
        self._path = where.private / f"{name}.json"

    def read(self) -> Any:
        try:
            return json.loads(self._path.read_text())
        except (OSError, ValueError):  # absent, or cut short before the act began
            return None

    def write(self, value: object) -> None:
        self._path.write_text(json.dumps(value))

    def drop(self) -> None:
        self._path.unlink(missing_ok=True)


def machine_fault(error: GitFailed) -> Refused | None:
    """A lock or a full disk costs no attempt and blocks no run: the step is simply taken again."""
    if lock := _GIT_LOCK.search(str(error)):
        cause = f"git is locked by {lock[1]}."
        return Refused([Reason("git-locked", cause, "If no git is running, delete that file. Then run `fsm run`.")])
    if any(os.strerror(number) in str(error) for number in _DISK_FAULTS):
        return Refused([Reason("disk-failed", str(error), "Free some space or mend the disk, then run `fsm run`.")])
    return None


@contextmanager
def machine_faults_explained() -> Iterator[None]:
    try:
        yield
    except GitFailed as error:
        raise machine_fault(error) or error from None
