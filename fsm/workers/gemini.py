"""Google's Gemini CLI."""

import json
from collections.abc import Mapping
from pathlib import Path

from fsm.process import Finished
from fsm.workers.base import Adapter, Answer, Call, Job, home_folder
from fsm.workers.output import api_failure, dig, events, last, tail

_READ = ("read_file", "read_many_files", "list_directory", "glob", "grep_search")
_WRITE = ("write_file", "replace", "run_shell_command")
_POLICY = """
[[rule]]
toolName = "*"
decision = "deny"
priority = 1

[[rule]]
toolName = {tools}
decision = "allow"
priority = 2
allowRedirection = true
"""


class Gemini(Adapter):
    name = program = "gemini"
    family = "google"
    tried = True
    install = "npm install -g @google/gemini-cli"
    flags = ("--skip-trust", "--output-format", "--approval-mode", "--policy", "--allowed-mcp-server-names")

    def call(self, job: Job) -> Call:
        policy, defaults = job.scratch / "policy.toml", job.scratch / "defaults.json"
        policy.write_text(_POLICY.format(tools=json.dumps(_READ + _WRITE if job.writes else _READ)))
        defaults.write_text(json.dumps({"hooksConfig": {"enabled": False}}))
        arguments = [
            *("--skip-trust", "--output-format", "stream-json", "--approval-mode", "default"),
            *(
                "--policy",
                str(policy),
                "--extensions",
                "none",
                "--allowed-mcp-server-names",
                "fsm-allows-none",
            ),
            *(["--model", job.model] if job.model else []),
        ]
        return Call(arguments, job.prompt, {"GEMINI_CLI_SYSTEM_DEFAULTS_PATH": str(defaults)})

    def read(self, job: Job, finished: Finished) -> Answer:
        result = last(events(finished.stdout, "result"))
        if finished.exit_code or result.get("status") != "success":
            raise api_failure(dig(result, "error", "message") or tail(finished))
        pieces: list[str] = []
        for event in events(finished.stdout, "message", "tool_use"):
            if event.get("role") == "assistant":
                pieces.append(event.get("content", ""))
            else:
                pieces.clear()
        return Answer("".join(pieces), model=last(events(finished.stdout, "init")).get("model", ""))

    def home(self, env: Mapping[str, str]) -> list[Path]:
        return [home_folder(env, "GEMINI_CLI_HOME", "") / ".gemini"]
