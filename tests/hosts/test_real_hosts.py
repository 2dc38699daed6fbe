"""Each real CLI loads what `fsm install` wrote, and drives a mission over MCP. Only the model is scripted."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pytest

import fsm
from fsm.hosts.commands import COMMANDS
from fsm.process import run
from fsm.store.codec import dump
from tests.agents import protocols
from tests.agents.clis import MODELS, cli_env, require
from tests.agents.model_server import SHELL_TOOLS, ModelServer, Reply, ToolCall, native_read, native_write
from tests.mcp_server.chat import codes, staff, until
from tests.support import BRIEF, mission, worker, write_policy

pytestmark = pytest.mark.agents
HOSTS = ("claude", "codex", "pi", "opencode", "gemini")
URGING = "This chat drives an fsm run"


class ChatModel(ModelServer):
    """`chat` is a generator. It yields a `ToolCall` or a closing remark, and is sent the request that follows.

    A turn that the controller starts with a real CLI is answered by `evaluator`.
    """

    def __init__(self, chat, evaluator=None):
        super().__init__(lambda prompt: Reply(evaluator.reply(prompt).report))
        self.chat, self.ended, self.stalls = chat, False, 0
        self.heard = ""
        self.is_full = False  # report so many tokens with a tool call that the CLI compacts
        next(chat)

    def _answer(self, protocol, request):
        self.heard += json.dumps(request.body)
        if not request.tools or "in a run of fsm" in request.prompt:
            return super()._answer(protocol, request)
        if not self.ended and not any(tool.endswith("next_task") for tool in request.tools):
            self.stalls += 1  # some CLIs ask the model before a server has connected
            assert self.stalls < 60, request.tools
            time.sleep(2)
            idle = SHELL_TOOLS[request.cli](f"echo {self.stalls}")
            return 200, {}, protocol.call(request, f"stall{self.stalls}", idle.name, idle.arguments)
        self.requests.append(request)
        try:
            move = self.chat.send(request)
        except StopIteration:
            move, self.ended = "Finished.", True
        if isinstance(move, str):
            return 200, {}, protocol.say(request, move)
        (name,) = [tool for tool in request.tools if re.fullmatch(f"(.*fsm[_.]+)?{move.name}", tool)]
        with mock.patch.object(protocols, "PROMPT_TOKENS", 990_000 if self.is_full else protocols.PROMPT_TOKENS):
            return 200, {}, protocol.call(request, f"call{len(self.requests)}", name, move.arguments)


def use(tool, **arguments):
    while True:
        said = (yield ToolCall(tool, arguments)).results[-1]
        if '{\\"do' in said and '{"do' not in said:  # wrapped in a second layer of JSON
            said = json.JSONDecoder().raw_decode(said, said.rindex('"', 0, said.index('{\\"do')))[0]
        assert '{"do' in said, said
        result = json.JSONDecoder().raw_decode(said, said.index('{"do'))[0]
        if not result.get("working"):
            return result
        tool, arguments = "next_task", {"wait": result["wait"]}


def claim():
    result = yield from use("claim")
    turn = result["turn"]
    while page := result.get("next_page"):
        result = yield from use("read_page", page=page)
        turn["prompt"] += result["text"]
    return turn


def take_turn(cli, scripted):
    """With the host's own file tools, in a workspace that git ignores."""
    turn = yield from claim()
    directory, (report, files) = Path(turn["directory"]), scripted.reply(turn["prompt"])
    if files:
        said = (yield native_read(cli, directory / "tests/base")).results[-1]
        assert "grep -q base" in said, said
    for name, text in files.items():
        said = (yield native_write(cli, directory / name, text)).results[-1]
        assert (directory / name).exists(), said
    return (yield from use("submit", key=turn["key"], report=report))


