"""The protocol speaks in commands. This says the same in tools, for a model that must not run a person's commands."""

from typing import NamedTuple

from fsm.errors import Action, Reason
from fsm.mcp.person import Act
from fsm.protocol.states import Role
from fsm.store.status import InFlight, Status

NOT_IN_A_SHELL = "Only the person runs `fsm` commands, except `fsm try`."
TOOL_OF_ACTION = {
    Action.RUN: "next_task",
    Action.CLAIM: "claim",
    Action.DELEGATE: "next_task",
    Action.WAIT: "next_task",
    Action.STATUS: "status",
    Action.PLAN: "plan",
    Action.START: "propose",
    Action.REPAIR: "status",
    Action.ASK: "status",
}
ACTS_OF_ACTION = {
    Action.CONFIRM: (Act.CONFIRM,),
    Action.RELEASE: (Act.RELEASE,),
    Action.DECIDE: (Act.APPROVE, Act.REJECT),
    Action.ANSWER: (Act.ANSWER,),
    Action.WAIVE: (Act.WAIVE,),
    Action.RESUME: (Act.RESUME,),
}
# These take the place of the guard's words, which offer only commands, another name or a take-over.
WAYS_OUT = {
    Action.CLAIM: "Call `claim` for a new turn. The edits are kept.",
    Action.DELEGATE: "Call `next_task`, which has someone else take this turn.",
    Action.WAIT: "Leave it to whoever is at work, and tell the person. Afterwards, call `next_task`.",
    Action.STATUS: "Call `status` to see where the run is.",
    Action.START: "If the person has asked for a mission, call `propose`.",
}
# These follow the guard's words.
ENDINGS = {
    Action.FIX: "",
    Action.RUN: "In place of `fsm run`, call `next_task`.",
    Action.PLAN: "Call `plan` to read the slices or change a draft.",
    Action.REPAIR: "Tell the person.",
    Action.ASK: "Tell the person.",
}


class ForChat(Reason):
    """One of the server's own, whose way out speaks in tools already."""


class Advice(NamedTuple):
    code: str
    cause: str
    way_out: str
    tool: str  # the one to call


def _asking(action: Action, slice: str = "") -> str:
    acts = " or ".join(f"`{act}`" for act in ACTS_OF_ACTION[action])
    return f"`ask_person` with act {acts}" + (f" for slice `{slice}`" if slice else "")


def advise(reason: Reason, tool: str) -> Advice:
    """`tool` is the one with which to hand in what was fixed."""
    action, is_an_act = reason.action, reason.action in ACTS_OF_ACTION
    if isinstance(reason, ForChat):
        way_out = reason.way_out
    elif action in WAYS_OUT:
        way_out = WAYS_OUT[action]
    else:
        ending = f"Call {_asking(action)}." if is_an_act else ENDINGS[action]
        way_out = f"{reason.way_out} {NOT_IN_A_SHELL} {ending}".rstrip()
    return Advice(reason.code, reason.cause, way_out, "ask_person" if is_an_act else TOOL_OF_ACTION.get(action, tool))


def _for_the_person(standing: Status | InFlight) -> str:
    subject = f"Slice `{standing.slice}`" if standing.slice else "The run"
    if standing.action not in ACTS_OF_ACTION:
        return f"{subject} is {standing.state}. Say why. Once the cause is gone, call `next_task`."
    if standing.action is Action.RESUME:
        return f"{subject} is {standing.state}. Say why. If the person wants it, call {_asking(Action.RESUME)}."
    asking = _asking(standing.action, standing.slice)
    return f"The person must decide. Call {asking}, unless they have just declined."


def what_to_do(status: Status) -> str:
    if status.continuation == "done":
        rest = f"No run is going (`{status.state}`). Tell the person how things stand, and start nothing unasked."
        return rest + (" Show them each of `status.concerns`, which are still open." if status.concerns else "")
    waiting = [item for item in status.in_flight if item.role is Role.PERSON]
    if status.continuation != "continue":
        return " ".join(map(_for_the_person, waiting)) if status.slice and waiting else _for_the_person(status)
    names = ", ".join(f"`{item.slice}`" for item in waiting)
    return "Call `next_task`." + (f" The other slices go on while these wait for the person: {names}." if names else "")
