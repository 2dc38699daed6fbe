"""What an honest model or a person does by the way, and must not cost a run."""

import json
import sys

import pytest

import fsm
from fsm.testing import ScriptedWorker
from fsm.testing.scripted import write_files
from tests.support import (
    BRIEF,
    CHECK,
    board,
    done,
    mission,
    play_until,
    refusal,
    task,
    verdict,
    work,
    worker,
    write_policy,
)

PLAN = {"version": 1, "summary": "Planned."}


@pytest.mark.parametrize("proposed", [True, False])
def test_a_persons_own_checks_go_before_the_bootstrappers(project, proposed):
    flow = fsm.Workflow.start(project, BRIEF, confirm=True)
    if proposed:
        fsm.run(flow, worker=worker(checks=["true"]))
    write_policy(project)
    assert flow.confirm().state == "reground"
    flow.advance()
    assert CHECK in (project.root / ".agent/policy.toml").read_text()


def test_a_project_of_prose_is_empty_and_its_uncommitted_spec_can_be_read(fsm_project):
    fsm_project.commit({"docs/idea.md": "An idea.\n", ".editorconfig": ""})
    fsm_project.write({"SPEC.md": "The details.\n"})
    read = []

    def reader(turn):
        read.append((turn.directory / "SPEC.md").read_text())
        return ScriptedWorker()(turn)

    brief = fsm.Brief(mission="Build what SPEC.md says.", acceptance=["It works."])
    assert fsm.run(fsm.Workflow.start(fsm_project, brief, confirm=True), worker=reader).next == "fsm confirm"
    assert read == ["The details.\n"]


def test_a_lock_file_does_not_crowd_the_tests_out_of_the_review(project):
    scripted = ScriptedWorker([], {"a": work("a") | {"package-lock.json": "line\n" * 5000}})
    diff = play_until(board(project, task("a")), scripted, "reviewer").prompt.split("```")[1].splitlines()
    assert "tests/a" in diff[1] and "+a" in diff and len(diff) < 20


def test_a_cancelled_missions_slices_do_not_run_in_the_next(project):
    flow = mission(project)
    play_until(flow, worker("old", "older"), "implementer")
    flow.plan.add(task("mine"), release=True)
    assert flow.cancel().slices == {"scope": 2, "todo": 1}
    assert "mine: Add mine" in project.fsm("start", "Something else", "--accept", "It is there.").stdout


def test_a_rework_may_replace_the_test_that_was_rejected_but_no_other(fsm_project):
    check = f"{sys.executable} -m pytest -q"
    tests = "import app\n\ndef test_old():\n    assert app\n\ndef test_older():\n    assert app.__name__\n"
    fsm_project.commit({"app.py": "", "test_app.py": tests})
    vacuous, better = "\ndef test_vague():\n    assert app.x\n", "\ndef test_exact():\n    assert app.x == 7\n"
    scripted = ScriptedWorker([], {"a": {"app.py": "x = 7\n", "test_app.py": tests + vacuous}}, reject=["a"])
    flow = board(
        fsm_project, task("a", surfaces=["app.py"], test_paths=["test_app.py"], commands=[check]), checks=[check]
    )
    flow.submit(turn := play_until(flow, scripted, "reviewer"), scripted(turn))
    turn = flow.claim()
    write_files(turn.directory, {"test_app.py": "import app\n" + better})
    refused = refusal(flow.submit, turn, done(turn))
    assert set(refused.codes) == {"tests-lost"}
    assert "`test_old`" in str(refused) and "test_vague" not in str(refused)
    turn = flow.claim()
    write_files(turn.directory, {"test_app.py": tests + better})
    assert flow.submit(turn, done(turn)).state == "review"


def test_a_rejection_may_name_several_criteria(project):
    flow, scripted = mission(project), worker("a")
    flow.submit(turn := play_until(flow, scripted, "reviewer"), verdict(turn, fails="c1, B1"))
    assert flow.claim().contract.slice == "a"
    assert flow.plan["a"].task.criteria == (*task("a").criteria, "Finding: (c1, B1) Scripted objection.")


def test_a_person_can_drop_a_slice_at_its_gate(project):
    flow = board(project, task("a"), task("b", lane="auto"))
    assert fsm.run(flow, worker=worker("a", "b")).state == "gate"
    flow.plan.cancel("a")
    assert refusal(flow.approve, "a").codes == ("wrong-slice-state",)
    assert fsm.run(flow, worker=worker("a", "b")).slices == {"done": 1, "cancelled": 1}
    assert (flow.plan["a"].attempts[-1].outcome, project.slice_commits()) == ("rejected", ["b"])
    assert json.loads(project.fsm("stats", "--json").stdout)["total"]["commits"] == 1


def test_the_regrounder_cannot_strand_a_slice_or_put_a_persons_aside(project):
    flow = mission(project)
    flow.plan.add(task("mine"), release=True)
    stranding = {"add": [{"id": "a", "title": "A"}, {"id": "b", "title": "B", "needs": ["a"]}], "cancel": ["a"]}
    assert refusal(flow.submit, flow.claim(), PLAN | stranding).codes == ("dangling-edge",)
    assert refusal(flow.submit, flow.claim(), PLAN | {"withdraw": ["mine"]}).codes == ("owes-rework",)


def test_a_board_tells_the_person_of_a_slice_that_came_back(project, tmp_path):
    flow = board(project, task("a"), policy=f"notify = 'cat > {tmp_path}/told'")
    fsm.run(flow, worker=lambda turn: done(turn, outcome="drift"))
    assert "Sent back to scope: a." in json.loads((tmp_path / "told").read_text())["reasons"][0]["cause"]


def test_much_debris_earns_a_retry_not_a_return_to_scope(project):
    flow = board(project, task("a"))
    turn = flow.claim()
    write_files(turn.directory, work("a") | {f"htmlcov/{n}.html": "x" for n in range(60)})
    assert refusal(flow.submit, turn, done(turn)).codes == ("outside-surfaces",)


def test_verifying_a_finished_mission_leaves_no_checkout(project):
    fsm.run(flow := mission(project), worker=worker("a"))
    assert flow.verify(stop=True) == () and not flow.controller.where.outside.exists()
