"""The rules that a report must keep, in the words of the guards that will weigh it."""

from collections.abc import Collection, Iterable

from fsm.prompts.text import block, clip, present
from fsm.protocol.events import Prove
from fsm.protocol.machines import Machines
from fsm.protocol.reports import ContractReport, PlanReport, Report, WorkReport
from fsm.protocol.rows import Row
from fsm.protocol.step import Guard

ADDING = ("add",)
CHANGING = ("edit", "release", "withdraw", "cancel")
STAGE_ROOM = 2_000


def _takes(row: Row, report: type[Report]) -> bool:
    if isinstance(row.event, str):
        return False
    return row.event is Prove if report is WorkReport else row.event.__annotations__.get("report") is report


def guards_on(machines: Machines, report: type[Report], moves: Collection[str] = ()) -> list[Guard]:
    """The built-in ones on the rows that take this report, and on the moves that it can ask for."""
    rows = [row for row in (*machines.workflow, *machines.slices) if _takes(row, report)]
    rows += [row for row in machines.slices if row.trigger in moves]
    return list(dict.fromkeys(guard for row in rows for guard in row.guards if guard not in machines.added))


def names_any(guard: Guard, fields: Iterable[str]) -> bool:
    return any(f"`{name}`" in guard.about for name in fields)


def stated(guards: Iterable[Guard], heading: str) -> str:
    """A guard with no `about` has nothing to tell a model beforehand. Several may share one sentence."""
    rules = dict.fromkeys(f"- {guard.about}" for guard in guards if guard.about)
    return "\n".join([heading, *rules]) if rules else ""


def own_rules(machines: Machines, report: type[Report]) -> str:
    """The user's guards and stages. Whoever plans or implements needs them all, and others those on their report."""
    needs_all = report in (PlanReport, ContractReport, WorkReport)
    rows = (*machines.slices, *(() if report is WorkReport else machines.workflow))
    guards = (guard for row in rows if needs_all or _takes(row, report) for guard in row.guards)
    rules: list[object] = [
        guard.description for guard in dict.fromkeys(guards) if guard in machines.added and guard.is_rule
    ]
    for stage in (stage for stage in machines.stages.values() if needs_all and not stage.is_built_in):
        rule = f"`{stage.command}` passes" if stage.command else stage.prompt or "A person approves the work"
        rules.append(present(rule=clip(rule, STAGE_ROOM), only_for_paths=stage.paths, only_for_lanes=stage.lanes))
    return block("rules_of_this_repository", rules, "This repository has rules of its own, which fsm enforces:")
