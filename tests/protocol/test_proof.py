import pytest
from attrs import evolve

from fsm.protocol import events as on
from fsm.protocol.findings import Weight
from fsm.protocol.observations import Detail
from fsm.protocol.reports import Ruling, Verdict
from fsm.testing.specimens import CHECK, COMMAND, WORK, evidence, found, outcome, task
from tests.protocol.desk import Desk, board, mission, refused

GOOD = evidence("")
FOUND = (
    *("outside-surfaces", "path-locked", "empty-diff", "ballooned", "gate-edited", "new-suppression", "secret-added"),
    *("tests-lost", "old-test-fails", "claim-false", "command-failed", "check-failed", "broken-base", "no-tests-ran"),
    *("flaky", "not-red", "not-only-tests"),
)
FLAWS = {
    "evidence-stale": {"after": GOOD.after | {CHECK: evolve(outcome(CHECK), product="an earlier tree")}},
    "commit-rejected": {"hook_failure": "No ticket number"},
    "hook-changed-files": {"hook_paths": ("VERSION",)},
    "stray-change": {"strays": ("notes.txt",)},
    "no-claims": {"report": evolve(WORK, claims=())},
    **{code: {"findings": found(GOOD, code).findings} for code in FOUND},
}
FOR_REVIEW = found(GOOD, "old-test-fails", Weight.REVIEW).findings


def ruling(verdict, id="F1"):
    return Ruling(finding=id, verdict=verdict, reason="Read it")


@pytest.mark.parametrize("code", FLAWS)
def test_each_flaw_in_the_evidence_is_refused_by_its_own_guard(code):
    desk = mission("implement", task("a"))
    with refused(code):
        desk.prove(**FLAWS[code])
    assert desk.prove().due == {"a": "reviewer"}


def test_work_that_was_never_run_is_not_let_through_by_a_waiver_of_what_stopped_it():
    desk = mission("implement", task("a"))
    with refused("gate-edited"):
        desk.prove(after={}, **FLAWS["gate-edited"])
    with refused("evidence-stale"):
        desk.person(on.Waive, code="gate-edited", reason="Meant").prove(after={}, **FLAWS["gate-edited"])


def test_a_finding_for_review_brings_a_reviewer_into_the_auto_lane_and_a_note_does_not():
    auto = evolve(task("a"), lane="auto")
    assert board("implement", auto).prove(findings=FOR_REVIEW).settle().due == {"a": "reviewer"}
    notes = found(GOOD, "flaky", Weight.NOTE).findings
    assert board("implement", auto).prove(findings=notes).settle()["a"].state == "done"


@pytest.mark.parametrize("ids", [(), ("F2",), ("F1", "F1")])
def test_a_review_rules_once_on_each_finding(ids):
    desk = mission("implement", task("a")).prove(findings=FOR_REVIEW).settle()
    with refused("finding-unruled"):
        desk.grade(rulings=[ruling(Verdict.ACCEPT, id) for id in ids])
    with refused("verdict-contradicts"):
        desk.grade(rulings=[ruling(Verdict.REJECT)])
    assert desk.grade(rulings=[ruling(Verdict.ACCEPT, " f1")]).settle().due == {"a": "auditor"}


def test_a_rejected_finding_is_a_criterion_of_the_rework_and_the_rework_is_reviewed():
    desk = board("implement", evolve(task("a"), lane="auto")).prove(findings=FOR_REVIEW).settle()
    desk.grade(Verdict.REJECT, rulings=[ruling(Verdict.REJECT)]).until("implement")
    assert "Finding: (F1) Read it" in desk["a"].task.criteria
    assert desk.prove().settle().due == {"a": "reviewer"}


BLIND = {
    "names no test": outcome(CHECK, 1),
    "passes no test": evolve(outcome(CHECK, 1), read_from="junit", failed=frozenset("a")),
    "loads no file": evolve(
        outcome(CHECK, 1),
        read_from="junit",
        passed=frozenset("a"),
        failed=frozenset("b"),
        uncollected=frozenset("b"),
        details={"b": Detail(message="No module named absent")},
    ),
}


@pytest.mark.parametrize("how", BLIND)
def test_a_baseline_that_could_hide_breakage_stops_the_run_unless_it_is_to_be_fixed_or_waived(how):
    desk = Desk().add(task("a")).wake().until(on.Survey)
    with refused("broken-base"):
        desk.do(checks=(BLIND[how],))
    assert desk.person(on.Waive, code="broken-base", reason="Known").do(checks=(BLIND[how],)).run.setup.baseline
    assert board(on.Survey, evolve(task("a"), kind="fix")).do(checks=(BLIND[how],)).run.setup.baseline


@pytest.mark.parametrize(("kind", "exit_code"), [("fix", 0), ("preserve", 1)])
def test_the_basis_must_suit_the_kind(kind, exit_code):
    desk = mission(on.Begin, evolve(task("a"), kind=kind))
    with refused("red-gate"):
        desk.do(before=(outcome(COMMAND, exit_code),))
    with refused("red-gate"):
        desk.do(before=())
    assert desk.do(before=(outcome(COMMAND, 1 - exit_code),))["a"].state == "in_progress"


def test_the_commit_is_the_proved_tree_on_the_basis():
    desk = mission(on.Commit)
    with refused("tree-differs"):
        desk.do(product="another")
    with refused("basis-differs", "head-moved"):
        desk.do(head="f" * 40)


def test_a_waiver_holds_for_its_own_slice_and_is_recorded():
    desk = mission("implement", task("a"), task("b")).person(on.Waive, code="flaky", reason="Known", slice="a")
    desk.prove(**FLAWS["flaky"]).until(on.Select).settle()
    assert [reason.code for reason in desk["a"].attempts[0].proof.exemptions] == ["flaky"]
    with refused("flaky"):
        desk.prove(**FLAWS["flaky"])
