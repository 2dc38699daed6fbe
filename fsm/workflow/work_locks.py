"""Who may work on what, among threads and processes. Plan edits and a person's acts wait for none of these."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar

from fsm.git.program import inheriting
from fsm.proof.repository import Interrupted
from fsm.store.locks import Busy, hold
from fsm.workflow.session import Session

PATIENCE_SECONDS = 0.2

_held: ContextVar[tuple[str, ...]] = ContextVar("held", default=())


@contextmanager
def _locked(session: Session, name: str, *, wait: bool) -> Iterator[None]:
    """git inherits the lock, so a restarted controller waits for a git that outlived the last one."""
    path = session.where.private / f"{name}.lock"
    with ExitStack() as stack:
        while str(path) not in _held.get():
            try:
                descriptor = stack.enter_context(hold(path, wait=PATIENCE_SECONDS * wait))
            except Busy:
                if not wait:
                    raise
                if session.options.stop_requested():
                    raise Interrupted("The run was stopped while it waited for another process.") from None
            else:
                stack.callback(path.unlink, missing_ok=True)  # or one file for each slice would stay
                stack.enter_context(inheriting(descriptor))
                stack.callback(_held.reset, _held.set((*_held.get(), str(path))))
        yield


def step_lock(session: Session, slice: str, *, wait: bool = True) -> AbstractContextManager[None]:
    """For one slice's next step or, with no id, the run's."""
    return _locked(session, f"slice.{slice}" if slice else "run", wait=wait)


def branch_lock(session: Session, *, wait: bool = True) -> AbstractContextManager[None]:
    """From reading or moving the branch until that is recorded. Taken after a step's lock."""
    return _locked(session, "branch", wait=wait)
