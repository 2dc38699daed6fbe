"""A policy's text to its record, with the line of whatever is wrong."""

import tomllib
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from fsm.errors import InputError
from fsm.protocol.policy import POLICY_VERSION, Policy
from fsm.reading import parse_toml, read_text
from fsm.store.codec import MOST_PROBLEMS, load, problems_of
from fsm.store.location import Location
from fsm.store.set_up import MAX_POLICY

MOST_LINES = 1_000  # finding a line parses the text many times


def _statements(lines: list[str]) -> Iterator[range]:
    """The lines of each key, heading or comment, up to the first that never ends. tomllib keeps no positions."""
    start = 0
    for end, line in enumerate(lines, 1):
        if end == start + 1 or any(mark in line for mark in ("]", "}", '"""', "'''")):
            with suppress(ValueError):
                tomllib.loads("\n".join([*lines[start:end], ""]))
                yield range(start, end)
                start = end


def _problems(fields: dict[str, Any]) -> list[str]:
    if fields.get("version", POLICY_VERSION) != POLICY_VERSION:
        return [f"version: {fields['version']!r} is unknown; this fsm reads `version = {POLICY_VERSION}`"]
    return problems_of(Policy, fields)


def _with_line(problem: str, lines: list[str]) -> str:
    """The line is that of the first statement with which the problem shows."""
    statements = list(_statements(lines[:MOST_LINES]))

    def shows(statement: range) -> bool:
        return problem in _problems(tomllib.loads("\n".join([*lines[: statement.stop], ""])))

    index = bisect_left(statements, True, key=shows)
    return f"{problem} (at line {statements[index].start + 1})" if index < len(statements) else problem


def parse_policy(text: str, source: str) -> Policy:
    lines = text.split("\n")
    try:
        fields = parse_toml(text, source)
    except InputError as error:
        if str(error).endswith("(at end of document)") and len(lines) <= MOST_LINES:
            line = max((statement.stop for statement in _statements(lines)), default=0) + 1
            raise InputError(str(error).replace("at end of document", f"at line {line}")) from None
        raise
    if "version" not in fields:
        raise InputError(f"{source}: version: is required; this fsm reads `version = {POLICY_VERSION}` (at line 1)")
    if problems := _problems(fields):
        raise InputError(f"{source}: " + "; ".join(_with_line(one, lines) for one in problems[:MOST_PROBLEMS]))
    return load(Policy, fields, source)


def read_policy(where: Location) -> Policy:
    return parse_policy(read_text(where.policy, MAX_POLICY), str(where.policy)) if where.policy.exists() else Policy()
