"""The picture for a README: both machines, without their detours and built-in guards."""

from collections.abc import Iterator

from fsm.diagrams.chart import Chart, Transition
from fsm.diagrams.labels import Line, bracketed, lines
from fsm.diagrams.picture import Marks, Picture, arrow_sources, picture_of
from fsm.protocol.states import SLICES_MOVE
from fsm.protocol.step import Guard

# Events that the overview leaves out. Any other, such as a new one, is drawn.
DETOURS = (
    *("refuse", "exhaust", "lose", "stale", "rescaffold", "rebrief", "withdraw", "put_back", "import_done"),
    *("wake", "rest", "do", "draft_contract"),  # of runs that are no mission
)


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
        for node in arrow_sources(root, one)[0]:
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
    said = (f"{', '.join(events)} {bracketed(guard)}" for guard, events in others.items())
    return picture_of(chart, shown, marks), [line for text in said for line in lines("added", text)]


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
