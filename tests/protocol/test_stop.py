import pytest
from attrs import evolve

from fsm.protocol import events as on
from fsm.protocol import operations as ops
from fsm.protocol.records import Claimant, Slice, State
from fsm.protocol.reports import Verdict, VoteReport
from fsm.protocol.states import SliceState
from fsm.testing.specimens import BRIEF, CHECK, evaluation, outcome, stop_evidence, task
from tests.protocol.desk import board, codes, mission, refused


def test_a_clean_mission_of_three_slices_takes_twelve_turns():
    desk = mission("done", task("a"), task("b"), task("c"))
    assert desk.run.spent.turns == 12
    assert [len(item.attempts) for item in desk.state.slices.values() if item.state == "done"] == [1, 1, 1]


def test_a_board_rests_with_no_wave_and_one_turn_for_an_auto_slice():
    desk = board("idle", task("a", "auto"))
    assert (desk["a"].state, desk["a"].attempts[0].review_skipped, desk.run.spent.turns) == ("done", True, 1)


def test_a_judge_votes_once():
    desk = mission("stop_wave").grade()
    with refused("same-judge"):
        desk.claim(Claimant(name="judge 1"))


def test_a_vote_on_an_older_head_is_refused():
    desk = mission("stop_wave")
    with refused("vote-stale"):
        desk.submit(on.Vote, report=evaluation(VoteReport, desk.head), head="f" * 40)


@pytest.mark.parametrize(
    "change",
    [
        lambda desk: desk.add(task("b")),
        lambda desk: desk.person(on.Rebrief, brief=evolve(BRIEF, mission="Wave")),
    ],
)
def test_a_vote_from_an_older_epoch_is_refused(change):
    desk = change(mission("stop_wave").claim())
    with refused("vote-stale"):
        desk.grade()


def test_a_comment_or_a_draft_leaves_the_wave_standing():
    desk = mission("stop_wave").grade().edit(ops.Note("a", "Nice"), ops.Add(task("later")))
    assert desk.grade().run.state == "closing"


def test_a_commit_voids_the_votes_so_far():
    desk = mission("stop_wave").grade().commit_elsewhere().until("stop_wave")
    assert (desk.run.wave.votes, desk.run.wave.head) == ((), desk.head)


def test_judges_do_not_vote_again_until_something_answers_the_no():
    desk = mission("stop_wave").grade(Verdict.REJECT).plan()
    with refused("wrong-state"):
        desk.do().fire(on.OpenWave(head=desk.head))
    desk.settle().person(on.Resume).settle().person(on.Answer, text="Ask them again").plan().settle()
    assert (desk.due, desk.run.activity.awaits) == ({}, "person")
    desk.person(on.Waive, code="objection-stands", reason="Out of scope").person(on.Resume)
    assert desk.do().due == {"": on.OpenWave}


def test_work_answers_a_no():
    desk = mission("stop_wave").grade(Verdict.REJECT).plan(add=(task("b"),)).until("done")
    assert desk.run.landed == ("a", "b")


@pytest.mark.parametrize("step", [on.VerifyStop, on.Close])
@pytest.mark.parametrize(
    ("flaw", "code"),
    [
        ({"head": "f" * 40}, "votes-missing"),
        ({"checks": (outcome(CHECK, 1),)}, "stop-check-failed"),
        ({"checks": ()}, "stop-check-failed"),
        ({"problems": ("The journal is damaged",)}, "control-plane"),
        ({"missing": ("a",)}, "work-missing"),
    ],
)
def test_the_stop_verifier_refuses(step, flaw, code):
    desk = mission(step)
    with refused(code):
        desk.do(evidence=evolve(stop_evidence(desk.head), **flaw))


def test_a_slice_released_while_closing_is_done_first():
    desk = mission(on.Close).add(task("b"))
    assert desk.due == {"": on.Reground}
    assert desk.until("done")["b"].state == "done"


def test_closing_with_an_open_slice_is_refused_even_if_the_epoch_missed_it():
    desk = mission(on.Close)
    desk.state = State(desk.run, {**desk.state.slices, "b": Slice(task=task("b"), state=SliceState.TODO)})
    with refused("slices-open"):
        desk.do()


def test_a_check_that_fails_at_the_end_goes_to_the_planner_and_shuts_the_wave():
    desk = mission(on.VerifyStop)
    desk.fail(evidence=evolve(stop_evidence(desk.head), checks=(outcome(CHECK, 1),)))
    assert (desk.run.state, desk.run.wave, desk.due) == ("reground", None, {"": "regrounder"})
    assert "stop-check-failed" in desk.run.planning.objection


def test_a_damaged_journal_holds_the_run_and_keeps_the_votes():
    desk = mission(on.VerifyStop)
    desk.fail(evidence=evolve(stop_evidence(desk.head), problems=("journal",)))
    assert (codes(desk.run.activity.hold), desk.due) == (["control-plane"], {})
    assert desk.fire(on.Retry()).due == {"": on.VerifyStop}


@pytest.mark.parametrize(("jobs", "judges", "seats"), [(1, 3, 1), (2, 3, 2), (8, 3, 3)])
def test_judges_sit_side_by_side_up_to_the_jobs(jobs, judges, seats):
    desk = mission("stop_wave", jobs=jobs, judges=judges)
    for _ in range(seats):
        desk.claim()
    with refused("turn-held"):
        desk.claim()
    assert desk.until("done").run.spent.turns == 4 + judges


def test_a_judge_takes_one_seat():
    desk = mission("stop_wave", jobs=2).claim()
    with refused("same-judge"):
        desk.claim(Claimant(name="judge 1"))


def test_one_no_ends_the_other_judges_turns():
    desk = mission("stop_wave", jobs=2).claim().claim()
    late = desk.run.activity.leases[1].key
    assert (desk.grade(Verdict.REJECT).run.state, desk.state.leases()) == ("reground", [])
    with refused("wrong-state"):
        desk.fire(on.Vote(key=late, report=evaluation(VoteReport, desk.head), head=desk.head))


def test_no_judge_is_seated_in_a_wave_that_is_outdated():
    desk = mission("stop_wave", jobs=2).claim().add(task("b"))
    assert desk.due == {}
    assert desk.submit(on.Abandon).due == {"": on.Reground}
