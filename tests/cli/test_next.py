"""After a refusal, `fsm status` says what is in the way, and its "Next" works as printed."""

import subprocess
import sys

import pytest

import fsm
from fsm.mcp.chat import Chat, Claiming, Proposal
from fsm.testing.scripted import ScriptedWorker
from tests.support import BRIEF, CHECK, board, mission, task, work, worker, write_policy


def by_hand(shell, scripted):
    """Do as "Next" says until the run is over. Returns the commands."""
    typed = []
    while (status := shell.json("fsm status"))["continuation"] != "done":
        typed.append(shell.next)
        assert len(typed) < 20
        if "key" in (turn := shell.json(typed[-1])):
            assert shell.next == "fsm submit --key KEY"
            shell.submit(turn, scripted, exits=(0, 1))
        assert shell.json("fsm status")["step"] > status["step"]
    return typed


def test_a_mission_by_hand_is_never_told_to_run_or_to_grade_its_own_work(project, shell):
    mission(project, 'lanes.lowest = "approve"')
    assert shell("fsm status").endswith("Next: fsm run --worker WORKER, or fsm next\n")
    scripted = worker("a")
    shell.submit(shell.json("fsm next --as ann"), scripted)
    typed = by_hand(shell, scripted)
    assert typed[:2] == ["fsm next --as ann", "fsm next --as reviewer"]
    assert {"fsm approve a", "fsm next --as judge", "fsm next --as judge-2"} <= set(typed)
    assert project.slice_commits() == ["a"]


def test_refused_work_and_a_spent_budget_by_hand(project, shell):
    board(project, task("a", lane="auto"), policy="budgets.attempts = 1")
    straying = ScriptedWorker([task("a")], {"a": [work("a") | {"README.md": "Changed\n"}]})
    shell.submit(shell.json("fsm next"), straying, exits=(1,))
    assert "[outside-surfaces]" in shell("fsm status") and shell.next == "fsm next"
    shell(shell.next, exits=(3,))
    assert "[budget-spent]" in shell("fsm status") and shell.next == "fsm resume"
    shell(shell.next)
    assert shell.json(shell.next)["role"] == "implementer"


def test_a_reviewers_lost_key_is_taken_over_under_a_name_that_may_review(project, shell):
    board(project, task("a"))
    shell.submit(shell.json("fsm next"), worker("a"))
    shell("fsm next", exits=(1,))
    assert "[own-work]" in shell("fsm status")
    shell(shell.next)
    assert "[own-work]" not in (status := shell("fsm status"))
    assert shell.json(status.splitlines()[-1].partition(", or ")[2])["role"] == "reviewer"


def test_a_file_in_the_way_of_a_landing_by_hand(project, shell):
    board(project, task("a", lane="auto"))
    project.write({"src/a.txt": "mine\n"})
    shell.submit(shell.json("fsm next"), worker("a"))
    assert "[files-in-the-way]" in (status := shell("fsm status")) and "fsm run" not in status + shell("fsm why")
    (project.root / "src/a.txt").unlink()
    shell(shell.next)
    assert project.slice_commits() == ["a"]


def test_a_hold_before_the_first_turn_by_hand(project, shell):
    board(project, task("a", lane="full"))
    shell("fsm next", exits=(3,))
    assert "[no-other-family]" in shell("fsm status") and shell.next == "fsm next"
    shell("fsm plan edit a --lane approve")
    assert shell.json(shell.next)["role"] == "implementer"


def test_the_worker_that_was_given_is_named_again(project, shell, tmp_path):
    mission(project, 'judges = 1\nlanes.lowest = "approve"')
    shell("fsm run", exits=(2,))
    assert "No worker for the" in shell("fsm status") and shell.next == "fsm run --worker WORKER"
    shell("fsm run --worker", worker("a").command(tmp_path / "script.json"), exits=(3,))
    assert "No worker" not in shell("fsm status")
    assert [command.split()[1] for command in by_hand(shell, None)] == ["approve", "run"]


def test_a_secret_in_a_workers_command_is_not_kept(project, shell, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", secret := "s3cr3t-" * 4)
    board(project, task("a"), policy="budgets.attempts = 1")
    project.fsm("run", "--worker", f"echo {secret}")
    shell("fsm resume")
    assert shell.next == "fsm run --worker WORKER"


def test_a_refused_start_is_told_until_it_is_tried_again(project, shell):
    write_policy(project)
    fsm.Workflow.open(project).plan.add(task("a"), release=True)
    project.commit({"more": "\n"})
    project.git("bisect", "start")
    project.git("switch", "--detach")
    shell("fsm next", exits=(1,))
    assert "[git-busy]" in shell("fsm status") and "[git-busy]" in shell("fsm why")
    project.git("bisect", "reset")
    shell("fsm next")
    assert "[git-busy]" not in shell("fsm status")


@pytest.mark.parametrize(
    "edit, cause, command",
    [
        ("withdraw a", "b waits for a, which is not released", "fsm plan release a"),
        ("cancel a", "b waits for a, which is cancelled", "fsm plan link b a --remove"),
        ("withdraw b a", "Not released: a, b", "fsm plan release a b"),
    ],
)
def test_a_plan_with_nothing_ready(project, shell, edit, cause, command):
    write_policy(project, 'roles.default = ["claude"]')
    fsm.Workflow.open(project).plan.add(task("a"), task("b", needs=["a"]), release=True)
    shell(f"fsm plan {edit}")
    assert cause in shell("fsm status") and shell.next == command
    shell(command)
    assert shell.next == "fsm run"


def test_a_slice_that_was_sent_back(project, shell):
    giving_up = {"version": 1, "summary": "No such API.", "outcome": "blocked", "claims": []}
    fsm.run(board(project, task("a")), worker=lambda turn: giving_up)
    assert "[sent-back] a: Returned to scope. blocked: No such API." in shell("fsm status")
    assert "No such API." in shell(shell.next)


def test_someone_in_a_chat_is_sent_back_to_it(project, shell):
    chat = Chat(project.root, lambda: "claude")
    chat.propose(chat.open(), Proposal(brief=BRIEF, checks=[CHECK]))
    assert shell("fsm confirm").endswith("Next: /fsm-resume in your chat\n")
    chat.claim(chat.open(), Claiming())
    shell("fsm park")
    assert shell(shell.next).endswith("Next: /fsm-resume in your chat\n")


def test_nobody_is_told_to_start_a_second_run(project, shell):
    flow = board(project, task("a"), policy='roles.default = ["claude"]')
    with flow.controller.as_sole_driver():
        assert project.fsm("status").stdout.endswith("Next: nothing, as `fsm run` is going\n")
    assert shell.next == "fsm run"


def test_a_confirmed_policy_costs_the_status_no_parsing(project):
    board(project, task("a"))
    code = "import sys; from fsm.cli.main import main; main(['status']); sys.exit('attrs' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=project.root, check=True, capture_output=True)
