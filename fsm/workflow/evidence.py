"""A tree, put to `prove` on a slice's terms."""

import re
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from attrs import asdict, evolve

from fsm.git.history import History
from fsm.git.merge import merge
from fsm.proof.prove import prove
from fsm.proof.repository import Repository
from fsm.proof.retries import survey
from fsm.proof.terms import ProofTerms, Rework
from fsm.protocol import events
from fsm.protocol.effects.work import red_before
from fsm.protocol.guards.sets import BEFORE_RUNNING
from fsm.protocol.observations import Evidence, Judgement, Outcome
from fsm.protocol.records import Run, Slice, State
from fsm.protocol.reports import WorkReport
from fsm.protocol.schedule import review_is_required
from fsm.protocol.states import IN_FLIGHT, RUNNING
from fsm.workflow.session import Session
from fsm.workspace.checks import open_repository

NOT_CODE = re.compile(r"\..*|(readme|licen[cs]e|copying).*|docs?|.*\.(md|rst|txt)", re.IGNORECASE)


def checkout_for(session: Session, run: Run, base: str, slice: str = "") -> AbstractContextManager[Repository]:
    """Its commands are cut short once the run is stopped, or the slice is dropped."""

    def cancelled() -> bool:
        is_dropped = slice and session.store.read_slices()[slice].state not in IN_FLIGHT
        is_halted = run.state in RUNNING and session.store.read_run().state not in RUNNING
        return bool(is_dropped or is_halted or session.options.stop_requested())

    progress = partial(session.progress, slice=slice)
    return open_repository(session.where, run.policy, base, slice=slice, cancelled=cancelled, progress=progress)


def run_checks(session: Session, run: Run, commit: str) -> tuple[Outcome, ...]:
    with checkout_for(session, run, commit) as repository:
        return survey(repository)


def has_no_code(session: Session, commit: str) -> bool:
    with History(session.where.root) as history:
        return all(NOT_CODE.fullmatch(name) for name in history.names(history.tree_of(commit)))


def merged_early(session: Session, run: Run, item: Slice, work: str) -> str:
    """The tree `work` on the branch's head, if that has moved and the slice may land as soon as it is proved.

    Not after a refusal: a second try on another tree would hide a flaky failure, and a second failure cost two proofs.
    """
    contract, head = item.contract, run.target.head
    has_grader = review_is_required(run, contract.lane) or item.attempts
    if head == contract.basis or has_grader or item.activity.failures:
        return ""
    with History(session.where.root) as history:
        if not history.has(head):
            return ""
        merged = merge(session.where.root, history.tree_of(contract.basis), history.tree_of(head), work)
    return "" if merged.conflicts else merged.tree


def _rework_of(item: Slice) -> Rework | None:
    """Only where the basis holds something of earlier attempts: their blockers, or their own commits."""
    landed = [attempt.proof for attempt in item.unaccepted_on_branch]
    if not (landed or any(attempt.blockers for attempt in item.attempts)):
        return None
    return Rework(
        paths=frozenset(path for proof in landed for path in proof.paths),
        added=frozenset(name for proof in landed for name in proof.added),
        was_red=red_before(item) is not None,
        may_be_empty=any(attempt.blockers for attempt in item.attempts),
    )


def gather(
    session: Session,
    state: State,
    item: Slice,
    repository: Repository,
    report: WorkReport,
    *,
    run_commands: bool = True,
    **seen: Any,
) -> Evidence:
    """On the repository's base. `seen` holds the tree, and what else is known of it before any command runs."""
    digest = (item.assignment or item.attempts[-1]).digest

    def evidence(judgement: Judgement) -> Evidence:
        return Evidence(**asdict(judgement, recurse=False), contract=digest, basis=repository.base, **seen)

    def worth_running(judgement: Judgement) -> bool:
        so_far = events.Prove(slice=item.id, evidence=evidence(judgement), report=report)
        return run_commands and not session.consult(BEFORE_RUNNING, so_far, state)

    contract = evolve(item.contract, basis=repository.base)
    terms = ProofTerms(kind=contract.kind, contract=contract, claims=report.claims, rework=_rework_of(item))
    terms = evolve(terms, guard_commands=session.machines_for(state.run).guard_commands)
    judgement = prove(repository, seen["tree"], terms, worth_running)
    # These are kept out of the contract's commands, where one could stand in for the test that must fail first.
    owed = (fault.command for fault in item.shown_faults if judgement.after and fault.command not in judgement.after)
    shown = {command: repository.outcome(command, seen["tree"], "the new tree") for command in owed}
    return evidence(evolve(judgement, after=judgement.after | shown))
