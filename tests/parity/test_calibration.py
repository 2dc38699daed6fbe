import tomllib
from pathlib import Path

import pytest

import fsm
from fsm.testing.scripted import write_files
from tests.support import mission, play_until, work, worker

CASES = tomllib.loads(Path(__file__).with_name("calibration.toml").read_text())["case"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['role']}-{case['expect']}")
def test_a_model_labelled_answer_is_taken_as_labelled(project, case):
    flow = mission(project)
    turn = play_until(flow, worker("a"), case["role"])
    write_files(turn.directory, work("a") if turn.writes else {})
    answer = (
        case["answer"].replace("COMMIT", turn.commit[:8]).replace("PASS", '{"grade": "pass", "reason": "Read it."}')
    )
    try:
        flow.submit(turn, answer)
        outcome = "accepted"
    except fsm.InputError:
        outcome = "malformed"
    except fsm.Refused as refusal:
        outcome = list(refusal.codes)
    assert outcome == case["expect"]
