"""The names that are saved on disk, and what follows from a state alone.

Only the standard library is imported here, so that `fsm status` and the host hooks start fast.
"""

from enum import StrEnum


class RunState(StrEnum):
    IDLE = "idle"
    DRAFT = "draft"
    BOOTSTRAP = "bootstrap"
    REGROUND = "reground"
    IMPLEMENT = "implement"
    REVIEW = "review"
    AUDIT = "audit"
    GATE = "gate"
    RECONCILE = "reconcile"
    STOP_WAVE = "stop_wave"
    CLOSING = "closing"
    AWAITING_USER = "awaiting_user"
    BLOCKED = "blocked"
    PARKED = "parked"
    DONE = "done"
    CANCELLED = "cancelled"


class SliceState(StrEnum):
    BACKLOG = "backlog"
    SCOPE = "scope"
    TODO = "todo"
    SELECTED = "selected"
    IN_PROGRESS = "in_progress"
    COMMITTED = "committed"
    REVIEWED = "reviewed"
    AUDITED = "audited"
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
    SCOUT = "scout"
    CRITIC = "critic"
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
    RunState.IMPLEMENT: Role.IMPLEMENTER,
    RunState.REVIEW: Role.REVIEWER,
    RunState.AUDIT: Role.AUDITOR,
    RunState.GATE: Role.REGROUNDER,
    RunState.RECONCILE: Role.REGROUNDER,
    RunState.STOP_WAVE: Role.JUDGE,
    RunState.CLOSING: Role.REGROUNDER,
}
WORKING = tuple(ROLE_OF_STATE)
FINAL = (RunState.DONE, RunState.CANCELLED)
AT_REST = (RunState.IDLE, *FINAL)
EVALUATORS = (Role.REVIEWER, Role.AUDITOR, Role.JUDGE)
HELPERS = (Role.SCOUT, Role.CRITIC)

UNRELEASED = (SliceState.BACKLOG, SliceState.SCOPE)
ON_THE_BENCH = (SliceState.SELECTED, SliceState.IN_PROGRESS)
UNDER_REVIEW = (SliceState.COMMITTED, SliceState.REVIEWED, SliceState.AUDITED)
OPEN = (SliceState.TODO, *ON_THE_BENCH, *UNDER_REVIEW)


def next_role(state: RunState, *, has_brief: bool, has_proposal: bool, gate_is_unattended: bool) -> Role | None:
    """Who the run waits for. The controller stands in for the regrounder where there is nothing to decide."""
    if state in AT_REST:
        return None
    needs_person = {
        RunState.DRAFT: has_brief,
        RunState.BOOTSTRAP: has_proposal,
        RunState.GATE: not gate_is_unattended,
    }
    return Role.PERSON if needs_person.get(state) else ROLE_OF_STATE.get(state, Role.PERSON)


def continuation(state: RunState, role: Role | None) -> str:
    """One of continue, await_user, blocked, paused and done."""
    if state in AT_REST:
        return "done"
    halted = {RunState.BLOCKED: "blocked", RunState.PARKED: "paused"}
    return halted.get(state, "await_user" if role is Role.PERSON else "continue")
