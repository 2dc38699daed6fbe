"""Errors, split by whose fault they are. Each knows the exit code of the command."""

from collections.abc import Iterable
from typing import NamedTuple


class Reason(NamedTuple):
    """Why one guard said no, and how to get past it."""

    code: str
    cause: str
    way_out: str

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
