"""An amendment as a person gives it, and what they are told of it. The command, the board and MCP say the same."""

from collections.abc import Iterable, Sequence

from fsm.errors import InputError
from fsm.protocol.briefs import BriefChange
from fsm.protocol.events import Rebrief
from fsm.protocol.records import Run
from fsm.protocol.states import Role, RunState
from fsm.protocol.tasks import Brief
from fsm.protocol.wording import listed


def _each(given: Sequence[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def amendment_of(actor: Role, brief: Brief | str, accept: Sequence[str], drop: Sequence[str]) -> Rebrief:
    if isinstance(brief, Brief):
        if accept or drop:
            raise InputError("A whole brief replaces the old one, so make every change in it, or give only changes.")
        return Rebrief(actor=actor, brief=brief)
    added = Brief(mission="-", acceptance=(*[brief] * bool(brief), *_each(accept))).acceptance  # for its limits
    if not (added or drop):
        raise InputError("Say what changes: a sentence, a statement to drop, or a whole brief.")
    return Rebrief(actor=actor, add=tuple(map(str.strip, added)), drop=tuple(id.strip().upper() for id in _each(drop)))


def changes_between(before: Run, after: Run) -> list[BriefChange]:
    return [change for amendment in after.amendments[len(before.amendments) :] for change in amendment.changes]


def listing(changes: Iterable[BriefChange]) -> str:
    return "\n".join(f"  {change}" for change in changes)


def what_changed(before: Run, after: Run) -> str:
    """With what happens next."""
    if before.brief is None:
        return "This is now the brief." if after.brief else "Added to the request, from which the brief is drafted."
    if not (changes := changes_between(before, after)):
        return "The brief says that already, so nothing changes."
    lines = [f"The brief is amended:\n{listing(changes)}"]
    if after.number != before.number:
        lines.append("The mission goes on once you confirm. Finished work stays.")
    elif after.confirmed:
        when = " after `fsm resume`" if after.state is RunState.PARKED else " next"
        lines.append(f"The planner sees this{when}. Finished work stays.")
        if after.in_flight:
            lines.append(f"Told, and held back from landing until then: {listed(after.in_flight)}")
    return "\n".join(lines)
