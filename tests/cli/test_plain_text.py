"""What a newcomer reads, and is asked."""

import json
import os
import pty
import subprocess
import sys

import pytest

from fsm.board.page import render
from fsm.cli.progress import describe
from fsm.cli.words import PLAIN
from fsm.protocol.effects.work import CARRIED_OVER, RED_CHECK
from fsm.protocol.wording import shortened
from fsm.workflow.transition import Transition
from tests.support import board, mission, task, worker


def at_a_terminal(project, typed, *words):
    ours, theirs = pty.openpty()
    try:
        os.write(ours, typed)
        command = [sys.executable, "-m", "fsm", "-C", project.root, *words]
        return subprocess.run(command, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE, text=True, timeout=120)
    finally:
        os.close(ours)
        os.close(theirs)


def test_only_a_yes_at_a_terminal_undoes_a_park(project, shell, tmp_path):
    flow = board(project, task("a", lane="auto"))
    shell("fsm next")
    flow.park()
    run = ("run", "--worker", worker("a").command(tmp_path / "script.json"))
    assert "Next: fsm resume && fsm run --worker " in project.fsm(*run, stdin="y\n").stdout
    assert json.loads(at_a_terminal(project, b"y\n", *run, "--json").stdout)["next"] == "fsm resume"
    assert at_a_terminal(project, b"\n", *run).returncode == 3 and flow.status().state == "parked"
    assert at_a_terminal(project, b"y\n", *run).returncode == 0 and project.slice_commits() == ["a"]
    assert "tests failed before the change" in (stats := shell("fsm stats")) and "red_gate" not in stats


def test_the_status_glosses_the_names_that_json_keeps(project, shell):
    mission(project)
    shell("fsm next")
    assert "reground (planning)" in (status := shell("fsm status")) and "regrounder (planner), held by" in status
    assert shell.json("fsm status")["state"] == "reground"
    assert "--take-over" in shell("fsm why")  # no `fsm run` holds this turn
    assert all(f"red_gate {check}" in PLAIN for check in (*RED_CHECK.values(), CARRIED_OVER))


def test_a_step_is_told_in_plain_and_whole_words():
    step = Transition(1, 0, "open_wave", "controller", "working", "stop_wave", "", "", ())
    assert describe(step).endswith("calls the judges -> judging")
    line = describe(step._replace(event="plan", actor="regrounder", note="The full suite passes. " * 9))
    assert " planner " in line and line.endswith("passes. The...")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("The full suite", "The full suite"),
        ("The full suite passes", "The full..."),
        ("a " + "b" * 20, "a bbbbbbbbb..."),
    ],
)
def test_a_cut_is_marked(text, shown):
    assert shortened(text, 14) == shown


def test_the_board_says_that_it_is_loading_where_the_status_will_be():
    assert "Loading" in render().html.partition('<section id="status"')[2].partition("</section>")[0]
