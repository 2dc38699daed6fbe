"""The repository as one run sees it, for as long as the work lock is held."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

from fsm.checkout.isolation import open_workspace, workspace_of
from fsm.checkout.linked import LinkedWorktree
from fsm.git.belongings import Belongings
from fsm.git.history import History
from fsm.git.program import inherited_lock
from fsm.git.worktree import Worktree
from fsm.proof.repository import Repository
from fsm.proof.retries import survey
from fsm.protocol.observations import Outcome
from fsm.protocol.policy import Policy
from fsm.protocol.records import Run
from fsm.protocol.states import AT_REST, WORKING
from fsm.store.location import TURN_VARIABLE
from fsm.store.locks import hold
from fsm.workflow.session import Session

WORK_LOCK_SECONDS = 120
NOT_CODE = re.compile(r"\..*|(readme|licen[cs]e|copying).*|docs?|.*\.(md|rst|txt)", re.IGNORECASE)

_locked: ContextVar[tuple[str, ...]] = ContextVar("locked", default=())


def unowned(policy: Policy) -> tuple[str, ...]:
    return policy.slices.caches + policy.checkout.link


class Site:
    def __init__(self, session: Session, run: Run, history: History) -> None:
        self.session = session
        self.where = session.where
        self.policy = run.policy
        self.history = history
        self.root = history.root
        self._belongings = Belongings(self.root, self.where.private)
        self.worktree = Worktree(self.root, unowned(run.policy), self._belongings.was_ignored)
        self.reading_room = LinkedWorktree(self.where.root, self.where.outside / "read", history)
        self.commit_seconds = run.policy.budgets.check_minutes * 60
        self.hook_environment = {TURN_VARIABLE: session.repository}
        self._started_working = run.state in WORKING

    def mind_belongings(self) -> None:
        run = self.session.store.read_run()
        if bench := run.bench or run.leftover:
            self._belongings.note(bench.untracked)
        elif note := self._belongings.release():
            self.session.progress(note)

    def repository(self, base: str, policy: Policy | None = None) -> Repository:
        def cancelled() -> bool:
            halted = self._started_working and self.session.store.read_run().state not in WORKING
            return halted or self.session.stop_requested()

        return Repository(
            self.root,
            policy or self.policy,
            base=base,
            folder=self.where.outside / "checkout",
            saved=self.where.outcomes,
            cancelled=cancelled,
            progress=self.session.progress,
        )

    def run_checks(self, head: str, policy: Policy | None = None) -> tuple[Outcome, ...]:
        with self.repository(head, policy) as repository:
            if not self.session.store.read_run().bench:
                repository.take_stock()
            return survey(repository)

    def is_empty(self, head: str) -> bool:
        return all(NOT_CODE.fullmatch(name) for name in self.history.names(self.history.tree_of(head)))


@contextmanager
def work_lock(session: Session) -> Iterator[None]:
    """One process at a time changes the working tree or runs commands. Plan edits never wait for it."""
    path = session.where.private / "work.lock"
    with ExitStack() as stack:
        if str(path) not in _locked.get():
            descriptor = stack.enter_context(hold(path, wait=WORK_LOCK_SECONDS))
            stack.callback(inherited_lock.reset, inherited_lock.set((descriptor,)))
            stack.callback(_locked.reset, _locked.set((*_locked.get(), str(path))))
        yield


@contextmanager
def on_site(session: Session) -> Iterator[Site]:
    with work_lock(session):
        run, root = session.store.read_run(), session.where.root
        has_started = run.confirmed and (run.state not in AT_REST or run.leftover is not None)
        if run.isolated and (has_started or (workspace_of(session.where) / ".git").exists()):
            root = open_workspace(session.where, run.policy.checkout, new_run=False)
        with History(root) as history:
            site = Site(session, run, history)
            site.mind_belongings()
            yield site
            site.mind_belongings()
