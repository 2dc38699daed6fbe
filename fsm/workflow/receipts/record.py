"""What a receipt says."""

from typing import NamedTuple

from attrs import Factory, frozen

from fsm.git.change import ChangeId
from fsm.protocol.records import AttemptOutcome
from fsm.protocol.states import Kind, Lane
from fsm.protocol.tokens import Tokens

UNVERIFIED = "independence not verified"
CONCERN = "concern"  # its name among the findings


class Ran(NamedTuple):
    command: str
    result: str  # in words, such as "failed before; 3 passed"


class Note(NamedTuple):
    name: str  # of a stage, or the code of a guard, waiver or finding
    text: str


@frozen(kw_only=True)
class Receipt:
    """Of one commit. Its texts are people's and agents', and may be cut short. Commands and paths are exact."""

    slice: str
    kind: Kind
    lane: Lane
    red_check: str  # "red", "green", "more tests", "carried over" or "none"
    basis: str  # the start of the id of the commit that it was proved on; empty for none
    change: ChangeId | None  # None for a receipt file
    summary: str = ""
    criteria: tuple[str, ...] = ()
    commands: tuple[Ran, ...] = ()
    checks: tuple[Ran, ...] = ()
    test_paths: tuple[str, ...] = ()  # of changed tests that have no usual name
    stages: tuple[Note, ...] = ()  # with the gate
    guards: tuple[Note, ...] = ()  # the repository's own
    waivers: tuple[Note, ...] = ()  # with what the contract allowed
    findings: tuple[Note, ...] = ()  # those for review first; "concern" for a stage's
    omitted: dict[str, int] = Factory(dict)  # by field: how many the message had no room for
    worker: str = ""
    model: str = ""
    attempts: int = 1  # the implementer's turns
    rejections: int = 0  # of attempts that never landed
    seconds: float = 0.0  # of every role's turns
    cost: float | None = None
    tokens: dict[str, Tokens] = Factory(dict)  # by role
    outcome: AttemptOutcome = AttemptOutcome.ACCEPTED  # only a receipt file says anything else
