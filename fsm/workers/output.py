"""Reading what agent CLIs print: lines of JSON, and error messages."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from fsm.masking import mask
from fsm.process import Finished
from fsm.protocol.tokens import MOST_TOKENS, Tokens
from fsm.workers.base import Fault, WorkerFailed

_DETAIL = 2000
_LIMIT = re.compile(
    r"usage[ _]?limit|rate[ _-]?limit|hit your [\w ]{0,20}limit|(hour|daily|weekly|session) limit|quota"
    r"|too many requests|resource[ _]exhausted|exhausted your capacity|(^|status\W{0,3}|code\W{0,3})429\b"
    r"|balance (is )?(exhausted|too low)|(^|status\W{0,3}|code\W{0,3})402\b",
    re.IGNORECASE,
)
_SPAN = r"(\d{1,9}(?:\.\d+)?) ?(ms|d|h|m|s)[a-z]*"
_DELAY = re.compile(rf"(?:again|retry|resets?) (?:in|after) ~?((?:{_SPAN}[ ,]*)+)", re.IGNORECASE)
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_LOCAL_TIME = re.compile(r"again at (?:(\w{3} \d\d?)\w\w, (\d{4}) )?(\d\d?:\d\d [AP]M)")


def events(output: str, *kinds: str) -> Iterator[dict[str, Any]]:
    """The JSON objects, one to a line, whose `type` is one of `kinds`. Other lines are skipped."""
    # Not splitlines(): JSON strings may hold U+2028 and its kin unescaped.
    for line in output.split("\n"):
        if line.startswith("{"):
            with suppress(ValueError, RecursionError):
                event = json.loads(line)
                if event.get("type") in kinds:
                    yield event


def last(items: Iterable[dict[str, Any]]) -> dict[str, Any]:
    return [{}, *items][-1]


def dig(value: Any, *keys: str) -> Any:
    """`value[key]...`, or None where the shape is another."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def total(costs: Iterable[Any]) -> float | None:
    known = [cost for cost in costs if isinstance(cost, int | float)]
    return sum(known) if known else None


def count(usage: Any, *keys: str) -> int:
    """The sum of those fields, each of which may be a path with dots. What is not a count is 0."""
    values = (dig(usage, *key.split(".")) for key in keys)
    return min(sum(value for value in values if type(value) is int and value > 0), MOST_TOKENS)


def message_tokens(output: str) -> Tokens:
    """From a stream in the style of Anthropic's messages. One that was cut off has no result with the sum."""
    # Each block of a message is an event of its own, with the same figures.
    steps = {str(dig(e, "message", "id")): dig(e, "message", "usage") for e in events(output, "assistant")}

    def of(usage: object) -> Tokens:
        read = count(usage, "input_tokens", "cache_creation_input_tokens")
        return Tokens(input=read, cached=count(usage, "cache_read_input_tokens"), output=count(usage, "output_tokens"))

    return of(last(events(output, "result")).get("usage")) or sum(map(of, steps.values()), Tokens())


def tail(finished: Finished) -> str:
    """The best account of a failure that left no structured error."""
    said = mask(finished.stderr.strip() or finished.stdout.strip())[-_DETAIL:]
    return f"exit code {finished.exit_code}: {said}" if said else f"exit code {finished.exit_code}"


def api_failure(message: object, *, status: object = None, retry_after: float | None = None) -> WorkerFailed:
    """Tell a usage limit from other errors. Pass only the CLI's error, never the model's own words."""
    detail = mask(str(message)).strip()[: 2 * _DETAIL]
    if status in (402, 429) or _LIMIT.search(detail):
        wait = seconds_until_reset(detail) if retry_after is None else max(retry_after, 0)
        return WorkerFailed(Fault.USAGE_LIMIT, detail, retry_after=wait)
    return WorkerFailed(Fault.API_ERROR, detail)


def seconds_until_reset(message: str) -> float | None:
    """Understands "try again in 1h 20m" and, in local time, "try again at Mar 3rd, 2027 4:05 PM"."""
    if delay := _DELAY.search(message):
        return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_SPAN, delay[1].lower()))
    if moment := _LOCAL_TIME.search(message):
        now = datetime.now()
        day = f"{moment[1]} {moment[2]}" if moment[1] else now.strftime("%b %d %Y")
        with suppress(ValueError):
            # The seconds are cut off, so the limit may last to the end of that minute.
            reset = datetime.strptime(f"{day} {moment[3]}", "%b %d %Y %I:%M %p") + timedelta(minutes=1)
            return max(reset.timestamp() - now.timestamp(), 0)
    return None
