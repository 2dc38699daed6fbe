"""OpenAI's Codex CLI."""

import json
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from attrs import evolve

from fsm.process import Finished
from fsm.protocol.tokens import Tokens
from fsm.workers import schemas
from fsm.workers.base import Adapter, Answer, Call, Job, home_folder
from fsm.workers.output import api_failure, count, dig, events, last, tail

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
    flags = ("--json", "--ephemeral", "--sandbox", "--config", "--output-schema", "--ignore-rules", "--add-dir")
    session_key = "thread_id"
    tokens_are_totals = True

    def call(self, job: Job) -> Call:
        settings = [word for setting in _SETTINGS for word in ("--config", setting)]
        arguments = [
            *("exec", "--json", "--skip-git-repo-check"),
            # A user's rule can let a command out of the sandbox, which may be all that holds the other roles.
            *([] if job.writes else ["--ephemeral", "--ignore-rules"]),
            *(self._as_the_checks(job) if job.runs_code else ["--sandbox", "read-only"]),
            *settings,
            *("--config", self._mcp_servers_off(job, settings)),
            *(["--model", job.model] if job.model else []),
        ]
        if schema := schemas.strict(job.schema):
            (job.scratch / "schema.json").write_text(json.dumps(schema), encoding="utf-8")
            arguments += ["--output-schema", str(job.scratch / "schema.json")]
        return Call([*arguments, *(["resume", job.resume] if job.resume else []), "-"], job.prompt)

    def _as_the_checks(self, job: Job) -> list[str]:
        """Its sandbox, opened as far as ours is. One switch covers loopback and the network, and the user's stands."""
        arguments = ["--sandbox", "workspace-write"]
        arguments += [word for folder in job.writable() for word in ("--add-dir", str(folder))]
        theirs = {}
        with suppress(OSError, ValueError):  # codex itself says what is wrong with it
            theirs = tomllib.loads((self.home(job.env)[0] / "config.toml").read_text(encoding="utf-8-sig"))
        if dig(theirs, "sandbox_workspace_write", "network_access") is None:
            arguments += ["--config", "sandbox_workspace_write.network_access=true"]
        return arguments

    def _mcp_servers_off(self, job: Job, settings: list[str]) -> str:
        """There is no switch for all servers, short of ignoring the file that also names the provider."""
        # The list holds the servers' secrets, so it is not logged.
        listed = self.execute(evolve(job, log=None, on_session=None), Call(["mcp", "list", "--json", *settings]))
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

    def tokens(self, job: Job, finished: Finished) -> Tokens:
        usage = last(events(finished.stdout, "turn.completed")).get("usage") or self._usage_on_file(job, finished)
        read, cached = count(usage, "input_tokens"), count(usage, "cached_input_tokens")
        return Tokens(input=max(read - cached, 0), cached=cached, output=count(usage, "output_tokens"))

    def _usage_on_file(self, job: Job, finished: Finished) -> object:
        """A turn that fails prints none, but a session that is kept has it."""
        thread, usage = last(events(finished.stdout, "thread.started")).get("thread_id"), None
        for file in self.home(job.env)[0].glob(f"sessions/*/*/*/*{thread}.jsonl") if thread and job.writes else ():
            with suppress(OSError):
                for event in events(file.read_text(encoding="utf-8", errors="replace"), "event_msg"):
                    usage = dig(event, "payload", "info", "total_token_usage") or usage
        return usage

    def home(self, env: Mapping[str, str]) -> list[Path]:
        return [home_folder(env, "CODEX_HOME", ".codex")]
