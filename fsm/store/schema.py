"""JSON Schema for a record, from its attrs fields. It is self-contained: agent CLIs do not all follow `$ref`."""

from enum import StrEnum
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

import attrs

SIMPLE = {str: "string", int: "integer", float: "number", bool: "boolean", NoneType: "null"}


def schema_of(kind: Any) -> dict[str, Any]:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return {"anyOf": [schema_of(argument) for argument in arguments]}
    if origin is tuple:
        return {"type": "array", "items": schema_of(arguments[0])}
    if origin is dict:
        return {"type": "object", "additionalProperties": schema_of(arguments[1])}
    if kind in SIMPLE:
        return {"type": SIMPLE[kind]}
    if issubclass(kind, StrEnum):
        return {"type": "string", "enum": [item.value for item in kind]}
    fields = [field for field in attrs.fields(kind) if not field.metadata.get("unlisted")]
    return {
        "type": "object",
        "properties": {field.name: schema_of(field.type) | _description(field) for field in fields},
        "required": [field.name for field in fields if field.default is attrs.NOTHING],
        "additionalProperties": False,
    }


def _description(field: "attrs.Attribute[Any]") -> dict[str, str]:
    return {"description": about} if (about := field.metadata.get("about")) else {}
