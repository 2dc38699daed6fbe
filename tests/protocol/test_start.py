import pytest
from attrs import evolve

from fsm.protocol import events as on
from fsm.protocol.reports import BriefReport, ChecksReport
from fsm.protocol.states import Lane
from fsm.protocol.tasks import Brief, Task
from fsm.testing.specimens import BRIEF, CHECK, CHECKS, outcome, task
from tests.protocol.desk import Desk, board, codes, mission, refused

NO_CHECKS = ChecksReport(version=1, summary="None found")


def bootstrapping():
    return Desk(checks=()).propose().confirm().settle()


@pytest.mark.parametrize(
    "fields",
    [{"brief": Brief(mission="Greet")}, {"brief": evolve(BRIEF, acceptance=("TBD",))}, {"request": "<mission>"}],
)
def test_a_placeholder_is_no_brief(fields):
    desk = Desk()
    with refused("brief-incomplete"):
        desk.person(on.Propose, policy=desk.policy, **fields)


def test_a_drafted_brief_waits_for_a_person():
    desk = Desk()
    desk.person(on.Propose, policy=desk.policy, request="Greet by name")
    with refused("brief-incomplete"):
        desk.confirm()
    desk.submit(on.DraftBrief, report=BriefReport(version=1, summary="Draft", brief=BRIEF))
    assert (desk.run.state, desk.run.activity.awaits, desk.due) == ("draft", "person", {})


def test_a_persons_brief_ends_the_turn_that_drafts_one():
    desk = Desk()
    desk.person(on.Propose, policy=desk.policy, request="Greet by name").claim().person(on.Rebrief, brief=BRIEF)
    assert not desk.state.leases()
    assert desk.confirm().run.brief == BRIEF


def test_a_board_has_no_brief():
    desk = board("implement")
    with refused("no-mission"):
        desk.person(on.Rebrief, brief=BRIEF)


@pytest.mark.parametrize("step", [on.Select, on.OpenWave])
def test_selection_and_waves_need_the_known_head(step):
    desk = mission(step)
    with refused("head-moved"):
        desk.do(head="f" * 40)


def test_checks_are_confirmed_only_once_proposed():
    desk = bootstrapping()
    with refused("no-proposal"):
        desk.confirm()
    desk.submit(on.ProposeChecks, report=evolve(NO_CHECKS, checks=CHECKS)).confirm()
    assert (desk.run.state, desk.run.policy.checks) == ("reground", CHECKS)


def test_only_an_empty_project_goes_without_checks_and_only_for_one_slice():
    desk = bootstrapping()
    with refused("no-checks"):
        desk.submit(on.ProposeChecks, report=NO_CHECKS)
    desk.submit(on.ProposeChecks, report=NO_CHECKS, project_is_empty=True).confirm().settle()
    desk.plan(add=(task("a"), task("b"))).until("bootstrap")
    assert (desk["a"].state, desk["b"].state) == ("done", "todo")


def test_proposed_checks_must_run():
    desk = bootstrapping()
    with refused("check-cannot-run"):
        desk.submit(on.ProposeChecks, report=evolve(NO_CHECKS, checks=CHECKS), checks=(outcome(CHECK, 127),))


@pytest.mark.parametrize(
    ("other", "reasons"),
    [(task("b", needs=("a",)), ["not-ready"]), (Task(id="b", title="Bare"), ["not-ready", "contract-incomplete"])],
)
def test_only_a_ready_slice_with_a_contract_is_selected(other, reasons):
    desk = mission(on.Select, task("a"), other)
    with refused(*reasons):
        desk.do(slice="b")


def test_checks_that_cannot_run_send_the_run_back_for_others():
    desk = board(on.Survey).fail(checks=(outcome(CHECK, 127),))
    assert (desk.run.state, codes(desk.run.activity.refusal)) == ("bootstrap", ["check-cannot-run"])
    assert desk.due == {"": "bootstrapper"}


def test_a_slice_that_lies_in_another_repository_returns_to_the_planner():
    desk = mission(on.Begin).fail(nested=("vendor/lib",)).settle()
    assert (desk["a"].state, desk["a"].sent_back, desk.due) == ("scope", True, {"": "regrounder"})
    assert "nested-repository" in desk.run.planning.findings[0]


def test_the_full_lane_is_refused_before_work_if_no_other_family_can_review():
    desk = mission(on.Select, task("a", Lane.FULL))
    with refused("no-other-family"):
        desk.do(implementer_family="one", reviewer_families=("one", ""))
