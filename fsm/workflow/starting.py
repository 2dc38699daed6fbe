"""Proposing, confirming and waking: the steps that take a person's policy and branch as they are."""

from collections.abc import Sequence
from typing import Any

from attrs import evolve

from fsm.errors import InputError
from fsm.extensions.sources import keep_copy
from fsm.git.branch import branch_for_run, own_branch
from fsm.git.refs import resolve
from fsm.inputs.policy import read_policy, role_prompts, set_up_digest, write_policy
from fsm.proof.repository import forget_outcomes
from fsm.protocol import events
from fsm.protocol.conditions import is_passing
from fsm.protocol.guards import authority, one_off
from fsm.protocol.policy import Check, Policy
from fsm.protocol.states import Role, RunState
from fsm.protocol.tasks import Brief
from fsm.runners.recording import guess_commands
from fsm.store.driving import Driver, note_driving
from fsm.workflow.session import Session


def init(session: Session, worker: str = "") -> bool:
    where = session.where
    session.require([authority.not_from_inside_a_turn])
    if where.policy.exists():
        read_policy(where)
        return False
    write_policy(where, [Check(command) for command in guess_commands(where.root)], worker)
    return True


def propose(
    session: Session, brief: Brief | str, checks: Sequence[str | Check] | None, isolate: bool, worker: str
) -> None:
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
    if session.actor is Role.CHAT:
        note_driving(session.where, Driver.CHAT)


def _set_up(session: Session, *, is_asked: bool = True) -> dict[str, Any]:
    """Unless a person is asked, each extension stays as it was last confirmed: a worker may have edited it since."""
    where, policy = session.where, read_policy(session.where)
    # Anyone else will be refused, and must not get an unconfirmed extension run by asking.
    paths = policy.extensions if session.actor is Role.PERSON else ()
    confirmed = {} if is_asked else session.store.read_run().setup.extensions
    return {
        "actor": session.actor,
        "policy": policy,
        "extensions": {path: confirmed.get(path) or keep_copy(where, path) for path in paths},
        "digest": set_up_digest(where),
        "prompts": role_prompts(where),
    }


def _begin_run(session: Session, event: events.Confirm, *, isolate: bool) -> None:
    where = session.where
    session.rehearse(event)
    if isolate:
        branch = session.store.read_run().target.own_branch or f"fsm/{where.tag}"
        head = own_branch(where.root, branch)
    else:
        branch, head = branch_for_run(where.root), resolve(where.root, "HEAD")
    session.fire(evolve(event, branch=branch, head=head))
    forget_outcomes(where.outcomes)


def confirm(session: Session, *, stash: bool) -> None:
    run = session.store.read_run()
    has_checks = run.state is RunState.BOOTSTRAP and run.checks_on_offer(read_policy(session.where)) is not None
    if run.state is RunState.DRAFT or has_checks:
        event = events.Confirm(**_set_up(session), autostash=stash)
        _begin_run(session, event, isolate=run.target.isolated and not run.confirmed)
    elif run.confirmed and not session.where.policy.exists():
        raise InputError(f"{session.where.policy}: is missing. Run `git restore .agent`, or `fsm init` for a new one.")
    elif run.one_off:
        _adopt_for_one_off(session)
    else:
        session.fire(events.Adopt(**_set_up(session)))


def _adopt_for_one_off(session: Session) -> None:
    """The checks and the workers that the run began with stay, unless the policy now names its own."""
    set_up, old = _set_up(session), session.store.read_run().policy
    policy = evolve(set_up["policy"], checks=set_up["policy"].checks or old.checks)
    if not policy.workers_for(Role.IMPLEMENTER):
        policy = evolve(policy, workers=old.workers, roles=old.roles | policy.roles)
    session.fire(events.Adopt(**set_up | {"policy": policy}))


def begin_one_off(
    session: Session, request: str, checks: Sequence[str | Check], stash: bool, settings: dict[str, Any]
) -> None:
    session.require([one_off.no_run_is_under_way])
    set_up = _set_up(session, is_asked=False)
    checks = checks or set_up["policy"].checks or guess_commands(session.where.root)
    set_up["policy"] = evolve(set_up["policy"], checks=checks, **settings)
    _begin_run(session, events.Do(**set_up, request=request, autostash=stash), isolate=False)
    session.progress(f"checks: {'; '.join(check.run for check in set_up['policy'].checks)}")


def resume_one_off(session: Session, checks: Sequence[str | Check], settings: dict[str, Any]) -> None:
    """Asking again lifts what `fsm resume` would, but passes over no question and takes no edited policy."""
    state = session.store.read()
    old, setup = state.run.policy, state.run.setup
    if (policy := evolve(old, checks=checks or old.checks, **settings)) != old:  # type: ignore[arg-type]
        as_it_is: dict[str, Any] = {name: getattr(setup, name) for name in ("digest", "prompts", "extensions")}
        session.fire(events.Adopt(actor=session.actor, policy=policy, **as_it_is))
    if state.run.state is RunState.PARKED or any(one.hold and not is_passing(one) for _, one in state.activities()):
        session.fire(events.Resume(actor=session.actor))
        forget_outcomes(session.where.outcomes)


def wake(session: Session, *, stash: bool, isolate: bool) -> None:
    _begin_run(
        session, events.Wake(**_set_up(session, is_asked=False), autostash=stash, isolated=isolate), isolate=isolate
    )
