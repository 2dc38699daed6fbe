"""The brief that an amendment would leave."""

from typing import NamedTuple

from attrs import evolve

from fsm.protocol.briefs import BriefChange, differences, identified, ids_in, split_id
from fsm.protocol.events import Rebrief
from fsm.protocol.records import Run
from fsm.protocol.tasks import Brief


class Amended(NamedTuple):
    brief: Brief | None  # None while the first one is yet to be drafted
    ids: tuple[str, ...] = ()
    changes: tuple[BriefChange, ...] = ()


def first_brief(brief: Brief | None) -> Amended:
    if brief is None:
        return Amended(None)
    statements = identified(brief.acceptance, {})
    return Amended(evolve(brief, acceptance=tuple(statements.values())), tuple(statements))


def amended(run: Run, event: Rebrief) -> Amended:
    if run.brief is None:
        return first_brief(event.brief)
    used = ids_in(run.amendments)
    if event.brief:
        statements = identified(event.brief.acceptance, run.statements, used)
    else:
        statements = {id: text for id, text in run.statements.items() if id not in event.drop}
        statements |= {id: text for id, text in map(split_id, event.add) if id}
        new = [text for text in dict.fromkeys(event.add) if not split_id(text)[0] and text not in statements.values()]
        statements |= identified(new, {}, (*run.statements, *used))
    brief, ids = evolve(event.brief or run.brief, acceptance=tuple(statements.values())), tuple(statements)
    return Amended(brief, ids, differences(run.brief, run.brief_ids, brief, ids))
