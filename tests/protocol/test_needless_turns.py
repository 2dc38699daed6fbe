"""No model is asked what has one allowed answer."""

import pytest
from attrs import evolve

from fsm.protocol import events as on
from fsm.protocol import operations as ops
from fsm.protocol.records import SharedBrief, Source
from fsm.protocol.reports import Verdict
from fsm.protocol.tasks import Task
from fsm.testing.specimens import BRIEF, task
from tests.protocol.desk import Desk, board, mission


def test_three_slices_and_one_rejection_take_one_planning_turn():
    desk = mission("review", task("a"), task("b", needs=("a",)), task("c")).grade(Verdict.REJECT).until("done")
    on_slices = sum(len(item.turns) for item in desk.state.slices.values())
    assert (on_slices, desk.run.spent.turns) == (3 * 3 + 2, on_slices + 1 + desk.policy.judges)


def test_the_gaps_of_an_audit_that_rejects_wait_until_the_slice_has_landed():
    desk = mission("audit").grade(Verdict.REJECT, gaps=("Docs",)).settle()
    assert desk.due == {"a": "implementer"}
    assert "Docs" in desk.until("audit").grade().settle().run.planning.findings[0]


def test_slices_released_with_contracts_need_no_planner():
    assert board("implement").run.spent.turns == 0
    desk = mission("stop_wave").add(task("b")).until("implement")
    assert desk.run.spent.turns == mission("stop_wave").run.spent.turns


@pytest.mark.parametrize(
    ("brief", "tasks", "drafts", "due"),
    [
        (BRIEF, [task("a")], [], {"a": "implementer"}),
        (evolve(BRIEF, mission="Another"), [task("a")], [], {"": "regrounder"}),
        (BRIEF, [Task(id="a", title="No contract")], [], {"": "regrounder"}),
        (BRIEF, [task("a")], [ops.Add(task("b"))], {"": "regrounder"}),
    ],
    ids=["its own plan", "another brief's", "no contract", "a draft is left"],
)
def test_a_brief_that_was_imported_with_its_whole_plan_is_not_planned_again(brief, tasks, drafts, due):
    desk = Desk().add(*tasks).edit(SharedBrief(brief=brief), ops.Track("a", (Source(file="plan.toml"),)), *drafts)
    assert desk.propose().confirm().settle().due == due


def test_the_mission_ends_with_the_last_vote_unless_work_is_left_in_scope():
    assert mission("stop_wave").grade().grade().settle().run.state == "done"
    desk = mission("stop_wave").edit(ops.Add(task("b"))).grade().grade().settle()
    assert desk.due == {"": "regrounder"}
    assert desk.plan().due == {"": on.Close}
