"""The checkouts in which a run's proofs take place. There are `check_jobs` of them, which bounds how many run."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from fsm.checkout.files import delete, names_in
from fsm.git.program import inheriting
from fsm.process import never
from fsm.proof.repository import Interrupted, Repository
from fsm.protocol.policy import Policy
from fsm.store.location import Location
from fsm.store.locks import Busy, hold
from fsm.workspace.installs import Installs

_POLL_SECONDS = 0.05


def _folder(where: Location) -> Path:
    return where.outside / "proofs"


def _lock(where: Location, number: str) -> Path:
    return where.private / f"proof.{number}.lock"


def _take(stack: ExitStack, where: Location, jobs: int, cancelled: Callable[[], bool]) -> str:
    while not cancelled():
        for number in map(str, range(1, jobs + 1)):
            with suppress(Busy):
                stack.enter_context(inheriting(stack.enter_context(hold(_lock(where, number), wait=0))))
                return number
        time.sleep(_POLL_SECONDS)
    raise Interrupted("The run was stopped while a proof waited for its turn. Run `fsm status`.")


@contextmanager
def open_repository(
    where: Location,
    policy: Policy,
    base: str,
    *,
    slice: str = "",
    cancelled: Callable[[], bool] = never,
    progress: Callable[[str], None] = lambda _: None,
) -> Iterator[Repository]:
    """Waits for a free checkout. It has the dependencies that `slice` installed, if any."""
    with ExitStack() as stack:
        number = _take(stack, where, policy.check_jobs, cancelled)
        with Repository(
            where.root,
            policy,
            base=base,
            folder=_folder(where) / number,
            saved=where.outcomes,
            installed=Installs(where).roots(slice),
            cancelled=cancelled,
            progress=progress,
        ) as repository:
            yield repository


def remove_checkouts(where: Location) -> bool:
    """Those that are not in use. Returns whether none is left."""
    for number in names_in(_folder(where)):
        with suppress(Busy), hold(_lock(where, number), wait=0):
            delete(_folder(where) / number)
            delete(_lock(where, number))
    with suppress(OSError):
        _folder(where).rmdir()
    return not _folder(where).exists()
