"""Pictures in Graphviz's DOT language."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape

from fsm.diagrams.chart import Node
from fsm.diagrams.labels import Line, printable
from fsm.diagrams.picture import Arrow, Picture
from fsm.diagrams.style import COLOURS, EDGE, FAINT, FRAME, INK, SHADES, STAMP, TONES, ids_of, tone_of

FONT = 'fontname="Arial,Liberation Sans,Helvetica,sans-serif"'  # all three have the same widths
SETTINGS = (
    f'graph [{FONT}, fontcolor="{INK}", labeljust=l]',
    "graph [compound=true, newrank=true, pad=0.1, nodesep=0.2, ranksep=0.1]",
    f'node [{FONT}, fontsize=12, fontcolor="{INK}", shape=box, style="rounded,filled", height=0.3, margin="0.08,0.02"]',
    f'edge [{FONT}, fontsize=11, color="{EDGE}", arrowsize=0.7, arrowhead=vee, arrowtail=vee]',
)
MARK = f'label="", style=filled, color="{INK}", fillcolor="{INK}", height=0.14, width=0.14, fixedsize=true'
LONG_NOTES = 30  # lines
BREAK = '<br align="left"/>'
GAP = '<td width="3"></td>'  # between an arrow and its label


def _text(text: str) -> str:
    """Graphviz would replace a backslash and a letter by a name."""
    return escape(text, quote=False).replace("\\", "\\\\")


def _lines(lines: Iterable[Line]) -> str:
    return "".join(f'<font color="{COLOURS[kind]}">{_text(text)}</font>{BREAK}' for kind, text in lines)


def _table(*rows: str) -> str:
    return f'<<table border="0" cellspacing="0" cellpadding="1">{"".join(f"<tr>{row}</tr>" for row in rows)}</table>>'


def _indented(lines: Iterable[str]) -> Iterator[str]:
    return (f"  {line}" for line in lines)


def _state(picture: Picture, node: Node) -> str:
    inside = picture.inside[node.name]
    role = f'<font point-size="11" color="{FAINT}">  {node.role}</font>' if node.role else ""
    rows = [f"<td><b>{_text(printable(node.name))}</b>{role}</td>"]
    rows += [f'<td align="left" border="1" sides="t"><font point-size="11">{_lines(inside)}</font></td>'] * bool(inside)
    tone = tone_of(node, inside)
    settings = [f"label={_table(*rows)}", 'fillcolor="{}", color="{}"'.format(*TONES[tone])]
    settings += ["width=1" if node.is_aside or node.is_final else "width=2.1"]
    settings += [f"group={picture.name}"] * (not node.is_aside)  # keeps the main way straight
    settings += ["penwidth=2.5"] * (tone == "live")
    return ", ".join(settings)


def _nodes(picture: Picture, whole: Node, ids: dict[str, str], depth: int = 0) -> Iterator[str]:
    for node in whole.children:
        if node.children:
            look = f'style="rounded,filled", color="{FRAME}", fillcolor="{SHADES[depth % 2]}"'
            yield f"subgraph cluster_{ids[node.name]} {{"
            yield f"  graph [label=<<i>{node.name}</i>>, fontsize=12, {look}]"
            yield from _indented(_nodes(picture, node, ids, depth + 1))
            yield "}"
        else:
            yield f"{ids[node.name]} [{_state(picture, node)}]"


def _arrow(arrow: Arrow, order: Sequence[str], ids: dict[str, str]) -> str:
    """The states run down the page in order, so an arrow that leads back is given upside down."""
    end = order.index(arrow.target.name)
    start = min(map(order.index, arrow.source.states), key=lambda index: abs(index - end))
    settings = ["label=" + _table(f"{GAP}<td>{_lines(arrow.label)}</td>{GAP}")]
    if arrow.source.children:
        settings.append(f"{'ltail' if start < end else 'lhead'}=cluster_{ids[arrow.source.name]}")
    if start > end:
        settings.append("dir=back")
    if arrow.is_main:
        settings.append(f'weight=10, color="{INK}", penwidth=1.5')
    upper, lower = (ids[order[index]] for index in sorted((start, end)))
    return f"{upper} -> {lower} [{', '.join(settings)}]"


def _machine(picture: Picture) -> Iterator[str]:
    root, ids = picture.root, ids_of(picture)
    title, start, end = (f"{part}_{picture.name}" for part in ("title", "start", "end"))
    first, *others = (ids[node.name] for node in root.walk() if node.is_final)
    # No cluster holds the whole: in one, Graphviz bends the main way.
    yield f'{title} [label=<<b>{root.name}</b>>, fontsize=16, shape=plain, style="", height=0]'
    yield f"{start} [shape=circle, {MARK}]"
    yield f"{end} [shape=doublecircle, {MARK}]"
    yield from _nodes(picture, root, ids)
    yield f"{title} -> {ids[root.states[0]]} [style=invis]"
    yield f"{{rank=same; {start} -> {ids[root.states[0]]}}}"
    yield f"{{rank=same; {first} -> {end}; {end} -> {{{' '.join(others)}}} [dir=back]}}"
    yield from (_arrow(arrow, root.states, ids) for arrow in picture.arrows)


def _notes(notes: Mapping[str, Sequence[Line]]) -> str:
    """In two columns, if they are long."""
    total, written = sum(len(lines) + 2 for lines in notes.values()), 0
    columns: dict[bool, str] = {}
    for heading, lines in notes.items():
        is_second = total > LONG_NOTES and written + len(lines) / 2 > total / 2
        text = f" {BREAK}<b>{_text(printable(heading))}</b>{BREAK}{_lines(lines)}"
        columns[is_second] = columns.get(is_second, "") + text
        written += len(lines) + 2
    return _table(
        '<td width="20"></td>'.join(f'<td align="left" valign="top">{text}</td>' for text in columns.values())
    )


def as_dot(pictures: Sequence[Picture]) -> str:
    lines = [*SETTINGS, *(line for picture in pictures for line in _machine(picture))]
    if notes := {heading: text for picture in pictures for heading, text in picture.notes.items()}:
        lines.append(f"graph [label={_notes(notes)}, fontsize=11]")
    return "\n".join((f"// {STAMP}", "digraph fsm {", *_indented(lines), "}", ""))
