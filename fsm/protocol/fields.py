"""attrs fields for text that people and agents write. Each carries its limit and its description."""

import re
from collections.abc import Callable
from enum import StrEnum
from typing import Any

import attrs

from fsm.errors import InputError
from fsm.protocol.paths import segments

MAX_LINE = 2_000
MAX_PROSE = 20_000
MAX_ITEMS = 200
SLICE_ID = re.compile(r"[a-z0-9][a-z0-9._-]{0,63}")

Check = Callable[[Any], str | None]


def _field(about: str, check: Check, default: Any, converter: Callable[[Any], Any] | None = None, **told: int) -> Any:
    def validate(_: object, attribute: "attrs.Attribute[Any]", value: Any) -> None:
        if value is not None and (problem := check(value)):
            raise InputError(f"{attribute.name}: {problem}")

    convert = attrs.converters.optional(converter) if converter else None
    return attrs.field(default=default, validator=validate, converter=convert, metadata={"about": about, **told})


def text_problem(value: object, limit: int, *, may_be_blank: bool = False) -> str | None:
    if not isinstance(value, str):
        return "must be text"
    if len(value) > limit:
        return f"is longer than the limit of {limit:,} characters"
    if re.search("[\0\ud800-\udfff]", value):
        return "holds a NUL or a broken Unicode character"
    return None if may_be_blank or value.strip() else "must not be blank"


def _line_problem(value: object) -> str | None:
    return text_problem(value, MAX_LINE)


def _pattern_problem(value: str) -> str | None:
    if problem := _line_problem(value):
        return problem
    if value.startswith("/") or ".." in segments(value):
        return f"{value!r} must be a path from the repository's root, without '..'"
    return f"{value!r} must be written with forward slashes" if "\\" in value else None


def _id_problem(value: object) -> str | None:
    if value == "" or (isinstance(value, str) and SLICE_ID.fullmatch(value)):
        return None
    return f"{str(value)[:80]!r} must be up to 64 letters, digits, '.', '_' or '-', starting with a letter or digit"


def _each(check: Check, most: int) -> Check:
    def check_all(values: tuple[Any, ...]) -> str | None:
        if len(values) > most:
            return f"has more than the limit of {most:,} items"
        return next(filter(None, map(check, values)), None)

    return check_all


def _as_tuple(values: Any) -> tuple[Any, ...]:
    return (values,) if isinstance(values, str) else tuple(values)


def _folded(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def described(about: str, default: Any = attrs.NOTHING) -> Any:
    return attrs.field(default=default, metadata={"about": about})


def text(about: str, default: Any = attrs.NOTHING, limit: int = MAX_LINE) -> Any:
    optional = default is not attrs.NOTHING
    return _field(about, lambda value: text_problem(value, limit, may_be_blank=optional), default, None, limit=limit)


def texts(about: str, default: Any = ()) -> Any:
    return _field(about, _each(_line_problem, MAX_ITEMS), default, _as_tuple)


def patterns(about: str, default: Any = ()) -> Any:
    return _field(about, _each(_pattern_problem, MAX_ITEMS), default, _as_tuple)


def records(about: str, default: Any = (), most: int = MAX_ITEMS, from_text: Any = None) -> Any:
    """A list of records. With `from_text`, a plain string stands for the record that it builds."""

    def convert(values: Any) -> tuple[Any, ...]:
        return tuple(from_text(item) if from_text and isinstance(item, str) else item for item in _as_tuple(values))

    return _field(about, _each(lambda _: None, most), default, convert)


def slice_id(about: str, default: Any = attrs.NOTHING) -> Any:
    return _field(about, _id_problem, default, _folded)


def slice_ids(about: str, default: Any = ()) -> Any:
    def convert(values: Any) -> tuple[str, ...]:
        return tuple(dict.fromkeys(map(_folded, _as_tuple(values))))

    return _field(about, _each(_id_problem, 10_000), default, convert)


def number(about: str, default: Any, least: float = 1, most: float = 1_000_000) -> Any:
    def check(value: float) -> str | None:
        return None if least <= value <= most else f"must be from {least:,} to {most:,}"

    return _field(about, check, default)


def member(enum: type[StrEnum], value: object) -> StrEnum:
    try:
        return enum(_folded(value))
    except ValueError:
        raise InputError(f"{str(value)[:80]!r} is not one of {', '.join(enum)}") from None


def choice(about: str, enum: type[StrEnum], default: Any = attrs.NOTHING) -> Any:
    return _field(about, lambda _: None, default, lambda value: member(enum, value))


def version(supported: int, default: Any = attrs.NOTHING) -> Any:
    def check(value: object) -> str | None:
        return None if value == supported else f"{value!r} is unknown; this fsm reads version {supported}"

    return _field(f"Always {supported}.", check, default)
