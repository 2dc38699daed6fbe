"""Having a worker answer a turn: in its own process, under the policy's limits."""

import tempfile
from pathlib import Path

from fsm.checkout.confinement import sandbox_for
from fsm.checkout.environment import worker_environment
from fsm.driver.staff import Member
from fsm.git.program import clean_environment
from fsm.git.safekeeping import WORKER_IDENTITY
from fsm.process import can_confine
from fsm.protocol.policy import Policy
from fsm.protocol.tasks import digest_of
from fsm.store.location import TURN_VARIABLE
from fsm.workers.base import Adapter, Answer, Fault, Job, WorkerFailed
from fsm.workers.output import total
from fsm.workflow.session import Session, inside_turn
from fsm.workflow.turns import Turn

LOGS_KEPT = 50


def is_confined(policy: Policy) -> bool:
    return policy.confine and can_confine()


class Shift:
    """All that is done under one claim: a helper's errand, if any, and the role's own work."""

    def __init__(self, session: Session, policy: Policy, key: str) -> None:
        self._session, self._policy, self._key = session, policy, digest_of(key)
        self.cost: float | None = None

    def cancelled(self) -> bool:
        claim = self._session.store.read_run().claim
        return self._session.stop_requested() or claim is None or claim.key != self._key

    def perform(self, member: Member, turn: Turn) -> tuple[object, str]:
        """The worker's answer, and its model where it says. Raises `WorkerFailed`."""
        if self.cancelled():
            raise WorkerFailed(Fault.CANCELLED, f"{member.name} was not started")
        token = inside_turn.set(self._session.repository)
        try:
            if not isinstance(member.runs, Adapter):
                return member.runs(turn), ""
            answer = self._in_a_process(member.runs, member.model, turn)
        except WorkerFailed as failure:
            self.cost = total([self.cost, failure.cost])
            raise
        finally:
            inside_turn.reset(token)
        self.cost = total([self.cost, answer.cost])
        return answer.text, answer.model

    def _in_a_process(self, adapter: Adapter, model: str, turn: Turn) -> Answer:
        where, policy = self._session.where, self._policy
        env = clean_environment() if turn.directory == where.root else worker_environment(where.root, turn.directory)
        env |= WORKER_IDENTITY | {TURN_VARIABLE: self._session.repository}
        with tempfile.TemporaryDirectory(prefix="fsm-turn-", ignore_cleanup_errors=True) as scratch:
            job = Job(
                role=turn.role,
                prompt=turn.prompt,
                schema=turn.schema,
                directory=turn.directory,
                writes=turn.writes,
                model=model,
                env=env,
                scratch=Path(scratch),
                log=self._new_log(turn),
                timeout=policy.budgets.turn_minutes * 60,
                stall=policy.budgets.stall_minutes * 60,
                cancelled=self.cancelled,
                sandbox=sandbox_for(where, policy, turn.directory if turn.writes else None),
            )
            return adapter.run(job)

    def _new_log(self, turn: Turn) -> Path:
        folder = self._session.where.current / "logs"
        folder.mkdir(parents=True, exist_ok=True)
        for old in sorted(folder.glob("*.log"))[: 1 - LOGS_KEPT]:
            old.unlink()
        return folder / f"{self._session.store.status().step:08}-{turn.role}.log"
