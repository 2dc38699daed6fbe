"""Missions over real stdio. Only the model is scripted."""

import shlex
from pathlib import Path

import psutil
import pytest

import fsm
from fsm.store.locks import hold
from fsm.workflow.receipts.record import UNVERIFIED
from tests.mcp_server.chat import YES, Chat, codes, staff, until
from tests.support import BRIEF, BUT_THE_POLICY, CHECK, receipt, task, worker


def are_independent(project):
    return [UNVERIFIED not in stage.text for stage in receipt(project).stages]


def start(project, scripted, policy="", command=None):
    staff(project, scripted, policy, command)
    return fsm.Workflow.start(project, BRIEF, confirm=True)


def implement(chat, scripted):
    chat.take_turn(scripted)
    return chat.take_turn(scripted)


@pytest.mark.parametrize("by", ["elicitation", "command"])
def test_a_mission_ends_though_the_server_is_killed_twice(project, by):
    scripted = worker("a")
    staff(project, scripted)
    with Chat(project, person=(lambda form: YES) if by == "elicitation" else None) as chat:
        assert "`ask_person` with act `confirm`" in chat.propose()["do"]
        assert codes(chat.refused("claim")) == ["needs-person"]
        if by == "elicitation":
            chat.call("ask_person", act="confirm")
            assert all(text in chat.forms[0].message for text in (BRIEF.mission, *BRIEF.acceptance, CHECK))
        else:
            (reason,) = chat.refused("ask_person", act="confirm")["reasons"]
            assert (reason["code"], "fsm confirm" in reason["way_out"]) == ("no-elicitation", True)
            assert project.fsm("confirm").returncode == 0
        chat.take_turn(scripted)

        lost = chat.call("claim")["turn"]
        assert lost["role"] == "implementer"
        assert chat.call("claim")["turn"] == lost
        workspace = Path(lost["directory"])
        assert workspace.is_relative_to(project.root)
        (workspace / "src/a.txt").write_text("half")
        chat.kill_and_restart()
        assert chat.wait()["task"]["id"] == "a"
        assert (Path(chat.call("claim")["turn"]["directory"]) / "src/a.txt").read_text() == "half"
        assert project.git("status", "--porcelain", BUT_THE_POLICY) == ""
        assert codes(chat.refused("submit", key=lost["key"], report={})) == ["stale-key"]
        assert chat.take_turn(scripted)["status"]["state"] == "review"

        chat.kill_and_restart()
        for arguments in ({}, {"subagent": "stranger"}):
            own_work = chat.refused("claim", **arguments)["reasons"][0]
            assert (own_work["code"], own_work["tool"]) == ("own-work", "next_task")
        assert chat.drive(scripted)["status"]["state"] == "done"
        assert chat.call("verify", stop=True)["passed"]
        assert "reviewer: review a" in chat.progress
    assert project.slice_commits() == ["a"]
    assert project.git("status", "--porcelain", BUT_THE_POLICY) == ""
    assert are_independent(project) == [True, True]


def test_subagents_grade_where_the_policy_allows_it_and_the_chat_never(project):
    scripted = worker("a")
    start(project, scripted, "host_evaluators = true")
    with Chat(project) as chat:
        chat.take_turn(scripted)
        chat.take_turn(scripted, subagent="hiding")
        for name in ("reviewer", "auditor", "judge"):
            assert f"subagent as the {name}" in chat.wait()["do"]
            assert codes(chat.refused("claim")) == ["own-work", "chat-cannot-grade"]
            chat.take_turn(scripted, subagent=name)
        assert codes(chat.refused("claim", subagent="judge")) == ["same-judge"]
        chat.take_turn(scripted, subagent="judge-2")
        assert chat.drive(scripted)["status"]["state"] == "done"
    assert are_independent(project) == [False, False]


def test_a_slow_reviewer_outlasts_calls_and_ends_with_a_cancel_or_the_server(project, tmp_path):
    scripted, pid_file, go = worker("a"), tmp_path / "pid", tmp_path / "go"
    play = scripted.command(tmp_path / "script.json")
    lingering = (
        f"echo $$ > {pid_file}.new; mv {pid_file}.new {pid_file}; until test -e {go}; do sleep 0.05; done; {play}"
    )
    flow = start(project, scripted, "confine = false", f"sh -c {shlex.quote(lingering)} ")

    def reviewer():
        until(pid_file.exists)
        process = psutil.Process(int(pid_file.read_text()))
        pid_file.unlink()
        return process

    with Chat(project) as chat:
        implement(chat, scripted)
        call = chat.portal.start_task_soon(chat.send, "next_task", {})
        first = reviewer()
        assert chat.call("status")["status"]["holder"].startswith("scripted/reviewer")
        assert codes(chat.refused("claim")) == ["controller-busy"]
        call.cancel()
        until(lambda: not first.is_running() and not flow.status().holder)
        assert (flow.status().state, flow.plan["a"].activity.failures) == ("review", 0)

        chat.env = {"FSM_MCP_WAIT": "0.1"}
        chat.portal.start_task_soon(chat.send, "next_task", {})
        second = reviewer()
        chat.kill_and_restart()
        until(lambda: not second.is_running() or second.status() == psutil.STATUS_ZOMBIE)

        assert chat.call("next_task")["working"]
        reviewer()
        assert chat.call("next_task")["working"]
        go.touch()
        assert chat.drive(scripted)["status"]["state"] == "done"


