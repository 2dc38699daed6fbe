"""What a person is told: the notify command, live progress, `fsm doctor` and `fsm status`."""

import json
import os
import shlex
import shutil
import subprocess
import sys

import pytest

import fsm
from fsm.cli import progress
from fsm.process import can_confine
from tests.driver.crew import PATIENCE, both_ways, named, one_slice, running, toml, wait_for
from tests.support import done, worker, write_policy


def notifying(crew):
    return toml(notify=f"cat >> {crew.path('sent')}; echo >> {crew.path('sent')}")


def sent(crew):
    return [json.loads(line) for line in crew.lines("sent")]


def test_a_question_is_sent_once_and_only_as_data(project, crew):
    question = f"$(touch {crew.notes}/ran) `touch {crew.notes}/ran`'; touch {crew.notes}/ran; '\n\"Which?\""
    flow = one_slice(project, policy=notifying(crew))
    for _ in range(2):
        fsm.run(flow, worker=lambda turn: done(turn, outcome="blocked", question=question))
    assert [(status["question"], status["next"]) for status in sent(crew)] == [(question, "fsm answer --slice a TEXT")]
    assert not (crew.notes / "ran").exists()
    flow.answer("That one.")
    assert fsm.run(flow, worker=worker("a")).slices == {"done": 1}
    assert len(sent(crew)) == 1


def test_a_gate_and_a_spent_budget_are_sent(project, crew):
    flow = one_slice(project, policy=notifying(crew), lane="approve", attempts=1)
    fsm.run(flow, worker="exit 1")
    flow.resume()
    fsm.run(flow, worker=worker("a"))
    assert [status["state"] for status in sent(crew)] == ["blocked", "gate"]


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("exit 127", "run-failed"),
        ("echo damage >> {root}/.agent/store/journal.jsonl", "run-failed"),
    ],
)
def test_an_error_that_ends_the_run_is_sent(project, crew, command, code):
    flow = one_slice(project, policy="confine = false\n" + notifying(crew))
    with pytest.raises(fsm.FsmError):
        fsm.run(flow, worker=command.format(root=project.root))
    assert [status["reasons"][0]["code"] for status in sent(crew)] == [code]


def test_a_notify_command_that_fails_is_reported_and_changes_nothing(project):
    flow, said = one_slice(project, policy=toml(notify="echo no mail >&2; exit 9"), attempts=1), []
    assert fsm.run(flow, worker="exit 1", progress=said.append).state == "blocked"
    assert said[-1] == "the notify command failed: exit code 9 no mail"


def test_progress_is_shown_while_the_work_goes_on_and_cannot_drive_the_terminal(project, crew):
    one_slice(project)
    held = f"until [ -e {crew.path('go')} ]; do sleep 0.05; done; printf '\\033[2J' >&2; exit 1"
    with running(project, "--json", "--worker", crew.once(held)) as process:
        assert any(line.split()[1:4] == ["a", "implementer", "starts:"] for line in process.stderr)
        (crew.notes / "go").touch()
        rest, output = process.stderr.read(), process.stdout.read()
        assert process.wait(PATIENCE) == 0
    assert json.loads(output)["slices"] == {"done": 1}
    assert "[worker-api-error]" in rest and "\\x1b[2J" in rest and "\x1b" not in rest
    assert "running on the new tree: sh tests/a" in rest and "land" in rest


def test_a_long_step_shows_a_sign_of_life(project, monkeypatch):
    said = []
    monkeypatch.setattr(progress, "HEARTBEAT_SECONDS", 0.01)
    monkeypatch.setattr(progress, "tell", said.append)
    with progress.followed(fsm.Workflow.open(project)):
        wait_for(lambda: said)
    assert "still going" in said[0]


@both_ways
def test_status_says_which_protection_the_last_turn_had(project, crew, confine):
    fsm.run(one_slice(project, policy=toml(confine=confine)), worker=crew.honest)
    line = next(line for line in project.fsm("status").stdout.splitlines() if line.startswith("Protection"))
    assert line.split(maxsplit=1)[1] == ("bubblewrap" if confine else "workspace only")


