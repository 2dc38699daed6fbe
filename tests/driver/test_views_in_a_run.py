"""The driver writes the views once for a row of quick steps."""

import json

import pytest

import fsm
from tests.support import board, task, worker


@pytest.mark.parametrize("jobs", [1, 2])
def test_they_are_current_in_each_turn_and_when_the_run_stops(project, jobs):
    flow, scripted, behind = board(project, task("a", lane="auto"), task("b", needs=["a"])), worker("a", "b"), []

    def look():
        behind.append(flow.status().step - json.loads((project.root / ".agent/current/state.json").read_text())["step"])

    status = fsm.run(flow, worker=lambda turn: look() or scripted(turn), jobs=jobs)
    look()
    assert status.slices == {"done": 1, "gate": 1}
    assert len(behind) > 2 and not any(behind)
