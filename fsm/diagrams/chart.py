"""A table's rows as boxes and labelled edges, before any format or geometry."""

from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from textwrap import wrap
from typing import NamedTuple

from fsm.protocol.machines import Machines
from fsm.protocol.rows import Row
from fsm.protocol.states import WORKING, RunState, SliceState, next_role
from fsm.protocol.step import Guard
from fsm.protocol.tables import GUARD_SETS

MOST_REPEATS = 3  # a row with more sources is drawn once, from a box that stands for them all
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
    title: str
    boxes: tuple[Box, ...]  # the first is where the machine starts
    edges: tuple[Edge, ...]
    legend: Mapping[str, tuple[str, ...]]

    def outline(self) -> "Chart":
        """One edge for each pair of boxes, named by its events alone."""
        events: dict[tuple[str, str], dict[str, None]] = {}
        for edge in self.edges:
            if edge.target:
                events.setdefault((edge.source, edge.target), {})[edge.event] = None
        joined = {name for pair in events for name in pair}
        return Chart(
            self.title,
            tuple(box for box in self.boxes if box.name in joined or not box.is_group),
            tuple(Edge(source, target, ", ".join(names)) for (source, target), names in events.items()),
            {},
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


def _either(states: Iterable[StrEnum]) -> str:
    *others, last = states
    return f"{', '.join(others)} or {last}" if others else str(last)


def _describe(states: Sequence[StrEnum], families: Mapping[str, Sequence[StrEnum]]) -> str:
    """The shortest way to say exactly these states."""
    ways = [_either(states)]
    for name, family in families.items():
        if set(states) <= set(family):
            left_out = [state for state in family if state not in states]
            ways.append(f"{name} but {_either(left_out)}" if left_out else name)
    return min(ways, key=len)


def _edges(rows: Sequence[Row], families: Mapping[str, Sequence[StrEnum]]) -> Iterable[Edge]:
    alike: dict[tuple[tuple[StrEnum, ...], Edge], list[StrEnum | None]] = {}
    for row in rows:
        when = getattr(row.when, "__name__", "a condition holds") if row.when else ""
        moves = tuple(move for move in row.moves if isinstance(move, str))
        edge = Edge("", None, row.trigger, when, _named(row.guards), moves)
        alike.setdefault((row.sources, edge), []).append(row.target)
    for (states, edge), ends in alike.items():
        targets: list[str | None] = [end.value if end else None for end in ends]
        if len(ends) > MOST_REPEATS and all(ends):
            targets = [_describe([end for end in ends if end], families)]
        is_grouped = len(states) > MOST_REPEATS or targets == [None]
        for source in [_describe(states, families)] if is_grouped else [state.value for state in states]:
            yield from (edge._replace(source=source, target=target) for target in targets)


def _chart(title: str, states: list[Box], rows: Sequence[Row], families: Mapping[str, Sequence[StrEnum]]) -> Chart:
    edges = tuple(_edges(rows, families))
    names = {name for edge in edges for name in (edge.source, edge.target) if name} - {box.name for box in states}
    groups = [Box(name, is_group=True) for name in sorted(names, key=lambda name: ("working" not in name, name))]
    legend = {
        name.upper(): _named(members, but=name)
        for name, members in GUARD_SETS.items()
        if any(set(members) <= set(row.guards) for row in rows)
    }
    return Chart(title, (*states, *groups), edges, legend)


def workflow_chart(machines: Machines) -> Chart:
    states = [
        Box(state.value, next_role(state, has_brief=False, has_proposal=False, gate_is_unattended=False) or "")
        for state in RunState
    ]
    chart = _chart("The workflow", states, machines.workflow, {"any working state": WORKING, "any state": [*RunState]})
    return chart._replace(legend={"working state": tuple(state.value for state in WORKING), **chart.legend})


def slice_chart(machines: Machines) -> Chart:
    return _chart("A slice", [Box(state.value) for state in SliceState], machines.slices, {"any state": [*SliceState]})
