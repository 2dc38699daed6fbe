"""The factory way: a person releases tasks, and the loop pulls them."""

import json
import threading

import pytest

import fsm
from fsm.testing.scripted import ScriptedWorker, read_block
from tests.support import (
    BUT_THE_POLICY,
    board,
    done,
    mission,
    play_until,
    receipt,
    refusal,
    saved_edit,
    task,
    verdict,
    work,
    worker,
    write_in,
    write_policy,
)


def test_twelve_tasks_in_three_lanes_drain_in_order_and_stop_only_at_gates(project):
    tasks = [
        task("top", lane="auto"),
        task("left", lane="approve", needs=["top"]),
        task("right", lane="full", needs=["top"], priority=1),
        task("bottom", lane="auto", needs=["left", "right"], priority=9),
        task("urgent", lane="auto", priority=5),
        task("flawed", lane="approve"),
        task("laneless"),
        task("raised", lane="auto"),
        task("late", lane="auto", priority=-1),
        *(task(id, lane="auto") for id in ("x", "y", "z")),
    ]
    ids = [item.id for item in tasks]
    write_policy(project, '[lanes]\nfull = ["src/raised.*"]')
    flow = fsm.Workflow.open(project)
    flow.plan.add(*tasks, release=True)
    workers = {"default": worker(*ids, family="one"), "reviewer": worker(*ids, reject=["flawed"], family="two")}
    gates = []
    while (status := fsm.run(flow, worker=workers)).state == "gate":
        gates.append(status.slice)
        flow.approve(status.slice)

    # What needs nobody lands first, since a gate holds only its own slice.
    order = ["urgent", "top", "x", "y", "z", "late", "right", "left", "bottom", "flawed", "laneless", "raised"]
    assert project.slice_commits() == order
    assert gates == ["right", "left", "flawed", "laneless", "raised"]
    assert (status.state, status.slices) == ("idle", {"done": 12})
    assert project.git("status", "--porcelain", BUT_THE_POLICY) == ""
    assert [turn.role for turn in flow.plan["x"].turns] == ["implementer"]
    assert flow.plan["raised"].attempts[0].lane == "full"
    total = json.loads(project.fsm("stats", "--json").stdout)["total"]
    assert (total["commits"], total["accepted"], total["rejected"], total["pending"]) == (12, 12, 1, 0)


def test_once_does_one_slice_and_run_says_why_nothing_is_ready(project, tmp_path):
    write_policy(project)
    flow = fsm.Workflow.open(project)
    command = worker("a", "b").command(tmp_path / "script.json")
    assert "the plan is empty" in project.fsm("run", "--worker", command).stdout
    flow.plan.add(task("a", lane="auto"), task("b", lane="auto"), task("draft"), task("c", needs=["draft"]))
    assert "Not released: a, b" in project.fsm("run", "--worker", command).stdout
    flow.plan.release("a", "b", "c")
    assert project.fsm("run", "--once", "--worker", command).returncode == 0
    assert project.slice_commits() == ["a"]
    assert "c waits for draft (scope)" in project.fsm("run", "--worker", command).stdout
    assert project.slice_commits() == ["a", "b"]


def test_a_bare_task_gets_its_contract_and_its_spec_and_comments_reach_the_prompt(project):
    flow = board(project, fsm.Task(id="a", title="Add a", spec="Mind the newline.", lane="auto"))
    flow.plan.comment("a", "Ask the archive.")
    turn = play_until(flow, worker("a"), "implementer")
    assert turn.contract.surfaces == ("src/a.txt",)
    assert read_block(turn.prompt, "contract")["spec"] == "Mind the newline."
    assert read_block(turn.prompt, "comments") == [{"by": "person", "text": "Ask the archive."}]


def test_the_plan_changes_while_a_turn_is_held_and_only_the_contract_is_frozen(project):
    flow = board(project, task("a", lane="auto"))
    turn = flow.claim()
    write_in(turn, work("a") | {"src/extra.txt": "x"})
    assert project.fsm("plan", "add", "Later", "--id", "b").returncode == 0
    assert project.fsm("plan", "comment", "a", "Going well?").returncode == 0
    assert refusal(flow.plan.edit, "a", surfaces=["src"]).codes == ("contract-frozen",)
    assert refusal(flow.plan.edit, "a", criteria=[], amend=True).codes == ("amendment-incomplete",)
    flow.plan.edit("a", surfaces=["src"], amend=True)
    flow.submit(turn, done(turn))
    assert "src/extra.txt" in flow.plan["a"].attempts[0].proof.paths
    assert "amend" in project.fsm("log", "--slice", "a").stdout


def test_a_persons_edit_during_planning_is_not_overwritten(project):
    flow = board(project, fsm.Task(id="a", title="Add a"))
    turn = flow.claim()
    flow.plan.edit("a", title="Add a, carefully")
    assert refusal(flow.submit, turn, worker("a")(turn)).codes == ("plan-changed",)
    assert flow.plan["a"].task.title == "Add a, carefully"


