"""The lane that `fsm plan add` prints is the one that the slice runs in."""

import pytest

import fsm
from tests.support import BRIEF, mission, write_policy

ADD = "fsm plan add A --id a --criterion Works --surface src/a.txt --test-path tests/a --command 'sh tests/a' --release"


@pytest.mark.parametrize(
    "before, policy, flags, after, lane",
    [
        ("nothing", 'lanes.lowest = "approve"', "--lane auto", "board", "approve"),
        ("nothing", 'lanes.approve = ["src/"]', "--lane auto", "board", "approve"),
        ("nothing", "", "", "mission", "approve"),
        ("an ended mission", "", "", "board", "approve"),
        ("an ended mission", "", "--lane auto", "board", "auto"),
        ("a draft", "", "", "confirm", "auto"),
        ("a draft", 'lanes.lowest = "approve"', "", "confirm", "approve"),
    ],
)
def test_the_printed_lane_is_the_contracts(project, shell, before, policy, flags, after, lane):
    flow = fsm.Workflow.open(project)
    if before == "an ended mission":
        mission(project, 'lanes.lowest = "approve"' if flags else "").cancel()
    elif before == "a draft":
        write_policy(project)
        flow.propose(BRIEF)
    write_policy(project, policy)
    assert [row["lane"] for row in shell.json(f"{ADD} {flags}")["slices"]] == [lane]
    if after == "mission":
        flow.propose(BRIEF)
    flow.wake() if after == "board" else flow.confirm()
    while (turn := flow.claim()).role != "implementer":
        flow.submit(turn, {"version": 1, "summary": "As it is."})
    assert turn.contract.lane == lane
