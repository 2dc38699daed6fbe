"""One entry in a settings file: whether it is there, adding it, and taking it out."""

import json
import re
from collections.abc import Sequence
from typing import Any

import tomlkit
from attrs import Factory, define, frozen

from fsm.errors import InputError
from fsm.hosts.jsonc import Document, is_blank, newline_of
from fsm.reading import parse_toml

BOM = "\ufeff"


@frozen
class Entry:
    path: tuple[str, ...]
    json: str
    mark: str = ""  # if set, `path` is a list, and any item that holds this text is the entry, perhaps edited

    @property
    def value(self) -> Any:
        return json.loads(self.json)


@define
class Traces:
    """What was added to one file, down to the bytes."""

    created: bool = False
    text: str = ""  # all of a file that is fsm's own, what a blank file was given, or what was appended to TOML
    entries: list[Entry] = Factory(list)
    boxes: list[str] = Factory(list)  # objects and lists that were made for the entries, by dotted path
    padding: dict[str, str] = Factory(dict)


def _at(value: Any, path: Sequence[str]) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _toml(text: str, name: str) -> dict[str, Any]:
    return parse_toml(text.removeprefix(BOM), name)


def found(text: str, name: str, entry: Entry) -> list[Any]:
    """What stands in the entry's place."""
    whole = _toml(text, name) if name.endswith(".toml") else {} if is_blank(text) else Document(text, name).value
    there = _at(whole, entry.path)
    if entry.mark:
        return [item for item in there if entry.mark in json.dumps(item)] if isinstance(there, list) else []
    return [] if there is None else [there]


def add(text: str, name: str, entry: Entry, traces: Traces, seed: str) -> str:
    """`seed` is what a blank file starts from."""
    if entry not in traces.entries:
        traces.entries.append(entry)
    if name.endswith(".toml"):
        return _add_table(text, name, entry, traces)
    if is_blank(text):
        traces.text = ("\n" * bool(text.strip(BOM + " \t\r\n")) + seed).replace("\n", newline_of(text))
        text += traces.text
    document, boxes = Document(text, name), entry.path if entry.mark else entry.path[:-1]
    for depth in range(1, len(boxes) + 1):
        path = boxes[:depth]
        empty: object = [] if depth == len(entry.path) else {}
        if path[-1] not in _at(document.value, path[:-1]):
            document = _insert(document, path[:-1], path[-1], empty, traces)
            traces.boxes += [".".join(path)] * (".".join(path) not in traces.boxes)
        elif type(_at(document.value, path)) is not type(empty):
            raise InputError(f"{name}: {'.'.join(path)}: must be {'a list' if empty == [] else 'an object'}")
    return _insert(document, boxes, None if entry.mark else entry.path[-1], entry.value, traces).text


def _insert(document: Document, path: Sequence[str], key: str | None, value: object, traces: Traces) -> Document:
    document, padding = document.insert(path, key, value)
    if padding:
        traces.padding[".".join(path)] = padding
    return document


def _table(entry: Entry) -> str:
    return f"[{'.'.join(entry.path)}]\n{tomlkit.dumps(entry.value)}"


def _add_table(text: str, name: str, entry: Entry, traces: Traces) -> str:
    traces.text = ("\n" * bool(text.strip(BOM)) + _table(entry)).replace("\n", newline_of(text))
    try:
        _toml(text + traces.text, name)
    except InputError:
        raise InputError(f"{name}: {entry.path[0]}: write it as [{entry.path[0]}.NAME] tables, not inline") from None
    return text + traces.text


def remove(text: str, name: str, entry: Entry, traces: Traces) -> str:
    """The entry must be there, unedited."""
    if name.endswith(".toml"):
        return _remove_table(text, entry, traces)
    document, box = Document(text, name), entry.path if entry.mark else entry.path[:-1]
    key = _at(document.value, box).index(entry.value) if entry.mark else entry.path[-1]
    document = document.remove((*box, key), traces.padding.get(".".join(box), ""))
    while ".".join(box) in traces.boxes and document.is_empty(box):
        document, box = document.remove(box, traces.padding.get(".".join(box[:-1]), "")), box[:-1]
    if traces.text and document.text.endswith(traces.text) and is_blank(document.text.removesuffix(traces.text)):
        return document.text.removesuffix(traces.text)
    return document.text


def _remove_table(text: str, entry: Entry, traces: Traces) -> str:
    """In the text where it can, since tomlkit takes the comments that follow a table away with it."""
    if traces.text and text.endswith(traces.text):
        return text.removesuffix(traces.text)
    table = re.escape(_table(entry)).replace("\\\n", r"\r?\n")
    # With the blank line before it, and only if none of its own keys follow.
    alone = rf"(?:(?<=\n)\r?\n)?{table}(?=(?:\s|#[^\n]*+)*+(?:\[|\Z))"
    if (shorter := re.sub(alone, "", text, count=1)) != text:
        return shorter
    document: Any = tomlkit.parse(text.removeprefix(BOM))  # a formatter has been over it
    body = getattr(_at(document, entry.path).value, "body", ())  # dotted keys have none
    comments = "".join(item.as_string() for key, item in body if key is None and item.as_string().strip())
    del _at(document, entry.path[:-1])[entry.path[-1]]
    return BOM * text.startswith(BOM) + tomlkit.dumps(document) + comments
