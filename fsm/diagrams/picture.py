"""What a diagram shows and says. The formats only spell it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from textwrap import wrap
from typing import Literal, NamedTuple

from fsm.diagrams.chart import Chart, Node, Transition
from fsm.masking import mask
from fsm.protocol.guards.sets import GUARD_SETS
from fsm.protocol.stages import Stage
from fsm.protocol.states import SLICES_MOVE
from fsm.protocol.step import Guard

WIDTH = 44  # characters in a label's line
ARROW_WIDTH = 36
NOTE_WIDTH = 76
# Events that the overview leaves out. Any other, such as a new one, is drawn.
DETOURS = ("refuse", "exhaust", "lose", "stale", "rescaffold", "withdraw", "put_back", "import_done", "wake", "rest")
KEY = (
    "In event [condition], the condition picks the transition. The [guards] below it must then all hold, or the step "
    "is refused. Events that are listed inside a state, or under While, leave the state as it is."
)
Kind = Literal["event", "guards", "added", "live"]


class Line(NamedTuple):
    kind: Kind
    text: str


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


def printable(text: str) -> str:
    """On one line, with no secret and nothing that XML forbids."""
    return "".join(letter if letter.isprintable() else "\ufffd" for letter in " ".join(mask(text).split()))


def lines(kind: Kind, text: str, width: int = WIDTH, most: int | None = None) -> list[Line]:
    text = printable(text)
    if most == 1 and len(text) > width:  # by the letter, or one long word would leave nothing
        return [Line(kind, f"{text[: width - 1]}…")]
    return [Line(kind, part) for part in wrap(text, width, break_on_hyphens=False, max_lines=most, placeholder="…")]


def _words(name: str) -> str:
    return name.replace("_", " ")


def _demands(guards: Sequence[Guard], but: str = "") -> str:
    """What must hold. A guard's code would say the opposite, since it names the refusal."""
    names = {guard: _words(guard.check.__name__) for guard in guards}
    left = set(guards)
    for name, members in sorted(GUARD_SETS.items(), key=lambda item: -len(item[1])):
        if name != but and left.issuperset(members):
            left.difference_update(members)
            names |= dict.fromkeys(members, name.upper())
    return ", ".join(dict.fromkeys(names.values()))


def _trigger(transition: Transition) -> str:
    return transition.event + (f" [{_words(transition.condition)}]" if transition.condition else "")


def _bracketed(guard: Guard) -> str:
    return f"[{guard.description.removesuffix('.')}]"


def _added(guards: Iterable[Guard], width: int = WIDTH) -> Iterator[Line]:
    for guard in dict.fromkeys(guards):
        yield from lines("added", _bracketed(guard), width)


def _label(transition: Transition, width: int = WIDTH) -> list[Line]:
    guards = lines("guards", f"[{_demands(transition.guards)}]", width) if transition.guards else []
    return [*lines("event", _trigger(transition), width), *guards, *_added(transition.added, width)]


def _about(stage: Stage | None) -> list[Line]:
    if stage is None:
        return []
    scope = [*stage.paths, *(f"lane {lane}" for lane in stage.lanes)]
    command = lines("added", f"$ {stage.command}", most=1) if stage.command else []
    return command + (lines("added", f"only for {' or '.join(scope)}", most=2) if scope else [])


def _place(root: Node, states: Sequence[str]) -> str:
    return " or ".join("in any state" if node is root else node.name for node in root.cover(states))


def _sources(root: Node, transition: Transition) -> tuple[list[Node], list[Node]]:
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


