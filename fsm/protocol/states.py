"""The names that are saved on disk, and what follows from a state alone.

Only the standard library is imported here, so that `fsm status` and the host hooks start fast.
"""

from enum import StrEnum


class RunState(StrEnum):
    IDLE = "idle"
    DRAFT = "draft"
    BOOTSTRAP = "bootstrap"
    REGROUND = "reground"
    WORKING = "working"
    STOP_WAVE = "stop_wave"
    CLOSING = "closing"
    PARKED = "parked"
    DONE = "done"
    CANCELLED = "cancelled"
    # The run machine is never in these. `Status.state` shows them for a slice in flight, a question or a hold.
    IMPLEMENT = "implement"
    REVIEW = "review"
    AUDIT = "audit"
    GATE = "gate"
    LANDING = "landing"
    AWAITING_USER = "awaiting_user"
    BLOCKED = "blocked"


class SliceState(StrEnum):
    BACKLOG = "backlog"
    SCOPE = "scope"
    TODO = "todo"
    SELECTED = "selected"
    IN_PROGRESS = "in_progress"
    COMMITTED = "committed"  # on a private ref, and in one of the stages
    GATE = "gate"
    QUEUED = "queued"
    DONE = "done"
    CANCELLED = "cancelled"


class Role(StrEnum):
    """Whoever causes a step."""

    BOOTSTRAPPER = "bootstrapper"
    REGROUNDER = "regrounder"
    IMPLEMENTER = "implementer"
    REVIEWER = "reviewer"
    AUDITOR = "auditor"
    JUDGE = "judge"
    PERSON = "person"
    CONTROLLER = "controller"
    CHAT = "chat"  # a model in the person's own chat, outside any turn
    NESTED = "nested"  # a process started from inside a role's turn


class Kind(StrEnum):
    CHANGE = "change"
    FIX = "fix"
    PRESERVE = "preserve"
    TESTS = "tests"
    SETUP = "setup"


class Lane(StrEnum):
    AUTO = "auto"
    APPROVE = "approve"
    FULL = "full"

    @property
    def height(self) -> int:
        return list(Lane).index(self)


def highest(*lanes: Lane) -> Lane:
    return max(lanes, key=lambda lane: lane.height)


ROLE_OF_STATE = {
    RunState.DRAFT: Role.REGROUNDER,
    RunState.BOOTSTRAP: Role.BOOTSTRAPPER,
    RunState.REGROUND: Role.REGROUNDER,
    RunState.WORKING: Role.CONTROLLER,
    RunState.STOP_WAVE: Role.JUDGE,
    RunState.CLOSING: Role.REGROUNDER,
}
RUNNING = tuple(ROLE_OF_STATE)
SLICES_MOVE = (RunState.REGROUND, RunState.WORKING)
FINAL = (RunState.DONE, RunState.CANCELLED)
AT_REST = (RunState.IDLE, *FINAL)
RUN_STATES = (RunState.IDLE, *RUNNING, RunState.PARKED, *FINAL)

EVALUATORS = (Role.REVIEWER, Role.AUDITOR, Role.JUDGE)
WORKER_ROLES = (Role.REGROUNDER, Role.BOOTSTRAPPER, Role.IMPLEMENTER, *EVALUATORS)

UNRELEASED = (SliceState.BACKLOG, SliceState.SCOPE)
IMPLEMENTING = (SliceState.SELECTED, SliceState.IN_PROGRESS)
IN_FLIGHT = (*IMPLEMENTING, SliceState.COMMITTED, SliceState.GATE, SliceState.QUEUED)
OPEN = (SliceState.TODO, *IN_FLIGHT)

NOTE_PREFIX = "note-"  # of the slices in which earlier releases filed concerns
