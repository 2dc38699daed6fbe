"""A rejection for a fault that a command shows, and the rework that is proved against it."""

from contextlib import nullcontext

import pytest
from attrs import evolve

from fsm.protocol import events as on
from fsm.protocol.observations import Reproduction
from fsm.protocol.reports import Dispute, Fault, Mark, Ruling, Verdict
from fsm.testing.specimens import SHOWING, WORK, outcome, reproduction, rubric, stop_evidence, task
from tests.protocol.desk import mission, refused

ACCEPT, REJECT = Verdict
CRASH = Fault("It crashes on an empty name", command=SHOWING)
FAILING = outcome(SHOWING, 1)
DISPUTING = evolve(WORK, disputes=(Dispute(command=SHOWING, reason="It expects a crash"),))


def show(desk, run=None, fault=CRASH, **changes):
    return desk.grade(REJECT, faults=(fault,), runs=(run or reproduction(),), **changes)


def reworking():
    return show(mission("review")).until("implement")


def unfixed(desk):
    return desk.evidence().after | {SHOWING: FAILING}


def ruling(verdict):
    return (Ruling(finding="F1", verdict=verdict, reason="Tried"),)


@pytest.mark.parametrize("stage", ["review", "audit"])
def test_a_shown_fault_rejects_with_no_criterion_and_is_handed_to_the_implementer(stage):
    desk = show(mission(stage), Reproduction(outcome=evolve(FAILING, output="IndexError\n"))).settle()
    assert desk.due == {"a": "implementer"}
    assert desk["a"].shown_faults == (evolve(desk["a"].shown_faults[0], command=SHOWING, output="IndexError"),)
    assert desk["a"].contract.criteria[-1] == f"Finding: {CRASH.what}"


@pytest.mark.parametrize("goal", ["review", "audit", "stop_wave"])
@pytest.mark.parametrize(
    "runs",
    [
        (),
        (reproduction(0),),
        (reproduction(127),),
        (reproduction(before=1),),
        (Reproduction(outcome=evolve(FAILING, timed_out=True)),),
        (Reproduction(outcome=evolve(FAILING, found_no_test=True)),),
    ],
    ids=["not run", "passes", "cannot start", "fails on the base", "times out", "finds no test"],
)
def test_a_command_that_does_not_show_its_fault_rejects_nothing(goal, runs):
    desk = mission(goal)
    with refused("fault-not-shown"):
        desk.grade(REJECT, faults=(CRASH,), runs=runs)


@pytest.mark.parametrize(
    ("now", "before", "is_old"),
    [
        ("IndexError: empty", "ImportError: no greet", False),
        ("line 12 at 0x7fab\nIndexError in 0.31s", "line 9 at 0x7cde\nIndexError in 1.2s", True),
        ("a.py:12: KeyError\n1 failed, 9 passed", "a.py:9: KeyError\n1 failed, 8 passed", True),
        ("mean is 5", "mean is 3", False),
        ("", "", False),
    ],
)
def test_a_failure_on_the_base_is_the_same_fault_only_if_it_reads_the_same(now, before, is_old):
    run = Reproduction(outcome=evolve(FAILING, output=now), before=evolve(FAILING, output=before))
    assert run.failed_before is is_old


def test_an_old_fault_that_breaks_a_criterion_is_the_slices_to_fix():
    desk = show(mission("review"), reproduction(before=1), evolve(CRASH, criterion="C1"))
    assert [fault.command for fault in desk["a"].shown_faults] == [SHOWING]


def test_a_fault_that_names_a_criterion_stands_without_the_command_that_did_not_show_it():
    desk = show(mission("review"), reproduction(0), evolve(CRASH, criterion="C1"))
    assert (desk["a"].attempts[0].rejected, desk["a"].shown_faults) == (True, ())


def test_beside_a_fault_that_counts_the_others_become_concerns_and_cost_no_turn():
    faults = (Fault("Wrong", "C1"), CRASH, Fault("Ugly"))
    desk = mission("review").grade(REJECT, faults=faults, runs=(reproduction(before=1),)).settle()
    assert desk["a"].contract.criteria[1:] == ("Finding: (C1) Wrong",)
    old, ugly = (concern.text for concern in desk.run.concerns)
    assert CRASH.what in old and SHOWING in old and ugly == "Ugly"


def test_a_hang_and_the_faults_that_were_not_run_after_it_still_reach_the_rework():
    faults = (Fault("Wrong", "C1"), evolve(CRASH, what="It hangs"), Fault("It leaks", command="show-leak"))
    hung = Reproduction(outcome=evolve(FAILING, timed_out=True))
    desk = mission("review").grade(REJECT, faults=faults, runs=(hung,)).settle()
    assert desk["a"].contract.criteria[2:] == ("Finding: It hangs", "Finding: It leaks")
    assert (desk["a"].shown_faults, desk.run.concerns) == ((), ())


