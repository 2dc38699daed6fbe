"""Each host's files and settings, in its own formats."""

import json
import shlex
import shutil
import sys
from collections.abc import Callable, Mapping
from importlib.resources import files as package_files
from pathlib import Path
from typing import Any

import tomlkit
from attrs import Factory, frozen

from fsm.hosts.chat import DRIVING_TOOLS
from fsm.hosts.commands import COMMANDS, DRIVE
from fsm.hosts.settings import Entry

FORM_SECONDS = 3600  # a form waits for the person within one call
SHELL_NOTE = (
    "Once the host trusts these hooks, it refuses the chat's shell the commands that are yours alone, such as "
    "`fsm approve`. A hook sees the command line only, not what a script file or a program goes on to run."
)


@frozen
class Kit:
    host: str
    files: Mapping[str, str]  # wholly fsm's
    settings: Mapping[str, tuple[Entry, ...]]  # shared with the user
    notes: tuple[str, ...]
    seeds: Mapping[str, Mapping[str, object]] = Factory(dict)  # what the host wants in a new settings file

    def seed(self, name: str) -> str:
        return json.dumps(self.seeds.get(name, {}), indent=2) + "\n"


@frozen
class _Setting:
    """Builds the parts that hosts have in common."""

    host: str
    root: Path
    program: tuple[str, ...]

    def shell(self, *words: str) -> str:
        return shlex.join([*self.program, *words])

    def server(self, table: str = "mcpServers", **more: Any) -> Entry:
        launch = {"command": self.program[0], "args": [*self.program[1:], "mcp"]}
        return Entry((table, "fsm"), json.dumps(launch | more))

    def hook(self, name: str, event: str, matcher: str = "") -> Entry:
        handler = {"type": "command", "command": self.shell("hook", self.host, event)}
        return self.listed(name, event, ({"matcher": matcher} if matcher else {}) | {"hooks": [handler]})

    def listed(self, name: str, event: str, item: Mapping[str, object]) -> Entry:
        return Entry(("hooks", name), json.dumps(item), f"fsm hook {self.host} {event}")

    def usual_hooks(self) -> tuple[Entry, ...]:
        """Claude Code's, which Codex shares."""
        return (
            self.hook("PreToolUse", "shell", "Bash|Monitor"),
            self.hook("PostToolUse", "tool", f"mcp__fsm__{DRIVING_TOOLS}"),
            self.hook("Stop", "stop"),
            self.hook("SessionStart", "remind", "compact"),
        )

    def script(self) -> str:
        source = (package_files("fsm.hosts") / f"{self.host}.js").read_text(encoding="utf-8")
        acts = [{"verb": c.verb, "about": c.about, "then": c.then if c.then is DRIVE else ""} for c in COMMANDS[1:]]
        return source.replace("__ACTS__", json.dumps(acts, indent=2)).replace("__COMMAND__", json.dumps(self.program))


def _markdown(body: str, front: Mapping[str, object]) -> str:
    return "---\n" + "".join(f"{name}: {json.dumps(value)}\n" for name, value in front.items()) + f"---\n{body}"


def _claude(setting: _Setting) -> Kit:
    files = {}
    for command in COMMANDS:
        front: dict[str, object] = {"description": command.about, "disable-model-invocation": True}
        # `allowed-tools` also lets the model run the line for the rest of its turn, so resuming goes by a form.
        line = "" if command.then is DRIVE else setting.shell(command.verb)
        front |= {"allowed-tools": f"Bash({line})"} if line else {}
        prompt = command.prompt("$ARGUMENTS", line and f"!`{line}`")
        files[f".claude/commands/{command.name}.md"] = _markdown(prompt, front)
    settings = {".mcp.json": (setting.server(),), ".claude/settings.json": setting.usual_hooks()}
    return Kit("claude", files, settings, ("Restart claude, allow the fsm server, and type /fsm-start MISSION.",))


def _codex(setting: _Setting) -> Kit:
    files = {}
    for command in COMMANDS:
        # Not under .agents/skills, where other hosts would offer them to their models. Cursor reads this folder too.
        folder = f".codex/skills/{command.name}"
        front = {"name": command.name, "description": command.about, "disable-model-invocation": True}
        files[f"{folder}/SKILL.md"] = _markdown(command.prompt("what my message says"), front)
        files[f"{folder}/agents/openai.yaml"] = "policy:\n  allow_implicit_invocation: false\n"
    # Codex passes a server only the variables that it names.
    passed = ["FSM_TURN", "FSM_MCP_WAIT", "XDG_STATE_HOME", "CODEX_HOME"]
    server = setting.server("mcp_servers", env_vars=passed, startup_timeout_sec=60, tool_timeout_sec=FORM_SECONDS)
    settings = {".codex/config.toml": (server,), ".codex/hooks.json": setting.usual_hooks()}
    note = "Restart codex, trust the project and its hooks (/hooks), and type $fsm-start MISSION."
    return Kit("codex", files, settings, (note,))


