from datetime import datetime, timedelta

import jsonschema
import pytest

from fsm.workers import schemas
from fsm.workers.base import Fault
from fsm.workers.output import api_failure, events, seconds_until_reset
from tests.workers.jobs import SCHEMA


@pytest.mark.parametrize(
    ("message", "fault", "wait"),
    [
        ("You've hit your weekly limit", Fault.USAGE_LIMIT, None),
        ("429: slow down", Fault.USAGE_LIMIT, None),
        ("Rate limit reached. Please try again in 250ms.", Fault.USAGE_LIMIT, 0.25),
        ("Your quota will reset after 1h2m3s.", Fault.USAGE_LIMIT, 3723),
        ("Usage limit reached. Try again in 2 days 3 hours 1 minute.", Fault.USAGE_LIMIT, 183660),
        ("Usage limit reached. Try again in ~12 min.", Fault.USAGE_LIMIT, 720),
        ("Usage limit reached. Try again at Feb 30th, 2031 1:00 PM.", Fault.USAGE_LIMIT, None),
        ("Overloaded. Try again in 5s.", Fault.API_ERROR, None),
        ("The prompt exceeds the context limit by 429 tokens", Fault.API_ERROR, None),
    ],
)
def test_a_usage_limit_is_told_from_other_errors(message, fault, wait):
    failure = api_failure(message)
    assert (failure.fault, failure.retry_after) == (fault, wait)


def test_a_reset_on_another_day():
    reset = (datetime.now() + timedelta(days=3)).replace(hour=15, minute=4, second=0, microsecond=0)
    wait = seconds_until_reset(f"Try again at {reset:%b} {reset.day}th, {reset.year} 3:04 PM.")
    assert datetime.now().timestamp() + wait == pytest.approx(reset.timestamp() + 60, abs=30)


def test_noise_between_events_is_skipped():
    output = 'cut"}\nWarning\n{"type": "a", "text": "x\u2028y"}\r\n{"type": "b"}\n{"type": "a", "cut'
    assert list(events(output, "a")) == [{"type": "a", "text": "x\u2028y"}]


def test_the_plain_schema_drops_keywords_but_not_fields_named_like_them():
    plain = schemas.plain(SCHEMA)
    assert "$schema" not in plain
    assert plain["properties"]["version"] == {"type": "integer", "enum": [1]}
    field = plain["properties"]["claims"]["items"]["properties"]["pattern"]
    assert field == {"type": "string", "description": "(pattern ^a)"}


def test_the_strict_schema_wants_every_field_and_takes_null_for_optional_ones():
    accepts = jsonschema.Draft202012Validator(schemas.strict(SCHEMA)).is_valid
    report = {"version": None, "status": "done", "note": None, "claims": [{"pattern": None}]}
    assert accepts(report)
    assert not accepts(report | {"status": None})
    assert not accepts(report | {"claims": [{}]})
    assert not accepts(report | {"claims": [{"pattern": "a", "extra": 1}]})


def test_free_keys_have_no_strict_form():
    mapping = {"type": "object", "additionalProperties": {"type": "string"}}
    assert schemas.strict({"type": "object", "properties": {"answers": mapping}}) is None
