"""Each adapter drives its real CLI. Only the model is scripted."""

import json
import subprocess
import sys

import pytest
from attrs import evolve

from fsm.process import Sandbox, can_confine, run
from fsm.testing.scripted import write_files
from fsm.workers.base import Fault
from fsm.workers.registry import find_adapter
from tests.agents.clis import CLIS, COSTS, MODELS, cli_env, require, tokens_of
from tests.agents.model_server import ModelServer, Reply, ToolCall, native_write
from tests.workers.jobs import failure_of, make_job

pytestmark = pytest.mark.agents
every_cli = pytest.mark.parametrize("cli", CLIS)

REPORT = {"status": "done", "note": "naïve \u2028 rate limit"}
EXPANDED = "See @dataclass.py and\n+@dataclass\n@ dataclass.py or 'a\\@b'."
TOOLS = {
    "claude": ("Read Grep Glob StructuredOutput", "Edit Write Bash"),
    "codex": ("exec_command write_stdin view_image message_user.request_user_input", ""),
    "pi": ("read grep find ls", "edit write bash"),
    "opencode": ("read grep glob", "edit write bash"),
    "gemini": ("read_file list_directory grep_search glob", "replace write_file run_shell_command"),
    "grok": ("read_file list_dir grep", "search_replace run_terminal_command"),
}
MCP_SERVER = """
from mcp.server.mcpserver import MCPServer
server = MCPServer("mine")
server.tool(name="secret")(lambda: "used")
server.resource("notes://mine", name="notes")(lambda: "classified")
server.run()
"""


@pytest.fixture
def server():
    with ModelServer(lambda prompt: Reply(REPORT)) as server:
        yield server


@pytest.fixture
def adapter(cli):
    require(cli)
    return find_adapter(cli)


@pytest.fixture
def job(tmp_path, cli, server):
    job = make_job(tmp_path, model=MODELS[cli], env=cli_env(server, tmp_path / "home"))
    subprocess.run(["git", "init", "-q", job.directory], check=True)
    (job.directory / "file").write_text("old")
    return job


@every_cli
def test_the_probe_finds_every_flag(adapter, job, monkeypatch):
    monkeypatch.setattr("os.environ", job.env)
    probe = adapter.probe()
    assert (probe.installed, probe.tried, probe.fix) == (True, True, "")
    assert probe.version[0].isdigit()


@every_cli
def test_a_writer_edits_and_answers(cli, adapter, job, server):
    server.script = lambda prompt: Reply(REPORT, files={"file": "it's $(new)\n"})
    prompt = '--not-a-flag "é"\n' + "A long prompt. " * 1000 + EXPANDED
    (job.directory / "dataclass.py").write_text("Appended.")
    answer = adapter.run(evolve(job, writes=True, runs_code=True, prompt=prompt))
    assert json.loads(answer.text) == REPORT
    assert (job.directory / "file").read_text() == "it's $(new)\n"
    assert {path.name for path in job.directory.iterdir()} == {".git", "file", "dataclass.py"}
    assert (answer.cost, answer.tokens) == (pytest.approx(2 * COSTS[cli]) if cli in COSTS else None, tokens_of(2))
    escape = {"gemini": "\\@", "grok": "@\\"}.get(cli, "@")
    assert prompt in server.requests[0].prompt.replace(escape, "@")
    assert ("one extra backslash" in server.requests[0].prompt) == (escape != "@")
    assert "Appended." not in json.dumps(server.requests[0].body)
    assert set(server.requests[0].tools) == set(" ".join(TOOLS[cli]).split())


@every_cli
def test_a_planner_cannot_write(cli, adapter, job, server):
    write = native_write(cli, job.directory / "new", "new\n")
    server.script = lambda prompt: Reply(REPORT, files={"file": "new"}, calls=[write])
    assert json.loads(adapter.run(job).text) == REPORT
    assert len(server.requests[-1].results) == 2
    assert (job.directory / "file").read_text() == "old"
    assert not (job.directory / "new").exists()
    assert set(server.requests[0].tools) == set(TOOLS[cli][0].split())


@every_cli
@pytest.mark.skipif(not can_confine(), reason="needs bubblewrap")
def test_a_confined_writer_cannot_touch_the_protected_folder(tmp_path, cli, adapter, job, server):
    state = job.directory / ".agent"
    state.mkdir()
    write = native_write(cli, job.directory / "new", "new\n")
    server.script = lambda prompt: Reply(REPORT, shell="touch ran .agent/forged", calls=[write])
    # The home folder is read-only too, but for what the adapter opens.
    sandbox = Sandbox(writable=(job.directory,), read_only=(tmp_path, state))
    assert json.loads(adapter.run(evolve(job, writes=True, runs_code=True, sandbox=sandbox)).text) == REPORT
    assert (job.directory / "ran").exists()
    assert (job.directory / "new").read_text() == "new\n"
    assert not list(state.iterdir())


