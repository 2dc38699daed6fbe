"""Cursor's CLI, written from its documentation."""

from collections.abc import Mapping
from pathlib import Path

from fsm.process import Finished
from fsm.workers.base import Adapter, Answer, Call, Job, home_folder
from fsm.workers.output import api_failure, dig, events, last, tail


class Cursor(Adapter):
    name = program = "cursor-agent"
    install = "curl https://cursor.com/install -fsS | bash"
    flags = ("--print", "--output-format", "--trust", "--sandbox", "--mode")

    def call(self, job: Job) -> Call:
        # Without --force, edits in the workspace and sandboxed commands run, and the rest is rejected.
        arguments = [
            *("--print", "--output-format", "stream-json", "--trust", "--sandbox", "enabled"),
            *([] if job.writes else ["--mode", "ask"]),
            *(["--model", job.model] if job.model else []),
        ]
        return Call(arguments, job.prompt)

    def read(self, job: Job, finished: Finished) -> Answer:
        result = last(events(finished.stdout, "result"))
        if finished.exit_code or not result or result.get("is_error"):
            raise api_failure(result.get("result") or tail(finished))
        # `result` joins all that was said on the way, so the last message is taken instead.
        parts = dig(last(events(finished.stdout, "assistant")), "message", "content") or ()
        text = "".join(part.get("text", "") for part in parts) or result.get("result", "")
        return Answer(text, model=last(events(finished.stdout, "system")).get("model", ""))

    def home(self, env: Mapping[str, str]) -> list[Path]:
        return [
            home_folder(env, "CURSOR_CONFIG_DIR", ".cursor"),
            home_folder(env, "XDG_CONFIG_HOME", ".config") / "cursor",
        ]
