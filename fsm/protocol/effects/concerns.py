"""Raising and closing concerns."""

from collections.abc import Iterable

from attrs import evolve

from fsm.protocol.effects.plan import operate
from fsm.protocol.effects.turns import claimant
from fsm.protocol.events import CloseConcern, Fail
from fsm.protocol.operations import Move
from fsm.protocol.records import Claimant, Concern, ShownFault
from fsm.protocol.step import Step


def keep(step: Step, by: Claimant, texts: Iterable[str], command: str = "") -> None:
    """One that is open on the same slice, word for word, is not kept twice."""
    run = step.run
    known = {one.text for one in run.concerns if one.slice == step.subject_id and not one.closed}
    new = (
        Concern(
            id=f"N{number}",
            role=step.actor,
            by=by.worker or by.name,
            slice=step.subject_id,
            text=text,
            command=command,
            run=run.number,
            epoch=run.wave.epoch if run.wave else run.epoch,
        )
        for number, text in enumerate((text for text in texts if text not in known), len(run.concerns) + 1)
    )
    step.update(concerns=(*run.concerns, *new))


def keep_refused_faults(step: Step, event: Fail) -> None:
    """The next evaluator may accept, and a bug that was seen must not go unmentioned."""
    for fault in event.shown:
        text = f"{fault.what} (A report that was refused showed it with: {fault.command})"
        keep(step, claimant(step, event), [text], fault.command)


def close_shown_again(step: Step, shown: Iterable[ShownFault]) -> None:
    commands = {fault.command for fault in shown}
    ids = {it.id for it in step.run.concerns if it.slice == step.subject_id and it.command in commands}
    _close(step, ids, "A verdict has rejected the work for it.")


def _close(step: Step, ids: set[str], reason: str) -> None:
    closed = (evolve(it, closed=it.closed or reason) if it.id in ids else it for it in step.run.concerns)
    step.update(concerns=tuple(closed))


def close(step: Step, event: CloseConcern) -> None:
    _close(step, {id.upper() for id in event.ids}, event.reason)


def cancel_notes(step: Step, event: CloseConcern) -> None:
    """Those that an earlier release filed as slices."""
    own = {concern.id for concern in step.run.concerns}
    notes = dict.fromkeys(id.lower() for id in event.ids if id.upper() not in own)
    operate(step, [Move(id, "cancel", event.reason) for id in notes])
