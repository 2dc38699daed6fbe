"""A table's rows as boxes and labelled edges, before any format or geometry."""

from collections.abc import Iterable, Mapping, Sequence
from textwrap import wrap
from typing import NamedTuple

from fsm.protocol.guards.sets import GUARD_SETS
from fsm.protocol.machines import Machines
from fsm.protocol.rows import Row
from fsm.protocol.states import IN_FLIGHT, ROLE_OF_STATE, RUN_STATES, RUNNING, SLICES_MOVE
from fsm.protocol.step import Guard

MOST_REPEATS = 4  # a row with more sources is drawn once, from a box that stands for them all
NOTATION = (
    "Of an event's edges, the first in the table whose `when` holds is taken. Its guards must then all pass: "
    "[brackets] list them by the code with which they refuse. A name in capitals is a set of guards."
)


class Box(NamedTuple):
    name: str
    role: str = ""
    is_group: bool = False


class Edge(NamedTuple):
    source: str
    target: str | None  # None stays in the state
    event: str
    when: str = ""
    guards: tuple[str, ...] = ()
    moves: tuple[str, ...] = ()  # events of the slice machine, whose guards count too

    def label(self, width: int) -> list[tuple[str, str]]:
        """Its lines, each with its kind: event, guards or moves."""
        parts = {
            "event": f"{self.event} when {self.when}" if self.when else self.event,
            "guards": f"[{', '.join(self.guards)}]" if self.guards else "",
            "moves": f"+ slice event {', '.join(self.moves)}" if self.moves else "",
        }
        return [(kind, line) for kind, text in parts.items() for line in wrapped(text, width)]


class Chart(NamedTuple):
    name: str
    title: str
    note: str  # how it bears on the other machine
    boxes: tuple[Box, ...]  # the first is where the machine starts
    edges: tuple[Edge, ...] = ()
    legend: Mapping[str, tuple[str, ...]] = {}

    def outline(self) -> "Chart":
        """One edge for each pair of boxes, named by its events alone."""
        events: dict[tuple[str, str], dict[str, None]] = {}
        for edge in self.edges:
            if edge.target:
                events.setdefault((edge.source, edge.target), {})[edge.event] = None
        joined = {name for pair in events for name in pair}
        return self._replace(
            boxes=tuple(box for box in self.boxes if box.name in joined or not box.is_group),
            edges=tuple(Edge(source, target, ", ".join(names)) for (source, target), names in events.items()),
            legend={term: states for term, states in self.legend.items() if any(term in name for name in joined)},
        )


def wrapped(text: str, width: int) -> list[str]:
    return wrap(text, width, break_on_hyphens=False)


def _named(guards: Sequence[Guard], but: str = "") -> tuple[str, ...]:
    """Codes, with every whole set among them replaced by its name."""
    names = {guard: guard.code for guard in guards}
    left = set(guards)
    for name, members in sorted(GUARD_SETS.items(), key=lambda item: -len(item[1])):
        if name != but and left.issuperset(members):
            left.difference_update(members)
            names |= dict.fromkeys(members, name.upper())
    return tuple(dict.fromkeys(names.values()))


def _either(states: Iterable[str]) -> str:
    *others, last = states
    return f"{', '.join(others)} or {last}" if others else str(last)


def _describe(states: Sequence[str], families: Mapping[str, Sequence[str]]) -> str:
    """The shortest way to say exactly these states."""
    ways = [_either(states)]
    for name, family in families.items():
        if set(states) <= set(family):
            left_out = [state for state in family if state not in states]
            ways.append(f"{name} but {_either(left_out)}" if left_out else name)
    return min(ways, key=len)


def _edges(rows: Sequence[Row], families: Mapping[str, Sequence[str]]) -> Iterable[Edge]:
    for row in rows:
        when = getattr(row.when, "__name__", "a condition holds") if row.when else ""
        moves = tuple(move for move in row.moves if isinstance(move, str))
        target = str(row.target) if row.target else None
        is_grouped = len(row.sources) > MOST_REPEATS or not target
        for source in [_describe(row.sources, families)] if is_grouped else map(str, row.sources):
            yield Edge(source, target, row.trigger, when, _named(row.guards), moves)


def _filled(chart: Chart, rows: Sequence[Row], family: str, members: Sequence[str]) -> Chart:
    """A chart of states, with the rows added. `family` is a name for several of the states."""
    states = [box.name for box in chart.boxes]
    edges = tuple(_edges(rows, {f"any {family}": members, "any state": states}))
    names = {edge.source for edge in edges}.difference(states)
    groups = [Box(name, is_group=True) for name in sorted(names, key=lambda name: (family not in name, name))]
    legend = {family: tuple(map(str, members))} | {
        name.upper(): _named(guards, but=name)
        for name, guards in GUARD_SETS.items()
        if any(set(guards) <= set(row.guards) for row in rows)
    }
    return chart._replace(boxes=(*chart.boxes, *groups), edges=edges, legend=legend)


def workflow_chart(machines: Machines) -> Chart:
    boxes = tuple(Box(str(state), ROLE_OF_STATE.get(state, "")) for state in RUN_STATES)
    note = f"Its slices go forward while it is in {_either(SLICES_MOVE)}."
    return _filled(Chart("workflow", "The run", note, boxes), machines.workflow, "running state", RUNNING)


def slice_chart(machines: Machines) -> Chart:
    stages = machines.stages
    boxes = tuple(Box(name, stages[name].role if name in stages else "") for name in machines.slice_states)
    in_flight = [name for name in machines.slice_states if name in stages or name in IN_FLIGHT]
    note = "Several can be in flight at once, each in a state of its own."
    return _filled(Chart("slice", "A slice", note, boxes), machines.slices, "state in flight", in_flight)
