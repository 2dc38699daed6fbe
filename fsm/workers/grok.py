"""xAI's Grok Build."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from fsm import process
from fsm.masking import mask
from fsm.process import Finished
from fsm.protocol.tokens import Tokens
from fsm.workers.base import Adapter, Answer, Call, Fault, Job, WorkerFailed, home_folder
from fsm.workers.output import api_failure, events, last, message_tokens, tail, total

# For a summary or a title, grok sends the whole conversation again, and leaves that out of its figures.
_SIDE_CALLS = dict.fromkeys(("GROK_TURN_SUMMARY", "GROK_SESSION_RECAP", "GROK_TITLE_REFRESH"), "false")
# grok also loads the hooks and MCP servers that were set up for other agents.
_SWITCHED_OFF = {"GROK_MEMORY": "0", **_SIDE_CALLS} | {
    f"GROK_{agent}_{kind}_ENABLED": "false" for agent in ("CLAUDE", "CURSOR") for kind in ("HOOKS", "MCPS")
}
_INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md", ".grok/rules", ".claude/rules")
_INSPECT_SECONDS = 30
_RULES_BYTES = 100_000  # Linux takes 128 KiB in one argument
_ESCAPES = "In this message, an at sign before a file's name has one extra backslash after it. Leave that out."


def _escaped(prompt: str, directory: Path) -> str:
    """grok appends each file that is named after an `@`, even with --verbatim."""

    def escape(found: re.Match[str]) -> str:
        names = (found[1], found[1].rpartition(":")[0])  # lines may follow a colon
        return "@\\" if any(name and os.path.exists(directory / name) for name in names) else "@"

    escaped = re.sub(r"@(?=\s*(\S{1,4096}))", escape, prompt)
    return prompt if escaped == prompt else f"{escaped}\n\n{_ESCAPES}"


class Grok(Adapter):
    name = program = "grok"
    family = "xai"
    tried = True
    install = "npm install -g @xai-official/grok"
    flags = (
        "--prompt-file",
        "--output-format",
        "--tools",
        "--disallowed-tools",
        "--allow",
        "--deny",
        "--rules",
    )
    session_key = "session_id"

    def call(self, job: Job) -> Call:
        # grok would ask xAI for a session that it lacks, and start a login to do so.
        if job.resume and not any(self.home(job.env)[0].glob(f"sessions/*/{job.resume}")):
            raise WorkerFailed(Fault.API_ERROR, f"grok no longer has the session {job.resume}")
        # grok does not read its prompt from stdin.
        prompt = job.scratch / "prompt.md"
        prompt.write_text(_escaped(job.prompt, job.directory), encoding="utf-8", errors="replace")
        tools = "read_file,grep,list_dir" + (",search_replace,run_terminal_cmd" if job.runs_code else "")
        arguments = [
            *("--prompt-file", str(prompt), "--verbatim", "--output-format", "streaming-messages-json"),
            # With dontAsk, any redirect in a command ends the turn. In auto mode a model reviews it instead.
            *("--no-auto-update", "--permission-mode", "auto" if job.runs_code else "dontAsk"),
            *("--tools", tools, "--disallowed-tools", "Agent,search_tool,use_tool", "--deny", "MCPTool"),
            *(["--allow", "Edit", "--allow", "Write", "--allow", "Bash"] if job.runs_code else []),
            *(["--resume", job.resume] if job.resume else []),
            *([f"--rules={rules}"] if (rules := self._rules(job)) else []),
            *(["--model", job.model] if job.model else []),
        ]
        return Call(arguments, env=_SWITCHED_OFF)

    def _inspect(self, repository: Path, env: Mapping[str, str]) -> dict[str, Any]:
        """What grok would load there. Nothing if it cannot say."""
        with suppress(OSError, ValueError, TypeError):
            argv = [self.program, "inspect", "--json"]
            return dict(json.loads(process.run(argv, cwd=repository, env=env, timeout=_INSPECT_SECONDS).stdout))
        return {}

    def _rules(self, job: Job) -> str:
        """The instructions that grok reads in the person's repository, which is none unless they trust it.

        A workspace is another repository to grok. Trusting that would also run the hooks that a worker writes there.
        """
        found = self._inspect(job.repository, job.env).get("projectInstructions", ()) if job.repository else ()
        rules, room = [], _RULES_BYTES
        for file in (Path(one["path"]) for one in found if one.get("scope") == "project"):
            with suppress(OSError):
                text = mask(file.read_text(encoding="utf-8-sig", errors="replace")).replace("\0", "")
                fits = (size := len(text.encode())) <= room
                rules.append(f"From {file.name}:\n{text}" if fits else f"Read {file} before you start.")
                room -= size * fits
        return "\n\n".join(rules)

    def advice(self, repository: Path) -> str:
        files = " and ".join(name for name in _INSTRUCTIONS if (repository / name).exists())
        if not files or self._inspect(repository, os.environ).get("projectTrusted", True):
            return ""
        return f"grok does not read {files}, as this folder is not trusted. Start `grok --trust` here once."

    def read(self, job: Job, finished: Finished) -> Answer:
        result = last(events(finished.stdout, "result"))
        if finished.exit_code or not result or result.get("is_error"):
            error = "; ".join(map(str, result.get("errors", ())))
            if "empty response" in error:
                return Answer("")
            raise api_failure(error or tail(finished))
        return Answer(result.get("result") or "")

    def cost(self, finished: Finished) -> float | None:
        # 0 stands for unknown.
        return total([last(events(finished.stdout, "result")).get("total_cost_usd")]) or None

    def tokens(self, job: Job, finished: Finished) -> Tokens:
        return message_tokens(finished.stdout)

    def home(self, env: Mapping[str, str]) -> list[Path]:
        return [home_folder(env, "GROK_HOME", ".grok")]
