"""`fsm try` says what the proof's first guards will say, and leaves no trace."""

import json
import re

import pytest

import fsm
from fsm.process import can_confine
from tests.support import board, done, refusal, task, work, write_in

BAD = {"README.md": "Changed.\n", "src/a.py": "import os  # noqa\n", "src/base.txt": None}


def test_a_try_gives_the_reasons_that_the_proof_then_gives(project):
    flow = board(project, task("a", surfaces=["src"], locked_paths=["src/base.txt"]))
    turn = flow.claim()
    write_in(turn, work("a") | BAD)
    before = flow.status().step, project.git("count-objects"), project.git("for-each-ref")
    tried = project.fsm("try", "--json")  # as a chat does, from the person's folder
    assert (flow.status().step, project.git("count-objects"), project.git("for-each-ref")) == before
    refused = refusal(flow.submit, turn, done(turn))
    assert set(refused.codes) == {"outside-surfaces", "path-locked", "new-suppression"}
    assert (tried.returncode, json.loads(tried.stdout)["reasons"]) == (1, [one._asdict() for one in refused.reasons])


@pytest.mark.skipif(not can_confine(), reason="needs bubblewrap")
def test_the_prompts_command_works_in_a_confined_turn_and_costs_no_attempt(project):
    flow, tries = board(project, task("a", lane="auto")), []

    def implementer(turn):
        command = re.search(r"run `(.* fsm try)`", turn.prompt)[1]
        for files in (work("a") | {"scratch.txt": "x"}, {"scratch.txt": None}):
            write_in(turn, files)
            tries.append(turn.run(f"! touch {project.root}/mark && cd src && {command}"))
        return done(turn, claims=["sh tests/a", command])

    fsm.run(flow, worker=implementer)
    assert [(one.exit_code, "scratch.txt" in one.stdout) for one in tries] == [(1, True), (0, False)]
    assert (project.slice_commits(), len(flow.plan["a"].turns)) == (["a"], 1)
    assert [result.command for result in flow.plan["a"].attempts[0].proof.claims] == ["sh tests/a"]


def test_it_says_which_slices_can_be_tried(project):
    assert "nothing to try" in project.fsm("try").stderr
    flow = board(project, task("a"), task("b"), policy="jobs = 2")
    first, second = flow.claim("one", slice="a"), flow.claim("two", slice="b")
    write_in(first, work("a"))
    assert project.fsm("try").stderr.strip().endswith("a, b")
    assert flow.controller.try_work("A", project.root) == ("a", ())
    id, (reason,) = flow.controller.try_work("", second.directory)
    assert (id, reason.code) == ("b", "empty-diff")


def test_it_works_before_the_first_commit(fsm_project):
    turn = board(fsm_project, task("a", kind="setup"), checks=("true",)).claim()
    write_in(turn, work("a"))
    assert fsm_project.fsm("try").returncode == 0
