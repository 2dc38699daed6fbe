"""cursor-agent cannot be installed for tests, so a script stands in for it."""

import os

import pytest

from fsm.protocol.tokens import Tokens
from fsm.workers.cursor import Cursor
from tests.workers.jobs import make_job

STAND_IN = """#!/bin/sh
echo "$*" >> ../calls
case "$*" in *--sandbox*) [ -z "$BROKEN" ] || { echo 'Sandbox mode is not available' >&2; exit 1; } ;; esac
echo '{"type":"system","session_id":"s"}'
echo '{"type":"result","result":"{}","usage":{"inputTokens":1,"cacheReadTokens":2,"outputTokens":3}}'
"""


@pytest.mark.parametrize(
    ("runs_code", "broken", "endings"),
    [(False, "1", ["--mode ask"]), (True, "", ["--sandbox enabled"]), (True, "1", ["--sandbox enabled", ""])],
)
def test_its_sandbox_is_asked_for_only_to_run_code_and_only_where_it_starts(tmp_path, runs_code, broken, endings):
    (tmp_path / "cursor-agent").write_text(STAND_IN)
    (tmp_path / "cursor-agent").chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "BROKEN": broken}
    answer = Cursor().run(make_job(tmp_path, runs_code=runs_code, env=env))
    assert (answer.text, answer.tokens) == ("{}", Tokens(input=1, cached=2, output=3))
    assert [call.partition("--trust")[2].strip() for call in (tmp_path / "calls").read_text().splitlines()] == endings
