"""Putting the user's own guards into the tables, by the names of events."""

from collections.abc import Iterable, Mapping, Sequence

from attrs import evolve

from fsm.errors import InputError
from fsm.protocol.events import Cancel, Prove, Rebase, Select
from fsm.protocol.rows import Row
from fsm.protocol.step import GUARD_FAILED, Guard

Guards = Mapping[str, Iterable[Guard]]
Rows = tuple[Row, ...]
RUN, SLICE = "run", "slice"
# Each is on both machines. Selecting is one step, and a slice's `cancel` is another act than the run's.
ONE_MACHINE = {Select.name: SLICE, Cancel.name: RUN}


def listed_guards(guards: object, source: str = "guards") -> dict[str, tuple[Guard, ...]]:
    if not isinstance(guards, Mapping):
        raise InputError(f'{source}: must map events to lists of guards, as in {{"prove": [my_guard]}}')
    found = {}
    for name, given in guards.items():
        found[str(name)] = tuple(given) if isinstance(given, Iterable) else (given,)
        if wrong := [one for one in found[str(name)] if not isinstance(one, Guard)]:
            what = getattr(wrong[0], "__name__", wrong[0])
            raise InputError(f"{source}: {name}: {what!r:.80} is not a guard. Decorate it with `@fsm.guard(...)`.")
    return found


def _places(name: str, triggers: Mapping[str, set[str]]) -> list[tuple[str, str]]:
    """The machines and triggers that a name stands for."""
    machine, _, event = name.rpartition(".")
    wanted = machine or ONE_MACHINE.get(event)
    if places := [(one, event) for one, known in triggers.items() if event in known and wanted in (None, one)]:
        # The merge queue proves the work again, and that is the proof of what lands.
        return [*places, (SLICE, Rebase.name)] if event == Prove.name else places
    events = ", ".join(sorted(triggers.get(machine) or triggers[RUN] | triggers[SLICE]))
    whose = f"the {machine}'s" if machine in triggers else "the"
    raise InputError(
        f"guards: {name!r} is not one of {whose} events, so it could never fire. "
        f"They are: {events}. Before one may stand `{RUN}.` or `{SLICE}.`"
    )


def with_guards(workflow: Sequence[Row], slices: Sequence[Row], guards: Mapping[str, Sequence[Guard]]) -> list[Rows]:
    """Every row of an event gets its guards, so no way around them is left."""
    tables = {RUN: workflow, SLICE: slices}
    triggers = {machine: {row.trigger for row in rows} for machine, rows in tables.items()}
    taken = {GUARD_FAILED, *(guard.code for rows in tables.values() for row in rows for guard in row.guards)}
    added: dict[tuple[str, str], dict[Guard, None]] = {}
    for name, given in guards.items():
        if clash := [guard.code for guard in given if guard.code in taken]:
            raise InputError(f"guards: {name}: the code {clash[0]!r} is one of fsm's own. Choose another.")
        for place in _places(name, triggers):
            added.setdefault(place, {}).update(dict.fromkeys(given))
    return [
        tuple(evolve(row, guards=(*row.guards, *added.get((machine, row.trigger), ()))) for row in rows)
        for machine, rows in tables.items()
    ]
