"""TOML that reads well, merges line by line, and gives every character back."""

import re
from collections.abc import Mapping
from typing import Any

import tomlkit

Fields = Mapping[str, Any]  # None or an empty list leaves a field out
WIDTH = 80
# What editors, git or a terminal would change, hide or obey.
_UNSAFE = r"[\x00-\x09\x0b-\x1f\x7f-\xa0\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff]"


def _escaped(found: re.Match[str]) -> str:
    return {"\\": "\\\\", '"': '\\"', "\t": "\\t", "\r": "\\r"}.get(found[0]) or f"\\u{ord(found[0]):04x}"


def string(text: str) -> str:
    if "\n" in text:
        # A space at a line's end would be trimmed, and a line may look like a merge conflict's.
        return (
            '"""\n'
            + re.sub(
                rf'{_UNSAFE}|\\|"(?="|\Z)|[^\S\n](?=\n)|(?m:^)(?:<(?=<{{6}})|=(?=={{6}})|>(?=>{{6}}))', _escaped, text
            )
            + '"""'
        )
    if re.search(r'["\\]', text) and not re.search(f"{_UNSAFE}|'", text):
        return f"'{text}'"
    return '"' + re.sub(rf'{_UNSAFE}|["\\]', _escaped, text) + '"'


def value(given: Any) -> str:
    if isinstance(given, str):
        return string(given)
    if isinstance(given, dict):  # a command
        return (
            f"{{ run = {string(given['run'])}, covers = {given['covers']} }}"
            if given["covers"]
            else string(given["run"])
        )
    if not isinstance(given, list):
        return str(given)
    items = [value(item) for item in given]
    if len(items) == 1 and len(items[0]) < WIDTH and "\n" not in items[0]:
        return f"[{items[0]}]"
    return "[\n" + "".join(f"  {item},\n" for item in items) + "]"


def lines(fields: Fields) -> str:
    return "".join(f"{name} = {value(given)}\n" for name, given in fields.items() if given not in (None, []))


def table(keys: tuple[str, ...], fields: Fields) -> str:
    heading = ".".join(key if re.fullmatch(r"[\w-]+", key) else string(key) for key in keys)
    return f"\n[{heading}]\n{lines(fields)}"


def edited(text: str, changes: Mapping[tuple[str, ...], Fields]) -> str:
    """Set fields of the tables at these keys. The rest stays as it was written, with its comments."""
    document = tomlkit.parse(text)
    for keys, fields in changes.items():
        target: Any = document
        for key in keys:
            target = target[key]
        for name, given in fields.items():
            if given in (None, []):
                target.pop(name, None)
            else:
                target[name] = tomlkit.value(value(given))
    return document.as_string()


def lost_comments(old: str, new: str) -> list[str]:
    """Those that stood inside a list which was replaced, or beside a field which is gone."""

    def comments(text: str) -> list[str]:
        tokens = re.findall(
            r"""(?s)"{3}(?:\\.|[^\\])*?"{3,5}|'{3}.*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|(#[^\n]*)""", text
        )
        return [comment.strip() for comment in tokens if comment]

    kept = set(comments(new))
    return [comment for comment in comments(old) if comment not in kept]
