"""The start and the end of a role's turn, and what it costs."""

from attrs import evolve

from fsm.protocol.events import Ask, CommitFailed, Fail, TakeTurn, TurnEnd, Wait
from fsm.protocol.records import Claim, Claimant, Question, TurnRecord
from fsm.protocol.reports import REPORT_OF_STATE
from fsm.protocol.states import UNDER_REVIEW
from fsm.protocol.step import Step

# The lease outlasts the driver's own timeouts (one helper, then the role), so that a timeout is what ends a turn.
LEASE_TURNS = 2
LEASE_GRACE_SECONDS = 60


def grant_turn(step: Step, event: TakeTurn) -> None:
    run = step.run
    step.update(
        claim=Claim(
            role=step.actor,
            report=REPORT_OF_STATE[run.state].name,
            claimant=event.claimant,
            key=event.key,
            started=step.now,
            expires=step.now + LEASE_TURNS * run.policy.budgets.turn_minutes * 60 + LEASE_GRACE_SECONDS,
            revision=run.revision,
            epoch=run.epoch,
            before=event.before,
        ),
        confined=event.claimant.confined,
    )
    step.spend(turns=run.spent.turns + 1)


def claimant(step: Step, event: object) -> Claimant:
    """Who held the turn, with the model that really answered where the worker says."""
    model = event.model if isinstance(event, TurnEnd) else ""
    return evolve(step.claim.claimant, model=model or step.claim.claimant.model)


def end_turn(step: Step, event: object) -> None:
    claim, spent = step.run.claim, step.run.spent
    if claim is None:
        return
    cost = event.cost if isinstance(event, TurnEnd) else None
    seconds = round(max(0.0, min(step.now, claim.expires) - claim.started), 2)
    step.update(claim=None)
    step.spend(seconds=spent.seconds + seconds, cost=spent.cost + (cost or 0.0))
    if step.run.bench and isinstance(event, TurnEnd):
        step.update(bench=evolve(step.bench, worker_head=event.head))
    if step.run.current:
        refused = tuple(reason.code for reason in event.reasons) if isinstance(event, Fail) else ()
        record = TurnRecord(
            role=claim.role,
            claimant=claimant(step, event),
            started=claim.started,
            seconds=seconds,
            cost=cost,
            refused=refused,
        )
        step.update_slice(turns=(*step.subject.turns, record))
        if step.before.slices[step.subject_id].state in UNDER_REVIEW:
            step.update_attempt(turns=(*step.attempt.turns, record))


def clear_failures(step: Step, event: object) -> None:
    step.update(refusal=())
    step.spend(failures=0)


def finish_turn(step: Step, event: TurnEnd) -> None:
    end_turn(step, event)
    clear_failures(step, event)


def count_failure(step: Step, event: Fail | CommitFailed) -> None:
    end_turn(step, event)
    step.update(refusal=event.reasons)
    step.spend(failures=step.run.spent.failures + 1)


def refund_turn(step: Step, event: TurnEnd) -> None:
    end_turn(step, event)
    step.spend(turns=step.run.spent.turns - 1)


def count_wait(step: Step, event: Wait) -> None:
    step.spend(waited=step.run.spent.waited + event.seconds)


def ask(step: Step, event: Ask) -> None:
    finish_turn(step, event)
    step.update(question=Question(text=event.text, asked_in=step.before.run.state))
