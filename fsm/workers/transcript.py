"""An agent CLI's stream of JSON, as a person reads it: what the model says, the tools that it calls, and errors."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from fsm.masking import mask
from fsm.protocol.wording import shortened
from fsm.workers.output import dig

CALL_WIDTH = 200
_SUBJECTS = ("file_path", "filePath", "target_file", "pattern", "path", "dir_path", "target_directory", "summary")


def _call(tool: object, given: object) -> str:
    command = dig(given, "command")
    subject = next(filter(None, (dig(given, key) for key in _SUBJECTS)), "")
    return shortened(mask(f"$ {command}" if command else f"> {tool} {subject}"), CALL_WIDTH)


def _part(part: object) -> str:
    match part:
        case {"type": "text" | "agent_message", "text": str(text)}:
            return text
        case {"type": "tool_use", "name": tool, "input": given} | {"name": tool, "arguments": given}:
            return _call(tool, given)
        case {"type": "tool", "tool": tool, "state": {"input": given}}:
            return _call(tool, given)
        case {"type": "file_change", "changes": list(changes)}:
            return "\n".join(_call("edit", change) for change in changes)
    return ""


def _said(event: dict[str, Any]) -> str:
    match event:
        case {"type": "message_end", "message": {"errorMessage": error}}:  # pi
            return f"Error: {error}"
        case {"type": "assistant", "message": {"content": list(parts)}}:  # claude, cursor-agent, grok
            return "\n".join(filter(None, map(_part, parts)))
        case {"type": "message_end", "message": {"role": "assistant", "content": list(parts)}}:  # pi
            return "\n".join(filter(None, map(_part, parts)))
        case {"type": "item.started", "item": {"type": "command_execution"} as item}:  # codex
            return _call("", item)
        case {"type": "item.completed", "item": part} | {"type": "text" | "tool_use", "part": part}:  # codex, opencode
            return _part(part)
        case {"type": "tool_use", "tool_name": tool, "parameters": given}:  # gemini
            return _call(tool, given)
        case {"type": "tool_call", "subtype": "started", "tool_call": dict(calls)}:  # cursor-agent
            return "\n".join(_call(tool, dig(call, "args")) for tool, call in calls.items() if dig(call, "args"))
        case {"type": "error"} | {"type": "result", "is_error": True} | {"type": "result", "status": "error"}:
            places = ("message", "error.message", "error.data.message", "error", "result", "errors")
            return f"Error: {next(filter(None, (dig(event, *place.split('.')) for place in places)), 'no details')}"
    return ""


def _event(line: str) -> dict[str, Any]:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(dig(value, "type"), str) else {}


def readable(lines: Iterable[str]) -> Iterator[str]:
    """A line that is no event stays as it is."""
    pieces = ""  # gemini sends a message in pieces, and half of a secret would not be masked
    for line in lines:
        event = _event(line)
        if event.get("type") == "message" and event.get("role") == "assistant":
            pieces += str(event.get("content", ""))
        elif not event:
            yield line
        else:
            yield from filter(None, (pieces.strip(), _said(event).strip()))
            pieces = ""
    if pieces:
        yield pieces
