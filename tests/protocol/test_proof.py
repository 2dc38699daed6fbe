import pytest
from attrs import evolve

from fsm.protocol import events as on
from fsm.protocol.observations import Change, Inspection
from fsm.testing.specimens import CHECK, CLAIM, COMMAND, SOURCE, WORK, evidence, outcome, task
from tests.protocol.desk import mission, refused

GOOD = evidence("", "")


def after(command, exit_code=0, **fields):
    return {"after": GOOD.after | {command: evolve(outcome(command, exit_code), **fields)}}


def diff(**fields):
    return {"diff": evolve(GOOD.diff, **fields)}


FLAWS = {
    "evidence-stale": after(CHECK, product="an earlier tree"),
    "history-changed": {"commits": 2},
    "outside-surfaces": diff(changes=(Change(path="elsewhere.py"),)),
    "path-locked": diff(changes=(Change(path="src/locked.py"),)),
    "stray-change": {"strays": ("notes.txt",)},
    "empty-diff": {"diff": Inspection()},
    "ballooned": diff(changes=(Change(path=SOURCE, lines=1_000_000),)),
    "gate-edited": diff(gate_edits=("src/conftest.py",)),
    "new-suppression": diff(suppressions=(f"{SOURCE}: noqa",)),
    "tests-lost": diff(deleted_tests=("test_greeting",)),
    "no-claims": {"report": evolve(WORK, claims=())},
    "claim-false": after(CLAIM, 1),
    "command-failed": after(COMMAND, 1),
    "check-failed": after(CHECK, 1),
    "no-tests-ran": after(CHECK, reported=True),
    "flaky": after(CHECK, flaky=True),
    "not-red": {"before": GOOD.after},
}


@pytest.mark.parametrize("code", FLAWS)
def test_each_flaw_in_the_evidence_is_refused_by_its_own_guard(code):
    desk = mission("implement", evolve(task("a"), locked_paths=("src/locked.py",)))
    with refused(code):
        desk.prove(**FLAWS[code])
    assert desk.prove().chore is on.Commit


def test_a_tests_slice_changes_only_tests():
    desk = mission("implement", evolve(task("a"), kind="tests"))
    with refused("not-only-tests"):
        desk.prove()


@pytest.mark.parametrize(("kind", "exit_code"), [("fix", 0), ("preserve", 1)])
def test_the_basis_must_suit_the_kind(kind, exit_code):
    desk = mission(on.Begin, evolve(task("a"), kind=kind))
    with refused("red-gate"):
        desk.do_chore(before=(outcome(COMMAND, exit_code),))
    assert desk.do_chore(before=(outcome(COMMAND, 1 - exit_code),))["a"].state == "in_progress"


@pytest.mark.parametrize("change", [{"product": "another"}, {"parents": ("f" * 40,)}])
def test_the_commit_is_the_proved_tree_on_the_basis(change):
    desk = mission(on.Commit)
    with refused("commit-differs"):
        desk.do_chore(**change)


def test_a_waiver_holds_for_its_own_slice_and_is_recorded():
    desk = mission("implement", task("a"), task("b")).person(on.Waive, code="flaky", reason="Known", slice="a")
    desk.prove(**FLAWS["flaky"]).until(on.Select).settle()
    assert [reason.code for reason in desk["a"].attempts[0].proof.exemptions] == ["flaky"]
    with refused("flaky"):
        desk.prove(**FLAWS["flaky"])
