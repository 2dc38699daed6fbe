"""What a diagram shows and says. The formats only spell it."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from fsm.diagrams.chart import Chart, Node, Transition
from fsm.diagrams.labels import ARROW_WIDTH, NOTE_WIDTH, Line, about, demands, label_of, lines, note_of
from fsm.protocol.guards.sets import GUARD_SETS

KEY = (
    "In event [condition], the condition picks the transition. The [guards] below it must then all hold, or the step "
    "is refused. Events that are listed inside a state, or under While, leave the state as it is."
)
Marks = Mapping[str, Sequence[Line]]  # what stands in each state now


class Arrow(NamedTuple):
    source: Node
    target: Node
    label: tuple[Line, ...]
    is_main: bool  # on the way from start to end


class Picture(NamedTuple):
    name: str
    root: Node
    arrows: tuple[Arrow, ...]
    inside: Mapping[str, Sequence[Line]]  # by state
    notes: Mapping[str, Sequence[Line]]  # by heading


def _place(root: Node, states: Sequence[str]) -> str:
    return " or ".join("in any state" if node is root else node.name for node in root.cover(states))


def arrow_sources(root: Node, transition: Transition) -> tuple[list[Node], list[Node]]:
    """Those that get an arrow, and those that are only named on it.

    One arrow is enough, from the largest and nearest. A short cut past the main way gets its own.
    """
    nodes, end = root.cover(transition.sources), root.states.index(transition.target)
    if len(nodes) == 1 or transition.sources == root.states[end - 2 : end]:
        return nodes, []
    best = max(
        (node for node in nodes if node.name != transition.target),
        key=lambda node: (len(node.states), not node.is_final, -abs(root.states.index(node.states[0]) - end)),
    )
    return [best], [node for node in nodes if node is not best]


def picture_of(chart: Chart, transitions: Sequence[Transition], marks: Marks) -> Picture:
    root = chart.root
    nodes = {node.name: node for node in root.walk()}
    inside = {name: about(nodes[name].stage) for name in root.states}
    notes: dict[str, list[Line]] = {}
    labels: dict[tuple[str, str], list[Line]] = {}
    for one in transitions:
        if one.target:
            drawn, others = arrow_sources(root, one)
            names = ", ".join(node.name for node in others)
            also = lines("guards", names and f"also from {names}", ARROW_WIDTH)
            for source in drawn:
                labels.setdefault((source.name, one.target), []).extend([*label_of(one, ARROW_WIDTH), *also])
        elif len(one.sources) == 1:
            inside[one.sources[0]] += label_of(one)
        else:
            notes.setdefault(f"While {_place(root, one.sources)}", []).extend(note_of(one))
    for name in inside:
        inside[name] += marks.get(name, ())
    main = set(pairwise(state for state in root.states if not nodes[state].is_aside))
    arrows = (Arrow(nodes[a], nodes[b], tuple(label), (a, b) in main) for (a, b), label in labels.items())
    return Picture(chart.name, root, tuple(arrows), inside, notes)


def in_full(chart: Chart, marks: Marks) -> Picture:
    """Every row, with all of its guards."""
    picture = picture_of(chart, chart.transitions, marks)
    sets = [
        line
        for name, members in GUARD_SETS.items()
        if any(set(members) <= set(one.guards) for one in chart.transitions)
        for line in lines("guards", f"{name.upper()}: {demands(members, but=name)}", NOTE_WIDTH)
    ]
    added = dict.fromkeys(guard for one in chart.transitions for guard in one.added)
    codes = [line for guard in added for line in lines("added", f"{guard.code}: {guard.description}", NOTE_WIDTH)]
    legend = {"Sets of guards": sets, "This repository's guards": codes, "Key": lines("guards", KEY, NOTE_WIDTH)}
    return picture._replace(notes={**picture.notes, **{heading: text for heading, text in legend.items() if text}})
