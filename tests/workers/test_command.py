import json

import pytest

from fsm.process import Sandbox, can_confine
from fsm.workers.base import Fault
from fsm.workers.command import CommandAdapter
from tests.workers.jobs import SCHEMA, failure_of, make_job


def test_the_command_gets_the_prompt_the_role_and_the_schema(tmp_path):
    adapter = CommandAdapter('cat; echo; echo "$FSM_ROLE $FSM_WRITES $FSM_MODEL"; cat "$FSM_SCHEMA"')
    answer = adapter.run(make_job(tmp_path, prompt="$(not run) é", model="m"))
    assert answer.text.split("\n") == ["$(not run) é", "reviewer 0 m", json.dumps(SCHEMA)]
    assert (answer.cost, answer.model) == (None, "m")


@pytest.mark.parametrize(
    ("command", "limits", "fault", "detail"),
    [
        ("no-such-agent", {}, Fault.MISSING, "no-such-agent"),
        ("echo '{}'; echo broke >&2; exit 1", {}, Fault.API_ERROR, "broke"),
        ("exit 75", {}, Fault.USAGE_LIMIT, "75"),
        ("echo", {}, Fault.NO_ANSWER, "without a report"),
        ("sleep 60", {"timeout": 0.1}, Fault.TIMEOUT, "0.1 seconds"),
        ("sleep 60", {"stall": 0.2}, Fault.STALLED, "0.2 seconds"),
        ("sleep 60", {"cancelled": lambda: True}, Fault.CANCELLED, "stop"),
    ],
)
def test_faults(tmp_path, command, limits, fault, detail):
    failure = failure_of(CommandAdapter(command), make_job(tmp_path, **limits))
    assert failure.fault is fault
    assert detail in failure.detail


def test_a_usage_limit_may_name_its_end(tmp_path):
    assert failure_of(CommandAdapter("echo retry in 5m >&2; exit 75"), make_job(tmp_path)).retry_after == 300


@pytest.mark.skipif(not can_confine(), reason="needs bubblewrap")
def test_a_confined_command_may_write_its_scratch_folder_only(tmp_path):
    job = make_job(tmp_path, sandbox=Sandbox(read_only=(tmp_path,)))
    CommandAdapter('touch new "$FSM_SCHEMA.new"; echo {}').run(job)
    assert list(tmp_path.rglob("*new")) == [job.scratch / "schema.json.new"]
