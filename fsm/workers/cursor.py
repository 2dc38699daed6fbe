"""Cursor's CLI, written from its documentation."""

from collections.abc import Mapping
from pathlib import Path

from attrs import evolve

from fsm.process import Finished
from fsm.protocol.tokens import Tokens
from fsm.workers.base import Adapter, Answer, Call, Job, home_folder
from fsm.workers.output import api_failure, count, dig, events, last, tail

_SANDBOX = ["--sandbox", "enabled"]


class Cursor(Adapter):
    name = program = "cursor-agent"
    install = "curl https://cursor.com/install -fsS | bash"
    flags = ("--print", "--output-format", "--trust", "--sandbox", "--mode")
    session_key = "session_id"

    def call(self, job: Job) -> Call:
        # Without --force, edits in the workspace and sandboxed commands run, and the rest is rejected.
        arguments = [
            *("--print", "--output-format", "stream-json", "--trust"),
            *(["--resume", job.resume] if job.resume else []),
            *(["--model", job.model] if job.model else []),
            *(_SANDBOX if job.runs_code else ["--mode", "ask"]),
        ]
        return Call(arguments, job.prompt)

    def execute(self, job: Job, call: Call) -> Finished:
        """It exits where its sandbox cannot start. Then the person's own settings say which commands may run."""
        finished = super().execute(job, call)
        has_begun = any(events(finished.stdout, "system"))
        if job.runs_code and finished.exit_code and not has_begun and "sandbox" in tail(finished).lower():
            return super().execute(job, evolve(call, arguments=call.arguments[: -len(_SANDBOX)]))
        return finished

    def read(self, job: Job, finished: Finished) -> Answer:
        result = last(events(finished.stdout, "result"))
        if finished.exit_code or not result or result.get("is_error"):
            raise api_failure(result.get("result") or tail(finished))
        # `result` joins all that was said on the way, so the last message is taken instead.
        parts = dig(last(events(finished.stdout, "assistant")), "message", "content") or ()
        text = "".join(part.get("text", "") for part in parts) or result.get("result", "")
        return Answer(text, model=last(events(finished.stdout, "system")).get("model", ""))

    def tokens(self, job: Job, finished: Finished) -> Tokens:
        usage = last(events(finished.stdout, "result")).get("usage")
        read = count(usage, "inputTokens", "cacheWriteTokens")
        return Tokens(input=read, cached=count(usage, "cacheReadTokens"), output=count(usage, "outputTokens"))

    def home(self, env: Mapping[str, str]) -> list[Path]:
        return [
            home_folder(env, "CURSOR_CONFIG_DIR", ".cursor"),
            home_folder(env, "XDG_CONFIG_HOME", ".config") / "cursor",
        ]
