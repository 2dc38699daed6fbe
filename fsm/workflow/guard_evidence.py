"""Answering the user's guards with what takes I/O, never under the journal's lock."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from fsm.protocol import events
from fsm.protocol.observations import Line, Outcome
from fsm.protocol.states import AT_REST
from fsm.protocol.step import NOT_GATHERED, Guard, Step

if TYPE_CHECKING:
    from fsm.workflow.session import Session


class Postponed(BaseException):
    """Leave the lock, do `work`, and decide again. No `except Exception` in a guard swallows it."""

    def __init__(self, work: Callable[[], object]) -> None:
        self.work = work


def _work_of(step: Step, event: object) -> tuple[str, str]:
    """The base, and the subject's work as a tree or a commit. Where there is none yet, both are the branch's head."""
    item, run = step.slices.get(step.subject_id), step.before.run
    is_going = run.confirmed and run.state not in AT_REST
    head = event.head if isinstance(event, events.Confirm) else run.target.head if is_going else ""
    if isinstance(event, events.Prove):
        basis = event.head if isinstance(event, events.Rebase) else event.evidence.basis
        return step.subject.contract.basis if basis is None else basis, event.evidence.tree
    if item and item.assignment:
        handed_in = event if isinstance(event, events.HandIn) else item.assignment.submission
        return item.contract.basis, handed_in.tree if handed_in else item.contract.basis
    if item and item.attempts and item.id in step.run.in_flight:
        return item.contract.basis, item.attempts[-1].commit
    return head, head


class GuardEvidence:
    """For one step. What it has gathered is kept for as long as the work is the same."""

    def __init__(self, session: "Session", *, gathers: bool = True) -> None:
        self._session, self._gathers = session, gathers
        self._known: dict[object, Any] = {}
        self._failed: dict[object, BaseException] = {}
        self.is_locked = False

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.is_locked = True
        try:
            yield
        finally:
            self.is_locked = False

    def _answer(self, key: object, work: Callable[[], Any]) -> Any:
        if key not in self._known and key not in self._failed:
            if self.is_locked:
                raise Postponed(partial(self._learn, key, work))
            self._learn(key, work)
        if key in self._failed:
            raise self._failed[key]
        return self._known[key]

    def _learn(self, key: object, work: Callable[[], Any]) -> None:
        from fsm.proof.repository import Interrupted

        try:
            self._known[key] = work()
        except Interrupted:
            raise
        except (Exception, SystemExit) as error:
            self._failed[key] = error

    def added_lines(self, step: Step, event: object) -> Mapping[str, tuple[Line, ...]]:
        from fsm.extensions.observing import added_lines
        from fsm.git.history import History

        base, work = _work_of(step, event)

        def read() -> Mapping[str, tuple[Line, ...]]:
            with History(self._session.where.root) as history:
                return added_lines(history, base, work)

        lines: Mapping[str, tuple[Line, ...]] = self._answer((base, work), read)
        return lines

    def evidence(self, guard: Guard, step: Step, event: object) -> Any:
        from fsm.extensions.observing import gathered
        from fsm.git.refs import resolve
        from fsm.workflow.evidence import checkout_for

        if not (self._gathers and guard.evidence):
            return NOT_GATHERED
        (base, work), id, gather = _work_of(step, step.event), step.subject_id, guard.evidence

        def run_command(command: str) -> Outcome:
            start = base or resolve(self._session.where.root, "HEAD")
            with checkout_for(self._session, step.before.run, start, id * (base != work)) as repository:
                return repository.run(command, repository.history.as_tree(work or start), "the work")

        def gather_now() -> Any:
            with step.about(id):  # leaving the lock has unwound the draft's subject
                return gathered(gather, step, event, run_command)

        return self._answer((guard, id, base, work), gather_now)
