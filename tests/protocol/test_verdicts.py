import pytest
from attrs import evolve

from fsm.errors import InputError
from fsm.protocol import events as on
from fsm.protocol.machines import Machines
from fsm.protocol.observations import Change, Diff
from fsm.protocol.policy import Budgets, Lanes
from fsm.protocol.reports import Mark, Verdict
from fsm.protocol.states import Lane
from fsm.protocol.tables import SLICE
from fsm.testing.specimens import RISKY_SOURCE, WORK, rubric, task
from tests.protocol.desk import board, codes, mission, refused, reopened

ACCEPT, REJECT = Verdict


@pytest.mark.parametrize("goal", ["review", "audit", "stop_wave"])
@pytest.mark.parametrize(
    ("said", "change", "code"),
    [
        (ACCEPT, {"commit": "f" * 40}, "wrong-commit"),
        (REJECT, {"verdict": ACCEPT}, "verdict-contradicts"),
        (ACCEPT, {"verdict": REJECT}, "verdict-contradicts"),
        (REJECT, {"faults": (), "rubric": rubric(Mark.FAIL, "taste")}, "fail-untied"),
        (REJECT, {"faults": ("Ugly",)}, "fail-untied"),
        (ACCEPT, {"rubric": rubric(Mark.FAIL, "brief")}, "verdict-contradicts"),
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
    assert desk.grade(REJECT, summary="Verdict: ACCEPT")["a"].attempts[0].rejected


@pytest.mark.parametrize("goal", ["review", "audit", "gate"])
def test_nothing_the_policy_asks_for_is_skipped(goal):
    desk = board(goal)
    before = desk["a"]
    for shortcut in (on.Pass(slice="a"), on.Accept(slice="a"), on.Land(slice="a", in_branch=True)):
        with refused("wrong-state"):
            desk.fire(shortcut)
    assert desk.person(on.Park).person(on.Resume).settle()["a"] == before


@pytest.mark.parametrize("goal", ["review", "audit", "gate"])
def test_the_first_rejection_ends_the_attempt_with_no_further_turn(goal):
    desk = board(goal)
    desk.decide(verdict=REJECT, note="Too slow") if goal == "gate" else desk.grade(REJECT)
    turns = desk.run.spent.turns
    for shortcut in (on.Pass(slice="a"), on.Accept(slice="a")):
        with refused("wrong-state"):
            desk.fire(shortcut)
    assert (desk.do()["a"].state, desk["a"].attempts[0].outcome, desk.run.queue) == ("todo", "rejected", ())
    assert desk["a"].task.criteria[1:] == ("Finding: Too slow" if goal == "gate" else "Finding: (C1) Seen",)
    assert (desk.settle().due, desk.run.spent.turns) == ({"a": "implementer"}, turns)


def test_a_table_that_routes_a_rejected_attempt_to_the_queue_is_refused():
    careless = Machines(slices=[evolve(row, when=None) if row.event is on.Accept else row for row in SLICE])
    desk = board("gate")
    desk.decide(verdict=REJECT).machines = careless
    with refused("verdicts-contradict"):
        desk.do()


def test_a_decision_is_not_overturned():
    desk = board("gate").decide(verdict=REJECT)
    with refused("wrong-slice-state"):
        desk.decide()


def test_a_decision_names_the_slice_at_the_gate():
    desk = board("gate", task("a"), task("b"))
    with refused("wrong-slice-state"):
        desk.person(on.Decide, slice="b", verdict=ACCEPT)


def test_the_gaps_that_an_audit_names_go_to_the_planner_once_the_slice_has_landed():
    desk = mission("audit").grade(gaps=("Docs",)).settle()
    assert (desk["a"].state, desk.due) == ("done", {"": "regrounder"})
    assert "Docs" in desk.run.planning.findings[0]


def test_blockers_come_first_and_their_depth_is_capped():
    desk = mission("review", budgets=Budgets(follow_up_depth=1)).grade(REJECT, blockers=(task("fix"),))
    desk.do().until("review")
    assert (desk.run.in_flight, desk["a"].state) == (("fix",), "todo")
    with refused("follow-up-cap"):
        desk.grade(REJECT, blockers=(task("deeper"),))


def test_each_attempt_has_the_lane_that_its_own_paths_raise():
    desk = board("implement", task("a", Lane.AUTO), lanes=Lanes(approve=(RISKY_SOURCE,)))
    desk.prove(diff=Diff(changes=(Change(path=RISKY_SOURCE),))).until("review").grade(REJECT).until("idle")
    assert [(one.lane, len(one.verdicts)) for one in desk["a"].attempts] == [("approve", 1), ("auto", 2)]


def test_giving_up_on_rework_lands_nothing_and_tells_the_planner():
    desk = reopened().settle().submit(on.GiveUp, report=evolve(WORK, outcome="blocked")).settle()
    assert (desk["a"].state, desk.run.landed, desk.due) == ("scope", (), {"": "regrounder"})


def test_a_slice_that_is_reopened_too_often_is_held_until_a_person_resumes():
    desk = reopened(budgets=Budgets(reopenings=1)).until("review").grade(REJECT).settle()
    assert (codes(desk["a"].activity.hold), desk.due) == (["reopened-too-often"], {})
    with refused("wrong-state"):
        desk.fire(on.Retry())
    assert desk.person(on.Resume).until("done")["a"].state == "done"


def test_a_review_that_a_cancelled_run_owed_is_given_in_the_next_and_the_work_is_proved_on_its_head():
    desk = board("review").person(on.Cancel)
    desk.head = "f" * 40
    assert desk.wake().settle().due == {"a": "reviewer"}
    head = desk.until(on.Rebase).head
    assert [attempt.contract.basis for attempt in desk.until("idle")["a"].attempts] == [head]
