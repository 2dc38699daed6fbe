"""The words of a diagram, as short lines of plain text."""

from collections.abc import Iterable, Iterator, Sequence
from textwrap import wrap
from typing import Literal, NamedTuple

from fsm.diagrams.chart import Transition
from fsm.masking import mask
from fsm.protocol.guards.sets import GUARD_SETS
from fsm.protocol.stages import Stage
from fsm.protocol.step import Guard

WIDTH = 44  # characters in a label's line
ARROW_WIDTH = 36
NOTE_WIDTH = 76
Kind = Literal["event", "guards", "added", "live"]


class Line(NamedTuple):
    kind: Kind
    text: str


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


def demands(guards: Sequence[Guard], but: str = "") -> str:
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


def bracketed(guard: Guard) -> str:
    return f"[{guard.description.removesuffix('.')}]"


def _added(guards: Iterable[Guard], width: int = WIDTH) -> Iterator[Line]:
    for guard in dict.fromkeys(guards):
        yield from lines("added", bracketed(guard), width)


def label_of(transition: Transition, width: int = WIDTH) -> list[Line]:
    guards = lines("guards", f"[{demands(transition.guards)}]", width) if transition.guards else []
    return [*lines("event", _trigger(transition), width), *guards, *_added(transition.added, width)]


def note_of(transition: Transition) -> list[Line]:
    """Like its label, where there is room for longer lines."""
    text = _trigger(transition) + (f" [{demands(transition.guards)}]" if transition.guards else "")
    return [*lines("event", text, NOTE_WIDTH), *_added(transition.added, NOTE_WIDTH)]


def about(stage: Stage | None) -> list[Line]:
    if stage is None:
        return []
    scope = [*stage.paths, *(f"lane {lane}" for lane in stage.lanes)]
    command = lines("added", f"$ {stage.command}", most=1) if stage.command else []
    return command + (lines("added", f"only for {' or '.join(scope)}", most=2) if scope else [])
