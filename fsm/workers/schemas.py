"""A report's JSON Schema, cut down to what a CLI accepts. The controller still checks all of it."""

from typing import Any

_PLAIN = ("type", "description", "enum", "required", "additionalProperties")
_NOTED = ("pattern", "minLength", "maxLength", "minItems", "maxItems", "minimum", "maximum")


def plain(schema: dict[str, Any]) -> dict[str, Any]:
    """Only keywords that every validator knows. Limits move into the description, for the model to read."""
    result = {key: schema[key] for key in _PLAIN if key in schema}
    if "const" in schema:
        result["enum"] = [schema["const"]]
    if "enum" in result and "type" not in result:
        kinds = sorted({_type_of(value) for value in result["enum"]})
        result["type"] = kinds[0] if len(kinds) == 1 else kinds
    if limits := ", ".join(f"{key} {schema[key]}" for key in _NOTED if key in schema):
        result["description"] = f"{schema.get('description', '')} ({limits})".lstrip()
    if "properties" in schema:
        result["properties"] = {name: plain(part) for name, part in schema["properties"].items()}
    for key in "items", "additionalProperties":
        if isinstance(schema.get(key), dict):
            result[key] = plain(schema[key])
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        result["anyOf"] = [plain(choice) for choice in choices]
    return result


def strict(schema: dict[str, Any]) -> dict[str, Any] | None:
    """OpenAI's strict form, where null stands for an absent field. None if an object has free keys."""
    try:
        return _strict(plain(schema))
    except _FreeForm:
        return None


class _FreeForm(Exception):
    pass


def _strict(schema: dict[str, Any]) -> dict[str, Any]:
    result = dict(schema)
    if "anyOf" in schema:
        result["anyOf"] = [_strict(choice) for choice in schema["anyOf"]]
    elif "properties" in schema:
        required = schema.get("required", ())
        result["properties"] = {
            name: _strict(part) if name in required else _nullable(_strict(part))
            for name, part in schema["properties"].items()
        }
        result |= {"required": list(schema["properties"]), "additionalProperties": False}
    elif "items" in schema:
        result["items"] = _strict(schema["items"])
    elif schema.get("type") in (None, "object", "array"):
        raise _FreeForm
    return result


def _nullable(schema: dict[str, Any]) -> dict[str, Any]:
    if "anyOf" not in schema:
        return {"anyOf": [schema, {"type": "null"}]}
    others = [choice for choice in schema["anyOf"] if choice.get("type") != "null"]
    return {**schema, "anyOf": [*others, {"type": "null"}]}


def _type_of(value: object) -> str:
    return {str: "string", bool: "boolean", int: "integer", float: "number"}.get(type(value), "null")
