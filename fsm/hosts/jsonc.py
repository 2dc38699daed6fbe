"""Adding to and taking from JSON with comments, in the text itself, so that every other byte stays as it is.

A new item goes first in its object or list: it then brings its own comma, and taking it out is an exact undo.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from fsm.errors import InputError
from fsm.reading import parse_json

_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?\*/|\A\ufeff)|/\*.*", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|[\[{{,]\s*+,|(,)(?=\s*+[\]}}])")
_SPACE = re.compile(r"\s*")
_INDENT = re.compile(r"[ \t]*")
_BETWEEN = re.compile(r"[\s,:]*")


def _blank(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: re.sub(r"[^\r\n]", " ", found[0]) if found[1] else found[0], text)


def _skip(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at


def is_blank(text: str) -> bool:
    return not _blank(_COMMENT, text).strip()


def newline_of(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


class _Item(NamedTuple):
    key: str | int
    start: int
    value_start: int
    end: int


class Document:
    def __init__(self, text: str, source: str) -> None:
        self.text, self._source = text, source
        self._code = _blank(_COMMENT, text)  # the same length as the text, so places carry over
        self._strict = _blank(_TRAILING_COMMA, self._code)
        self.value: Any = parse_json(self._strict, source)
        if not isinstance(self.value, dict):
            raise InputError(f"{source}: must hold a JSON object")

    def _items(self, opening: int) -> Iterator[_Item]:
        strict, decode = self._strict, json.JSONDecoder().raw_decode
        at, index = _skip(_BETWEEN, strict, opening + 1), 0
        while strict[at] not in "]}":
            key, after_key = decode(strict, at) if strict[opening] == "{" else (index, at)
            value_start = _skip(_BETWEEN, strict, after_key)
            end = decode(strict, value_start)[1]
            yield _Item(key, at, value_start, end)
            at, index = _skip(_BETWEEN, strict, end), index + 1

    def _find(self, path: Sequence[str | int]) -> _Item:
        start = _skip(_SPACE, self._code, 0)
        item = _Item("", start, start, len(self._code.rstrip()))
        for key in path:
            item = next(inner for inner in self._items(item.value_start) if inner.key == key)
        return item

    def _indent_at(self, place: int) -> str:
        start = self.text.rfind("\n", 0, place) + 1
        return self.text[start : _skip(_INDENT, self.text, start)]

    def _with(self, text: str) -> "Document":
        return Document(text, self._source)

    def is_empty(self, path: Sequence[str]) -> bool:
        """Whether the object or list holds nothing, not even a comment."""
        item = self._find(path)
        return not self.text[item.value_start + 1 : item.end - 1].strip()

    def insert(self, path: Sequence[str], key: str | None, value: object) -> tuple["Document", str]:
        """Also gives the padding that moved the closing bracket of an empty container to a line of its own."""
        box, newline = self._find(path), newline_of(self.text)
        at, first = box.value_start + 1, next(self._items(box.value_start), None)
        label = "" if key is None else f"{json.dumps(key)}: "
        on_one_line = "\n" not in self.text[at : first.start if first else box.end]
        if first and on_one_line:
            return self._with(f"{self.text[:at]}{label}{json.dumps(value)},{self.text[at:]}"), ""
        step = found[1] if (found := re.search(r'\n([ \t]+)"', self.text)) else "  "
        outer = self._indent_at(box.start)
        inner = self._indent_at(first.start) if first else outer + step
        lines = f"\n{label}{json.dumps(value, indent=step)}".replace("\n", newline + inner)
        padding = newline + outer if on_one_line else ""
        return self._with(f"{self.text[:at]}{lines}{',' if first else padding}{self.text[at:]}"), padding

    def remove(self, path: Sequence[str | int], padding: str = "") -> "Document":
        item, text, code = self._find(path), self.text, self._code
        before, after = len(code[: item.start].rstrip()), _skip(_SPACE, code, item.end)
        head, gap, rest = text[:before], text[before : item.start], text[item.end :]
        if code[after] == ",":
            rest = text[item.end : after] + text[after + 1 :]
        elif head.endswith(","):
            head = head[:-1]
        else:
            rest = rest.removeprefix(padding)
        # The line break before the item may be what ends a comment.
        needs_break = gap.strip() and rest[0] not in "\r\n"
        return self._with(head + (gap if needs_break else gap.rstrip()) + rest)
