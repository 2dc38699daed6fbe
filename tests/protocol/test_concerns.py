import pytest

from fsm.protocol import events as on
from fsm.protocol import operations as ops
from fsm.protocol.concerns import concerns_for_judges, open_concerns
from fsm.protocol.states import Role
from fsm.protocol.tasks import Task
from fsm.testing.specimens import task
from tests.protocol.desk import mission, refused


def noted(*texts):
    return mission("review").grade(concerns=texts)


def close(desk, *ids, actor=Role.PERSON):
    return desk.fire(on.CloseConcern(actor=actor, ids=ids, reason="Known"))


def ids(concerns):
    return [concern.id for concern in concerns]


def test_a_concern_says_who_raised_it_about_what_and_adds_no_slice_and_no_turn():
    desk = noted("Slow").until("audit").grade(concerns=("Slow", "Undocumented")).until("done")
    said = [(one.id, one.role, one.by, one.slice, one.text) for one in open_concerns(desk.state)]
    assert said == [("N1", "reviewer", "grader", "a", "Slow"), ("N2", "auditor", "grader", "a", "Undocumented")]
    assert (list(desk.state.slices), desk.run.spent.turns) == (["a"], mission("done").run.spent.turns)


def test_concerns_outlast_the_run_and_no_id_is_given_twice():
    desk = close(noted("Slow", "Long").until("done"), "n2")
    desk.propose().confirm().settle().plan(add=(task("b"),)).until("review").grade(concerns=("Odd",))
    assert ids(open_concerns(desk.state)) == ["N1", "N3"]
    assert desk.run.concerns[1].closed == "Known"


@pytest.mark.parametrize("named", [("N9",), ("N1", "N9"), ("a",), ("N2",)])
def test_only_open_concerns_are_closed_and_all_or_none(named):
    desk = close(noted("Slow", "Long"), "N2")
    with refused("unknown-concern"):
        close(desk, *named)
    assert ids(open_concerns(desk.state)) == ["N1"]


def test_only_a_person_closes_one():
    with refused("person-only"):
        close(noted("Slow"), "N1", actor=Role.CHAT)


def test_a_judge_gets_the_open_concerns_but_not_those_of_its_own_wave():
    desk = noted("Slow").until("stop_wave").grade(concerns=("Thin",))
    assert ids(concerns_for_judges(desk.state)) == ["N1"]
    assert ids(concerns_for_judges(desk.commit_elsewhere().until("stop_wave").state)) == ["N1", "N2"]


def test_closing_one_leaves_the_votes_standing():
    desk = close(noted("Slow").until("stop_wave").grade(), "N1")
    assert desk.grade().run.state == "closing"


def test_a_note_that_an_earlier_release_filed_is_open_until_it_is_closed():
    note = Task(id="note-2", title="auditor's concerns on a", spec="- correctness_risk: Slow")
    desk = mission("stop_wave").edit(ops.Add(note, ()), actor=Role.CONTROLLER).edit(ops.Add(task("note-3"), ()))
    (old,) = concerns_for_judges(desk.state)
    assert (old.id, old.role, old.slice, old.text) == ("note-2", "auditor", "a", "correctness_risk: Slow")
    assert (open_concerns(close(desk, "NOTE-2").state), desk["note-2"].state) == ([], "cancelled")
