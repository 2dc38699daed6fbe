"""The one place where a user's or an agent's bytes become text, JSON and TOML."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

from fsm.errors import InputError

MAX_NESTING = 64
MAX_EXPORT = 50_000_000  # characters of an exported plan


def read_text(path: Path, limit: int) -> str:
    """Read UTF-8, with or without a BOM, in any line ending. `limit` counts characters."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text{_undecodable_line(path, limit)}. Save it as UTF-8.") from None
    return within_limit(text, str(path), limit)


def _undecodable_line(path: Path, limit: int) -> str:
    if not path.is_file():  # a pipe cannot be read again
        return ""
    with path.open(encoding="utf-8", errors="surrogateescape") as file:
        text = file.read(limit + 1)
    found = re.search("[\udc80-\udcff]", text)
    line = found and text.count("\n", 0, found.start()) + 1
    return f" (at line {line})" if line else ""


def within_limit(text: str, source: str, limit: int) -> str:
    if len(text) > limit:
        raise InputError(f"{source}: is longer than the limit of {limit:,} characters")
    return text


def parse_toml(text: str, source: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise InputError(f"{source}: is not valid TOML: {error}") from None
    except RecursionError:
        raise InputError(f"{source}: is nested too deeply") from None


def parse_json(text: str, source: str) -> Any:
    too_deep = InputError(f"{source}: is nested deeper than the limit of {MAX_NESTING} levels")
    try:
        value = json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{source}: is not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}"
        ) from None
    except ValueError as error:
        raise InputError(f"{source}: {error}") from None
    except RecursionError:
        raise too_deep from None
    level = [value]
    for _ in range(MAX_NESTING + 1):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
        ]
        if not level:
            return value
    raise too_deep


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the field {key[:80]!r} is given twice")
        found[key] = value
    return found
