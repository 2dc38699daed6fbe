"""Refusals, questions, budgets and halts, and how far each reaches."""

import pytest

from fsm.protocol import events as on
from fsm.protocol import operations as ops
from fsm.protocol.policy import Budgets, Lanes
from fsm.protocol.reports import Verdict
from fsm.protocol.states import Lane, Role
from fsm.testing.specimens import CHECK, REASONS, found, outcome, task
from tests.protocol.desk import PASSING, Desk, board, codes, mission, planning, refused, side_by_side


def fail_proof(desk, code, id="a"):
    return desk.hand_in(id).fail(id, evidence=found(desk.evidence(id), code))


def test_a_refused_proof_costs_an_attempt_and_the_next_turn_is_told_why():
    item = fail_proof(desk := mission("implement"), "check-failed")["a"]
    assert (item.activity.failures, codes(item.activity.refusal)) == (1, ["check-failed"])
    assert (item.turns[-1].refused, desk.due) == (("check-failed",), {"a": "implementer"})
    assert desk.prove()["a"].activity.failures == 0


def test_a_slice_that_balloons_returns_to_scope_at_once_and_one_that_is_never_red_in_the_end():
    assert fail_proof(mission("implement"), "ballooned")["a"].state == "scope"
    desk = mission("implement", budgets=Budgets(attempts=2))
    assert [fail_proof(desk, "not-red")["a"].state for _ in range(2)] == ["in_progress", "scope"]


@pytest.mark.parametrize("step", [on.Begin, on.Prove, on.Pass, on.Accept, on.Commit, on.Land])
def test_a_fault_that_is_not_the_workers_holds_one_slice_keeps_its_work_and_costs_nothing(step):
    desk = mission(on.Begin, task("a"), task("b")).until(step, "a")
    before = desk["a"]
    assert (desk.meet_fault("a")["a"].activity.hold, desk["a"].activity.awaits) == (PASSING, "person")
    assert desk.until("done", "b").due == {}
    assert desk.fire(on.Retry())["a"] == before


def test_a_hooks_own_doing_costs_no_attempt():
    desk = mission(on.Prove)
    desk.fail(evidence=desk.evidence(hook_paths=("VERSION",)))
    assert (codes(desk["a"].activity.hold), desk["a"].activity.failures) == (["hook-changed-files"], 0)


def test_a_turn_that_fails_through_no_fault_of_the_worker_costs_no_attempt():
    desk = mission("implement").submit(on.Fail, reasons=PASSING)
    assert (desk["a"].activity.failures, desk.run.spent.turns) == (0, 2)


def test_no_worker_is_blamed_before_it_has_handed_anything_in():
    item = mission("implement").fire(on.Refuse(step=on.Begin, slice="a", reasons=REASONS))["a"]
    assert (item.activity.hold, item.activity.failures) == (REASONS, 0)


def test_a_refused_selection_holds_that_slice_and_the_others_go_on():
    desk = mission(on.Select, task("b", Lane.FULL), task("a")).fail("", reviewer_families=())
    assert (desk["b"].state, codes(desk["b"].activity.hold)) == ("todo", ["no-other-family"])
    assert desk.until("done", "a").run.activity.awaits == "person"
    assert desk.fire(on.Retry()).until("gate")["b"].state == "gate"


def test_a_fault_at_selection_holds_the_run_and_so_does_a_refusal_of_slice_after_slice():
    assert codes(mission(on.Select).meet_fault("").run.activity.hold) == ["lock-held"]
    desk = mission(on.Select, *(task(f"s{n}", Lane.FULL) for n in range(30)))
    while desk.due:
        desk.fail("", reviewer_families=())
    assert (len(desk.run.in_flight), codes(desk.run.activity.hold)) == (20, ["no-other-family"])


def test_a_hold_that_asks_for_resume_is_not_lifted_by_a_retry():
    desk = Desk().add(task("a")).wake().until(on.Survey).fail(checks=(outcome(CHECK, 1),))
    with refused("wrong-state"):
        desk.fire(on.Retry())
    assert desk.person(on.Resume).due == {"": on.Survey}


def test_a_question_stops_its_own_slice_and_frees_its_job():
    desk = mission("implement", task("a"), task("b")).submit(on.Ask, text="Which?")
    with refused("wrong-role"):
        desk.claim(actor=Role.IMPLEMENTER, id="a")
    assert desk.until("done", "b").run.activity.awaits == "person"
    assert desk.person(on.Answer, slice="a", text="This").due == {"a": "implementer"}
    assert desk.run.answers[0].text == "Q: Which?\nA: This"


def test_the_run_awaits_a_person_when_all_its_slices_do_however_often_it_has_planned():
    desk = mission("gate", task("a", Lane.APPROVE), budgets=Budgets(replans=1)).commit_elsewhere().do().plan().do()
    assert (desk.run.state, desk.due, desk.run.activity.awaits) == ("working", {}, "person")


def test_who_is_awaited_follows_a_new_run_with_the_same_policy():
    desk = board(on.Pass, task("a", Lane.AUTO)).person(on.Cancel)
    assert desk.person(on.Propose, policy=desk.run.policy, request="Greet")["a"].activity.awaits == "reviewer"


