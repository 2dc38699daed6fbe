import pytest
from attrs import evolve

from fsm.protocol import events as on
from fsm.protocol import operations as ops
from fsm.protocol.findings import Weight
from fsm.protocol.policy import Budgets, Check, Lanes
from fsm.protocol.reports import ChecksReport, Ruling
from fsm.testing.specimens import CHECKS, CLAIM, evidence, found, task
from tests.protocol.desk import Desk, board, codes, mission, refused, side_by_side


def queued(order, **policy):
    desk = side_by_side(sorted(order), **policy)
    for id in order:
        desk.until(on.Accept, id).do(id)
    return desk


def behind(**policy):
    """`a` has landed, and `b` was proved without it."""
    return queued("ab", **policy).do("a").do("a")


def test_slices_land_in_the_order_of_their_acceptance_each_on_top_of_the_last():
    desk = queued("cab")
    start = desk.head
    assert (desk.run.queue, desk.due) == (("c", "a", "b"), {"c": on.Commit})
    with refused("wrong-state"):
        desk.fire(on.Commit(slice="a", commit="f" * 40, head=start, product="product"))
    assert (desk.until("stop_wave").run.landed, desk.run.queue) == (("c", "a", "b"), ())
    (c,), (a,), (b,) = (desk[id].attempts for id in "cab")
    assert [one.contract.basis for one in (c, a, b)] == [start, c.commit, a.commit]
    assert desk.run.target.head == b.commit


def test_work_is_not_committed_on_a_head_that_it_was_not_proved_on():
    desk = behind()
    with refused("wrong-state"):
        desk.fire(on.Commit(slice="b", commit="f" * 40, head=desk.head, product="product"))
    with refused("head-moved"):
        desk.do("b", head="f" * 40)
    assert desk.do("b").due == {"b": on.Commit}


def test_new_checks_are_run_on_accepted_work_although_the_head_is_the_same():
    desk = mission(on.Commit).adopt(checks=(*CHECKS, Check(CLAIM)))
    assert desk.due["a"] is on.Rebase
    assert [result.command for result in desk.do("a")["a"].attempts[0].proof.checks] == [CHECKS[0].run, CLAIM]


@pytest.mark.parametrize("code", ["merge-conflict", "check-failed", "finding-unreviewed"])
def test_work_that_no_longer_fits_is_redone_and_reviewed_again_and_costs_no_attempt(code):
    desk = behind(budgets=Budgets(attempts=1, reopenings=0))
    flaw = {
        "merge-conflict": {"conflicts": ("src/code.py",), "evidence": desk.evidence("b", after={})},
        "check-failed": {"evidence": found(desk.evidence("b"), code)},
        "finding-unreviewed": {"evidence": found(desk.evidence("b"), "tests-lost", Weight.REVIEW)},
    }[code]
    item = desk.fail("b", **flaw)["b"]
    assert (item.state, item.attempts[0].outcome, desk.run.queue) == ("todo", "lost", ())
    assert (codes(item.activity.refusal), item.activity.failures, item.activity.hold) == ([code], 0, ())
    assert desk.settle()["b"].contract.basis == desk.head
    assert desk.prove().settle().due == {"b": "reviewer"}


def test_a_finding_that_was_ruled_on_does_not_stop_the_rebase():
    findings = found(evidence(""), "tests-lost", Weight.REVIEW).findings
    desk = mission("implement").prove(findings=findings)
    desk.grade(rulings=[Ruling(finding="F1", verdict="accept", reason="Meant")]).commit_elsewhere().until(on.Rebase)
    assert desk.do("a", evidence=desk.evidence(findings=findings)).due["a"] is on.Commit


def test_work_that_never_fits_is_held_in_the_end():
    desk = board("implement", task("a", "auto"), budgets=Budgets(attempts=1, reopenings=0))
    for _ in range(2):
        desk.until(on.Commit).commit_elsewhere().fail("a", conflicts=("src/code.py",))
    assert (codes(desk["a"].activity.hold), desk.due) == (["reopened-too-often"], {})


def test_a_slice_is_done_only_once_the_branch_holds_its_commit():
    desk = mission(on.Land)
    with refused("not-landed"):
        desk.do(in_branch=False)
    commit = desk["a"].landing
    assert (desk.do()["a"].state, desk["a"].attempts[0].commit, desk["a"].landing) == ("done", commit, "")


def test_a_persons_commit_just_before_the_landing_means_a_new_proof_and_no_new_turn():
    desk = board(on.Land)
    turns = desk.run.spent.turns
    head = desk.fire(on.Requeue(slice="a")).commit_elsewhere().head
    assert desk.due == {"a": on.Rebase}
    assert (desk.settle()["a"].attempts[0].contract.basis, desk.run.spent.turns) == (head, turns)


def test_a_persons_commit_just_after_the_landing_stays_the_known_head():
    desk = board(on.Land).commit_elsewhere()
    head = desk.head
    assert desk.do("a").run.target.head == head


def test_a_held_slice_lets_the_queue_pass_and_then_waits_for_the_landing_under_way():
    desk = queued("ab").meet_fault("a")
    assert desk.due == {"b": on.Commit}
    assert desk.do("b").fire(on.Retry()).due == {"b": on.Land}
    assert desk.do("b").due == {"a": on.Rebase}


def test_a_slice_is_not_cancelled_while_it_may_be_on_the_branch():
    desk = mission(on.Land)
    with refused("commit-in-flight"):
        desk.edit(ops.Move("a", "cancel"))
    assert (desk.meet_fault("a").edit(ops.Move("a", "cancel")).run.queue, desk.run.in_flight) == ((), ())


@pytest.mark.parametrize("halt", [on.Park, on.Cancel])
def test_a_halt_settles_the_landing_that_has_begun_and_begins_no_other(halt):
    desk = queued("ab").do("a").person(halt)
    assert desk.due == {"a": on.Land}
    assert (desk.do()["a"].state, desk.due) == ("done", {})


def test_a_landing_that_outlives_its_run_still_knows_its_branch():
    desk = board(on.Land).person(on.Cancel).propose()
    assert (desk.due, desk.run.target.branch) == ({"a": on.Land}, "main")


def test_only_the_first_slice_of_an_empty_project_lands_without_checks():
    desk = Desk(checks=(), jobs=2).propose().confirm().settle()
    none = ChecksReport(version=1, summary="None found")
    desk.submit(on.ProposeChecks, report=none, project_is_empty=True).confirm().settle()
    desk.plan(add=(task("a"), task("b"))).settle().until(on.Accept, "b").until(on.Land, "a").do("b").do("a")
    assert desk.due == {"": on.Reground}
    desk.settle().submit(on.ProposeChecks, report=evolve(none, checks=CHECKS)).confirm().until("done")
    assert len(desk["b"].attempts[0].proof.checks) == 1


@pytest.mark.parametrize("goal", ["implement", "review", on.Land])
def test_a_slice_whose_commits_are_gone_starts_again(goal):
    desk = mission(goal).fire(on.Lose(slice="a"))
    assert (desk["a"].state, desk["a"].landing, desk.run.queue, desk.run.in_flight) == ("todo", "", (), ())
    assert desk.until("done").run.landed == ("a",)


def test_work_that_a_rebase_moves_to_a_risky_path_goes_back():
    desk = board(on.Accept, lanes=Lanes(full=("risky",))).do().commit_elsewhere()
    evidence = desk.evidence()
    moved = evolve(evidence.diff, changes=(evolve(evidence.diff.changes[0], path="risky/a"),))
    with refused("paths-unreviewed"):
        desk.do(evidence=evolve(evidence, diff=moved))
