"""Raising and closing concerns."""

from attrs import evolve

from fsm.protocol.effects.plan import operate
from fsm.protocol.events import CloseConcern
from fsm.protocol.operations import Move
from fsm.protocol.records import Assessment, Concern
from fsm.protocol.step import Step


def keep(step: Step, said: Assessment) -> None:
    """One that is open on the same slice, word for word, is not kept twice."""
    run = step.run
    known = {one.text for one in run.concerns if one.slice == step.subject_id and not one.closed}
    new = (
        Concern(
            id=f"N{number}",
            role=step.actor,
            by=said.by.worker or said.by.name,
            slice=step.subject_id,
            text=text,
            run=run.number,
            epoch=run.epoch,
        )
        for number, text in enumerate((text for text in said.concerns if text not in known), len(run.concerns) + 1)
    )
    step.update(concerns=(*run.concerns, *new))


def close(step: Step, event: CloseConcern) -> None:
    ids = {id.upper() for id in event.ids}
    step.update(concerns=tuple(evolve(it, closed=event.reason) if it.id in ids else it for it in step.run.concerns))


def cancel_notes(step: Step, event: CloseConcern) -> None:
    """Those that an earlier release filed as slices."""
    own = {concern.id for concern in step.run.concerns}
    notes = dict.fromkeys(id.lower() for id in event.ids if id.upper() not in own)
    operate(step, [Move(id, "cancel", event.reason) for id in notes])
