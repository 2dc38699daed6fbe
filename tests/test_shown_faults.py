"""Evaluators' commands and concerns on real repositories. Only the model is scripted."""

import json
import shlex
import sys

import pytest

import fsm
from fsm.protocol import operations as ops
from fsm.testing.scripted import ScriptedWorker
from tests.support import (
    CHECK,
    board,
    done,
    mission,
    play_until,
    receipt,
    refusal,
    task,
    verdict,
    work,
    worker,
    write_in,
    write_policy,
)

NO_BUG = "if grep bug src/a.txt; then exit 1; fi"
PYTHON = shlex.quote(sys.executable)


def showing(turn, command, **fields):
    return verdict(turn, verdict="reject", faults=[{"what": "It holds a bug.", "command": command}], **fields)


def at_review(project):
    flow = board(project, task("a"))
    return flow, play_until(flow, ScriptedWorker(work={"a": work("a", "a bug\n")}), "reviewer")


def test_a_bug_that_the_tests_miss_does_not_ship_and_costs_two_turns(project):
    buggy = "def mean(xs):\n    return sum(xs) / len(xs)\n"
    fixed = "def mean(xs):\n    return sum(xs) / len(xs) if xs else 0\n"
    test = {"tests/a": f"{PYTHON} -B -c 'from src.a import mean; assert mean([2]) == 2'\n"}
    command = f"{PYTHON} -B - <<'END'\nfrom src.a import mean\nprint(mean([]))\nEND"
    scripted = ScriptedWorker(
        [task("a", surfaces=["src/a.py"])], {"a": [test | {"src/a.py": buggy}, {"src/a.py": fixed}]}
    )
    turns = []

    def play(turn):
        turns.append(turn)
        return showing(turn, command) if turn.role == "reviewer" and len(turns) == 3 else scripted(turn)

    assert fsm.run(mission(project, "judges = 1"), worker=play).state == "done"
    assert [turn.role for turn in turns] == ["regrounder", *["implementer", "reviewer"] * 2, "auditor", "judge"]
    for told in (turns[3].prompt, turns[3].quick_reference):
        assert "print(mean([]))" in told and "ZeroDivisionError" in told
    assert project.git("show", "HEAD:src/a.py") == fixed.strip()


def test_rework_that_leaves_the_fault_is_refused(project):
    flow, turn = at_review(project)
    flow.submit(turn, showing(turn, NO_BUG))
    write_in(turn := flow.claim(), {"src/a.txt": "a bug still\n"})
    (reason,) = refusal(flow.submit, turn, done(turn)).reasons
    assert reason.code == "fault-remains" and "a bug still" in reason.cause
    write_in(turn := flow.claim(), {"src/a.txt": "a\n"})
    assert flow.submit(turn, done(turn)).state == "review"


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("true", "passes"),
        ("no-such-program", "exited 127"),
        ("grep -v absent README.md; false", "same way without this work"),
        (f"{PYTHON} scratch.py", "No such file"),
    ],
)
def test_a_command_that_shows_nothing_is_refused_and_the_next_reviewer_hears_of_the_fault(project, command, said):
    flow, turn = at_review(project)
    write_in(turn, {"scratch.py": "raise SystemExit(1)\n"})
    (reason,) = refusal(flow.submit, turn, showing(turn, command)).reasons
    assert reason.code == "fault-not-shown" and said in reason.cause
    again = flow.claim()
    assert again.role == "reviewer" and "It holds a bug." in again.prompt


@pytest.mark.parametrize(
    "command",
    [
        'test "$(cat src/a.txt 2>/dev/null)" = a || { echo Wrong text; exit 1; }',
        f"{PYTHON} -c \"import subprocess; assert subprocess.getoutput('cat src/a.txt') == 'a'\"",
    ],
)
def test_a_bug_in_new_code_is_shown_by_a_command_that_does_not_say_why_it_fails(project, command):
    flow, turn = at_review(project)
    flow.submit(turn, showing(turn, command))
    assert [fault.command for fault in flow.plan["a"].shown_faults] == [command]


@pytest.mark.parametrize("slip", [{"verdict": "accept"}, {"commit": "HEAD"}])
def test_a_fault_outlasts_the_refusal_of_the_report_that_showed_it(project, slip):
    flow, turn = at_review(project)
    refusal(flow.submit, turn, showing(turn, NO_BUG) | slip)
    turn = flow.claim()
    assert NO_BUG in turn.prompt
    assert [NO_BUG in one.text for one in flow.concerns()] == [True]
    flow.submit(turn, showing(turn, NO_BUG))
    assert not flow.concerns()


def test_a_command_that_hangs_is_ended_and_refused(project):
    flow, turn = at_review(project)
    write_policy(project, "budgets.check_minutes = 0.005")
    flow.confirm()
    assert "timed out" in refusal(flow.submit, turn, showing(turn, "sleep 600")).reasons[0].cause


