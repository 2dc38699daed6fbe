"""Claude Code."""

import json
import time
from collections.abc import Mapping
from pathlib import Path

from fsm.process import Finished
from fsm.protocol.tokens import Tokens
from fsm.workers import schemas
from fsm.workers.base import Adapter, Answer, Call, Job, home_folder
from fsm.workers.output import api_failure, dig, events, last, message_tokens, tail, total

_SWITCHES = {
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",  # it would carry one role's view over to the next
    "CLAUDE_CODE_DISABLE_FILE_MENTIONS": "1",  # `@path` in a prompt is text
    "CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD": "1",
}


class Claude(Adapter):
    name = program = "claude"
    family = "anthropic"
    tried = True
    install = "npm install -g @anthropic-ai/claude-code"
    flags = (
        *("--output-format", "--json-schema", "--no-session-persistence", "--setting-sources"),
        *(
            "--strict-mcp-config",
            "--disable-slash-commands",
            "--permission-mode",
            "--tools",
            "--allowedTools",
        ),
        "--add-dir",
    )
    session_key = "session_id"
    cost_is_a_total = True

    def call(self, job: Job) -> Call:
        tools = "Read,Grep,Glob,Edit,Write,Bash" if job.runs_code else "Read,Grep,Glob"
        arguments = [
            *("--print", "--output-format", "stream-json", "--verbose"),
            *(["--resume", job.resume] if job.resume else [] if job.writes else ["--no-session-persistence"]),
            *("--json-schema", json.dumps(schemas.plain(job.schema))),
            # The user's settings hold their login, sandbox and deny rules. An agent may edit the project's.
            *("--setting-sources", "user", "--settings", '{"disableAllHooks": true}'),
            # Without the project's settings, this is what brings its CLAUDE.md and rules back.
            *("--add-dir", str(job.directory.absolute())),
            *("--strict-mcp-config", "--disable-slash-commands"),
            *("--permission-mode", "dontAsk", "--tools", tools, "--allowedTools", tools),
            *(["--model", job.model] if job.model else []),
        ]
        return Call(arguments, job.prompt, _SWITCHES)

    def read(self, job: Job, finished: Finished) -> Answer:
        result = last(events(finished.stdout, "result"))
        if not result:
            raise api_failure(tail(finished))
        if result.get("is_error") and result.get("subtype") != "error_max_structured_output_retries":
            limit = last(events(finished.stdout, "rate_limit_event")).get("rate_limit_info")
            resets = dig(limit, "resetsAt") if dig(limit, "status") == "rejected" else None
            raise api_failure(
                result.get("result") or result.get("errors") or tail(finished),
                status=result.get("api_error_status"),
                retry_after=resets - time.time() if resets else None,
            )
        report = result.get("structured_output")
        text = result.get("result") or "" if report is None else json.dumps(report)
        return Answer(text, model=last(e for e in events(finished.stdout, "system") if "model" in e).get("model", ""))

    def cost(self, finished: Finished) -> float | None:
        return total([last(events(finished.stdout, "result")).get("total_cost_usd")])

    def tokens(self, job: Job, finished: Finished) -> Tokens:
        return message_tokens(finished.stdout)

    def home(self, env: Mapping[str, str]) -> list[Path]:
        return [home_folder(env, "CLAUDE_CONFIG_DIR", ".claude")]
