import pytest
from attrs import evolve

from fsm.errors import InputError
from fsm.protocol import events as on
from fsm.protocol import operations as ops
from fsm.protocol.guards import plan
from fsm.protocol.states import Lane, Role
from fsm.protocol.tasks import Task, TaskEdit
from fsm.testing.specimens import task
from tests.protocol.desk import Desk, board, mission, planning, refused, reopened


@pytest.mark.parametrize(
    ("tasks", "code"),
    [
        ([task("a"), task("a")], "duplicate-id"),
        ([task("a"), task("A")], "duplicate-id"),
        ([task("a", needs=("nope",))], "dangling-edge"),
        ([task("a", needs=("a",))], "cycle"),
        ([task("a", needs=("b",)), task("b", needs=("c",)), task("c", needs=("a",))], "cycle"),
        ([evolve(task("a"), allow=("check-failed",))], "unknown-exemption"),
    ],
)
def test_a_broken_plan_is_refused_whoever_writes_it(tasks, code):
    with refused(code):
        Desk().add(*tasks)
    desk = planning()
    with refused(code):
        desk.plan(add=tasks)


def test_a_cycle_through_old_slices_is_refused():
    desk = Desk().add(task("a"), task("b", needs=("a",)), task("c", needs=("b",)))
    with refused("cycle"):
        desk.edit(ops.Link("a", ("c",)))


def test_the_plan_has_a_limit(monkeypatch):
    monkeypatch.setattr(plan, "MAX_SLICES", 2)
    desk = Desk().add(task("a"), task("b"))
    with refused("plan-too-large"):
        desk.add(task("c"))


def test_on_a_board_only_a_person_releases():
    desk = board("reground", Task(id="a", title="Bare")).edit(ops.Add(task("b")), actor=Role.CHAT)
    with refused("release-is-a-persons"):
        desk.edit(ops.Move("b", "release"), actor=Role.CHAT)
    with refused("release-is-a-persons"):
        desk.plan(release=("b",))


def test_a_chat_leaves_released_slices_alone():
    desk = Desk().add(task("a"))
    with refused("released-by-a-person"):
        desk.edit(ops.Edit(TaskEdit(id="a", title="Easier")), actor=Role.CHAT)


def test_the_regrounder_does_not_cancel_a_persons_slice():
    desk = planning().add(task("a"))
    with refused("not-yours-to-cancel"):
        desk.plan(cancel=("a",))


@pytest.mark.parametrize(
    ("way_out", "code"),
    [
        ({"withdraw": ("a",)}, "owes-rework"),
        ({"cancel": ("a",)}, "not-yours-to-cancel"),
        ({"edit": (TaskEdit(id="a", criteria=("It works",)),)}, "terms-dropped"),
    ],
)
def test_the_regrounder_cannot_get_rid_of_a_rejection(way_out, code):
    desk = reopened().commit_elsewhere().settle()
    with refused(code):
        desk.plan(**way_out)


def test_a_persons_edit_during_a_turn_is_never_overwritten():
    desk = planning().add(task("a")).claim().edit(ops.Edit(TaskEdit(id="a", title="Mine")))
    with refused("plan-changed"):
        desk.plan(edit=(TaskEdit(id="a", title="Theirs"),))


def test_no_agent_lowers_a_lane():
    desk = planning().add(task("a", Lane.APPROVE))
    with refused("lane-lowered"):
        desk.plan(edit=(TaskEdit(id="a", lane=Lane.AUTO),))
    assert desk.plan(edit=(TaskEdit(id="a", lane=Lane.FULL),))["a"].task.lane == "full"


@pytest.mark.parametrize("change", [{"criteria": ()}, {"surfaces": ("**",)}, {"kind": "setup"}, {"lane": "auto"}])
def test_a_selected_contract_is_frozen(change):
    desk = board("implement")
    with refused("contract-frozen"):
        desk.edit(ops.Edit(TaskEdit(id="a", **change)))


def test_comments_priorities_and_other_slices_are_no_drift():
    desk = mission("implement", task("a"), task("b"))
    digest = desk["a"].assignment.digest
    desk.edit(ops.Note("a", "Mind the gap"), ops.Edit(TaskEdit(id="a", priority=3)), ops.Move("b", "cancel"))
    assert desk.until("review")["a"].attempts[0].digest == digest


def test_an_amendment_is_whole_and_voids_earlier_evidence():
    desk = mission("implement")
    earlier = desk["a"].assignment.digest
    with refused("amendment-incomplete"):
        desk.edit(ops.Edit(TaskEdit(id="a", criteria=()), amend=True))
    desk.edit(ops.Edit(TaskEdit(id="a", surfaces=("src", "docs")), amend=True))
    with refused("evidence-stale"):
        desk.prove(contract=earlier)


def test_only_an_import_brings_in_a_done_slice():
    with refused("not-imported"):
        Desk().edit(ops.Add(task("a"), ("import_done",)))
    assert Desk().edit(ops.Add(task("a"), ("import_done",), origin="tasks.md#1"))["a"].state == "done"


@pytest.mark.parametrize(
    ("goal", "event"),
    [("review", "pass"), ("review", "review"), ("gate", "accept"), ("implement", "prove"), (on.Land, "land")],
)
def test_a_status_is_not_set_by_hand(goal, event):
    desk = board(goal)
    with refused("status-by-hand"):
        desk.edit(ops.Move("a", event))
    with refused("status-by-hand"):
        desk.edit(ops.Add(task("b"), ("release", "select")))


@pytest.mark.parametrize("field", ["kind", "lane"])
def test_a_misspelt_value_is_refused_with_the_right_ones(field):
    with pytest.raises(InputError, match="'aproove' is not one of"):
        Task(title="a", **{field: "aproove"})


def test_the_regrounder_chooses_among_ready_slices():
    desk, tasks = planning(), (task("a"), task("b"), task("c", needs=("a",)))
    with refused("next-not-ready"):
        desk.plan(add=tasks, next="c")
    assert desk.plan(add=tasks, next="b").settle().run.in_flight == ("b",)