def test_a_command_runs_on_the_commit_whatever_the_reviewer_did_to_its_workspace(project):
    flow, turn = at_review(project)
    write_in(turn, {"src/a.txt": "a\n"})
    flow.submit(turn, showing(turn, f"cd {turn.directory} && touch left-behind && {NO_BUG}"))
    (fault,) = flow.plan["a"].shown_faults
    assert (fault.command, fault.output) == (f"cd . && touch left-behind && {NO_BUG}", "a bug")
    assert not (project.root / "left-behind").exists()


def test_a_command_that_can_never_pass_is_disputed_and_the_receipt_says_so(project):
    flow, turn = at_review(project)
    flow.submit(turn, showing(turn, "cat src/a.txt; false"))
    turn = flow.claim()
    flow.submit(turn, done(turn, disputes=[{"command": "cat src/a.txt; false", "reason": "It ends in `false`."}]))
    assert fsm.run(flow, worker=worker("a")).state == "gate"
    flow.approve("a")
    flow.advance()
    assert [note.name for note in receipt(project).findings] == ["fault-disputed"]


def test_a_stage_shows_faults_and_raises_concerns(project):
    policy = '[[stages]]\nname = "security"\nprompt = "Look."\n'
    flow = board(project, task("a", lane="auto"), policy=policy)
    turn = play_until(flow, ScriptedWorker(work={"a": work("a", "a bug\n")}), "reviewer")
    flow.submit(turn, showing(turn, NO_BUG, concerns=["It is world-readable."]))
    assert (turn.report, [fault.command for fault in flow.plan["a"].shown_faults]) == ("stage", [NO_BUG])
    assert [(one.slice, one.text) for one in flow.concerns()] == [("a", "It is world-readable.")]


def test_a_mission_does_not_end_with_a_fault_that_a_judge_has_shown(project):
    flow = mission(project, "judges = 1\nlanes.review_auto = false")
    turn = play_until(flow, ScriptedWorker([task("a")], {"a": work("a", "a bug\n")}), "judge")
    flow.submit(turn, showing(turn, NO_BUG))
    flow.submit(turn := play_until(flow, worker("b"), "judge"), verdict(turn))
    assert flow.advance().state == "reground" and "judged-fault-remains" in flow.state.run.planning.objection
    fixing = ScriptedWorker([task("c", surfaces=["src/a.txt", "src/c.txt"])], {"c": work("c") | {"src/a.txt": "a\n"}})
    assert fsm.run(flow, worker=fixing).state == "done"


def test_fsm_do_reworks_a_shown_fault_and_prints_the_concerns(project, tmp_path):
    write_policy(project, "lanes.review_auto = true")
    scripted = ScriptedWorker([task("a")], {"a": [work("a", "a bug\n"), work("a")]})

    def reviewer(turn):
        is_first = "bug" in (turn.directory / "src/a.txt").read_text()
        return showing(turn, NO_BUG, concerns=["It is short."]) if is_first else verdict(turn)

    flow = fsm.Workflow.open(project)
    flow.begin_one_off("Add a", checks=[CHECK])
    flow.submit(turn := play_until(flow, scripted, "reviewer"), reviewer(turn))
    said = project.fsm("do", "Add a", "--worker", scripted.command(tmp_path / "script.json")).stdout
    assert "N1 (reviewer of a): It is short." in said and project.git("show", "HEAD:src/a.txt") == "a"


def test_concerns_reach_the_judge_are_printed_at_done_and_can_be_closed(project, tmp_path):
    flow, scripted = mission(project, "judges = 1"), worker("a")
    note = fsm.Task(id="note-9", title="judge's concerns on the stop wave", spec="- correctness_risk: Filed long ago.")
    flow.controller.act(fsm.events.EditPlan(operations=(ops.Add(note, ()),)))
    flow.submit(turn := play_until(flow, scripted, "reviewer"), verdict(turn, concerns=["It is \x1b[2Jslow.\nVery."]))
    flow.abandon(turn := play_until(flow, scripted, "judge"))
    assert "slow." in turn.prompt
    for command in (("run", "--worker", scripted.command(tmp_path / "script.json")), ("status",)):
        said = project.fsm(*command).stdout
        assert "N1 (reviewer of a): It is \\x1b[2Jslow. Very." in said and "Filed long ago." in said
    assert project.fsm("concern", "close", "n1", "note-9", "--reason", "Measured.").returncode == 0
    assert "concerns" not in project.fsm("status").stdout
    assert project.fsm("concern", "list").stdout.strip() == "No concern is open."
    (closed,) = json.loads(project.fsm("concern", "list", "--all", "--json").stdout)["concerns"]
    assert (closed["id"], closed["closed"]) == ("N1", "Measured.")
