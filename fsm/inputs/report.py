"""A role's answer as a report. Prose may surround the JSON, and is never read for a verdict."""

import json
import re
from collections.abc import Mapping
from typing import Any, TypeVar

from fsm.errors import InputError
from fsm.protocol.reports import REPORT_VERSION, Report
from fsm.reading import parse_json, within_limit
from fsm.store.codec import load
from fsm.store.redaction import redacted

R = TypeVar("R", bound=Report)

MAX_REPORT = 1_000_000
MAX_CANDIDATES = 100
OBJECT_START = re.compile(r'\{\s*"')


def _report_object(text: str, source: str) -> Any:
    """The one JSON object in the text that has a `version`."""
    found: list[Any] = []
    broken, at = None, 0
    for _ in range(MAX_CANDIDATES):
        start = OBJECT_START.search(text, at)
        if start is None:
            break
        try:
            at = json.JSONDecoder().raw_decode(text, start.start())[1]
        except (ValueError, RecursionError) as error:
            broken = start.start() if broken is None else broken
            at = max(start.end(), getattr(error, "pos", len(text)))
            continue
        if (value := parse_json(text[start.start() : at], source)) not in found:
            found.append(value)
    else:
        raise InputError(f"{source}: holds more than the limit of {MAX_CANDIDATES} JSON objects. Give just the report.")
    reports = [value for value in found if "version" in value]
    if len(reports) > 1:
        raise InputError(f"{source}: holds {len(reports)} different reports. Give exactly one.")
    if not reports and broken is not None:
        parse_json(text[broken:], source)  # raises, with the place
    if not found:
        raise InputError(f"{source}: holds no JSON object. A verdict in prose does not count.")
    return (reports or found)[-1]


def parse_report(cls: type[R], answer: object, source: str = "report") -> R:
    if isinstance(answer, str):
        answer = _report_object(within_limit(answer, source, MAX_REPORT), source)
    if not isinstance(answer, Mapping):
        raise InputError(f"{source}: must be a JSON object, as text or as a dict, not {type(answer).__name__}")
    if (version := answer.get("version", REPORT_VERSION)) != REPORT_VERSION:
        raise InputError(f"{source}: version: {version!r:.40} is unknown; this fsm reads version {REPORT_VERSION}")
    return redacted(load(cls, dict(answer), source))
