"""`fsm run` with the real CLIs, as a user types it. Only the model is scripted."""

import json
import os
import subprocess
import sys
from collections import Counter
from functools import partial
from pathlib import Path

import pytest
from attrs import asdict, evolve

import fsm
from fsm.checkout.checkout import files_of
from fsm.protocol.states import EVALUATORS
from fsm.testing.scripted import ScriptedWorker, read_block
from fsm.workspace.conversations import Conversation, Conversations
from fsm.workspace.records import folder_of
from tests.agents.clis import CLIS, COSTS, MODELS, cli_env, require, tokens_of
from tests.agents.model_server import SHELL_TOOLS, ModelServer, Reply, native_read, native_write
from tests.driver.crew import FSM, both_ways, one_slice, refusals, toml, wait_for
from tests.support import BUT_THE_POLICY, task, work, worker, write_policy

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
def env(server, tmp_path):
    return cli_env(server, tmp_path / "home") | {"XDG_STATE_HOME": os.environ["XDG_STATE_HOME"]}


@pytest.fixture
def command(project, env):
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


def assert_done(project, status, text="a"):
    assert (status["state"], project.slice_commits()) == ("done", ["a"])
    assert project.git("show", "HEAD:src/a.txt") == text
    assert project.git("status", "--porcelain", BUT_THE_POLICY) == ""
    assert "fail" not in [step.event for step in fsm.Workflow.open(project).log()]


def requests_of(server, role):
    return [request for request in server.requests if read_block(request.prompt, "turn")["role"] == role]


def openings(server, role):
    """The first request of each of its turns."""
    return [request for request in requests_of(server, role) if not request.continued]


@every_cli
def test_a_mission_with_a_rejection(project, cli, server, command):
    """The CLI's own file tools work in a workspace, evaluators run the code, and the implementer is resumed."""
    scripted = ScriptedWorker([task("a")], {"a": [work("a"), {"src/a.txt": "a\na\n"}]}, reject=["a"])

    def script(prompt):
        flow, (report, files) = fsm.Workflow.open(project), scripted.reply(prompt)
        ((_, lease),) = flow.state.leases()
        directory = files_of(folder_of(flow.controller.where, lease.workspace), project.root)
        if lease.role in EVALUATORS:
            tries = "sh tests/a && echo stray > scratch && echo stray >> src/a.txt && expr 424200 + 42"
            return Reply(report, shell=tries, calls=[native_read(cli, directory / "tests/a")])
        if "tests/a" not in files:
            return Reply(report, files=files)
        return Reply(report, calls=[native_write(cli, directory / name, files[name]) for name in files])

    server.script = script
    write_policy(project, "judges = 1")
    command("start", *BRIEF)
    status = command("run", "--worker", named(cli))
    assert_done(project, status, "a\na")
    assert "stray" not in project.git("log", "--patch", "--format=")
    for role in EVALUATORS:
        ran, read = requests_of(server, role)[-1].results[:2]
        assert "424242" in ran and "grep -q a src/a.txt" in read
    first, second = openings(server, "implementer")
    assert not first.earlier and "scripted" in second.earlier and "Scripted objection." in second.prompt
    assert len(second.prompt) < len(first.prompt)
    assert {read_block(one.prompt, "turn")["role"] for one in server.requests if one.earlier} == {"implementer"}
    answered = Counter(read_block(one.prompt, "turn")["role"] for one in server.requests)
    assert command("stats")["tokens"]["role"] == {role: asdict(tokens_of(count)) for role, count in answered.items()}
    assert status["spent"]["cost"] == pytest.approx(COSTS.get(cli, 0) * answered.total())


@every_cli
def test_a_conversation_that_is_gone_costs_no_attempt(project, cli, server, command):
    flow = one_slice(project, attempts=1)
    where, session = flow.controller.where, "ses_" * (cli == "opencode") + "0e0e0e0e-0e0e-4e0e-8e0e-0e0e0e0e0e0e"
    directory = files_of(folder_of(where, "outside-1").resolve(), project.root)
    gone = Conversation(cli=cli, model=MODELS[cli], directory=str(directory), workspace="outside-1")
    Conversations(where).keep("a", evolve(gone, session=session, is_briefed=True))
    status = command("run", "--worker", named(cli))
    assert (status["slices"], status["spent"]["turns"], refusals(flow)) == ({"done": 1}, 1, [])
    assert not server.requests[0].earlier and Conversations(where).of("a") is None


@pytest.mark.parametrize("cli", ["claude", "codex"])
def test_a_conversation_outlasts_a_killed_run(project, cli, server, command, env):
    one_slice(project)
    server.script = lambda prompt: Reply(shell="echo before-$((6 * 7))", hang=True)
    argv = [sys.executable, "-m", "fsm", "run", "--worker", named(cli)]
    with subprocess.Popen(argv, cwd=project.root, env=env, stdin=subprocess.DEVNULL) as process:
        try:
            # A CLI writes its session in the background.
            sessions = partial(Path(env["HOME"]).rglob, "*.jsonl")
            wait_for(lambda: server.hanging.is_set() and any(b"before-42" in it.read_bytes() for it in sessions()))
        finally:
            process.kill()
    server.script = honest
    assert command("run", "--worker", named(cli))["slices"] == {"done": 1}
    assert "before-42" in server.requests[-1].earlier


@both_ways
@pytest.mark.parametrize("cli", ["codex"])
def test_codex_may_do_what_the_checks_may(project, cli, server, command, env, confine):
    """codex always lets its commands write the temporary folder, where this home is, so that is switched off."""
    settings, cache = Path(env["HOME"], ".codex/config.toml"), Path(env["HOME"], ".cache/pip")
    theirs = "[sandbox_workspace_write]\nexclude_slash_tmp = true\nexclude_tmpdir_env_var = true\n"
    settings.write_text(settings.read_text() + theirs)
    bind = f"{sys.executable} -c 'import socket; socket.create_server((\"127.0.0.1\", 0))'"
    tries = f"touch {cache}/new; mkdir ~/.cache/new && echo made; {bind} && echo bound; touch ~/new {project.root}/new"

    def script(prompt):
        report, files = worker("a").reply(prompt)
        return Reply(report, files=files, calls=[SHELL_TOOLS[cli](tries)])

    server.script = script
    one_slice(project, policy=toml(confine=confine))
    command("run", "--worker", named(cli))
    assert {"made", "bound"} <= set(server.requests[-1].results[-1].split()) and (cache / "new").exists()
    assert not Path(env["HOME"], "new").exists() and not (project.root / "new").exists()


def test_grok_gets_the_instructions_of_a_repository_that_the_person_trusts(project, server, command, env):
    def notes():
        found = command("doctor")["findings"]
        return [one["detail"] for one in found if (one["subject"], one["level"]) == ("grok", "note")]

    project.commit({"AGENTS.md": "Use tabs."}, "Instruct")
    one_slice(project, policy=f"[roles]\n{toml(default=[named('grok')])}", more=["b"])
    server.script = lambda prompt: Reply(*worker("a", "b").reply(prompt))
    command("run", "--once")
    (note,) = notes()
    assert "AGENTS.md" in note and "grok --trust" in note
    assert "Use tabs." not in json.dumps(server.requests[-1].body)
    Path(env["HOME"], ".grok/trusted_folders.toml").write_text(f'[folders."{project.root}"]\ntrusted = true\n')
    command("run")
    assert notes() == [] and "Use tabs." in json.dumps(server.requests[-1].body)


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
