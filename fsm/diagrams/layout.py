"""Where a chart's boxes, wires and labels go.

The boxes stand in one column. Every edge leaves its box on a line of its own, which carries the label, so no two
labels can overlap whatever the table holds. Edges that lead down run on the right, and those that lead up on the left.
"""

from typing import NamedTuple

from fsm.diagrams.chart import Box, Chart, Edge, wrapped

CHARACTER = 7.3  # the width of one, in a 12px monospaced font
LINE = 15
LABEL_WIDTH = 44  # characters
NAME_WIDTH = 18
HALF_BOX = 80
LANE = 16
LEFT, RIGHT = -1, 1

Point = tuple[int, int]


class Frame(NamedTuple):
    box: Box
    top: int
    height: int
    lines: list[str]


class Wire(NamedTuple):
    edge: Edge
    kind: str  # next, down, up or stay
    points: list[Point]
    label_at: Point  # the first line's baseline, at the end nearest to the box
    signpost_at: Point | None = None


class Layout(NamedTuple):
    """The column's middle is at x = 0."""

    frames: list[Frame]
    wires: list[Wire]
    left: int
    right: int
    bottom: int


def _height(edge: Edge) -> int:
    return LINE * len(edge.label(LABEL_WIDTH)) + 9


def signpost(edge: Edge) -> str:
    """Stands where a wire turns, so that the eye need not follow it."""
    return f"to {edge.target}"


def _width(edge: Edge, after_last_line: str = "") -> int:
    lengths = [len(line) for _, line in edge.label(LABEL_WIDTH)]
    return round(CHARACTER * max(*lengths, lengths[-1] + len(after_last_line) + 2))


def _lanes(spans: dict[str, list[int]]) -> dict[str, int]:
    """One lane for all wires to a target. Short ones lie inside, which spares crossings."""
    lanes: dict[str, int] = {}
    for name, span in sorted(spans.items(), key=lambda item: max(item[1]) - min(item[1])):
        beside = [other for other in lanes if min(spans[other]) <= max(span) and min(span) <= max(spans[other])]
        lanes[name] = 1 + max((lanes[other] for other in beside), default=0)
    return lanes


def lay_out(chart: Chart, top: int) -> Layout:
    order = {box.name: index for index, box in enumerate(chart.boxes)}

    def rise(edge: Edge) -> int:
        return order[edge.target] - order[edge.source] if edge.target else 0

    # The main path goes straight down. Of several edges to the next box, the last is the one with no condition.
    straight = {edge.source: edge for edge in chart.edges if rise(edge) == 1}
    around = [edge for edge in chart.edges if edge is not straight.get(edge.source)]
    frames, wires, y = [], [], top
    exits: dict[int, list[tuple[Edge, int]]] = {LEFT: [], RIGHT: []}
    entries: dict[tuple[str | None, int], int] = {}
    for box in chart.boxes:
        leaving = sorted((edge for edge in around if edge.source == box.name), key=rise, reverse=True)
        arriving = [rise(edge) for edge in around if edge.target == box.name]
        used = {LEFT: y + 4, RIGHT: y + 4}
        for side, is_entered in ((LEFT, any(n < 0 for n in arriving)), (RIGHT, any(n > 0 for n in arriving))):
            if is_entered:
                entries[box.name, side] = y + 12
                used[side] += 12
        for edge in leaving:
            if rise(edge):
                side = RIGHT if rise(edge) > 0 else LEFT
                used[side] += _height(edge)
                exits[side].append((edge, used[side] - 4))
        for edge in leaving:
            if not rise(edge):
                side = min(used, key=lambda side: used[side])
                near, far, at = side * HALF_BOX, side * (HALF_BOX + 20), used[side] + 7
                points = [(near, at), (far, at), (far, at + 12), (near, at + 12)]
                wires.append(Wire(edge, "stay", points, (far + side * 8, at + 10)))
                used[side] += _height(edge)
        lines = wrapped(box.name, NAME_WIDTH)
        height = max(LINE * (len(lines) + (not box.is_group)) + 12, max(used.values()) - y + 6)  # a line for its role
        frames.append(Frame(box, y, height, lines))
        y += height
        onward = straight.get(box.name)
        gap = _height(onward) + 6 if onward else 14
        if onward:
            wires.append(Wire(onward, "next", [(0, y), (0, y + gap)], (10, y + 19)))
        y += gap

    reach = {}
    for side, kind in ((LEFT, "up"), (RIGHT, "down")):
        labels = [HALF_BOX + 14 + _width(edge, signpost(edge)) for edge, _ in exits[side]]
        labels += [abs(wire.label_at[0]) + _width(wire.edge) for wire in wires if wire.label_at[0] * side > 0]
        clear = max(labels, default=HALF_BOX)
        spans: dict[str, list[int]] = {}
        for edge, at in exits[side]:
            spans.setdefault(str(edge.target), [entries[edge.target, side]]).append(at)
        lanes = _lanes(spans)
        for edge, at in exits[side]:
            near, far = side * HALF_BOX, side * (clear + LANE * lanes[str(edge.target)])
            end = entries[edge.target, side]
            label_at = (near + side * 12, at - _height(edge) + 19)
            points = [(near, at), (far, at), (far, end), (near, end)]
            wires.append(Wire(edge, kind, points, label_at, (side * (clear + 8), at - 5)))
        reach[side] = side * (clear + LANE * max(lanes.values(), default=0))
    return Layout(frames, wires, reach[LEFT], reach[RIGHT], y)
