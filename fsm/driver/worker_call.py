"""Having a worker answer a turn: in its own process, under the policy's limits."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from fsm.driver.resuming import ImplementersTurn
from fsm.driver.workers import Candidate
from fsm.process import can_confine
from fsm.protocol.policy import Policy
from fsm.workers.base import Adapter, Answer, Fault, Job, WorkerFailed
from fsm.workflow.controller import Controller
from fsm.workflow.turns import Turn
from fsm.workspace.conversations import Conversations
from fsm.workspace.pool import Workspace


def is_confined(policy: Policy) -> bool:
    return policy.confine and can_confine()


@contextmanager
def _counting_a_failure(turn: Turn) -> Iterator[None]:
    try:
        yield
    except WorkerFailed as failure:
        turn.usage.add(failure.tokens, failure.cost)
        raise


class WorkerCalls:
    """Those made under one lease: a helper's, if any, and the role's own."""

    def __init__(self, controller: Controller, policy: Policy, key: str) -> None:
        self._controller, self._policy, self._key = controller, policy, key

    def cancelled(self) -> bool:
        return self._controller.options.stop_requested() or not self._controller.is_held(self._key)

    def call(self, worker: Candidate, turn: Turn, workspace: Workspace) -> tuple[object, str]:
        """The worker's answer, and its model where it says. Raises `WorkerFailed`."""
        if self.cancelled():
            raise WorkerFailed(Fault.CANCELLED, f"{worker.name} was not started")
        if not isinstance(worker.runs, Adapter):
            with self._controller.inside_a_turn(), _counting_a_failure(turn):
                return worker.runs(turn), ""
        answer = self._in_a_process(worker.runs, worker.model, turn, workspace)
        return answer.text, answer.model

    def _in_a_process(self, adapter: Adapter, model: str, turn: Turn, workspace: Workspace) -> Answer:
        budgets = self._policy.budgets
        with tempfile.TemporaryDirectory(prefix="fsm-turn-", ignore_cleanup_errors=True) as scratch:
            job = Job(
                role=turn.role,
                prompt=turn.prompt,
                schema=turn.schema,
                directory=turn.directory,
                repository=self._controller.where.root,
                writes=turn.writes,
                runs_code=turn.runs_code,
                model=model,
                writable=workspace.writable_outside,
                env=workspace.environment(),
                scratch=Path(scratch),
                log=self._controller.new_log(turn),
                timeout=budgets.turn_minutes * 60,
                stall=budgets.stall_minutes * 60,
                cancelled=self.cancelled,
                sandbox=workspace.sandbox(writes=turn.runs_code),
            )
            if turn.writes:
                tell = partial(self._controller.progress, slice=turn.slice)
                return ImplementersTurn(adapter, job, turn, Conversations(self._controller.where)).take(tell)
            with _counting_a_failure(turn):
                answer = adapter.run(job)
            turn.usage.add(answer.tokens, answer.cost)
            return answer