@pytest.fixture
def programs(tmp_path):
    """A folder that is the whole PATH, with just git, bash and what the sample check needs."""
    (folder := tmp_path / "bin").mkdir()
    for name in ("git", "bash", "sh", "grep"):
        (folder / name).symlink_to(shutil.which(name))
    return folder


def add_program(programs, name, script):
    (programs / name).write_text(f"#!/bin/sh\n{script}\n")
    (programs / name).chmod(0o755)


def command(directory, programs, *arguments):
    env = os.environ | {"PATH": str(programs), "PYTHONPATH": str(programs)}
    argv = [sys.executable, "-m", "fsm", "-C", directory, *arguments]
    return subprocess.run(argv, env=env, capture_output=True, text=True, check=False)


def doctor(directory, programs):
    ran = command(directory, programs, "--json", "doctor")
    assert all(line.startswith("running on HEAD") for line in ran.stderr.splitlines())
    found = {item["subject"]: f"{item['level']}: {item['detail']}" for item in json.loads(ran.stdout)["findings"]}
    return ran.returncode, found


def test_doctor_on_a_bare_machine(tmp_path, programs):
    (programs / "git").unlink()
    exit_code, found = doctor(tmp_path, programs)
    assert (exit_code, found["git"]) == (1, "problem: Install git 2.38 or later.")
    assert found["claude"] == "note: not installed. Install it with: npm install -g @anthropic-ai/claude-code"
    assert "workspace only" in found["protection"] and "bubblewrap" in found["protection"]
    assert "git init" in found["repository"]


def test_doctor_in_a_working_repository(project, programs):
    add_program(programs, "codex", "echo codex-cli 0.1.2 --json --sandbox")
    if can_confine():
        (programs / "bwrap").symlink_to(shutil.which("bwrap"))
    write_policy(project, '[roles]\ndefault = ["claude", "codex"]')
    exit_code, found = doctor(project.root, programs)
    assert exit_code == 0
    assert found["codex"].startswith("note: 0.1.2 This version lacks --ephemeral")
    assert found["reviewer"] == "ok: codex (openai)"
    assert (found["protection"] == "ok: bubblewrap") == can_confine()


def test_doctor_lists_every_problem(project, programs):
    write_policy(project, 'confine = false\n[roles]\ndefault = ["claude"]')
    project.git("config", "user.name", "")
    exit_code, found = doctor(project.root, programs)
    assert exit_code == 1
    assert "confine = false" in found["protection"]
    assert "user.name" in found["identity"] and "claude is not installed" in found["workers"]


def test_doctor_names_the_field_of_a_broken_policy(project, programs):
    write_policy(project, 'judges = "many"')
    exit_code, found = doctor(project.root, programs)
    assert exit_code == 1
    assert "policy.toml" in found["repository"] and "judges" in found["repository"]


def test_a_broken_plugin_is_one_finding_and_a_bubblewrap_that_fails_is_not_counted_on(project, programs, crew):
    (package := programs / "acme-1.dist-info").mkdir()
    (package / "METADATA").write_text("Metadata-Version: 2.1\nName: acme\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[fsm.adapters]\nacme = acme_is_gone:Acme\n")
    add_program(programs, "bwrap", "echo 'No permissions to create a new namespace' >&2; exit 1")
    flow = one_slice(project, policy=named("mine", "sh -c " + shlex.quote(crew.honest)))
    exit_code, found = doctor(project.root, programs)
    assert exit_code == 1
    assert found["acme"].startswith("problem: the adapter 'acme'") and "not installed" in found["claude"]
    assert "workspace only" in found["protection"]
    ran = command(project.root, programs, "run", "--worker", crew.honest)
    assert ran.returncode == 0 and "workspace only" in ran.stderr
    assert (flow.status().slices, flow.status().protection) == ({"done": 1}, "workspace only")
