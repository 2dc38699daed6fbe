"""The rows and guards behind `fsm do`."""

import pytest
from attrs import evolve

from fsm.protocol import events as on
from fsm.protocol import operations as ops
from fsm.protocol.reports import ContractReport, Verdict
from fsm.protocol.states import Kind, Lane, Role
from fsm.protocol.tasks import TaskEdit, Terms
from fsm.testing import specimens
from fsm.testing.specimens import CHECK, WORK, task
from tests.protocol.desk import Desk, board, codes, refused

TERMS = Terms(**task("a").terms())
BROKEN = (evolve(specimens.outcome(CHECK), exit_code=1, passed=frozenset()),)


def ask(desk, request="Fix the paging"):
    return desk.person(on.Do, policy=desk.policy, head=desk.head, branch="main", request=request)


def contract(desk, terms=TERMS, **fields):
    report = ContractReport(version=1, summary="Seen.", id="a", contract=terms, **fields)
    return desk.submit(on.DraftContract, "", report=report)


def one_off(goal, terms=TERMS, **policy):
    return contract(ask(Desk(**policy)).settle(), terms).until(goal)


def test_it_takes_two_turns_and_leaves_released_slices_alone():
    desk = contract(ask(Desk().add(evolve(task("other"), priority=9))).settle()).until("idle")
    assert (desk["a"].state, desk["other"].state, desk.run.spent.turns) == ("done", "todo", 2)
    assert desk.wake().until("implement").run.in_flight == ("other",)


def test_it_needs_a_person_a_request_and_checks():
    with refused("no-test-command", "brief-incomplete"):
        ask(Desk(checks=()), "TODO")
    with refused("person-only"):
        Desk().fire(on.Do(actor=Role.CHAT, policy=Desk().policy, request="Fix the paging"))


def test_work_that_a_cancelled_run_left_in_flight_does_not_land_with_it():
    desk = board("gate").person(on.Cancel)
    with refused("work-in-flight"):
        ask(desk)


@pytest.mark.parametrize("terms", [None, evolve(TERMS, commands=())])
def test_the_contract_must_be_whole(terms):
    with refused("contract-missing"):
        contract(ask(Desk()).settle(), terms)


def test_the_planner_cannot_hand_in_a_plan():
    with refused("wrong-report"):
        ask(Desk()).settle().plan(add=(task("a"), task("b")))


@pytest.mark.parametrize("outcome", ["too_large", "nothing_to_do"])
def test_a_declined_request_ends_the_run_and_leaves_no_slice(outcome):
    desk = contract(ask(Desk()).settle(), outcome=outcome)
    assert (desk.run.state, dict(desk.state.slices)) == ("cancelled", {})
    assert codes(desk.run.activity.refusal) == [outcome.replace("_", "-")]


def test_a_slice_that_comes_back_gets_a_new_contract_and_no_twin():
    desk = one_off("implement").submit(on.GiveUp, report=evolve(WORK, outcome="drift")).settle()
    contract(desk, evolve(TERMS, surfaces=("elsewhere",))).until("implement")
    assert list(desk.state.slices) == ["a"] and desk["a"].contract.surfaces == ("elsewhere",)


@pytest.mark.parametrize("move", ["withdraw", "cancel"])
def test_a_slice_that_a_person_takes_away_is_not_planned_again(move):
    desk = contract(ask(Desk()).settle()).edit(ops.Move("a", move)).settle()
    assert (desk.run.state, desk.due) == ("idle", {})


def test_a_lane_that_a_person_raised_outlasts_a_new_contract():
    desk = contract(ask(Desk()).settle()).edit(ops.Edit(TaskEdit(id="a", lane=Lane.APPROVE, commands=())))
    assert contract(desk.settle()).until("gate")["a"].attempts[-1].lane is Lane.APPROVE


def test_cancelling_takes_its_slice_off_the_board_and_no_other():
    desk = contract(ask(Desk().add(task("other"))).settle()).until("implement").person(on.Cancel)
    assert (desk["a"].state, desk["other"].state) == ("scope", "todo")


@pytest.mark.parametrize("change", [{"allow": ("gate-edited",)}, {"kind": Kind.SETUP}])
def test_an_exemption_that_the_planner_chose_brings_a_reviewer(change):
    assert one_off("review", evolve(TERMS, **change)).due == {"a": Role.REVIEWER}


def test_a_reviewer_cannot_add_slices_and_an_auditors_gaps_start_nothing():
    desk = one_off("review", evolve(TERMS, allow=("gate-edited",)))
    with refused("follow-up-cap"):
        desk.grade(Verdict.REJECT, blockers=(task("b"),))
    desk.grade().until("audit").grade(gaps=("More paging.",)).settle()
    assert (desk.run.state, desk["a"].state) == ("idle", "done")


@pytest.mark.parametrize(("kind", "hold"), [(Kind.CHANGE, ["broken-base"]), (Kind.FIX, [])])
def test_a_broken_base_stops_all_but_its_own_fix(kind, hold):
    desk = contract(ask(Desk()).do(checks=BROKEN), evolve(TERMS, kind=kind))
    (desk.fail if hold else desk.do)(checks=BROKEN)
    assert codes(desk.run.activity.hold) == hold
