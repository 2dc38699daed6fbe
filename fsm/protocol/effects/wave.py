"""The stop wave, and the end of a mission."""

from attrs import evolve

from fsm.protocol import events
from fsm.protocol.effects.plan import tell_planner
from fsm.protocol.effects.verdicts import assess
from fsm.protocol.records import Wave
from fsm.protocol.reports import Verdict
from fsm.protocol.step import Step


def open_wave(step: Step, event: events.OpenWave) -> None:
    step.update(wave=Wave(epoch=step.run.epoch, head=event.head))


def drop_wave(step: Step, event: object) -> None:
    step.update(wave=None)


def count_vote(step: Step, event: events.Vote) -> None:
    vote = assess(step, event, step.wave.head)
    if vote.verdict is Verdict.ACCEPT:
        step.update(wave=evolve(step.wave, votes=(*step.wave.votes, vote)))
    else:
        objection = " ".join([vote.summary, *vote.faults])
        shown = {fault.command: fault for fault in (*step.run.planning.shown, *vote.shown)}
        step.update_planning(objection=objection, shown=tuple(shown.values()))
        owed = (f"\nThe mission cannot end until this passes: `{it.command}`\n{it.output}" for it in vote.shown)
        tell_planner(step, f"A stop judge said no: {objection}{''.join(owed)}")


def note_verified(step: Step, event: events.VerifyStop) -> None:
    step.update(wave=evolve(step.wave, checks=tuple(outcome.result() for outcome in event.evidence.checks)))


def note_stop_refused(step: Step, event: events.Refuse) -> None:
    objection = "The stop verifier refused:\n" + "\n".join(map(str, event.reasons))
    step.update_planning(objection=objection)
    tell_planner(step, objection)


def note_reconciled(step: Step, event: events.Plan) -> None:
    step.update(wave=evolve(step.wave, reconciled=True))
