"""Google's Gemini CLI."""

import json
from collections.abc import Mapping
from pathlib import Path

from fsm.process import Finished
from fsm.protocol.tokens import Tokens
from fsm.workers.base import Adapter, Answer, Call, Job, home_folder
from fsm.workers.output import api_failure, count, dig, events, last, tail

_READ = ("read_file", "read_many_files", "list_directory", "glob", "grep_search")
_WRITE = ("write_file", "replace", "run_shell_command")
_NEVER = ("invoke_agent",)
# The user's own rules rank between the second and the last, so they can deny more but not make a writer.
_POLICY = """
[[rule]]
toolName = "*"
decision = "deny"
priority = 1

[[rule]]
toolName = {allowed}
decision = "allow"
priority = 2
allowRedirection = true

[[rule]]
toolName = {denied}
decision = "deny"
priority = 999
"""
_ESCAPES = "In this message, each at sign has one extra backslash before it. It is in no file: leave it out."


def _escaped(prompt: str) -> str:
    """gemini swaps `@word` for any file with that word in its name. It has no switch, and leaves the escape in."""
    return "{}\n\n{}".format(prompt.replace("@", "\\@"), _ESCAPES) if "@" in prompt else prompt


class Gemini(Adapter):
    name = program = "gemini"
    family = "google"
    tried = True
    install = "npm install -g @google/gemini-cli"
    flags = ("--skip-trust", "--output-format", "--approval-mode", "--policy", "--allowed-mcp-server-names")
    session_key = "session_id"

    def call(self, job: Job) -> Call:
        policy = job.scratch / "policy.toml"
        allowed, denied = (_READ + _WRITE, _NEVER) if job.runs_code else (_READ, _WRITE + _NEVER)
        policy.write_text(_POLICY.format(allowed=json.dumps(allowed), denied=json.dumps(denied)))
        # --policy takes the place of the user's folder unless that is named too.
        theirs = self.home(job.env)[0] / "policies"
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
            *(["--policy", str(theirs)] if theirs.is_dir() else []),
            *(["--resume", job.resume] if job.resume else []),
            *(["--model", job.model] if job.model else []),
        ]
        return Call(arguments, _escaped(job.prompt))

    def read(self, job: Job, finished: Finished) -> Answer:
        result = last(events(finished.stdout, "result"))
        if finished.exit_code or result.get("status") != "success":
            error = dig(result, "error", "message") or last(events(finished.stdout, "error")).get("message", "")
            if "empty response" in error:
                return Answer("")
            raise api_failure(error or tail(finished))
        pieces: list[str] = []
        for event in events(finished.stdout, "message", "tool_use"):
            if event.get("role") == "assistant":
                pieces.append(event.get("content", ""))
            else:
                pieces.clear()
        return Answer("".join(pieces), model=last(events(finished.stdout, "init")).get("model", ""))

    def tokens(self, job: Job, finished: Finished) -> Tokens:
        stats = last(events(finished.stdout, "result")).get("stats")
        read, cached = count(stats, "input_tokens"), count(stats, "cached")
        written = max(count(stats, "total_tokens") - read, count(stats, "output_tokens"))  # only the total has thoughts
        return Tokens(input=max(read - cached, 0), cached=cached, output=written)

    def home(self, env: Mapping[str, str]) -> list[Path]:
        return [home_folder(env, "GEMINI_CLI_HOME", "") / ".gemini"]