def test_a_reviews_blockers_become_slices_that_the_rejected_one_waits_for(project):
    scripted = ScriptedWorker([task("first")], {"a": work("a"), "first": work("first")})
    flow = board(project, task("a"))
    turn = play_until(flow, scripted, "reviewer")
    flow.submit(turn, verdict(turn, fails="C1", blockers=[{"id": "first", "title": "Add first"}]))
    while (status := fsm.run(flow, worker=scripted)).state == "gate":
        flow.approve(status.slice)
    assert flow.plan["a"].task.needs == ("first",)
    assert project.slice_commits() == ["first", "a"]
    assert status.slices == {"done": 2}


def test_a_persons_rejection_becomes_a_criterion(project):
    flow = board(project, task("a"))
    fsm.run(flow, worker=worker("a"))
    flow.reject("a", "Say it twice.")
    assert fsm.run(flow, worker=worker("a")).state == "gate"
    assert flow.plan["a"].attempts[1].contract.criteria[-1] == "Finding: Say it twice."


@pytest.mark.parametrize(("unattended", "state"), [('["approve"]', "idle"), ('["full"]', "gate"), ("[]", "gate")])
def test_a_gate_is_cleared_unattended_only_where_the_policy_allows(project, unattended, state):
    flow = board(project, task("a"), policy=f"[lanes]\nunattended = {unattended}")
    assert fsm.run(flow, worker=worker("a")).state == state
    if state == "idle":
        assert flow.plan["a"].comments[-1].text == "Approved. Scripted reasoning."
        assert "unattended: Scripted reasoning." in dict(receipt(project).stages)["gate"]


def test_clearing_without_reasoning_is_no_report(project):
    flow = board(project, task("a"), policy='[lanes]\nunattended = ["approve"]')
    turn = play_until(flow, worker("a"), "regrounder")
    with pytest.raises(fsm.InputError, match="reasoning: must not be blank"):
        flow.submit(turn, {"version": 1, "summary": "Fine.", "verdict": "accept", "reasoning": " "})


def test_the_full_lane_is_refused_before_work_without_another_family(project):
    flow = board(project, task("a", lane="full"))
    status = fsm.run(flow, worker=worker("a", family="one"))
    assert (status.state, [reason.code for reason in status.reasons]) == ("blocked", ["no-other-family"])
    assert flow.plan["a"].turns == ()


@pytest.mark.parametrize(
    ("fields", "files", "code"),
    [
        ({}, work("a", "a\n" * 30), "ballooned"),
        ({"commands": ["true"]}, work("a"), "not-red"),
        ({"commands": ["true"], "kind": "fix"}, work("a"), "red-gate"),
    ],
)
def test_a_slice_that_balloons_or_cannot_go_red_returns_to_scope(project, fields, files, code):
    flow = board(project, task("a", **fields), policy="[slices]\nmax_lines = 20")
    assert fsm.run(flow, worker=ScriptedWorker([], {"a": files})).state == "idle"
    assert flow.plan["a"].state == "scope"
    assert f"[{code}]" in flow.plan["a"].comments[0].text
    assert (project.slice_commits(), project.git("status", "--porcelain", BUT_THE_POLICY)) == ([], "")


def test_a_waiver_lets_a_large_slice_through_and_is_in_the_receipt(project):
    flow = board(project, task("a", lane="auto"), policy="[slices]\nmax_lines = 20")
    flow.waive("ballooned", "It is generated.", slice="a")
    fsm.run(flow, worker=ScriptedWorker([], {"a": work("a", "a\n" * 30)}))
    assert [reason.code for reason in flow.plan["a"].attempts[0].proof.exemptions] == ["ballooned"]
    assert receipt(project).waivers == (("ballooned", "It is generated."),)


def test_threads_that_share_a_workflow_lose_no_edit(project):
    flow = fsm.Workflow.open(project)
    threads = [threading.Thread(target=flow.plan.add, args=[task(f"t{n}")]) for n in range(20)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(fsm.Workflow.open(project).plan) == 20


@pytest.mark.parametrize("change", [{"kind": "setup"}, {"allow": ["tests-lost"]}, {"commands": ["true"]}])
def test_the_regrounder_cannot_make_a_persons_slice_easier_to_prove(project, change):
    flow = board(project, fsm.Task(id="bare", title="Needs a contract", priority=1), task("a"))
    report = {"version": 1, "summary": "Easier.", "edit": [{"id": "a", **change}]}
    assert refusal(flow.submit, flow.claim(), report).codes == ("terms-dropped",)


def test_a_cancelled_mission_takes_its_own_slices_back_and_leaves_a_persons_to_the_next_run(project):
    flow = mission(project, "jobs = 2")
    flow.plan.add(task("b", lane="auto"), release=True)
    fsm.run(flow, worker=worker("a", "b"), roles=["regrounder", "implementer"])
    assert flow.cancel().slices == {"scope": 1, "committed": 1}
    assert fsm.run(flow, worker=worker("a", "b")).state == "idle"
    assert project.slice_commits() == ["b"]
    assert flow.plan["b"].attempts[0].verdicts["review"].verdict == "accept"
    assert saved_edit(project, "a", "src/a.txt") == "a"
