"""Claude Code."""

import json
import time
from collections.abc import Mapping
from pathlib import Path

from fsm.process import Finished
from fsm.workers import schemas
from fsm.workers.base import Adapter, Answer, Call, Job, home_folder
from fsm.workers.output import api_failure, dig, events, last, tail, total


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
    )

    def call(self, job: Job) -> Call:
        tools = "Read,Grep,Glob,Edit,Write,Bash" if job.writes else "Read,Grep,Glob"
        arguments = [
            *("--print", "--output-format", "stream-json", "--verbose", "--no-session-persistence"),
            *("--json-schema", json.dumps(schemas.plain(job.schema))),
            # The user's settings hold their login, sandbox and deny rules. An agent may edit the project's.
            *("--setting-sources", "user", "--settings", '{"disableAllHooks": true}'),
            *("--strict-mcp-config", "--disable-slash-commands"),
            *("--permission-mode", "dontAsk", "--tools", tools, "--allowedTools", tools),
            *(["--model", job.model] if job.model else []),
        ]
        # Memory would carry one role's view over to the next.
        return Call(arguments, job.prompt, {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"})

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

    def home(self, env: Mapping[str, str]) -> list[Path]:
        return [home_folder(env, "CLAUDE_CONFIG_DIR", ".claude")]