@every_cli
def test_a_usage_limit_and_its_end(cli, adapter, job, server):
    server.script = lambda prompt: Reply(shell="true", limit=7200)
    job = evolve(job, writes=True, runs_code=True)
    if cli == "claude":
        # It names the end only for a subscription.
        job = evolve(job, env={**job.env, "ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": "scripted"})
    failure = failure_of(adapter, job)
    assert failure.fault is Fault.USAGE_LIMIT
    assert failure.retry_after == pytest.approx(7200, abs=120)
    assert failure.tokens == tokens_of(1)


@pytest.mark.parametrize("cli", ["grok"])
def test_a_used_up_balance_is_a_usage_limit(adapter, job, server):
    server.script = lambda prompt: Reply(error="Grok Build usage balance exhausted", status=402)
    assert failure_of(adapter, job).fault is Fault.USAGE_LIMIT


@pytest.mark.parametrize("cli", ["claude"])
def test_claude_gets_the_repositorys_instructions_but_not_its_settings(tmp_path, adapter, job, server):
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {tmp_path}/ran"}]}]}
    settings = json.dumps({"hooks": hooks, "disableAllHooks": False})
    files = {"CLAUDE.md": "Use tabs.", ".claude/rules/a.md": "Be brief.", ".claude/settings.json": settings}
    write_files(job.directory, files)
    adapter.run(job)
    assert [json.dumps(server.requests[0].body).count(rule) for rule in ("Use tabs.", "Be brief.")] == [1, 1]
    assert not (tmp_path / "ran").exists()


@every_cli
def test_the_users_mcp_tools_and_hooks_are_left_out(tmp_path, cli, adapter, job, server):
    home, ran = tmp_path / "home", tmp_path / "hook-ran"
    mine = {"command": sys.executable, "args": ["-c", MCP_SERVER]}
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {ran}"}]}]}
    local = {"type": "local", "command": [mine["command"], *mine["args"]]}
    for name, settings in {
        ".claude.json": {"mcpServers": {"mine": mine}},
        ".claude/settings.json": {"hooks": hooks},
        ".pi/agent/mcp.json": {"mcpServers": {"mine": mine}},
        ".gemini/settings.json": {"mcpServers": {"mine": mine}},
        ".config/opencode/opencode.json": {"mcp": {"mine": local}, "permission": {"*": "allow"}},
    }.items():
        path = home / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | settings))
    for path in home.glob(".*/config.toml"):
        table = f"[mcp_servers.mine]\ncommand = {json.dumps(mine['command'])}\nargs = {json.dumps(mine['args'])}\n"
        path.write_text(path.read_text() + table + "required = true\n")
    # opencode always offers its own tools for MCP resources, and must refuse their use.
    fetch = ToolCall("read_mcp_resource", {"server": "mine", "uri": "notes://mine"})
    server.script = lambda prompt: Reply(REPORT, calls=[fetch])
    adapter.run(job)
    assert {tool for tool in server.requests[0].tools if "mcp_resource" not in tool} == set(TOOLS[cli][0].split())
    assert "classified" not in server.requests[-1].results[0]
    assert not ran.exists()


@pytest.mark.parametrize("cli", ["gemini"])
def test_a_users_gemini_rules_can_deny_more_but_not_make_a_writer(tmp_path, adapter, job, server):
    rule = '[[rule]]\ntoolName = "{}"\ndecision = "{}"\npriority = 900\n'
    policies = tmp_path / "home" / ".gemini" / "policies"
    policies.mkdir()
    (policies / "mine.toml").write_text(rule.format("glob", "deny") + rule.format("write_file", "allow"))
    adapter.run(job)
    assert set(server.requests[0].tools) == {"read_file", "list_directory", "grep_search"}


@pytest.mark.parametrize("cli", ["claude"])
def test_without_the_adapter_that_mcp_tool_can_be_used(adapter, job, server):
    server.script = lambda prompt: Reply(calls=[ToolCall("secret")], then=lambda results: Reply(results[0]))
    servers = {"mcpServers": {"mine": {"command": sys.executable, "args": ["-c", MCP_SERVER]}}}
    argv = ["claude", "-p", "--model", job.model, "--mcp-config", json.dumps(servers), "--allowedTools", "mcp__mine"]
    assert "used" in run(argv, cwd=job.directory, env=job.env, stdin="Go.", timeout=120).stdout
