"""Stale locks, deleted and edited files, a disk that fails, and a damaged journal."""

import json
import resource
import shutil
import sys

import pytest

import fsm
from fsm.cli.main import main
from fsm.git import branch
from fsm.testing.scripted import write_files
from tests.crashes.conftest import slow
from tests.support import BUT_THE_POLICY, board, done, mission, play_until, task, work, worker

GIT = shutil.which("git")


def ends_well(project, flow, state="done"):
    assert fsm.run(project, worker=worker("a")).state == state
    assert project.slice_commits() == ["a"]
    assert project.git("status", "--porcelain", BUT_THE_POLICY) == ""
    assert flow.verify() == ()


def test_our_own_lock_files_lock_nothing_once_their_holder_is_dead(killed):
    trial = killed("before fast-forward #1 in land")
    left = {path.name for path in (trial.project.root / ".git/fsm").iterdir()}
    assert {"driver.lock", "slice.a.lock", "branch.lock", "journal.lock"} <= left
    trial.finish()
    trial.check_end()


@pytest.mark.parametrize(
    ("point", "lock"),
    [
        ("after append commit", "refs/heads/main.lock"),
        *slow(("after append commit", "index.lock"), ("after append hand_in", "refs/fsm/attempts/main/a/1.lock")),
        *slow(("before fast-forward #1 in land", "HEAD.lock")),
    ],
)
def test_a_lock_that_git_left_is_named_and_costs_nothing(killed, monkeypatch, point, lock):
    trial = killed(point)
    monkeypatch.setattr(branch, "LOCK_PATIENCE", 0)
    trial.project.write({f".git/{lock}": ""})
    path, spent = trial.project.root / ".git" / lock, trial.flow.status().spent
    status = fsm.run(trial.project, worker=worker("a"))
    (reason,) = status.reasons
    assert reason.code == "git-locked" and str(path) in reason.cause
    assert (status.spent, status.next) == (spent, "fsm run")
    path.unlink()
    trial.finish()
    trial.check_end(holds=["git-locked"])


def test_a_lock_that_keeps_work_from_being_saved_does_not_use_up_the_turns(project):
    flow = board(project, task("a", lane="auto"), policy="budgets.turns = 6")
    project.write({(lock := ".git/refs/fsm/recovery/main/a.lock"): ""})
    status = fsm.run(flow, worker=worker("a"))
    assert "git-locked" in [reason.code for reason in status.reasons] and status.spent["turns"] < 6
    project.write({lock: None})
    flow.resume()
    ends_well(project, flow, "idle")


def test_an_object_that_was_half_written_is_written_again(killed):
    def die_holding_the_lock(kill):
        sys.addaudithook(lambda event, paths: event == "os.rename" and "/objects/" in str(paths[0]) and kill("object"))

    trial = killed("after append accept")
    assert trial.live(die_holding_the_lock)
    trial.finish()
    trial.check_end()


def test_git_clean_after_every_step_and_during_every_turn_loses_nothing(project):
    flow, scripted = mission(project), worker("a")

    def cleaning(turn):
        project.git("clean", "-fdxq")
        return scripted(turn)

    def clean_after(step):
        project.git("clean", "-fdxq")

    assert fsm.run(fsm.Workflow.open(project, listeners=[clean_after]), worker=cleaning).state == "done"
    assert "fail" not in [step.event for step in flow.log()]
    ends_well(project, flow)


def test_git_clean_spares_a_workspace_that_lies_in_the_project(project):
    flow = board(project, task("a", lane="auto"))
    turn = flow.claim(detached=True)
    write_files(turn.directory, work("a"))
    project.git("clean", "-fdq")
    flow.submit(turn, done(turn))
    ends_well(project, flow, "idle")
    assert flow.status().spent["turns"] == 1


@pytest.mark.parametrize("during_a_turn", [False, True])
def test_after_deleting_the_agent_folder_the_run_goes_on(project, during_a_turn):
    flow, scripted = mission(project), worker("a")
    turn = play_until(flow, scripted, "reviewer")
    if not during_a_turn:
        flow.submit(turn, scripted(turn))
    before = flow.status()
    shutil.rmtree(project.root / ".agent")
    assert fsm.Workflow.open(project).status() == before
    if during_a_turn:
        flow.submit(turn, scripted(turn))
    assert fsm.run(project, worker=scripted).state == "done"
    ends_well(project, flow)