@contextmanager
def host(cli, project, model, **variables):
    """Installs fsm, and gives a function that types a line into the CLI."""
    require(cli)
    home = project.root.parent / "home"
    env = cli_env(model, home) | {name: os.environ[name] for name in ("XDG_STATE_HOME", "GIT_CONFIG_GLOBAL")}
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
    env |= {"GEMINI_CLI_TRUST_WORKSPACE": "true", "PWD": str(project.root)} | variables
    window = {"scripted": {"models": {"model": {"limit": {"context": 200_000, "output": 8_000}}}}}
    env["OPENCODE_CONFIG_CONTENT"] = json.dumps({"provider": window})
    (home / ".pi/agent/settings.json").write_text(json.dumps({"compaction": {"keepRecentTokens": 1}}))
    with (home / ".codex/config.toml").open("a") as config:
        config.write(f'[projects."{project.root}"]\ntrust_level = "trusted"\n')
    subprocess.run(["fsm", "install", cli], cwd=project.root, env=env, check=True, capture_output=True)
    # Only what docs/hosts.md has a person grant: trust in the project and its hooks, and the use of the tools.
    command = {
        "claude": ["claude", "-p", "--permission-mode", "acceptEdits", "--allowedTools", "mcp__fsm"],
        "codex": ["codex", "exec", "--sandbox", "workspace-write", "--dangerously-bypass-hook-trust"],
        "pi": ["pi", "-p", "--approve"],
        "opencode": ["opencode", "run"],
        "gemini": ["gemini", "--approval-mode", "yolo"],
    }[cli] + ["--model", MODELS[cli]]

    def type_in(line, *flags):
        if cli == "opencode" and line.startswith("/"):
            name, _, line = line[1:].partition(" ")
            flags = (*flags, "--command", name)
        line = line.replace("/fsm-", "$fsm-") if cli == "codex" else line
        words = ["-p", line] if cli == "gemini" else [line] * bool(line)
        finished = run([*command, *flags, *words], cwd=project.root, env=env, stdin="", timeout=400)
        assert finished.exit_code == 0, finished
        return finished

    if cli != "opencode":
        yield type_in
        return
    # `opencode run` alone exits when the session goes idle, before a plugin can go on.
    with subprocess.Popen(
        ["opencode", "serve"], cwd=project.root, env=env, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            url = next(found[0] for line in server.stdout if (found := re.search(r"http://127\.0\.0\.1:\d+", line)))
            command += ["--attach", url]
            yield type_in
        finally:
            server.kill()


@pytest.mark.parametrize("cli", HOSTS)
def test_the_start_command_leads_to_done_and_the_hook_keeps_the_chat_going(project, cli):
    scripted, flow = worker("a"), fsm.Workflow.open(project)
    if cli == "claude":  # the CLI also runs inside its own MCP server, as the evaluator
        write_policy(project, f"[workers.own]\ncli = 'claude'\nmodel = '{MODELS[cli]}'")
    else:
        staff(project, scripted)

    def chat():
        opening = json.dumps((yield).body)
        assert "Start an fsm mission for this" in opening and "alphabet soup" in opening
        yield from use("propose", brief=dump(BRIEF))
        assert codes((yield from use("ask_person", act="confirm"))) in (["no-elicitation"], ["not-agreed"])
        assert project.fsm("confirm").returncode == 0
        yield from take_turn(cli, scripted)
        assert f"{URGING}, which is in" in json.dumps((yield "I will stop here.").body)
        yield from take_turn(cli, scripted)
        assert "own-work" in codes((yield from use("claim")))
        while (yield from use("next_task"))["status"]["state"] != "done":
            yield from take_turn(cli, scripted)

    with ChatModel(chat(), scripted) as model, host(cli, project, model) as type_in:
        finished = type_in("/fsm-start alphabet soup")
        if cli == "opencode":
            until(lambda: model.ended or model._errors)
    assert model.ended, finished
    assert (flow.status().state, project.slice_commits()) == ("done", ["a"])


@pytest.mark.parametrize("cli", HOSTS)
def test_a_plain_chat_stays_plain_and_can_neither_use_nor_run_the_persons_commands(project, cli):
    flow = mission(project)
    step, venv = flow.status().step, Path(sys.executable).parent

    def chat():
        yield
        for command in ("fsm park", f"cd src && {venv}/fsm -C .. cancel", "python -m fsm waive flaky --reason Why"):
            said = (yield SHELL_TOOLS[cli](command)).results[-1]
            assert "is the person's alone" in said, said
        said = (yield SHELL_TOOLS[cli]('echo "fsm approve" && fsm status')).results[-1]
        assert BRIEF.mission in said, said

    with ChatModel(chat()) as model, host(cli, project, model) as type_in:
        type_in("Hello", *["--allowedTools=Bash"] * (cli == "claude"))
    assert (model.ended, len(model.requests), flow.status().step) == (True, 5, step)
    assert [text for text in (URGING, *(command.about for command in COMMANDS)) if text in model.heard] == []


def test_codex_reads_a_long_prompt_whole(project):
    statements = [f'Rule {number} holds for "every" file. {"It is long. " * 40}' for number in range(120)]
    flow = mission(project)
    flow.rebrief(accept=statements)

    def chat():
        yield
        prompt = (yield from claim())["prompt"]
        assert [number for number in range(120) if f"Rule {number} holds" not in prompt] == []
        flow.park()

    with ChatModel(chat()) as model, host("codex", project, model) as type_in:
        type_in("Go on with the run")
    assert model.ended and "truncated" not in "".join(model.requests[-1].results)


def test_gemini_waits_for_as_long_as_the_controller_works(project):
    gate = project.root.parent / "go-on"
    flow = mission(project, checks=[f"until test -e {gate}; do sleep 0.1; done"])

    def chat():
        yield
        arguments = {}
        for _ in range(8):
            said = (yield ToolCall("next_task", arguments)).results[-1]
            arguments = {"wait": int(re.search(r"`wait` set to (\d+)", said)[1])}
        gate.touch()
        assert "`claim`" in (yield from use("next_task", **arguments))["do"]
        flow.park()

    with ChatModel(chat()) as model, host("gemini", project, model, FSM_MCP_WAIT="0.2") as type_in:
        type_in("Go on with the run")
    assert model.ended


@pytest.mark.parametrize("cli", ["claude", "pi", "opencode", "gemini"])
def test_the_host_itself_parks_resumes_and_cancels(project, cli):
    flow = mission(project)

    def chat():
        yield

    with ChatModel(chat()) as model, host(cli, project, model) as type_in:
        type_in("/fsm-park")
        assert flow.status().state == "parked"
        type_in("/fsm-resume")
        # Claude Code and Codex ask the person with a form, which nobody is here to answer.
        assert flow.status().state == ("parked" if cli == "claude" else "reground")
        type_in("/fsm-cancel")
        assert flow.status().state == "cancelled"


@pytest.mark.parametrize("cli", HOSTS)
def test_the_driving_chat_is_reminded_after_a_compaction(project, cli):
    mission(project).park()  # so that the stop hook has nothing to say

    def chat():
        yield
        model.is_full = cli not in ("claude", "gemini")
        yield ToolCall("next_task")

    with ChatModel(chat()) as model, host(cli, project, model) as type_in:
        type_in("Go on with the run")
        if cli == "claude":
            type_in("/compact", "--continue")
            type_in("And now?", "--continue")
        if cli == "gemini":
            type_in("And now?", "--resume", "latest")
    assert f"{URGING}, which is in `parked`" in model.heard
