"""A report's fields as a short list, from its class. It says what the JSON schema says, in a third of the room."""

from collections.abc import Collection, Iterator
from enum import StrEnum
from itertools import groupby
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

import attrs

from fsm.protocol.fields import MAX_LINE, MAX_PROSE
from fsm.protocol.reports import REPORT_VERSION, Report

SIMPLE = {str: "text", int: "integer", float: "number", bool: "true|false"}


def _shape(kind: Any) -> tuple[str, Any]:
    """How a value is written, and the record in it, if any."""
    if get_origin(kind) is UnionType:
        return _shape(next(one for one in get_args(kind) if one is not NoneType))
    if get_origin(kind) is tuple:
        inner, record = _shape(get_args(kind)[0])
        return f"list of {inner}s", record
    if kind in SIMPLE:
        return SIMPLE[kind], None
    return ("|".join(kind), None) if issubclass(kind, StrEnum) else ("object", kind)


def _lines(record: Any, path: str, leave_out: Collection[str]) -> Iterator[str]:
    def meaning(field: "attrs.Attribute[Any]") -> tuple[str, Any, str]:
        about = field.metadata.get("about", "")
        is_repeated = not about and field.default is None  # as an edit repeats a task's fields
        shape, inner = _shape(field.type)
        if (limit := field.metadata.get("limit", MAX_LINE)) not in (MAX_LINE, MAX_PROSE):
            shape = f"up to {limit:,} characters"
        return ("as in `add`", None, "") if is_repeated else (shape, inner, about)

    indent = "  " * path.count(".")
    fields = [field for field in attrs.fields(record) if path + field.name not in leave_out]
    fields = [field for field in fields if not field.metadata.get("unlisted")]
    for (shape, inner, about), group in groupby(fields, meaning):
        alike = list(group)
        names = ", ".join(field.name + ("" if field.default is attrs.NOTHING else "?") for field in alike)
        yield f"{indent}- {names}" + ("" if shape == "text" else f" ({shape})") + (f": {about}" if about else "")
        if inner:
            yield from _lines(inner, f"{path}{alike[0].name}.", leave_out)


def fields_of(report: type[Report], names: Collection[str]) -> str:
    """Just these, for a turn that has a use for them."""
    return "\n".join(_lines(report, "", attrs.fields_dict(report).keys() - set(names)))


def format_of(report: type[Report], leave_out: Collection[str] = ()) -> str:
    """`leave_out` names optional fields, with a dot for one inside another."""
    opening = (
        f"Your answer is one JSON object with these fields. `?` marks optional ones. A value is text, of up to "
        f"{MAX_LINE:,} characters, unless noted."
    )
    return "\n".join([opening, f"- version: the number {REPORT_VERSION}", *_lines(report, "", {"version", *leave_out})])
