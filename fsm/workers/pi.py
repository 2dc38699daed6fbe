"""The pi coding agent."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fsm.process import Finished
from fsm.protocol.tokens import Tokens
from fsm.workers.base import Adapter, Answer, Call, Job, home_folder
from fsm.workers.output import api_failure, count, dig, events, last, tail, total


class Pi(Adapter):
    name = program = "pi"
    tried = True
    install = "npm install -g @earendil-works/pi-coding-agent (needs Node 22.19 or later)"
    flags = ("--mode", "--no-session", "--no-extensions", "--no-mcp", "--no-approve", "--tools")
    session_key = "id"  # the first line is the session's header

    def call(self, job: Job) -> Call:
        arguments = [
            *("--print", "--mode", "json", "--no-extensions", "--no-mcp", "--no-approve"),
            *(["--session", job.resume] if job.resume else [] if job.writes else ["--no-session"]),
            *("--tools", "read,grep,find,ls,edit,write,bash" if job.runs_code else "read,grep,find,ls"),
            *(["--model", job.model] if job.model else []),
        ]
        return Call(arguments, job.prompt)

    def read(self, job: Job, finished: Finished) -> Answer:
        message = last(_replies(finished))
        # pi exits with 0 after an API error.
        if finished.exit_code or message.get("stopReason") in ("error", "aborted"):
            raise api_failure(message.get("errorMessage") or tail(finished))
        text = "".join(part["text"] for part in message.get("content", ()) if part.get("type") == "text")
        return Answer(text, model=message.get("model", ""))

    def cost(self, finished: Finished) -> float | None:
        return total(dig(message, "usage", "cost", "total") for message in _replies(finished))

    def tokens(self, job: Job, finished: Finished) -> Tokens:
        def of(usage: object) -> Tokens:
            read = count(usage, "input", "cacheWrite")
            return Tokens(input=read, cached=count(usage, "cacheRead"), output=count(usage, "output"))

        return sum((of(message.get("usage")) for message in _replies(finished)), Tokens())

    def home(self, env: Mapping[str, str]) -> list[Path]:
        return [home_folder(env, "PI_CODING_AGENT_DIR", ".pi/agent")]


def _replies(finished: Finished) -> list[dict[str, Any]]:
    ends = events(finished.stdout, "message_end")
    return [end["message"] for end in ends if dig(end, "message", "role") == "assistant"]
