"""Proposing, confirming and waking: the steps that take a person's files and working tree as they are."""

from collections.abc import Callable, Sequence

from attrs import evolve

from fsm.checkout.isolation import open_workspace
from fsm.errors import FsmError, InputError
from fsm.git import safekeeping
from fsm.git.history import History
from fsm.git.worktree import Worktree
from fsm.inputs.policy import read_policy, set_up_digest, write_policy
from fsm.proof.repository import forget_outcomes
from fsm.protocol import events
from fsm.protocol.guards import authority
from fsm.protocol.observations import Tree
from fsm.protocol.policy import Check, Policy
from fsm.protocol.states import AT_REST, RunState
from fsm.protocol.tasks import Brief
from fsm.runners.recording import guess_commands
from fsm.workflow.chores import UNFINISHED, advance
from fsm.workflow.session import Session
from fsm.workflow.site import unowned, work_lock


def init(session: Session, worker: str = "") -> bool:
    where = session.where
    session.require([authority.not_from_inside_a_turn])
    if where.policy.exists():
        read_policy(where)
        return False
    write_policy(where, [Check(command) for command in guess_commands(where.root)], worker)
    return True


def _finish_last_run(session: Session) -> None:
    session.require([authority.not_from_inside_a_turn])
    if session.store.read_run().leftover:
        advance(session, only=UNFINISHED)


def propose(
    session: Session, brief: Brief | str, checks: Sequence[str | Check] | None, isolate: bool, worker: str
) -> None:
    _finish_last_run(session)
    event = events.Propose(
        actor=session.actor,
        policy=read_policy(session.where),
        brief=brief if isinstance(brief, Brief) else None,
        request=brief if isinstance(brief, str) else "",
        checks=Policy(checks=checks).checks if checks else None,  # type: ignore[arg-type]
        isolated=isolate,
    )
    session.rehearse(event)
    init(session, worker)
    session.fire(evolve(event, policy=read_policy(session.where)))


def stash_edits(session: Session) -> None:
    """Put the person's uncommitted edits aside. While a slice is on the bench, the edits are the worker's."""
    session.require([authority.by_a_person])
    with work_lock(session):
        run, where = session.store.read_run(), session.where
        elsewhere = run.isolated and run.state not in AT_REST
        if not (elsewhere or run.bench or run.leftover) and Worktree(where.root, unowned(run.policy)).observe().dirty:
            safekeeping.stash(where.root, where.tag)
            session.progress("your uncommitted edits are in the stash, and come back when the run ends or is parked")


def _begin_run(
    session: Session, make: Callable[[Policy, str, Tree], events.Confirm], isolate: bool, stash: bool
) -> None:
    where = session.where
    with work_lock(session):
        policy, control = read_policy(where), set_up_digest(where)
        session.rehearse(make(policy, control, Tree()))
        if stash and not isolate:
            stash_edits(session)
        root = open_workspace(where, policy.checkout, new_run=True) if isolate else where.root
        try:
            session.fire(make(policy, control, Worktree(root, unowned(policy)).observe()))
        except FsmError:
            if stash and not isolate:  # no run will end and bring them back
                with History(root) as history:
                    session.progress(safekeeping.unstash(root, history, where.tag))
            raise
        forget_outcomes(where.outcomes)


def confirm(session: Session, *, stash: bool) -> None:
    run, actor = session.store.read_run(), session.actor

    def confirmation(policy: Policy, control: str, seen: Tree) -> events.Confirm:
        return events.Confirm(actor=actor, policy=policy, control=control, seen=seen)

    has_checks = run.state is RunState.BOOTSTRAP and run.checks_on_offer(read_policy(session.where)) is not None
    if run.state is RunState.DRAFT or has_checks:
        _begin_run(session, confirmation, run.isolated, stash)
    elif run.confirmed and not session.where.policy.exists():
        raise InputError(f"{session.where.policy}: is missing. Run `git restore .agent`, or `fsm init` for a new one.")
    else:
        session.fire(events.Adopt(actor=actor, policy=read_policy(session.where), control=set_up_digest(session.where)))


def wake(session: Session, *, stash: bool, isolate: bool) -> None:
    def waking(policy: Policy, control: str, seen: Tree) -> events.Confirm:
        return events.Wake(actor=session.actor, policy=policy, control=control, seen=seen, isolated=isolate)

    _finish_last_run(session)
    _begin_run(session, waking, isolate, stash)
