import pytest
from attrs import evolve

from fsm.protocol import events as on
from fsm.protocol.operations import Add
from fsm.protocol.reports import Fault, Verdict
from fsm.protocol.states import Lane
from fsm.protocol.tasks import Brief, TaskEdit
from fsm.testing.specimens import task
from tests.protocol.desk import Desk, mission, planning, refused, side_by_side

CSV, XML, DOCS = "Rows are exported as CSV", "An XML schema is published", "The manual names the flag"
MORE = ("It waves too",)


def drafted(*statements):
    desk = Desk()
    return desk.person(on.Propose, policy=desk.policy, brief=Brief(mission="Export", acceptance=statements))


def replaced(desk, *statements):
    return desk.person(on.Rebrief, brief=Brief(mission="Export", acceptance=statements)).run.statements


@pytest.mark.parametrize(
    ("statements", "ids"),
    [
        ((DOCS, XML, CSV), "B3 B2 B1"),
        (("It is fast", CSV, XML, DOCS), "B4 B1 B2 B3"),
        ((CSV, DOCS), "B1 B3"),
        ((CSV, "It is fast", DOCS), "B1 B4 B3"),
        ((DOCS, "Rows are exported as TSV", XML), "B3 B1 B2"),
        ((f"{CSV}, with one header line and quotes where needed", XML), "B1 B2"),
        (("Rows are exported as TSV", CSV), "B4 B1"),
        ((CSV, "b2: Nothing of the old words"), "B1 B2"),
        (("B2: This", "B2: That", "B9: Other"), "B2 B10 B9"),
    ],
)
def test_a_statement_keeps_its_id(statements, ids):
    assert " ".join(replaced(drafted(CSV, XML, DOCS), *statements)) == ids


@pytest.mark.parametrize("again", [DOCS, f"B3: {DOCS}"])
def test_a_dropped_id_is_never_used_again(again):
    desk = drafted(CSV, XML, DOCS).person(on.Rebrief, drop=("B3",))
    assert replaced(desk, CSV, XML, again) == {"B1": CSV, "B2": XML, "B4": DOCS}


def test_a_sentence_is_added_or_rewords_the_statement_that_it_names():
    desk = drafted(CSV, XML).person(on.Rebrief, add=("Rows are exported as TSV", "B2: No schema", CSV))
    assert str(desk.run.amendments[-1]) == f"Reworded B2: No schema (was: {XML})\nAdded B3: Rows are exported as TSV"


def test_a_shared_brief_gives_another_clone_the_same_ids():
    run = drafted(CSV, XML, DOCS).person(on.Rebrief, drop=("B1",), add=MORE).run
    assert drafted(*run.brief_to_share.acceptance).run.statements == run.statements


@pytest.mark.parametrize("change", [{"drop": ("B2",)}, {"add": ("B7: Other words",)}])
def test_an_unknown_id_is_refused(change):
    with refused("unknown-statement"):
        planning().person(on.Rebrief, **change)


@pytest.mark.parametrize("change", [{"drop": ("B1",)}, {"add": ("TODO",)}])
def test_an_amendment_leaves_a_whole_brief(change):
    with refused("brief-incomplete"):
        planning().person(on.Rebrief, **change)


def test_a_verdict_names_the_ids_as_they_are_now():
    desk = mission("review").person(on.Rebrief, add=MORE, drop=("B1",))
    with refused("fail-untied"):
        desk.grade(Verdict.REJECT, id="a", faults=(Fault(what="No", criterion="B1"),))
    assert desk.grade(Verdict.REJECT, id="a", faults=(Fault(what="No", criterion="B2"),))["a"].attempts[-1].rejected


def test_a_sentence_joins_the_request_that_a_brief_is_being_drafted_from():
    desk = Desk()
    desk.person(on.Propose, policy=desk.policy, request="Greet").claim().person(on.Rebrief, add=MORE)
    assert (desk.run.request, desk.state.leases(), desk.due) == ("Greet\nIt waves too", [], {"": "regrounder"})