def test_a_false_claim_is_refused_with_reasons_and_a_tool(project):
    scripted = worker("a")
    start(project, scripted)
    with Chat(project, env={"FSM_MCP_WAIT": "0"}) as chat:  # so the refusal arrives through `next_task`
        chat.take_turn(scripted)
        turn = chat.call("claim")["turn"]
        assert codes(chat.refused("submit", key=turn["key"], report={"version": 1})) == ["bad-input"]
        result = chat.refused("submit", key=turn["key"], report=scripted.reply(turn["prompt"]).report)
        assert result["reasons"]
        assert all(all(reason.values()) and reason["tool"] in chat.tools for reason in result["reasons"])
        assert codes(result) == [reason["code"] for reason in result["status"]["reasons"]]
    assert project.slice_commits() == []


def test_a_chat_leaves_the_run_to_whoever_drives_it(project):
    flow = start(project, worker("a"))
    with Chat(project) as chat:
        with hold(project.root / ".git/fsm/driver.lock", wait=0):
            assert codes(chat.refused("claim")) == ["run-in-progress"]
        flow.claim("someone")
        assert codes(chat.refused("claim")) == codes(chat.refused("next_task")) == ["turn-held"]


def test_a_gate_or_a_question_stops_only_its_slice_and_the_person_decides_for_the_one_named(project):
    scripted, flow = worker("a", "b", "c", "d"), fsm.Workflow.open(project)
    staff(project, scripted, "jobs = 2")
    flow.plan.add(*map(task, "abcd"), release=True)
    flow.wake()
    with Chat(project, person=lambda form: YES | {"text": "Blue."}) as chat:
        for id in "ab":
            turn = chat.call("claim")["turn"]
            question = {"version": 1, "summary": "Unsure.", "outcome": "blocked", "question": f"Which for {id}?"}
            assert chat.call("submit", key=turn["key"], report=question)["do"].startswith("Call `next_task`.")
        result = chat.drive(scripted)
        phases = {item["slice"]: item["state"] for item in result["status"]["in_flight"]}
        assert phases == {"a": "awaiting_user", "b": "awaiting_user", "c": "gate", "d": "gate"}
        assert "`answer` for slice `b`" in result["do"] and "`reject` for slice `d`" in result["do"]
        for act in ("answer", "approve"):
            assert codes(chat.refused("ask_person", act=act)) == ["bad-input"]
        chat.call("ask_person", act="answer", slices=["b"])
        assert "Which for b?" in chat.forms[-1].message
        chat.call("ask_person", act="approve", slices=["d"])
        phases = {item["slice"]: item["state"] for item in chat.drive(scripted)["status"]["in_flight"]}
        assert phases == {"a": "awaiting_user", "b": "gate", "c": "gate"}
    assert project.slice_commits() == ["d"]


def test_a_hold_that_is_nobodys_fault_is_retried_by_the_next_call(project):
    scripted, flow = worker("a"), fsm.Workflow.open(project)
    staff(project, scripted)
    flow.plan.add(task("a", lane="auto"), release=True)
    flow.wake()
    project.write({"src/a.txt": "mine"})
    with Chat(project) as chat:
        result = chat.drive(scripted)
        assert (result["status"]["state"], result["reasons"][0]["tool"]) == ("blocked", "next_task")
        assert "ask_person" not in result["do"]
        project.write({"src/a.txt": None})
        assert chat.drive(scripted)["status"]["slices"] == {"done": 1}


def test_the_controller_clears_an_unattended_gate_for_the_chat_that_implemented(project):
    scripted = worker("a")
    staff(project, scripted, "lanes.unattended = ['approve']")
    flow = fsm.Workflow.open(project)
    flow.plan.add(task("a", lane="approve"), release=True)
    flow.wake()
    with Chat(project) as chat:
        assert chat.drive(scripted)["status"]["slices"] == {"done": 1}
    assert flow.plan["a"].attempts[0].approval.by.startswith("scripted/")
