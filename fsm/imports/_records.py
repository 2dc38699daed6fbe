"""A JSON object read field by field, so that errors name the field and no field goes unaccounted for."""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from typing import Any

from fsm.errors import InputError
from fsm.imports._drafts import Drafts, Status, one_line

_BULLET = re.compile(r"^(?:[-*+•]|\d+[.)])\s+(?:\[[ xX]\]\s+)?")


def plain(word: str) -> str:
    """Tools and their users write `testStrategy`, `test_strategy` and `Test Strategy` alike."""
    return re.sub(r"[\s._-]", "", unicodedata.normalize("NFKC", word)).lower()


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return re.sub(r"\r\n?", "\n", value).strip()
    if value is None or value in ([], {}):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, list):
        return "\n".join(f"- {as_text(item)}" for item in value)
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def labelled(label: str, text: str) -> str:
    separator = "\n" if "\n" in text or text.startswith("- ") else " "
    return f"{label}:{separator}{text}" if text else ""


class Record:
    def __init__(self, value: Any, where: str, drafts: Drafts) -> None:
        if not isinstance(value, dict):
            raise drafts.error("must be a JSON object", where)
        self.where = where
        self.unread: dict[str, Any] = dict(value)
        self._drafts = drafts
        self._spelling = {plain(field): field for field in value}

    def path(self, field: str) -> str:
        return ".".join(filter(None, (self.where, one_line(field))))

    def error(self, field: str, problem: str) -> InputError:
        return self._drafts.error(problem, self.path(field))

    def _spelled(self, field: str) -> str:
        return field if field in self.unread else self._spelling.get(plain(field), field)

    def peek(self, field: str) -> Any:
        return self.unread.get(self._spelled(field))

    def take(self, field: str) -> Any:
        return self.unread.pop(self._spelled(field), None)

    def text(self, field: str) -> str:
        return as_text(self.take(field))

    def section(self, field: str, label: str) -> str:
        return labelled(label, self.text(field))

    def id(self, field: str = "id") -> str:
        return self._as_id(self.take(field), field)

    def ids(self, field: str) -> list[str]:
        value = self.take(field)
        if isinstance(value, str):
            value = value.split(",")
        values = value if isinstance(value, list) else [value]
        return [self._as_id(item, field) for item in values if as_text(item)]

    def _as_id(self, value: Any, field: str) -> str:
        if type(value) not in (str, int, float) or not (id := as_text(value)) or len(id) > 200:
            found = one_line(as_text(value)) or "nothing"
            raise self.error(field, f"needs an id (a number or up to 200 characters), but has {found}")
        return id

    def records(self, field: str) -> Iterator["Record"]:
        values = self.take(field)
        if values is not None and not isinstance(values, list):
            raise self.error(field, "must be a list")
        for place, value in enumerate(values or ()):
            yield Record(value, f"{self.path(field)}[{place}]", self._drafts)

    def criteria(self, field: str) -> list[str]:
        value = self.take(field)
        if isinstance(value, list):
            return [as_text(item) for item in value]
        # In a text each bullet is a criterion, with the lines that follow it.
        criteria: list[list[str]] = []
        for line in as_text(value).split("\n"):
            if not criteria or _BULLET.match(line):
                criteria.append([])
            criteria[-1].append(_BULLET.sub("", line))
        return ["\n".join(lines) for lines in criteria]

    def status(self, meanings: Mapping[str, Status], name: str) -> Status:
        """The field stays unread, so the source's own word reaches the spec."""
        word = as_text(self.peek("status"))
        if word and plain(word) not in meanings:
            self._drafts.note(name, f"the status {one_line(word)!r} is unknown, so it counts as open")
        return meanings.get(plain(word), "open")

    def priority(self, meanings: Mapping[str, int], name: str, default: int = 0) -> int:
        word = self.text("priority")
        if word and word.lower() not in meanings:
            self._drafts.note(name, f"left out the unknown priority {one_line(word)!r}")
        return meanings.get(word.lower(), default)

    def leave_out(self, *fields: str) -> None:
        self._drafts.unused_fields.update(field for field in fields if as_text(self.take(field)))

    def rest(self) -> str:
        """Every field that nothing asked for, as text for the spec."""
        lines = (labelled(field, as_text(self.unread[field])) for field in sorted(self.unread))
        return "\n".join(filter(None, lines))
