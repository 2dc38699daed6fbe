"""Having one worker answer one turn: in its own process, under the policy's limits."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from fsm.driver.staff import Member
from fsm.evidence.checkout import import_environment
from fsm.evidence.confinement import sandbox_for
from fsm.evidence.git import clean_environment
from fsm.evidence.safekeeping import WORKER_IDENTITY
from fsm.protocol.policy import Policy
from fsm.store.location import TURN_VARIABLE
from fsm.workers.base import Adapter, Job
from fsm.workflow.session import Session, inside_turn
from fsm.workflow.turns import Turn

LOGS_KEPT = 50


def _new_log(session: Session, turn: Turn) -> Path:
    folder = session.where.current / "logs"
    folder.mkdir(parents=True, exist_ok=True)
    for old in sorted(folder.glob("*.log"))[: 1 - LOGS_KEPT]:
        old.unlink()
    return folder / f"{session.store.status().step:08}-{turn.role}.log"


def perform(
    session: Session, policy: Policy, member: Member, turn: Turn, cancelled: Callable[[], bool]
) -> tuple[object, float | None, str]:
    """The worker's answer, its cost and its model. Raises `WorkerFailed`."""
    where = session.where
    if not isinstance(member.runs, Adapter):
        token = inside_turn.set(session.repository)
        try:
            return member.runs(turn), None, ""
        finally:
            inside_turn.reset(token)
    env = clean_environment() | WORKER_IDENTITY | {TURN_VARIABLE: session.repository}
    if turn.directory != where.root:
        env |= import_environment(where.root, turn.directory, policy.checkout, with_source_roots=False)
    with tempfile.TemporaryDirectory(prefix="fsm-turn-", ignore_cleanup_errors=True) as scratch:
        job = Job(
            role=turn.role,
            prompt=turn.prompt,
            schema=turn.schema,
            directory=turn.directory,
            writes=turn.writes,
            model=member.model,
            env=env,
            scratch=Path(scratch),
            log=_new_log(session, turn),
            timeout=policy.budgets.turn_minutes * 60,
            stall=policy.budgets.stall_minutes * 60,
            cancelled=cancelled,
            sandbox=sandbox_for(where, policy, turn.directory if turn.writes else None),
        )
        answer = member.runs.run(job)
    return answer.text, answer.cost, answer.model
