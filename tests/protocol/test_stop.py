import pytest
from attrs import evolve

from fsm.protocol import events as on
from fsm.protocol import operations as ops
from fsm.protocol.observations import Tree
from fsm.protocol.records import Claimant, Slice, State
from fsm.protocol.reports import Verdict, VoteReport
from fsm.protocol.states import SliceState
from fsm.testing.specimens import BRIEF, CHECK, evaluation, outcome, stop_evidence, task
from tests.protocol.desk import board, mission, refused


def test_a_clean_mission_of_three_slices_takes_thirteen_turns():
    desk = mission("done", task("a"), task("b"), task("c"))
    assert desk.run.spent.turns == 13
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
        desk.fire(on.OpenWave(seen=desk.seen))
    desk.settle().person(on.Resume).settle().person(on.Answer, text="Ask them again").plan().settle()
    assert desk.run.state == "awaiting_user"
    desk.person(on.Waive, code="objection-stands", reason="Out of scope").person(on.Resume)
    assert desk.chore is on.OpenWave


def test_work_answers_a_no():
    desk = mission("stop_wave").grade(Verdict.REJECT).plan(add=(task("b"),)).until("done")
    assert desk.run.accepted == ("a", "b")


@pytest.mark.parametrize("chore", [on.VerifyStop, on.Close])
@pytest.mark.parametrize(
    ("flaw", "code"),
    [
        (lambda head: {"seen": Tree(head=head, dirty=("notes.txt",))}, "stop-tree-dirty"),
        (lambda head: {"seen": Tree(head="f" * 40)}, "votes-missing"),
        (lambda head: {"checks": (outcome(CHECK, 1),)}, "stop-check-failed"),
        (lambda head: {"checks": ()}, "stop-check-failed"),
        (lambda head: {"problems": ("The journal is damaged",)}, "control-plane"),
        (lambda head: {"missing": ("a",)}, "work-missing"),
    ],
)
def test_the_stop_verifier_refuses(chore, flaw, code):
    desk = mission(chore)
    with refused(code):
        desk.do_chore(evidence=evolve(stop_evidence(desk.head), **flaw(desk.head)))


def test_a_slice_released_while_closing_is_done_first():
    desk = mission(on.Close).add(task("b"))
    assert desk.chore is on.Outdate
    assert desk.until("done")["b"].state == "done"


def test_closing_with_an_open_slice_is_refused_even_if_the_epoch_missed_it():
    desk = mission(on.Close)
    desk.state = State(desk.run, {**desk.state.slices, "b": Slice(task=task("b"), state=SliceState.TODO)})
    with refused("slices-open"):
        desk.do_chore()