@pytest.mark.parametrize("event", ["commit", *slow("set_up", "prove", "close")])
def test_a_journal_that_cannot_grow_stops_the_step_and_nothing_else(killed, event):
    trial = killed(f"before append {event}")
    flow = trial.flow
    before, size = flow.status(), (flow.root / ".agent/store/journal.jsonl").stat().st_size
    with pytest.raises(AssertionError, match="The step was not recorded"):
        trial.live(lambda kill: resource.setrlimit(resource.RLIMIT_FSIZE, (size + 20, size + 20)))
    assert flow.status() == before
    trial.finish()
    trial.check_end()


@pytest.mark.parametrize("event", ["prove", "commit"])
def test_a_commit_that_finds_the_disk_full_costs_no_attempt(project, tmp_path, monkeypatch, event):
    flow = board(project, task("a", lane="auto"), policy="budgets.attempts = 1")
    write_files((turn := flow.claim()).directory, work("a"))
    flow.controller.submit(turn.key, done(turn))
    while (due := flow.controller.due()[0]).event.name != event:
        flow.controller.perform(due)
    full = "echo 'error: No space left on device' >&2; exit 128"
    write_files(tmp_path, {"bin/git": f'#!/bin/sh\ncase "$*" in *commit-tree*) {full};; esac\nexec {GIT} "$@"\n'})
    (tmp_path / "bin/git").chmod(0o755)
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
        assert [reason.code for reason in flow.advance().reasons] == ["disk-failed"]
    ends_well(project, flow, "idle")
    assert flow.status().spent["turns"] == 1


def test_views_that_cannot_be_written_do_not_cost_the_turn(project):
    flow = board(project, task("a", lane="auto"))
    view = project.root / ".agent/current/plan.json"
    view.unlink()
    view.mkdir()
    turn = flow.claim()
    write_files(turn.directory, work("a"))
    flow.submit(turn, done(turn))
    assert flow.plan["a"].state == "done"


def test_a_hand_edit_of_any_view_is_never_believed(project):
    flow = board(project, task("a", lane="auto"))
    before = flow.advance()
    views = sorted((project.root / ".agent/current").glob("*.json*"))
    assert len(views) == 7
    for view in views:
        view.write_text(view.read_text().replace("in_progress", "done").replace("implement", "done") + "\n")
    assert fsm.Workflow.open(project).status() == before
    shutil.rmtree(project.root / ".agent/current")
    assert project.fsm("verify", "--repair").returncode == 0
    assert json.loads((project.root / ".agent/current/state.json").read_text())["state"] == "implement"
    ends_well(project, flow, "idle")


def damage(project, event):
    """Flip a byte in the last entry of that event, and return its number."""
    seq = [step.seq for step in fsm.Workflow.open(project).log() if step.event == event][-1]
    journal = project.root / ".agent/store/journal.jsonl"
    lines = journal.read_bytes().splitlines(keepends=True)
    lines[seq - 1] = lines[seq - 1].replace(b"actor", b"acter", 1)
    journal.write_bytes(b"".join(lines))
    (project.root / ".agent/store/snapshot").unlink(missing_ok=True)
    return seq


COMMANDS = (
    *(
        "status",
        "why",
        "log",
        "verify",
        "verify --stop",
        "stats",
        "run --worker true",
        "next",
        "submit README.md --key k",
    ),
    *("start Anything", "confirm --yes", "park", "resume", "cancel", "approve a", "reject a --reason no", "answer yes"),
    *("waive tests-lost --reason why", "plan list", "plan show a", "plan add Another", "plan release a", "init"),
)


def test_every_command_names_the_damage_and_the_way_out(project, capsys, monkeypatch):
    board(project, task("a", lane="auto")).advance()
    damage(project, "survey")
    monkeypatch.chdir(project.root)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    journal = (project.root / ".agent/store/journal.jsonl").read_bytes()
    for command in COMMANDS:
        code, said = main(command.split()), "".join(capsys.readouterr())
        assert code in (1, 2) and said.count("journal.jsonl") == 1 and "fsm verify --repair" in said, (command, said)
    assert (project.root / ".agent/store/journal.jsonl").read_bytes() == journal


@pytest.mark.parametrize("event", ["commit", *slow("set_up", "select", "prove", "vote")])
def test_repair_leads_on_and_no_commit_is_undone_or_repeated(killed, event):
    project = killed("after append verify_stop").project
    head, seq = project.git("rev-parse", "HEAD"), damage(project, event)
    repaired = project.fsm("verify", "--repair")
    assert repaired.returncode == 0 and f"after step {seq - 1}" in repaired.stderr
    flow = fsm.Workflow.open(project)
    assert fsm.run(flow, worker=worker("a")).state == "done"
    assert head in project.git("rev-list", "HEAD")
    assert project.slice_commits() == ["a"]
    assert flow.verify() == ()
