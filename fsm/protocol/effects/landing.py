"""The merge queue."""

from attrs import evolve

from fsm.protocol import events
from fsm.protocol.effects.holds import hold_if_reworked_too_often
from fsm.protocol.effects.turns import keep_reasons
from fsm.protocol.effects.verdicts import report_gaps
from fsm.protocol.effects.work import proof_of
from fsm.protocol.findings import DISPUTED
from fsm.protocol.records import Attempt, AttemptOutcome, Baseline, Slice
from fsm.protocol.step import Step


def as_landed(item: Slice) -> Attempt:
    """The latest attempt as its receipt has it. It answers for the turns of those that never landed, too."""
    attempt = item.attempts[-1]
    turns = item.turns[sum(len(earlier.turns) for earlier in item.attempts[:-1]) :]
    return evolve(attempt, outcome=AttemptOutcome.ACCEPTED, turns=turns)


def accept(step: Step, event: events.Accept) -> None:
    step.update(queue=(*step.run.queue, step.subject_id))
    if step.attempt.on_branch:
        step.update_slice(landing=step.attempt.commit)


def note_rebased(step: Step, event: events.Rebase) -> None:
    contract = evolve(step.attempt.contract, basis=event.head)
    old, new = step.attempt.proof, proof_of(step, event)
    disputed = tuple(finding for finding in old.findings if finding.code == DISPUTED)  # ruled on, and not run again
    proof = evolve(new, findings=new.findings + disputed, disputes=old.disputes)
    step.update_attempt(contract=contract, digest=contract.digest(), proof=proof, commit=event.commit)


def begin_landing(step: Step, event: events.Commit) -> None:
    """Recorded before the branch moves, so that after a crash the next controller knows what to look for."""
    step.update_slice(landing=event.commit)


def requeue(step: Step, event: events.Requeue) -> None:
    step.update_slice(landing="")
    step.update_attempt(on_branch=False)


def note_landed(step: Step, event: events.Land) -> None:
    run, item = step.run, step.subject
    attempt = evolve(as_landed(item), commit=item.landing)
    report_gaps(step)
    step.update_slice(attempts=(*item.attempts[:-1], attempt))
    step.update(landed=(*run.landed, item.id), epoch=run.epoch + 1)
    step.update_planning(objection="", replans=0)
    step.update_setup(checks_deferred=False)
    if run.target.head == attempt.contract.basis:
        step.update_target(head=attempt.commit)
    if known := run.setup.baseline:
        still = set(attempt.proof.tolerated)
        tests, commands = (tuple(name for name in names if name in still) for names in (known.tests, known.commands))
        step.update_setup(baseline=Baseline(tests=tests, commands=commands))


def return_for_rework(step: Step, event: events.Refuse) -> None:
    """It costs no attempt: the work was right on the head that it was given."""
    keep_reasons(step, event)
    step.comment(step.actor, "It no longer fits the branch.\n" + "\n".join(map(str, event.reasons)))
    step.update_attempt(outcome=AttemptOutcome.LOST)
    hold_if_reworked_too_often(step)


def note_lost(step: Step, event: events.Lose) -> None:
    step.comment(step.actor, "git no longer has its work or its basis, so it starts again.")
