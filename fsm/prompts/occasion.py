"""What a prompt is made from."""

from typing import NamedTuple

from attrs import frozen

from fsm.protocol.machines import Machines
from fsm.protocol.observations import Outcome
from fsm.protocol.records import Attempt, Run, Slice, State
from fsm.protocol.reports import Report
from fsm.protocol.states import Role


class Occasion(NamedTuple):
    slice: str
    role: Role
    report: type[Report]
    commit: str
    conflicts: tuple[str, ...] = ()  # files in the implementer's workspace that hold conflict markers


class Observed(NamedTuple):
    """What the journal does not hold."""

    diff: str = ""
    outcomes: tuple[Outcome, ...] = ()  # saved runs of the checks and the contract's commands on the turn's commit
    notes: str = ""
    try_command: str = "fsm try"


@frozen
class Facts:
    machines: Machines
    state: State
    occasion: Occasion
    observed: Observed

    @property
    def run(self) -> Run:
        return self.state.run

    @property
    def item(self) -> Slice:
        """Of a turn on a slice."""
        return self.state.slices[self.occasion.slice]

    @property
    def attempt(self) -> Attempt:
        """Of a turn on a proved commit."""
        return self.item.attempts[-1]
