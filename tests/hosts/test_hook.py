"""`fsm hook`, as a process, the way hosts call it."""

import json
import os
import subprocess
import sys

import fsm
from fsm.store.locks import hold
from tests.support import BRIEF, board, mission, task, worker, write_policy


def call(directory, event, host="claude", env=None, python=(), **said):
    command = [sys.executable, *python, "-c", "import sys; from fsm.__main__ import main; sys.exit(main())"]
    return subprocess.run(
        [*command, "hook", host, event],
        input=said.pop("raw", None) or json.dumps({"session_id": "one"} | said),
        cwd=directory,
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
    )


def hook(project, event, **options):
    finished = call(project.root / "src", event, **options)
    assert (finished.returncode, finished.stderr) == (0, "")
    return json.loads(finished.stdout or "null")


def drive(project, **options):
    assert hook(project, "tool", **{"tool_name": "mcp__fsm__claim"} | options) is None


def imports(finished):
    return {line.rpartition("|")[2].strip() for line in finished.stderr.splitlines()}


def test_with_no_run_it_says_nothing_and_imports_only_itself(project, tmp_path):
    bare = subprocess.run([sys.executable, "-X", "importtime", "-c", "pass"], capture_output=True, text=True)

    def check(directory):
        finished = call(directory, "stop", python=["-X", "importtime"])
        assert (finished.returncode, finished.stdout) == (0, "")
        assert imports(finished) - imports(bare) == {"fsm", "fsm.__main__", "fsm.hosts", "fsm.hosts.hook"}

    check(tmp_path)
    check(project.root)
    fsm.Workflow.open(project).plan.add(task("a"), release=True)
    check(project.root)
    flow = mission(project)
    project.git("worktree", "add", "-q", "linked")
    check(project.root / "linked")
    flow.cancel()
    check(project.root)


def test_only_the_driving_chat_is_kept_going_and_only_while_it_gets_somewhere(project):
    flow, scripted = mission(project), worker("a")
    drive(project, tool_name="mcp__fsm__status")
    drive(project, tool_name="mcp__other__claim")
    assert hook(project, "stop") is None
    drive(project)
    assert hook(project, "stop", session_id="two") is None
    assert hook(project, "remind", session_id="two") is None
    assert hook(project, "stop", env={"FSM_TURN": "set"}) is None
    assert "`reground`" in hook(project, "remind")["hookSpecificOutput"]["additionalContext"]
    assert hook(project, "stop")["decision"] == "block"
    turn = flow.claim("chat")
    flow.submit(turn, scripted(turn))
    assert "`next_task`" in hook(project, "stop")["reason"]
    drive(project)
    assert hook(project, "stop") is None


def test_waiting_on_the_chats_own_controller_is_progress_but_another_driver_ends_it(project):
    flow, private = mission(project), project.root / ".git/fsm"
    with hold(private / "driver.lock", wait=0):
        with hold(private / "chat.lock", wait=0):
            for _ in range(2):
                drive(project)
                assert hook(project, "stop")
            drive(project)
        assert hook(project, "stop") is None
    drive(project)
    flow.claim("shell", detached=True)
    assert hook(project, "stop") is None


def test_the_chat_goes_on_beside_someone_elses_slice_and_is_heard_from_inside_its_workspace(project):
    flow = board(project, task("a"), task("b"), policy="jobs = 2")
    flow.claim("shell", slice="a", detached=True)
    turn = flow.claim("chat", slice="b", detached=True)
    assert call(turn.directory, "tool", tool_name="mcp__fsm__claim").returncode == 0
    assert "a in `implement`, b in `implement`" in json.loads(call(turn.directory, "stop").stdout)["reason"]
    flow.abandon(turn)
    flow.claim("colleague", slice="b", detached=True)
    assert hook(project, "stop") is None


def test_a_run_that_waits_for_the_person_lets_the_chat_stop(project):
    write_policy(project)
    flow = fsm.Workflow.start(project, BRIEF)
    drive(project)
    assert hook(project, "stop") is None
    flow.confirm()
    flow.park()
    assert hook(project, "stop") is None
    assert "waits for the person" in json.dumps(hook(project, "remind"))


def test_cursor_goes_on_unless_the_person_interrupted(project):
    mission(project)
    chat = {"host": "cursor", "conversation_id": "c"}
    drive(project, tool_name="next_task", **chat)
    assert hook(project, "stop", status="aborted", **chat) is None
    assert list(hook(project, "stop", status="completed", **chat)) == ["followup_message"]


def test_bad_input_never_blocks_a_chat(project):
    mission(project)
    for event, raw in [("stop", "{"), ("stop", "[]"), ("nope", "{}")]:
        finished = call(project.root, event, raw=raw)
        assert (finished.returncode, finished.stdout, finished.stderr[:9]) == (1, "", "fsm hook:")
