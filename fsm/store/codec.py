"""Records to JSON values and back, through cattrs. Nothing is coerced: a wrong type is an error."""

from collections.abc import Callable, Iterator
from enum import StrEnum
from typing import Any, TypeVar, get_args, get_origin

import attrs
from cattrs import BaseValidationError, Converter
from cattrs.errors import ClassValidationError, ForbiddenExtraKeysError, IterableValidationError
from cattrs.gen import make_dict_structure_fn

from fsm.errors import InputError, Reason
from fsm.protocol.fields import member
from fsm.protocol.policy import Check, Policy
from fsm.protocol.reports import Fault
from fsm.protocol.tasks import Command

T = TypeVar("T")
MOST_PROBLEMS = 5
RETIRED = ("scout", "critic")  # settings and roles that stored policies, and the journal's copies of them, may name

converter = Converter(forbid_extra_keys=True, unstruct_collection_overrides={tuple: list, frozenset: sorted})


def _expect(value: Any, kinds: tuple[type, ...], name: str) -> Any:
    if type(value) not in kinds and not (str in kinds and isinstance(value, StrEnum)):
        raise InputError(f"must be {name}")
    return value


def _without_retired(policy: dict[str, Any]) -> dict[str, Any]:
    kept = {name: value for name, value in policy.items() if name not in RETIRED}
    if isinstance(roles := kept.get("roles"), dict):
        kept["roles"] = {name: workers for name, workers in roles.items() if name not in RETIRED}
    return kept


def _record_hook(cls: Any) -> Callable[[Any, Any], Any]:
    structure = make_dict_structure_fn(cls, converter, _cattrs_forbid_extra_keys=True)
    optional = {field.name for field in attrs.fields(cls) if field.default is not attrs.NOTHING}

    def hook(value: Any, _: Any) -> Any:
        if cls in (Check, Command, Fault) and isinstance(value, str):
            return cls(value)
        given = _expect(value, (dict,), "an object")
        given = _without_retired(given) if cls is Policy else given
        # Some agent CLIs can only leave a field out by giving null.
        return structure({k: v for k, v in given.items() if v is not None or k not in optional}, cls)

    return hook


def _is_generic(origin: type) -> Callable[[Any], bool]:
    return lambda kind: get_origin(kind) is origin


def _tuple_hook(kind: Any) -> Callable[[Any, Any], Any]:
    structure = converter.get_structure_hook(list[get_args(kind)[0]])  # type: ignore[misc]
    return lambda value, _: tuple(structure(_expect(value, (list, tuple), "a list"), list))


def _mapping_hook(kind: Any) -> Callable[[Any, Any], Any]:
    structure = converter.gen_structure_mapping(kind)
    return lambda value, _: structure(_expect(value, (dict,), "an object"), kind)


converter.register_structure_hook(str, lambda value, _: _expect(value, (str,), "text"))
converter.register_structure_hook(int, lambda value, _: _expect(value, (int,), "a whole number"))
converter.register_structure_hook(float, lambda value, _: _expect(value, (int, float), "a number"))
converter.register_structure_hook(bool, lambda value, _: _expect(value, (bool,), "true or false"))
converter.register_structure_hook(StrEnum, lambda value, enum: member(enum, value))
converter.register_structure_hook_factory(attrs.has, _record_hook)
converter.register_structure_hook_factory(_is_generic(tuple), _tuple_hook)
converter.register_structure_hook_factory(_is_generic(dict), _mapping_hook)
converter.register_structure_hook(Reason, lambda value, _: Reason.from_json(value))
converter.register_unstructure_hook(Reason, Reason._asdict)


def _problems(error: BaseException, path: str) -> Iterator[str]:
    if isinstance(error, ClassValidationError | IterableValidationError):
        noted, plain = error.group_exceptions()
        for inner, note in noted:
            step = f"[{note.index}]" if isinstance(error, IterableValidationError) else f".{note.name}"  # type: ignore[union-attr]
            yield from _problems(inner, path + step)
        for inner in plain:
            yield from _problems(inner, path)
        return
    if isinstance(error, ForbiddenExtraKeysError):
        known = ", ".join(field.name for field in attrs.fields(error.cl))
        problem = f"unknown field {str(min(error.extra_fields))[:80]!r} (the fields are {known})"
    else:
        problem = "is required" if isinstance(error, KeyError) else str(error)
    yield f"{path.lstrip('.')}: {problem}" if path else problem


def load(cls: type[T], value: object, source: str) -> T:
    """Build a record, or raise an InputError that names `source` and the field."""
    try:
        return converter.structure(value, cls)
    except (BaseValidationError, InputError) as error:
        raise InputError(f"{source}: " + "; ".join(list(_problems(error, ""))[:MOST_PROBLEMS])) from None


def problems_of(cls: type, value: object) -> list[str]:
    """All that `load` would object to."""
    try:
        converter.structure(value, cls)
    except (BaseValidationError, InputError) as error:
        return list(_problems(error, ""))
    return []


def dump(record: object) -> Any:
    return converter.unstructure(record)
