"""A chart as SVG. Colours are attributes, so a page that embeds it can restyle it by class."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from fsm.diagrams.chart import NOTATION, Chart, wrapped
from fsm.diagrams.layout import CHARACTER, HALF_BOX, LABEL_WIDTH, LINE, Frame, Point, Wire, lay_out, signpost

MARGIN = 20
CORNER = 6
INK, FAINT = "#1c2430", "#5b6675"
WIRES = {"next": INK, "down": "#2563b8", "up": "#b45f06", "stay": FAINT}
LABELS = {"event": INK, "guards": "#8a2c73", "moves": FAINT}
FONT = "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace"
READING = "Start at the top. Blue edges lead down, orange ones up. A dashed box stands for several states."
LOOPS = "A grey loop leaves the state as it is."


def _add(parent: Element, tag: str, text: str | None = None, **attributes: object) -> Element:
    names = {name.rstrip("_").replace("_", "-"): str(value) for name, value in attributes.items()}
    element = SubElement(parent, tag, names)
    element.text = text
    return element


def _towards(start: Point, end: Point, distance: int) -> Point:
    x, y = (a + distance * ((b > a) - (b < a)) for a, b in zip(start, end, strict=True))
    return x, y


def _rounded(points: list[Point]) -> str:
    steps = ["M{} {}".format(*points[0])]
    for before, corner, after in zip(points, points[1:], points[2:], strict=False):
        bend = (*_towards(corner, before, CORNER), *corner, *_towards(corner, after, CORNER))
        steps.append("L{} {}Q{} {} {} {}".format(*bend))
    return "".join(steps) + "L{} {}".format(*_towards(points[-1], points[-2], CORNER))


def _draw_wire(svg: Element, wire: Wire) -> None:
    group, colour = _add(svg, "g", class_=f"edge {wire.kind}"), WIRES[wire.kind]
    _add(group, "title", f"{wire.edge.source} → {wire.edge.target or wire.edge.source}")
    _add(group, "path", d=_rounded(wire.points), fill="none", stroke=colour, stroke_width=1 + (wire.kind == "next"))
    tip = wire.points[-1]
    x, y = _towards(tip, wire.points[-2], 9)
    dx, dy = (4, 0) if x == tip[0] else (0, 4)
    _add(group, "polygon", points=f"{tip[0]},{tip[1]} {x + dx},{y + dy} {x - dx},{y - dy}", fill=colour)
    if wire.signpost_at:
        x, y = wire.signpost_at
        anchor = "start" if x < 0 else "end"
        _add(group, "text", signpost(wire.edge), x=x, y=y, class_="signpost", fill=colour, text_anchor=anchor)
    x, y = wire.label_at
    for number, (kind, line) in enumerate(wire.edge.label(LABEL_WIDTH)):
        anchor = "end" if x < 0 else "start"
        _add(group, "text", line, x=x, y=y + number * LINE, class_=kind, fill=LABELS[kind], text_anchor=anchor)


def _draw_frame(svg: Element, frame: Frame) -> None:
    box = frame.box
    group = _add(svg, "g", class_="group" if box.is_group else "state", data_name=box.name, text_anchor="middle")
    look = {"fill": "#fff", "stroke_dasharray": "5 4"} if box.is_group else {"fill": "#eef2f8"}
    place = {"x": -HALF_BOX, "y": frame.top, "width": 2 * HALF_BOX, "height": frame.height}
    _add(group, "rect", None, **place, rx=8, stroke=FAINT, **look)
    y = frame.top + (frame.height - LINE * (len(frame.lines) + bool(box.role))) // 2 + 11
    for number, line in enumerate(frame.lines):
        _add(group, "text", line, y=y + number * LINE, fill=INK, font_size=13, font_weight="bold")
    if box.role:
        _add(group, "text", box.role, y=y + len(frame.lines) * LINE, class_="role", fill=FAINT)


def _draw_prose(svg: Element, paragraphs: list[tuple[str, str]], left: int, right: int, y: int) -> int:
    """Each paragraph is a term, which may be empty, and its text. Returns where they end."""
    for term, text in paragraphs:
        x = left + 120 * bool(term)
        if term:
            _add(svg, "text", term, x=left, y=y, class_="guards", fill=LABELS["guards"], font_weight="bold")
        for line in wrapped(text, int((right - x) / CHARACTER)):
            _add(svg, "text", line, x=x, y=y, class_="prose", fill=FAINT)
            y += LINE
        y += 5
    return y


def _draw_chart(svg: Element, chart: Chart, x: int) -> Point:
    """From `x` to the right. Returns its bottom right corner."""
    layout = lay_out(chart, top=0)
    left, right = layout.left, layout.right
    whole = _add(svg, "g", data_chart=chart.name, transform=f"translate({x - left} 0)")
    _add(whole, "text", chart.title, x=left, y=MARGIN + 14, fill=INK, font_size=18, font_weight="bold")
    has_guards = any(edge.guards for edge in chart.edges)
    preface = [chart.note, f"{READING} {LOOPS}", NOTATION] if has_guards else [chart.note, READING]
    top = _draw_prose(whole, [("", text) for text in preface], left, right, MARGIN + 38)
    drawing = _add(whole, "g", transform=f"translate(0 {top})")
    for wire in layout.wires:
        _draw_wire(drawing, wire)
    for frame in layout.frames:
        _draw_frame(drawing, frame)
    legend = [(name, ", ".join(members)) for name, members in chart.legend.items()]
    return x + right - left, _draw_prose(whole, legend, left, right, top + layout.bottom + MARGIN)


def as_svg(*charts: Chart) -> str:
    """Side by side."""
    svg = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "font-family": FONT, "font-size": "12"})
    _add(svg, "title", ". ".join(chart.title for chart in charts))
    _add(svg, "desc", "Generated by `fsm diagram`: do not edit.")
    paper = _add(svg, "rect", class_="paper", fill="#fff")
    width = height = 0
    for chart in charts:
        right, bottom = _draw_chart(svg, chart, width + MARGIN)
        width, height = right + MARGIN, max(height, bottom)
    size = {"width": str(width), "height": str(height)}
    svg.attrib |= size | {"viewBox": f"0 0 {width} {height}"}
    paper.attrib |= size
    indent(svg, " ")
    return tostring(svg, encoding="unicode") + "\n"
