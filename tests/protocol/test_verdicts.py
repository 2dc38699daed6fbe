import pytest
from attrs import evolve

from fsm.errors import InputError
from fsm.protocol import events as on
from fsm.protocol.observations import Change, Diff
from fsm.protocol.policy import Budgets, Lanes
from fsm.protocol.reports import Decision, Mark, Verdict
from fsm.protocol.states import Lane
from fsm.testing.specimens import RISKY_SOURCE, WORK, rubric, task
from tests.protocol.desk import board, mission, refused, reopened

ACCEPT, REJECT = Verdict


@pytest.mark.parametrize("goal", ["review", "audit", "stop_wave"])
@pytest.mark.parametrize(
    ("said", "change", "code"),
    [
        (ACCEPT, {"commit": "f" * 40}, "wrong-commit"),
        (REJECT, {"verdict": ACCEPT}, "verdict-contradicts"),
        (ACCEPT, {"verdict": REJECT}, "verdict-contradicts"),
        (REJECT, {"rubric": rubric(Mark.FAIL, "taste")}, "fail-untied"),
    ],
)
def test_an_invalid_verdict_counts_for_nothing(goal, said, change, code):
    desk = mission(goal)
    with refused(code):
        desk.grade(said, **change)


def test_a_verdict_is_a_field_and_never_prose():
    desk = mission("review")
    with pytest.raises(InputError, match="not one of accept, reject"):
        desk.grade(verdict="Looks good to me")
    assert desk.grade(REJECT, summary="Verdict: ACCEPT").until("reconcile")["a"].attempts[0].rejected


@pytest.mark.parametrize("goal", ["review", "audit", "gate"])
def test_nothing_the_policy_asks_for_is_skipped(goal):
    desk = board(goal)
    for shortcut in (on.Skip(), on.Accept()):
        with refused("wrong-state"):
            desk.fire(shortcut)
    assert desk.person(on.Park).person(on.Resume).settle().run.state == goal


@pytest.mark.parametrize("goal", ["review", "audit", "gate"])
def test_a_rejected_attempt_is_never_accepted(goal):
    desk = board(goal)
    desk.person(on.Decide, slice="a", verdict=REJECT) if goal == "gate" else desk.grade(REJECT)
    desk.until("reconcile")
    with refused("was-rejected"):
        desk.plan(decision=Decision.ACCEPT)


def test_a_decision_names_the_slice_at_the_gate():
    desk = board("gate", task("a"), task("b"))
    with refused("not-at-gate"):
        desk.person(on.Decide, slice="b", verdict=ACCEPT)


def test_reconciling_takes_a_decision():
    desk = mission("audit").grade(gaps=("Docs",))
    with refused("no-decision"):
        desk.plan()


def test_blockers_come_first_and_their_depth_is_capped():
    desk = mission("review", budgets=Budgets(follow_up_depth=1)).grade(REJECT, blockers=(task("fix"),))
    desk.until("reconcile").until("review")
    assert (desk.run.current, desk["a"].state) == ("fix", "todo")
    with refused("follow-up-cap"):
        desk.grade(REJECT, blockers=(task("deeper"),))


def test_a_second_attempt_keeps_the_lane_that_the_first_ones_paths_raised():
    desk = board("implement", task("a", Lane.AUTO), lanes=Lanes(approve=(RISKY_SOURCE,)))
    desk.prove(diff=Diff(changes=(Change(path=RISKY_SOURCE),))).until("review").grade(REJECT).until("gate")
    assert [attempt.lane for attempt in desk["a"].attempts] == ["approve", "approve"]


def test_giving_up_on_rework_does_not_let_the_mission_end_on_a_rejected_commit():
    desk = reopened().settle().submit(on.GiveUp, report=evolve(WORK, outcome="blocked")).settle().plan()
    assert desk.chore is on.Select


def test_a_slice_that_is_reopened_too_often_blocks_the_run():
    desk = reopened(budgets=Budgets(reopenings=1)).until("review").grade(REJECT).until("blocked")
    assert [reason.code for reason in desk.run.refusal] == ["reopened-too-often"]


def test_a_new_run_leaves_a_moved_head_to_be_noticed_while_a_review_is_owed():
    desk = board("review").person(on.Cancel)
    desk.head = "f" * 40
    assert desk.wake().run.head != desk.head
    assert desk.commit_elsewhere(lost=True)["a"].state == "todo"