def _cursor(setting: _Setting) -> Kit:
    files = {f".cursor/commands/{command.name}.md": command.prompt("what my message says") for command in COMMANDS}
    # Cursor does not promise to start a server in the project.
    server = setting.server(args=[*setting.program[1:], "-C", "${workspaceFolder}", "mcp"])
    hooks = (
        setting.listed("beforeShellExecution", "shell", {"command": setting.shell("hook", "cursor", "shell")}),
        setting.listed("afterMCPExecution", "tool", {"command": setting.shell("hook", "cursor", "tool")}),
        setting.listed("stop", "stop", {"command": setting.shell("hook", "cursor", "stop"), "loop_limit": 200}),
    )
    settings = {".cursor/mcp.json": (server,), ".cursor/hooks.json": hooks}
    note = "Enable the fsm server in Cursor, and type /fsm-start MISSION. These files have not been tried with Cursor."
    return Kit("cursor", files, settings, (note,), {".cursor/hooks.json": {"version": 1}})


def _pi(setting: _Setting) -> Kit:
    start = COMMANDS[0]
    files = {
        f".pi/prompts/{start.name}.md": _markdown(start.prompt("$ARGUMENTS"), {"description": start.about}),
        ".pi/extensions/fsm.js": setting.script(),
    }
    note = "Restart pi, trust the project, and type /fsm-start MISSION."
    return Kit("pi", files, {".pi/mcp.json": (setting.server(exposure="direct"),)}, (note,))


def _opencode(setting: _Setting) -> Kit:
    files = {".opencode/plugins/fsm.js": setting.script()}
    for command in COMMANDS:
        prompt = command.prompt("$ARGUMENTS", f"!`{setting.shell(command.verb)} 2>&1`")
        files[f".opencode/commands/{command.name}.md"] = _markdown(prompt, {"description": command.about})
    name = "opencode.jsonc" if (setting.root / "opencode.jsonc").exists() else "opencode.json"
    server = Entry(("mcp", "fsm"), json.dumps({"type": "local", "command": [*setting.program, "mcp"]}))
    seeds = {name: {"$schema": "https://opencode.ai/config.json"}}  # or opencode would add it
    return Kit("opencode", files, {name: (server,)}, ("Restart opencode, and type /fsm-start MISSION.",), seeds)


def _gemini(setting: _Setting) -> Kit:
    files = {
        f".gemini/commands/{command.name}.toml": tomlkit.dumps(
            {
                "description": command.about,
                "prompt": tomlkit.string(
                    command.prompt("{{args}}", f"!{{{setting.shell(command.verb)}}}"), multiline=True
                ),
            }
        )
        for command in COMMANDS
    }
    # Gemini's file tools refuse what git ignores, unless a file that is named here makes an exception.
    exception = ".gemini/fsm.ignore"
    files[exception] = "!/.agent/workspaces/*\n"
    entries = (
        setting.server(),
        Entry(("context", "fileFiltering", "customIgnoreFilePaths"), json.dumps(exception), exception),
        setting.hook("BeforeTool", "shell", "run_shell_command"),
        setting.hook("AfterTool", "tool", f"mcp_fsm_{DRIVING_TOOLS}"),
        setting.hook("AfterAgent", "stop"),
        setting.hook("BeforeAgent", "remind"),  # no hook of Gemini's follows a compaction
    )
    note = "Restart gemini, trust the folder, and type /fsm-start MISSION."
    return Kit("gemini", files, {".gemini/settings.json": entries}, (note,))


_KITS: dict[str, Callable[[_Setting], Kit]] = {
    "claude": _claude, "codex": _codex, "cursor": _cursor, "pi": _pi, "opencode": _opencode, "gemini": _gemini,
}  # fmt: skip


def is_on_path() -> bool:
    return shutil.which("fsm") is not None


def kit_for(host: str, root: Path) -> Kit:
    """The files call plain `fsm` where they can, so that a team can share them."""
    program = ("fsm",) if is_on_path() else (sys.executable, "-P", "-m", "fsm")
    return _KITS[host](_Setting(host, root, program))