def _picture(chart: Chart, transitions: Sequence[Transition], marks: Marks) -> Picture:
    root = chart.root
    nodes = {node.name: node for node in root.walk()}
    inside = {name: _about(nodes[name].stage) for name in root.states}
    notes: dict[str, list[Line]] = {}
    labels: dict[tuple[str, str], list[Line]] = {}
    for one in transitions:
        if one.target:
            drawn, others = _sources(root, one)
            also = (
                lines("guards", f"also from {', '.join(node.name for node in others)}", ARROW_WIDTH) if others else []
            )
            for source in drawn:
                labels.setdefault((source.name, one.target), []).extend([*_label(one, ARROW_WIDTH), *also])
        elif len(one.sources) == 1:
            inside[one.sources[0]] += _label(one)
        else:
            text = _trigger(one) + (f" [{_demands(one.guards)}]" if one.guards else "")
            note = notes.setdefault(f"While {_place(root, one.sources)}", [])
            note += [*lines("event", text, NOTE_WIDTH), *_added(one.added, NOTE_WIDTH)]
    for name in inside:
        inside[name] += marks.get(name, ())
    main = set(pairwise(state for state in root.states if not nodes[state].is_aside))
    arrows = (Arrow(nodes[a], nodes[b], tuple(label), (a, b) in main) for (a, b), label in labels.items())
    return Picture(chart.name, root, tuple(arrows), inside, notes)


def _main_moves(chart: Chart) -> Iterator[Transition]:
    root = chart.root
    aside = {node.name for node in root.walk() if node.is_aside}
    moves = [one for one in chart.transitions if one.target and one.event not in DETOURS]
    last = {(one.sources, one.event): one for one in moves}
    wholes = [(node, one.target) for one in moves for node in root.cover(one.sources) if node.children]
    for one in moves:
        if one.sources[0] in aside:
            if one is last[one.sources, one.event]:  # one way back is enough
                yield one._replace(condition="")
            continue
        for node in _sources(root, one)[0]:
            # It joins the arrow of a composite state around it that leads to the same place.
            around = (whole for whole, target in wholes if target == one.target and node in whole.walk())
            source = next(around, node)
            if source.children or one.target not in aside:
                yield one._replace(sources=source.states)


def _outline(chart: Chart, marks: Marks) -> tuple[Picture, list[Line]]:
    """With it, the repository's guards that stand on none of its arrows."""
    shown = [one._replace(guards=()) for one in _main_moves(chart)]
    drawn = {(one.event, guard) for one in shown for guard in one.added}
    others: dict[Guard, dict[str, None]] = {}
    for one in chart.transitions:
        for guard in one.added:
            if (one.event, guard) not in drawn:
                others.setdefault(guard, {})[one.event] = None
    said = (f"{', '.join(events)} {_bracketed(guard)}" for guard, events in others.items())
    return _picture(chart, shown, marks), [line for text in said for line in lines("added", text)]


def overview(run: tuple[Chart, Marks], item: tuple[Chart, Marks]) -> list[Picture]:
    """The main moves of both machines, and all that the repository added. The notes go under the shorter one."""
    (first, on_run), (second, on_slice) = _outline(*run), _outline(*item)
    key = f"Main moves only. Slices move while the run is in {' or '.join(SLICES_MOVE)}."
    notes = {
        "Other guards on the run": on_run,
        "Other guards on a slice": on_slice,
        "Key": lines("guards", key),
    }
    return [first._replace(notes={heading: text for heading, text in notes.items() if text}), second]


def in_full(chart: Chart, marks: Marks) -> Picture:
    """Every row, with all of its guards."""
    picture = _picture(chart, chart.transitions, marks)
    sets = [
        line
        for name, members in GUARD_SETS.items()
        if any(set(members) <= set(one.guards) for one in chart.transitions)
        for line in lines("guards", f"{name.upper()}: {_demands(members, but=name)}", NOTE_WIDTH)
    ]
    added = dict.fromkeys(guard for one in chart.transitions for guard in one.added)
    codes = [line for guard in added for line in lines("added", f"{guard.code}: {guard.description}", NOTE_WIDTH)]
    legend = {"Sets of guards": sets, "This repository's guards": codes, "Key": lines("guards", KEY, NOTE_WIDTH)}
    return picture._replace(notes={**picture.notes, **{heading: text for heading, text in legend.items() if text}})
