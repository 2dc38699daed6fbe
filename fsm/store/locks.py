"""Locks that end with their holder: flock on a side file."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fsm.errors import FsmError

POLL_SECONDS = 0.01
_held_here: dict[int, Path] = {}


class Busy(FsmError):
    """Another process or thread holds the lock."""


class Gone(FsmError):
    """The repository is not where this process found it."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)

    def __str__(self) -> str:
        return f"{self.args[0]} is gone: it was moved or deleted. Run `fsm run` in its new place."


@contextmanager
def hold(path: Path, *, wait: float | None) -> Iterator[int]:
    """Lock `path`, made with its folders if need be. `wait` is in seconds; None waits for ever.

    A child that is given the descriptor keeps the lock if this process dies, and only then.
    """
    try:
        fd = _acquire(path, None if wait is None else time.monotonic() + wait)
    except FileNotFoundError:
        raise Gone([path, *(folder for folder in path.parents if not folder.exists())][-1]) from None
    except OSError as error:
        raise FsmError(
            f"{path}: cannot be locked: {error.strerror}. Make its folder writable, then try again."
        ) from error
    _held_here[fd] = path
    try:
        yield fd
    finally:
        del _held_here[fd]
        try:
            fcntl.flock(fd, fcntl.LOCK_UN)
        finally:
            os.close(fd)


def is_held(path: Path) -> bool:
    try:
        with hold(path, wait=0):
            return False
    except Busy:
        return True


def is_held_elsewhere(path: Path) -> bool:
    """By another process. Nothing is created, and two who ask do not see each other."""
    if path in tuple(_held_here.values()):
        return False
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _acquire(path: Path, deadline: float | None) -> int:
    while True:
        try:
            fd = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        except FileNotFoundError:
            # Above `<git dir>/fsm` is the repository, which must not be made again where it once was.
            path.parent.mkdir(parents=path.parent.name != "fsm", exist_ok=True)
            fd = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        held = False
        try:
            fcntl.flock(fd, fcntl.LOCK_EX if deadline is None else fcntl.LOCK_EX | fcntl.LOCK_NB)
            held = os.fstat(fd).st_nlink > 0  # A file deleted during the wait shuts nobody out.
        except BlockingIOError:
            if deadline is not None and time.monotonic() >= deadline:
                raise Busy(f"{path}: is held by another process. Let it finish, then try again.") from None
            time.sleep(POLL_SECONDS)
        finally:
            if not held:
                os.close(fd)
        if held:
            return fd
