"""`fsm run` with the real CLIs, as a user types it. Only the model is scripted."""

import json
import os
import subprocess
import sys

import pytest

import fsm
from fsm.checkout.checkout import files_of
from fsm.testing.scripted import read_block
from fsm.workspace.records import folder_of
from tests.agents.clis import CLIS, MODELS, cli_env, require
from tests.agents.model_server import ModelServer, Reply, native_read, native_write
from tests.driver.crew import FSM, one_slice, refusals, toml
from tests.support import BUT_THE_POLICY, worker, write_policy

pytestmark = pytest.mark.agents
every_cli = pytest.mark.parametrize("cli", CLIS)
WAITING_FOR_A_PERSON = 3
BRIEF = ("Add a file.", "--accept", "The file exists.", "--yes")


def honest(prompt):
    report, files = worker("a").reply(prompt)
    return Reply(report, files=files)


def named(cli):
    require(cli)
    return f"{cli}:{MODELS[cli]}"


@pytest.fixture
def server():
    with ModelServer(honest) as server:
        yield server


@pytest.fixture
def command(project, server, tmp_path):
    env = cli_env(server, tmp_path / "home") | {"XDG_STATE_HOME": os.environ["XDG_STATE_HOME"]}

    def run(*arguments, exit_code=0):
        argv = [sys.executable, "-m", "fsm", "--json", *arguments]
        ran = subprocess.run(argv, cwd=project.root, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert ran.returncode == exit_code, ran.stdout + ran.stderr
        return json.loads(ran.stdout)

    return run


def turns_seen_by(server):
    """The role and CLI of each conversation."""
    first = [request for request in server.requests if not request.results and not request.continued]
    return [(read_block(request.prompt, "turn")["role"], request.cli) for request in first]


def assert_done(project, status):
    assert (status["state"], project.slice_commits()) == ("done", ["a"])
    assert project.git("show", "HEAD:src/a.txt") == "a"
    assert project.git("status", "--porcelain", BUT_THE_POLICY) == ""
    assert "fail" not in [step.event for step in fsm.Workflow.open(project).log()]


@every_cli
def test_a_mission(project, cli, server, command):
    """The CLI's own file tools work in a workspace."""

    def script(prompt):
        flow, (report, files) = fsm.Workflow.open(project), worker("a").reply(prompt)
        ((_, lease),) = flow.state.leases()
        directory = files_of(folder_of(flow.controller.where, lease.workspace), project.root)
        reading = [native_read(cli, directory / "tests/a")] * (lease.role == "reviewer")
        return Reply(report, calls=[native_write(cli, directory / name, files[name]) for name in files] + reading)

    server.script = script
    write_policy(project, "judges = 1")
    command("start", *BRIEF)
    status = command("run", "--worker", named(cli))
    assert_done(project, status)
    assert status["spent"]["turns"] == 5
    reviewing = [request for request in server.requests if read_block(request.prompt, "turn")["role"] == "reviewer"]
    assert "grep -q a src/a.txt" in reviewing[-1].results[0]
    assert (status["spent"]["cost"] > 0) == (cli in ("claude", "pi", "opencode"))


def test_a_mission_with_three_clis_in_the_full_lane(project, server, command):
    claude, codex, pi = map(named, ("claude", "codex", "pi"))
    roles = toml(default=[pi], implementer=[claude], reviewer=[claude, codex], judge=[claude, codex])
    write_policy(project, f'[roles]\n{roles}[lanes]\nlowest = "full"\n')
    command("start", *BRIEF)
    assert command("run", exit_code=WAITING_FOR_A_PERSON)["state"] == "gate"
    command("approve", "a")
    assert_done(project, command("run"))
    assert turns_seen_by(server) == [
        ("regrounder", "pi"),
        ("implementer", "claude"),
        ("reviewer", "codex"),
        ("auditor", "pi"),
        ("judge", "claude"),
        ("judge", "codex"),
    ]


@every_cli
@pytest.mark.parametrize(
    ("reply", "budgets", "code", "words"),
    [
        pytest.param(Reply(error="The model is gone."), {}, "worker-api-error", "The model is gone.", id="api-error"),
        pytest.param(Reply(), {}, "worker-no-answer", "without a report", id="no-answer"),
        pytest.param(Reply('{"version": 1, "outcome": "dun"}'), {}, "invalid-report", "outcome", id="invalid-report"),
        pytest.param(Reply(hang=True), {"stall_minutes": 0.1}, "worker-stalled", "sat idle", id="hang"),
    ],
)
def test_a_fault_on_the_last_attempt_blocks_the_run(project, cli, server, command, reply, budgets, code, words):
    server.script = lambda prompt: reply
    one_slice(project, attempts=1, **budgets)
    status = command("run", "--worker", named(cli), exit_code=WAITING_FOR_A_PERSON)
    assert (status["state"], [reason["code"] for reason in status["reasons"]]) == ("blocked", ["budget-spent", code])
    assert words in status["reasons"][1]["cause"]
    assert server.hanging.is_set() == reply.hang


@every_cli
def test_a_usage_limit_costs_no_attempt_and_is_waited_for(project, cli, server, command):
    server.script = lambda prompt: Reply(limit=7200)
    flow = one_slice(project, attempts=1, wait_hours=0.0002)
    status = command("run", "--worker", named(cli), exit_code=WAITING_FOR_A_PERSON)
    assert (status["state"], status["spent"]["turns"], refusals(flow)) == ("blocked", 1, [])
    assert "wait_hours" in status["reasons"][0]["cause"]


@every_cli
def test_the_clis_shell_is_known_to_be_inside_a_turn(project, cli, server, command):
    """Some CLIs filter the environment of the commands that they run."""

    def script(prompt):
        report, files = worker("a").reply(prompt)
        return Reply(report, files=files, shell=f"{FSM} run")

    server.script = script
    one_slice(project, policy="confine = false")
    assert command("run", "--worker", named(cli))["slices"] == {"done": 1}
    assert "nested-run" in server.requests[-1].results[0]
