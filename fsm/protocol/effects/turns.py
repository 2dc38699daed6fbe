"""The start and the end of a role's turn, and what it costs."""

from attrs import evolve

from fsm.errors import Action
from fsm.protocol.events import Charge, Fail, Refuse, TakeTurn, TurnEnd
from fsm.protocol.records import Claimant, Lease, TurnRecord
from fsm.protocol.step import Step
from fsm.protocol.tokens import Tokens, sums

# The lease outlasts the driver's own timeout, so that a timeout is what ends a turn.
LEASE_TURNS = 2
LEASE_GRACE_SECONDS = 60


def grant(step: Step, event: TakeTurn) -> None:
    run, due = step.run, step.machines.next_for(step)
    assert due and due.report, "the row's guards"
    lease = Lease(
        role=step.actor,
        report=due.report.name,
        claimant=event.claimant,
        key=event.key,
        workspace=event.workspace,
        commit=event.commit,
        started=step.now,
        uptime=step.moment.uptime,
        seconds=LEASE_TURNS * run.policy.budgets.turn_minutes * 60 + LEASE_GRACE_SECONDS,
        revision=run.revision,
        findings=len(run.planning.findings),
    )
    step.update_activity(leases=(*step.activity.leases, lease))
    step.spend(turns=1)  # never given back: every worker that was started counts
    if run.setup.confined != event.claimant.confined:
        step.update_setup(confined=event.claimant.confined)


def claimant(step: Step, event: TurnEnd) -> Claimant:
    """Who held the turn, with the model that really answered where the worker says."""
    assert step.lease, "only effects behind the key's guard read the lease"
    return evolve(step.lease.claimant, model=event.model or step.lease.claimant.model)


def _keep_with_the_run(step: Step, role: str, tokens: Tokens) -> None:
    step.update(tokens=sums([*step.run.tokens.items(), (role, tokens)]))


def _end(step: Step, lease: Lease, by: Claimant, cost: float | None = None, tokens: Tokens | None = None) -> None:
    seconds = round(min(step.moment.since(lease), lease.seconds), 2)
    step.update_activity(leases=tuple(other for other in step.activity.leases if other is not lease))
    step.spend(seconds=seconds, cost=cost or 0.0, tokens=tokens.budgeted if tokens else 0)
    if step.subject_id:
        record = TurnRecord(
            role=lease.role, claimant=by, started=lease.started, seconds=seconds, cost=cost, tokens=tokens
        )
        step.update_slice(turns=(*step.subject.turns, record))
    elif tokens:
        _keep_with_the_run(step, lease.role, tokens)


def end(step: Step, event: TurnEnd) -> None:
    assert step.lease, "the row's guards"
    _end(step, step.lease, claimant(step, event), event.cost, event.tokens)


def end_all(step: Step, event: object) -> None:
    """Cut short the subject's turns. Their keys are void from here on."""
    for lease in step.activity.leases:
        _end(step, lease, lease.claimant)


def clear_failures(step: Step) -> None:
    step.update_activity(failures=0, refusal=())


def finish(step: Step, event: TurnEnd) -> None:
    end(step, event)
    clear_failures(step)


def keep_reasons(step: Step, event: Fail | Refuse) -> None:
    """The next prompt carries them."""
    step.update_activity(refusal=event.reasons)


def count_failure(step: Step, event: Fail | Refuse) -> None:
    is_at_fault = any(reason.action is not Action.CLAIM for reason in event.reasons)  # else it was only too late
    step.update_activity(refusal=event.reasons, failures=step.activity.failures + is_at_fault)
    if step.subject_id:
        *earlier, last = step.subject.turns
        step.update_slice(turns=(*earlier, evolve(last, refused=tuple(reason.code for reason in event.reasons))))


def charge(step: Step, event: Charge) -> None:
    step.spend(turns=event.turns, cost=event.cost, waited=event.waited)
    for role, tokens in event.tokens.items():
        step.spend(tokens=tokens.budgeted)
        _keep_with_the_run(step, role, tokens)
