"""opencode."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

from fsm.errors import InputError
from fsm.process import Finished
from fsm.protocol.tokens import Tokens
from fsm.reading import parse_json
from fsm.workers.base import Adapter, Answer, Call, Fault, Job, WorkerFailed, home_folder
from fsm.workers.output import api_failure, count, dig, events, last, tail, total

_CONFIG = "OPENCODE_CONFIG_CONTENT"
_SHORT_WAIT = 60
_FOLDERS = {"DATA": ".local/share", "STATE": ".local/state", "CACHE": ".cache", "CONFIG": ".config"}


class OpenCode(Adapter):
    name = program = "opencode"
    tried = True
    install = "npm install -g opencode-ai"
    help_arguments = ("run", "--help")
    flags = ("--pure", "--format", "--title", "--agent", "--print-logs")
    session_key = "sessionID"

    def call(self, job: Job) -> Call:
        tools = ["read", "grep", "glob", "list", *(["edit", "bash"] if job.runs_code else [])]
        # The last matching rule wins. None may be "ask", which ends a run without an answer.
        permission: dict[str, object] = {"*": "deny"} | dict.fromkeys(tools, "allow")
        # Reading an MCP server's resources counts as "read". opencode itself guards .env files by default.
        permission["read"] = {"*": "allow", "mcp:*": "deny", "*.env": "deny"}
        config = parse_json(job.env.get(_CONFIG) or "{}", _CONFIG)
        if not isinstance(config, dict):
            raise InputError(f"{_CONFIG}: must be a JSON object")
        config |= {
            "agent": {"fsm": {"mode": "primary", "permission": permission}},
            "share": "disabled",
            "snapshot": False,
        }
        arguments = [
            # Without a title, a model is called just to make one up.
            *("run", "--pure", "--format", "json", "--agent", "fsm", "--title", f"fsm {job.role}"),
            *("--print-logs", "--log-level", "ERROR"),
            *(["--session", job.resume] if job.resume else []),
            *(["--model", job.model] if job.model else []),
        ]
        return Call(arguments, job.prompt, {_CONFIG: json.dumps(config)})

    def read(self, job: Job, finished: Finished) -> Answer:
        error = last(events(finished.stdout, "error")).get("error")
        if error or finished.exit_code:
            wait = str(dig(error, "data", "responseHeaders", "retry-after"))
            raise api_failure(
                dig(error, "data", "message") or error or tail(finished),
                status=dig(error, "data", "statusCode"),
                retry_after=float(wait) if wait.isdecimal() else None,
            )
        # Words from an earlier step are not the answer.
        return Answer(dig(last(events(finished.stdout, "text", "step_start")), "part", "text") or "")

    def give_up(self, line: str) -> WorkerFailed | None:
        """opencode sleeps through a usage limit, however long, and says so only in its log."""
        logged = re.search(r'message="stream error".* error\.error="(.*)"', line)
        if not logged:
            return None
        failure = api_failure(logged[1])
        is_short = failure.retry_after is not None and failure.retry_after <= _SHORT_WAIT
        return failure if failure.fault is Fault.USAGE_LIMIT and not is_short else None

    def cost(self, finished: Finished) -> float | None:
        return total(dig(step, "part", "cost") for step in events(finished.stdout, "step_finish"))

    def tokens(self, job: Job, finished: Finished) -> Tokens:
        def of(usage: object) -> Tokens:
            read, written = count(usage, "input", "cache.write"), count(usage, "output", "reasoning")
            return Tokens(input=read, cached=count(usage, "cache.read"), output=written)

        return sum((of(dig(step, "part", "tokens")) for step in events(finished.stdout, "step_finish")), Tokens())

    def home(self, env: Mapping[str, str]) -> list[Path]:
        return [home_folder(env, f"XDG_{kind}_HOME", path) / "opencode" for kind, path in _FOLDERS.items()]