def test_spent_attempts_hold_one_slice_until_a_person_resumes():
    desk = mission("implement", task("a"), task("b"), budgets=Budgets(attempts=1))
    item = fail_proof(desk, "check-failed").do()["a"]
    assert (item.state, codes(item.activity.hold)) == ("todo", ["budget-spent", "check-failed"])
    assert desk.until("done", "b").due == {}
    assert desk.person(on.Resume).until("done").run.landed == ("b", "a")


def test_a_reviewer_that_keeps_failing_does_not_cost_the_proved_work():
    desk = mission("review", budgets=Budgets(attempts=1)).submit(on.Fail, reasons=REASONS).settle()
    assert (codes(desk["a"].activity.hold)[0], desk.due) == ("budget-spent", {})
    assert desk.person(on.Resume).due == {"a": "reviewer"}


def test_a_persons_decision_lifts_the_hold_on_a_gate_that_no_agent_could_clear():
    desk = board("gate", lanes=Lanes(unattended=(Lane.APPROVE,)), budgets=Budgets(attempts=1))
    assert desk.submit(on.Fail, reasons=REASONS).settle().decide().settle()["a"].state == "done"


def test_every_worker_that_was_started_counts_against_one_budget():
    desk = side_by_side("abc", budgets=Budgets(turns=4)).submit(on.Abandon, "a").fire(on.Charge(turns=1)).claim(id="b")
    assert (desk["a"].activity.failures, desk.due) == (0, {})
    with refused("wrong-role"):
        desk.claim(id="c")
    assert codes(desk.hand_in("b").settle().run.activity.hold) == ["budget-spent"]
    assert desk.person(on.Resume).due == {"a": "implementer", "b": "reviewer", "c": "implementer"}


def test_what_was_paid_for_lands_before_the_budget_holds_the_run():
    desk = side_by_side(budgets=Budgets(turns=4)).until("audit", "a").grade(id="a")
    assert desk.due == {"a": on.Pass}
    assert (desk.settle()["a"].state, codes(desk.run.activity.hold)) == ("done", ["budget-spent"])


def test_a_spent_budget_is_named_although_a_slice_that_cannot_move_awaits_the_controller():
    desk = mission(on.Prove, budgets=Budgets(turns=2)).adopt(checks=()).do("").do("").do("")
    assert (desk.run.state, desk.due) == ("bootstrap", {"": on.Exhaust})


def test_a_planner_that_gets_nowhere_is_stopped():
    desk = planning(budgets=Budgets(replans=1)).claim().commit_elsewhere().plan()
    assert codes(desk.settle().run.activity.hold) == ["budget-spent"]


def five_in_flight():
    desk = side_by_side("abcde").claim(id="a").hand_in("b").submit(on.Ask, "c", text="Which?")
    return desk.prove(id="d").claim(id="d").until(on.Commit, "e")


def states(desk):
    return [item.stage or item.state for item in desk.state.slices.values()]


def test_parking_ends_every_turn_and_keeps_what_was_handed_in_or_asked():
    desk = five_in_flight()
    key = desk["d"].activity.leases[0].key
    assert states(desk.person(on.Park)) == ["todo", "in_progress", "in_progress", "review", "queued"]
    assert (desk.due, desk.state.leases(), desk.run.in_flight) == ({}, [], tuple("bcde"))
    with refused("stale-key"):
        desk.fire(on.Abandon(slice="d", key=key))
    with refused("wrong-role"):
        desk.claim(id="d")
    assert desk.person(on.Resume).due == {"": on.StartWork, "b": on.Prove, "d": "reviewer", "e": on.Commit}
    assert desk["c"].activity.question
    assert sorted(desk.person(on.Resume).until("done").run.landed) == list("abcde")


def test_cancelling_a_mission_withdraws_all_that_its_planner_released():
    desk = five_in_flight().add(task("mine")).person(on.Cancel)
    assert states(desk) == ["scope"] * 5 + ["todo"]
    assert (desk.due, desk.run.in_flight, desk.run.queue) == ({}, (), ())
    assert desk.wake().until("idle").run.landed == ("mine",)


def test_a_rejection_still_counts_if_the_slice_is_put_back_before_it_is_reopened():
    desk = mission("review").grade(Verdict.REJECT).person(on.Cancel)
    assert desk["a"].attempts[0].outcome == "rejected"


def test_cancelling_one_slice_ends_its_turn_and_no_other():
    desk = five_in_flight().edit(ops.Move("d", "cancel"), ops.Move("e", "cancel"))
    assert ([id for id, _ in desk.state.leases()], desk["d"].activity.leases) == (["a"], ())
    assert (desk.run.in_flight, desk.run.queue) == (tuple("abc"), ())


@pytest.mark.parametrize("actor", ["chat", "controller"])
def test_only_a_person_cancels_a_slice_in_flight(actor):
    desk = mission("review")
    with refused("person-only"):
        desk.edit(ops.Move("a", "cancel"), actor=Role(actor))
