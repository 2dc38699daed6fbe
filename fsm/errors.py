"""Errors, split by whose fault they are. Each knows the exit code of the command."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple


class Action(StrEnum):
    """A way out, as data. Code decides on this, and never on a reason's words."""

    FIX = "fix"  # whoever was refused corrects the work or the request
    RUN = "run"  # nobody's work is at fault: the step is tried again at the next `fsm run`
    CLAIM = "claim"  # take a new turn
    DELEGATE = "delegate"  # another worker must take this turn
    WAIT = "wait"
    STATUS = "status"
    PLAN = "plan"
    START = "start"
    # Only a person can do the rest.
    CONFIRM = "confirm"
    RELEASE = "release"
    DECIDE = "decide"
    ANSWER = "answer"
    WAIVE = "waive"
    RESUME = "resume"
    REPAIR = "repair"
    ASK = "ask"  # some other act of theirs


class Reason(NamedTuple):
    """Why one guard said no, and how to get past it."""

    code: str
    cause: str
    way_out: str
    action: Action = Action.FIX

    @classmethod
    def from_json(cls, value: dict[str, str]) -> "Reason":
        return cls(value["code"], value["cause"], value["way_out"], Action(value.get("action", Action.FIX)))

    def __str__(self) -> str:
        return f"[{self.code}] {self.cause}\n  Way out: {self.way_out}"


class FsmError(Exception):
    """Base of every error that fsm raises on purpose. Raised itself when the machine it runs on fails."""

    exit_code = 1


class InputError(FsmError, ValueError):
    """A file, argument or report is malformed, too large or of an unknown version. Nothing was changed."""

    exit_code = 2


class Refused(FsmError):
    """The protocol does not allow the step. `reasons` lists every guard that failed."""

    def __init__(self, reasons: Iterable[Reason]) -> None:
        self.reasons = tuple(reasons)
        super().__init__(self.reasons)

    @property
    def codes(self) -> tuple[str, ...]:
        return tuple(reason.code for reason in self.reasons)

    def __str__(self) -> str:
        return "\n".join(map(str, self.reasons))
