"""The protocol speaks in commands. This says the same in tools, for a model that must not run a person's commands."""

import re
from typing import NamedTuple

from fsm.errors import Reason
from fsm.mcp.person import Act
from fsm.protocol.guards import authority
from fsm.protocol.states import Role
from fsm.store.status import Status

COMMAND = re.compile(r"(?:([Rr])un )?`fsm ([^`]+)`")
TOOL_OF_COMMAND = {
    "run": "next_task", "why": "next_task", "next": "claim", "status": "status", "start": "propose",
    "verify": "verify", "plan list": "plan", "plan show": "plan", "plan add": "plan",
}  # fmt: skip
CONTROLLER_GRADES = "Call `next_task`, and the controller starts that role in a process of its own."
# These guards suggest another name or a take-over, and a chat has neither.
WAYS_OUT = {
    authority.grader_did_not_implement.code: CONTROLLER_GRADES,
    authority.judge_has_not_voted.code: "Call `claim` for another subagent, or `next_task`.",
    authority.no_turn_is_held.code: "Wait for its report, then call `next_task`.",
}


class Advice(NamedTuple):
    code: str
    cause: str
    way_out: str
    tool: str  # the one to call


def _tool_for(command: str) -> str | None:
    if "--" in command:
        return None
    return next((tool for start, tool in TOOL_OF_COMMAND.items() if f"{command} ".startswith(f"{start} ")), None)


def _as_tool(found: re.Match[str]) -> str:
    tool = _tool_for(found[2])
    return found[0] if tool is None else f"{ {'R': 'Call ', 'r': 'call '}.get(found[1], '') }`{tool}`"


def advise(reason: Reason, tool: str) -> Advice:
    """`tool` is the one to call where the way out names none."""
    way_out = COMMAND.sub(_as_tool, WAYS_OUT.get(reason.code, reason.way_out))
    commands = [found[2].removeprefix("plan cancel").removeprefix("plan ") for found in COMMAND.finditer(way_out)]
    act = next((act for command in commands for act in Act if command.partition(" ")[0] == act), None)
    if commands:
        way_out += " Only the person runs `fsm` commands." + (f" Call `ask_person` with act `{act}`." if act else "")
    named = re.search(f"`({'|'.join((*TOOL_OF_COMMAND.values(), 'ask_person'))})`", way_out)
    return Advice(reason.code, reason.cause, way_out, named[1] if named else tool)


def what_to_do(status: Status) -> str:
    if status.role is None:
        return f"No run is going (`{status.state}`). Tell the person how things stand, and start nothing unasked."
    if status.role is not Role.PERSON:
        return "Call `next_task`."
    acts = " or ".join(f"`{act}`" for act in re.findall(r"fsm (\w+)", status.next))
    if status.continuation == "await_user":
        return f"The person must decide. Call `ask_person` with act {acts}, unless they have just declined."
    return f"The run is {status.state}. Say why, and stop. If the person wants it, call `ask_person` with act {acts}."