def test_the_same_brief_in_another_order_costs_no_turn():
    desk = drafted(CSV, XML).confirm().settle().plan(add=(task("a"),)).until("stop_wave").grade()
    replaced(desk, XML, CSV)
    assert desk.grade().run.state == "closing"
    assert desk.until("done").person(on.Rebrief, add=(CSV,)).run.state == "done"


MOMENTS = {
    "draft": lambda: Desk().propose(),
    "planning": lambda: planning().claim(),
    "a question": lambda: planning().submit(on.Ask, "", text="Which?"),
    "implementing": lambda: mission("implement").claim(),
    "gate": lambda: mission("gate", task("a", Lane.APPROVE)),
    "parked": lambda: mission("review").person(on.Park),
    "stop wave": lambda: mission("stop_wave").grade(),
    "closing": lambda: mission("stop_wave").edit(Add(task("later"))).until("closing").claim(),
    "done": lambda: mission("done"),
    "cancelled": lambda: mission("stop_wave").person(on.Cancel),
}


@pytest.mark.parametrize("moment", MOMENTS)
def test_an_amendment_at_any_time_is_put_to_the_planner_once(moment):
    desk = MOMENTS[moment]()
    finished = {id: item for id, item in desk.state.slices.items() if item.state == "done"}
    desk.person(on.Rebrief, add=MORE)
    if desk.run.state == "parked":
        desk.person(on.Resume)
    if desk.run.state == "draft":
        desk.confirm()
    told = [finding for finding in desk.settle().run.planning.findings if "Added B2: It waves too" in finding]
    assert len(told) == (moment not in ("draft", "cancelled"))  # those are planned whole
    assert desk.plan(add=(task("b"),)).due[""] is on.StartWork
    assert "b" in desk.until("done").run.landed
    assert all(desk[id] == item for id, item in finished.items())


@pytest.mark.parametrize("moment", ["implement", "review", "gate", on.Commit])
def test_no_slice_lands_before_the_planner_has_seen_the_change(moment):
    desk = mission(moment, task("a", Lane.APPROVE)).person(on.Rebrief, add=MORE).do("").claim(id="")
    while desk["a"].state != "queued":
        step = desk.due.get("a")
        {None: desk.decide, "implementer": desk.hand_in}.get(step, desk.do if isinstance(step, type) else desk.grade)(
            id="a"
        )
    assert desk.due == {}
    assert any("Added B2: It waves too" in comment.text for comment in desk["a"].comments)
    assert desk.plan().due["a"] is on.Commit


def test_a_landing_that_has_begun_is_finished():
    assert mission(on.Land).person(on.Rebrief, add=MORE).settle()["a"].state == "done"


def test_the_planner_stops_the_slices_that_the_change_concerns_and_no_other():
    desk = side_by_side("abc").claim(id="a").claim(id="c").until(on.Commit, "b").person(on.Rebrief, add=MORE).do("")
    desk.plan(edit=(TaskEdit(id="a", criteria=("It waves",)),), cancel=("b",))
    assert [desk[id].state for id in "abc"] == ["todo", "cancelled", "in_progress"]
    assert [id for id, _ in desk.state.leases()] == ["c"]
    assert desk.until("implement", "a")["a"].contract.criteria == ("It waves",)


def test_only_a_changed_brief_lets_the_planner_stop_a_slice():
    desk = mission("implement").person(on.Rebrief, add=MORE).do("").plan().commit_elsewhere()
    with refused("contract-frozen"):
        desk.plan(edit=(TaskEdit(id="a", criteria=("Less",)),))


def test_a_changed_brief_does_not_let_the_planner_cancel_a_persons_slice():
    desk = planning().add(task("a")).plan().until("review")
    desk.person(on.Rebrief, brief=evolve(desk.run.brief, mission="Wave")).do("")
    with refused("not-yours-to-cancel"):
        desk.plan(cancel=("a",))
