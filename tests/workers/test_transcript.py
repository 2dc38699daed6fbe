"""The agent CLIs' streams, as `fsm log --follow` shows them."""

import json

import pytest

from fsm.workers.transcript import readable

SAID, RUN = {"type": "text", "text": "Testing."}, {"command": "make test"}
STREAMS = {
    "claude": [
        {"type": "system", "subtype": "init"},
        {"type": "assistant", "message": {"content": [SAID, {"type": "tool_use", "name": "Bash", "input": RUN}]}},
    ],
    "codex": [
        {"type": "item.completed", "item": SAID | {"type": "agent_message"}},
        *({"type": f"item.{when}", "item": {"type": "command_execution"} | RUN} for when in ("started", "completed")),
    ],
    "cursor-agent": [
        {"type": "assistant", "message": {"content": [SAID]}},
        {"type": "tool_call", "subtype": "started", "tool_call": {"shellToolCall": {"args": RUN}}},
    ],
    "gemini": [
        {"type": "message", "role": "user", "content": "The prompt"},
        *({"type": "message", "role": "assistant", "content": piece} for piece in ("Test", "ing.")),
        {"type": "tool_use", "tool_name": "run_shell_command", "parameters": RUN},
    ],
    "opencode": [
        {"type": "text", "part": SAID},
        {"type": "tool_use", "part": {"type": "tool", "tool": "bash", "state": {"input": RUN}}},
    ],
    "pi": [
        {"type": "message_end", "message": {"role": role, "content": [SAID, {"name": "bash", "arguments": RUN}]}}
        for role in ("user", "assistant")
    ],
}


@pytest.mark.parametrize("cli", STREAMS)
def test_words_and_commands_are_shown_once(cli):
    assert "\n".join(readable(map(json.dumps, STREAMS[cli]))) == "Testing.\n$ make test"


def test_errors_and_what_is_no_event_are_kept():
    lines = ["plain", "", '{"summary": "Done"}', '{"type": "cut', "[1]"]
    odd, error = '{"type": "assistant", "message": 1}', '{"type": "error", "message": "No credit"}'
    assert list(readable([*lines, odd, error])) == [*lines, "Error: No credit"]


def test_a_secret_is_masked_before_a_command_is_cut(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", secret := "s3cr3t-" * 4)
    event = {"type": "tool_use", "tool_name": "shell", "parameters": {"command": "x" * 189 + secret}}
    (shown,) = readable([json.dumps(event)])
    assert "s3cr" not in shown and shown.endswith("...")
