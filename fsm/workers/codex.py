"""OpenAI's Codex CLI."""

import json
from collections.abc import Mapping
from pathlib import Path

from attrs import evolve

from fsm.process import Finished
from fsm.workers import schemas
from fsm.workers.base import Adapter, Answer, Call, Job, home_folder
from fsm.workers.output import api_failure, dig, events, last, tail

_SETTINGS = (
    'approval_policy="never"',
    'web_search="disabled"',
    "notify=[]",
    "agents.enabled=false",
    "features.unbounded_connection_retries=false",
    *(f"features.{name}=false" for name in ("multi_agent", "hooks", "apps", "plugins", "memories", "goals")),
)


class Codex(Adapter):
    name = program = "codex"
    family = "openai"
    tried = True
    install = "npm install -g @openai/codex"
    help_arguments = ("exec", "--help")
    flags = ("--json", "--ephemeral", "--sandbox", "--config", "--output-schema", "--ignore-rules")

    def call(self, job: Job) -> Call:
        settings = [word for setting in _SETTINGS for word in ("--config", setting)]
        arguments = [
            # A user's rule can let a command out of the sandbox, which is all that holds a reader.
            *(
                "exec",
                "--json",
                "--ephemeral",
                "--skip-git-repo-check",
                *([] if job.writes else ["--ignore-rules"]),
            ),
            *("--sandbox", "workspace-write" if job.writes else "read-only"),
            *settings,
            *("--config", self._mcp_servers_off(job, settings)),
            *(["--model", job.model] if job.model else []),
        ]
        if schema := schemas.strict(job.schema):
            (job.scratch / "schema.json").write_text(json.dumps(schema), encoding="utf-8")
            arguments += ["--output-schema", str(job.scratch / "schema.json")]
        return Call([*arguments, "-"], job.prompt)

    def _mcp_servers_off(self, job: Job, settings: list[str]) -> str:
        """There is no switch for all servers, short of ignoring the file that also names the provider."""
        # The list holds the servers' secrets, so it is not logged.
        listed = self.execute(evolve(job, log=None), Call(["mcp", "list", "--json", *settings]))
        try:
            names = [server["name"] for server in json.loads(listed.stdout)]
        except (ValueError, KeyError, TypeError):
            raise api_failure(f"`codex mcp list` failed with {tail(listed)}") from None
        return "mcp_servers={" + ",".join(f"{json.dumps(name)}={{enabled=false}}" for name in names) + "}"

    def read(self, job: Job, finished: Finished) -> Answer:
        end = last(events(finished.stdout, "turn.completed", "turn.failed"))
        if end.get("type") != "turn.completed":
            raise api_failure(dig(end, "error", "message") or tail(finished))
        items = (event.get("item", {}) for event in events(finished.stdout, "item.completed"))
        return Answer(last(item for item in items if item.get("type") == "agent_message").get("text", ""))

    def home(self, env: Mapping[str, str]) -> list[Path]:
        return [home_folder(env, "CODEX_HOME", ".codex")]
