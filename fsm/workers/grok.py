"""xAI's Grok Build."""

from collections.abc import Mapping
from pathlib import Path

from fsm.process import Finished
from fsm.workers.base import Adapter, Answer, Call, Job, home_folder
from fsm.workers.output import api_failure, events, last, tail, total

# grok also loads the hooks and MCP servers that were set up for other agents.
_SWITCHED_OFF = {"GROK_MEMORY": "0"} | {
    f"GROK_{agent}_{kind}_ENABLED": "false" for agent in ("CLAUDE", "CURSOR") for kind in ("HOOKS", "MCPS")
}


class Grok(Adapter):
    name = program = "grok"
    family = "xai"
    tried = True
    install = "npm install -g @xai-official/grok"
    flags = ("--prompt-file", "--output-format", "--tools", "--disallowed-tools", "--allow", "--deny")

    def call(self, job: Job) -> Call:
        # grok does not read its prompt from stdin.
        prompt = job.scratch / "prompt.md"
        prompt.write_text(job.prompt, encoding="utf-8", errors="replace")
        tools = "read_file,grep,list_dir" + (",search_replace,run_terminal_cmd" if job.writes else "")
        arguments = [
            *("--prompt-file", str(prompt), "--verbatim", "--output-format", "streaming-messages-json"),
            # With dontAsk, any redirect in a command ends the turn. In auto mode a model reviews it instead.
            *("--no-auto-update", "--permission-mode", "auto" if job.writes else "dontAsk"),
            *("--tools", tools, "--disallowed-tools", "Agent,search_tool,use_tool", "--deny", "MCPTool"),
            *(["--allow", "Edit", "--allow", "Write", "--allow", "Bash"] if job.writes else []),
            *(["--model", job.model] if job.model else []),
        ]
        return Call(arguments, env=_SWITCHED_OFF)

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

    def home(self, env: Mapping[str, str]) -> list[Path]:
        return [home_folder(env, "GROK_HOME", ".grok")]