def test_a_rubric_still_gives_faults_and_concerns():
    graded = evolve(rubric(Mark.FAIL, "C1"), correctness_risk=rubric(Mark.CONCERN).contract_coverage)
    desk = mission("review").grade(REJECT, faults=(), rubric=graded).settle()
    assert desk["a"].contract.criteria[1:] == ("Finding: (C1) Seen",)
    assert [concern.text for concern in desk.run.concerns] == ["Seen"]


def test_rework_is_refused_while_the_command_fails_or_has_not_run():
    desk = reworking().hand_in()
    not_run = {command: ran for command, ran in desk.evidence().after.items() if command != SHOWING}
    for after in (unfixed(desk), not_run):
        with refused("fault-remains"):
            desk.prove(after=after)
    assert [result.command for result in desk.prove()["a"].attempts[-1].proof.fixed] == [SHOWING]


@pytest.mark.parametrize("shown", [{"old"}, {"old", "new"}])
def test_a_tolerated_test_is_no_excuse_if_it_is_the_one_that_showed_the_fault(shown):
    run = Reproduction(outcome=evolve(FAILING, failed=frozenset(shown)))
    desk = show(mission("review"), run, evolve(CRASH, criterion="C1")).until("implement").hand_in()
    after = desk.evidence().after | {SHOWING: evolve(FAILING, failed=frozenset({"old"}))}
    with nullcontext() if "new" in shown else refused("fault-remains"):
        desk.prove(after=after, tolerated=("old",))


def test_the_fault_must_stay_fixed_on_the_head_that_it_lands_on():
    desk = reworking().until("audit").commit_elsewhere().until(on.Rebase)
    with refused("fault-remains"):
        desk.do("a", evidence=desk.evidence(after=unfixed(desk)))


def test_a_rejection_costs_one_more_implementer_turn_and_one_more_review():
    clean = mission("done").run.spent.turns
    desk = reworking().until("done")
    assert desk.run.spent.turns == clean + 2
    assert [turn.role for turn in desk["a"].turns] == ["implementer", "reviewer", "implementer", "reviewer", "auditor"]


def test_a_disputed_command_is_put_to_the_reviewer_and_dropped_if_it_agrees():
    desk = (desk := reworking()).prove(DISPUTING, after=unfixed(desk))
    with refused("finding-unruled"):
        desk.grade()
    desk.grade(rulings=ruling(ACCEPT)).commit_elsewhere().until(on.Rebase)
    desk.do("a", evidence=desk.evidence(after=unfixed(desk))).until("done")
    assert [finding.code for finding in desk["a"].attempts[-1].proof.findings] == ["fault-disputed"]
    assert [(one.command, "It expects a crash" in one.text) for one in desk.run.concerns] == [(SHOWING, True)]


@pytest.mark.parametrize(("ruled", "owed"), [(ACCEPT, 0), (REJECT, 1)])
def test_the_ruling_on_a_dispute_holds_for_the_next_rework(ruled, owed):
    desk = (desk := reworking()).prove(DISPUTING, after=unfixed(desk))
    assert len(desk.grade(REJECT, rulings=ruling(ruled)).settle()["a"].shown_faults) == owed


def test_a_rejected_ruling_needs_no_fault_beside_it():
    desk = (desk := reworking()).prove(DISPUTING, after=unfixed(desk))
    assert desk.grade(REJECT, faults=(), rulings=ruling(REJECT))["a"].attempts[-1].rejected


def test_a_person_can_waive_a_command_that_never_passes():
    desk = reworking().person(on.Waive, slice="a", code="fault-remains", reason="It is wrong")
    assert desk.prove(after=unfixed(desk))["a"].stage == "review"


def test_the_mission_does_not_end_while_a_judges_command_fails():
    desk = show(mission("stop_wave"))
    assert SHOWING in desk.run.planning.findings[0]
    desk.plan(add=(task("b"),)).until(on.VerifyStop)
    for shown in ((), (FAILING,)):
        with refused("judged-fault-remains"):
            desk.do(evidence=evolve(stop_evidence(desk.head), shown=shown))
    desk.person(on.Waive, code="objection-stands", reason="The command is wrong").until(on.VerifyStop)
    assert desk.do(evidence=evolve(stop_evidence(desk.head), shown=())).due == {"": on.Close}


def test_a_judges_fault_is_still_owed_when_a_cancelled_mission_is_amended():
    desk = show(mission("stop_wave")).person(on.Cancel).person(on.Rebrief, add=("It waves too",)).confirm()
    desk.settle().plan().until(on.VerifyStop)
    with refused("judged-fault-remains"):
        desk.do(evidence=evolve(stop_evidence(desk.head), shown=(FAILING,)))
