"""Other people's text in a prompt: it stays text, and it stays within its room."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from fsm.markdown import fence
from fsm.masking import mask

SHORTEST_CLIP = 200
# Whatever could start a new line, or reorder one, for some reader.
_UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def _escaped(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: json.dumps(found[0])[1:-1].replace("\x7f", "\\u007f"), text)


def as_json(value: object) -> str:
    """On one line, and unable to close the block that it is in."""
    return _escaped(json.dumps(value, ensure_ascii=False)).replace("</", "<\\/")


def block(name: str, value: object, heading: str = "") -> str:
    """JSON between tags, which `fsm.testing.read_block` reads. Nothing if the value is empty."""
    if not value:
        return ""
    is_table = isinstance(value, list | tuple)
    text = "[" + ",\n".join(map(as_json, value)) + "]" if is_table else as_json(value)  # type: ignore[call-overload]
    return f"{heading}\n<{name}>\n{text}\n</{name}>".lstrip()


def fenced(text: str, heading: str, language: str = "") -> str:
    """Plain lines, in a fence that none of them can close. None can pass for a block's tag either."""
    if not text:
        return ""
    marks = fence(text, 3)
    lines = re.sub("^<", " <", _escaped(text), flags=re.MULTILINE)
    return f"{heading}\n{marks}{language}\n{lines}\n{marks}"


def clip(text: str, room: int) -> str:
    """The middle goes, since output tends to end with its point. Masked first, as half a secret would not be found."""
    if len(text) <= room or len(text := mask(text)) <= room:
        return text
    return f"{text[: room // 2]} [{len(text) - room:,} characters left out] {text[-(room // 2) :]}"


def shared(texts: Sequence[str], room: int) -> list[str]:
    """As many as can be, since each needs an answer. Long ones are shortened before any is left out."""
    shown = texts[: room // SHORTEST_CLIP]
    share, left = room, room
    for place, size in enumerate(sorted(map(len, shown))):
        share = left // (len(shown) - place)
        if size > share:
            break
        left -= size
    return [*(clip(text, share) for text in shown), *left_out(len(texts) - len(shown))]


def fitting(rows: Iterable[Any], room: int) -> list[Any]:
    """The first rows, whole. There is always one."""
    kept: list[Any] = []
    for row in rows:
        if (room := room - len(as_json(row))) < 0 and kept:
            break
        kept.append(row)
    return kept


def first(rows: Sequence[Any], room: int) -> list[Any]:
    kept = fitting(rows, room)
    return [*kept, *left_out(len(rows) - len(kept))]


def latest(rows: Sequence[Any], room: int) -> list[Any]:
    return first(rows[::-1], room)[::-1]


def left_out(count: int) -> list[str]:
    return [f"({count:,} more are left out)"] if count > 0 else []


def present(**fields: object) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}
