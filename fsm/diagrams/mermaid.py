"""Pictures as a Mermaid state diagram."""

import re
from collections.abc import Iterable, Iterator, Sequence

from fsm.diagrams.chart import Node
from fsm.diagrams.labels import Line, printable
from fsm.diagrams.picture import Picture
from fsm.diagrams.style import FRAME, INK, SHADES, STAMP, TONES, ids_of, tone_of

SETTINGS = """\
---
config:
  themeVariables: {fontSize: 14px}
  state: {rankSpacing: 32, nodeSpacing: 20, wrappingWidth: 480}
  flowchart: {wrappingWidth: 480}
---"""
SPECIAL = re.compile(
    r"""[^\w ,.'/()\[\]…●-]
    | (?<=direction)[ ] | (?<=\[)\[  # anywhere in a line, `direction TB` and `[[fork]]` are commands
    | (?<![^\W_])_ | _(?![^\W_]) | \](?=\() | ^- | (?<=\d)[.)] | (?<=www)\.  # labels are read as Markdown
    """,
    re.IGNORECASE | re.VERBOSE,
)


def _text(text: str) -> str:
    parted = re.sub(r"(?<=\$)(?=\$)", "\u200b", text)  # even as entities, `$$` would start a formula
    return SPECIAL.sub(lambda found: f"#{ord(found[0])};", parted)


def _lines(lines: Iterable[Line]) -> str:
    return "<br>".join(_text(line.text) for line in lines)


def _indented(lines: Iterable[str]) -> Iterator[str]:
    return (f"    {line}" for line in lines)


def _composite(whole: Node, id: str, body: Iterable[str]) -> Iterator[str]:
    yield from (f'state "{whole.name}" as {id} {{', *_indented(body), "}")


def _nodes(picture: Picture, whole: Node, ids: dict[str, str]) -> Iterator[str]:
    for node in whole.children:
        id = ids[node.name]
        if node.children:
            yield from _composite(node, id, _nodes(picture, node, ids))
            continue
        yield f'state "{_text(printable(node.name))}{f" ({node.role})" if node.role else ""}" as {id}'
        if inside := picture.inside[node.name]:
            yield f"{id} : {_lines(inside)}"


def _notes(picture: Picture) -> list[str]:
    parts = (f"<b>{_text(printable(heading))}</b><br>{_lines(text)}" for heading, text in picture.notes.items())
    id = f"notes_{picture.name}"
    return [f'state "Notes" as {id}', f"{id} : {'<br>'.join(parts)}"] if picture.notes else []


def _machine(picture: Picture, notes: Sequence[str]) -> Iterator[str]:
    root, ids = picture.root, ids_of(picture)
    ends = [f"{ids[node.name]} --> [*]" for node in root.walk() if node.is_final]
    body = [*notes, f"[*] --> {ids[root.states[0]]}", *_nodes(picture, root, ids), *ends]
    yield from _composite(root, picture.name, body)
    # Outside every block, since Mermaid moves a state into the last block that names it.
    for arrow in picture.arrows:
        label = _lines(arrow.label) if arrow.is_main else _lines(arrow.label).replace(" [", "<br>[")  # or they overlap
        yield f"{ids[arrow.source.name]} --> {ids[arrow.target.name]} : {label}"


def _colours(pictures: Sequence[Picture]) -> Iterator[str]:
    members: dict[str, list[str]] = {}
    for picture in pictures:
        ids = ids_of(picture)
        for node in picture.root.walk():
            if not node.children:
                members.setdefault(tone_of(node, picture.inside[node.name]), []).append(ids[node.name])
    for tone, names in members.items():
        yield "classDef {} fill:{},stroke:{},color:{}".format(tone, *TONES[tone], INK)
        yield f"class {', '.join(names)} {tone}"
    yield f"classDef notes fill:{SHADES[0]},stroke:{FRAME},color:{INK},text-align:left"
    yield from (f"class notes_{picture.name} notes" for picture in pictures if picture.notes)


def as_mermaid(pictures: Sequence[Picture]) -> str:
    if len(pictures) == 1:  # its long notes go beside it
        lines = [*_machine(pictures[0], ()), *_notes(pictures[0])]
    else:
        lines = [line for picture in pictures for line in _machine(picture, _notes(picture))]
    return "\n".join((SETTINGS, "stateDiagram-v2", f"    %% {STAMP}", *_indented([*lines, *_colours(pictures)]), ""))
