"""What the hooks do while a run is active: note which chat drives it, keep that one going, and remind it."""

import json
import re
import sys
from pathlib import Path
from typing import Any

from fsm.errors import FsmError, InputError
from fsm.masking import mask
from fsm.protocol.states import Role
from fsm.reading import parse_json
from fsm.store.documents import Documents
from fsm.store.location import Location, locate_run
from fsm.store.locks import is_held
from fsm.store.status import RUN_KEY, SLICE_PREFIX, Status, current_documents, status_of

CLAIMANT = "chat"  # every chat has this one name, so neither a restart nor a new window makes a stranger of it
WORK_LOCK = "chat.lock"  # held by the MCP server while it works for its chat
DRIVING_TOOLS = "(next_task|claim|submit)"
REMINDER_EVENTS = {"gemini": "BeforeAgent"}


def _is_a_strangers(activity: dict[str, Any]) -> bool:
    holders = [lease["claimant"] for lease in activity["leases"]]
    return any(not holder["driven"] and holder["name"].partition("/")[0] != CLAIMANT for holder in holders)


def _someone_else_works(where: Location, documents: Documents) -> bool:
    """And leaves the chat nothing to do."""
    if is_held(where.driver_lock):
        return not is_held(where.private / WORK_LOCK)
    run = documents[RUN_KEY]
    own = [] if run["activity"]["awaits"] == Role.CONTROLLER else [run["activity"]]
    activities = (*own, *(documents[SLICE_PREFIX + id]["activity"] for id in run["in_flight"]))
    going = [activity for activity in activities if activity["awaits"] != Role.PERSON]
    return bool(going) and all(map(_is_a_strangers, going))


def _state_in_words(status: Status) -> str:
    """Holds none of the text that people or agents wrote: a host gives this the weight of a person's message."""
    slices = ", ".join(f"{item.slice} in `{item.state}`" for item in status.in_flight)
    state = f"This chat drives an fsm run, which is in `{status.state}`." + (f" Slices: {slices}." if slices else "")
    if status.continuation == "continue":
        return f"{state} It is not finished. Call fsm's `next_task` tool, and do as its `do` field says."
    return f"{state} It waits for the person. fsm's `status` tool says what for."


def _reply(host: str, event: str, text: str) -> dict[str, Any]:
    if event == "stop":
        return {"followup_message": text} if host == "cursor" else {"decision": "block", "reason": text}
    name = REMINDER_EVENTS.get(host, "SessionStart")
    return {"hookSpecificOutput": {"hookEventName": name, "additionalContext": text}}


def _read_note(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_text()))
    except (OSError, ValueError, TypeError):
        return {}


def _text_for(host: str, event: str, said: dict[str, Any], where: Location) -> str:
    journal = where.journal()
    journal.refresh()
    documents = current_documents(where, journal.documents)
    status = status_of(where, documents, journal.seq)
    session = said.get("conversation_id" if host == "cursor" else "session_id")
    if status.continuation == "done" or not session:
        return ""
    path, this_chat = where.private / "chat.json", [host, session, status.run]
    note = _read_note(path)
    is_driver = note.get("chat") == this_chat
    if event == "tool":
        is_ours = re.fullmatch(f"(.*fsm.+)?{DRIVING_TOOLS}", str(said.get("tool_name")))
        # Waiting on the controller's long work is progress too, though no step is recorded.
        if is_ours and (not is_driver or is_held(where.private / WORK_LOCK)):
            path.write_text(json.dumps({"chat": this_chat}))
        return ""
    if not is_driver:
        return ""
    if event == "stop":
        if status.continuation != "continue" or said.get("status", "completed") != "completed":
            return ""
        if note.get("urged_at") == status.step or _someone_else_works(where, documents):
            path.unlink(missing_ok=True)  # a plain chat again, until it next calls a tool
            return ""
        path.write_text(json.dumps({"chat": this_chat, "urged_at": status.step}))
    return _state_in_words(status)


def respond(host: str, event: str, payload: bytes, folder: str) -> int:
    try:
        said = parse_json(payload.decode("utf-8-sig", errors="replace"), "the hook's input")
        if not isinstance(said, dict):
            raise InputError("the hook's input: must be a JSON object")
        if text := _text_for(host, event, said, locate_run(folder)):
            print(json.dumps(_reply(host, event, mask(text))))
    except FsmError as error:
        print(f"fsm hook: {error}", file=sys.stderr)
        return 1
    return 0
