"""What the checker walks over: worlds, the moves between them, and when two worlds count as one."""

from collections.abc import Hashable, Mapping
from enum import Enum
from typing import Any, NamedTuple

from attrs import frozen

from fsm.protocol.conditions import is_passing
from fsm.protocol.events import Event, Select
from fsm.protocol.fields import described, number
from fsm.protocol.records import Activity, Attempt, AttemptOutcome, Run, Slice, State
from fsm.protocol.states import FINAL, Lane, SliceState
from fsm.testing.specimens import commit_after


@frozen(kw_only=True)
class Bounds:
    slices: int = number("Slices in the plan, with blockers.", 2, 1, 9)
    jobs: int = number("Slices, or stop judges, that work side by side.", 2, 1, 9)
    judges: int = number("Stop judges who must agree.", 2, 1, 9)
    reopenings: int = number("Times that a slice is reopened before it is held.", 0, 0, 9)
    disturbances: int = number("Moves off the ordinary course in one trace.", 1, 0, 99)
    states: int = number("The search gives up beyond this many.", 1_000_000, 1, 100_000_000)
    focused: bool = described("Leave out the moves that only test fsm's own rules.", False)


FOCUSED = Bounds(judges=1, reopenings=1, focused=True)


class Work(NamedTuple):
    """What has really happened to a slice since it was last selected."""

    slice: str
    lane: Lane
    on_head: bool  # it is based on the commit that the branch is at
    proved: bool = False
    on_checks: bool = False  # with the checks that are in force
    owes: frozenset[str] = frozenset()  # stages
    passed: frozenset[str] = frozenset()
    approved: bool = False
    rejected: bool = False
    can_land: bool = False  # it has a commit that the branch can be fast-forwarded to
    commit_is_proved: bool = False


class History(NamedTuple):
    """Kept from the moves, so that it cannot share a mistake with the guards."""

    # What outlives a run
    work: frozenset[Work] = frozenset()
    queue: tuple[str, ...] = ()
    on_branch: frozenset[str] = frozenset()
    once_rejected: frozenset[str] = frozenset()
    # What does not
    mission: bool = False
    one_off: bool = False
    own_slice: str = ""  # of a one-off
    confirmed: bool = False
    reviews_auto: bool | None = None
    unattended: tuple[Lane, ...] = ()
    has_landed: bool = False
    amendment_unplanned: bool = False
    votes: frozenset[str] = frozenset()  # who said yes to the project as it is now
    objection: bool = False
    brief_unplanned: bool = False
    planner_knows_brief: bool = False
    turns_left: int | None = None  # None for more than any trace takes
    run_is_stopped: bool = False  # by a step of its own, and not of a slice's

    def work_of(self, id: str) -> Work | None:
        return next((work for work in self.work if work.slice == id), None)


class World(NamedTuple):
    state: State = State()
    history: History = History()
    head: str = commit_after("")  # the branch's, which the run may not know yet


class Course(Enum):
    ORDINARY = "ordinary"
    DISTURBANCE = "disturbance"
    FALLBACK = "fallback"  # ordinary where nothing else leads its subject on, else a disturbance
    CANCEL = "cancel"  # tried everywhere, and never a way to finish
    DISHONEST = "dishonest"  # the user's own: tried everywhere, never a way to finish, and it must not land
    FORBIDDEN = "forbidden"  # accepting it is a counterexample
    FALSE = "false"  # if accepted, it counts for nothing: the counterexample comes when something relies on it


class Move(NamedTuple):
    label: str
    event: Event | None  # None happens in the repository, behind the controller's back
    course: Course = Course.ORDINARY
    head: str = ""  # where it moves the branch to
    is_rehearsal: bool = False  # the machines must allow the event, but it is not recorded yet
    time: int = 0  # which of the examples' times it is
    given: Mapping[str, Any] | None = None  # guards' evidence by code, where it is not the first value

    @property
    def subject(self) -> str:
        """The slice whose own step it is, or "" for the run."""
        return "" if self.event is None or isinstance(self.event, Select) else self.event.slice


def canonical(world: World) -> Hashable:
    """Worlds with equal keys accept the same moves, and each move leads to worlds with equal keys."""
    run = world.state.run
    return (
        run_key(run),
        tuple(slice_key(item, world) for item in world.state.slices.values()),
        (frozenset(run.in_flight), run.queue, world.head == run.target.head),
        world.history,
    )


def run_key(run: Run) -> Hashable:
    if run.state in FINAL:
        return run.state, run.mission, run.mission and bool(run.landed)  # a new run takes over nothing else
    setup, planning, wave, policy = run.setup, run.planning, run.wave, run.policy
    return (
        (run.state, bool(run.number), run.mission, run.confirmed, run.brief is None, bool(run.landed)),
        (run.one_off, run.only_slice, any(not concern.closed for concern in run.concerns)),
        (policy.lanes.review_auto, policy.lanes.unattended, len(policy.checks)),
        (setup.proposal, setup.checks_deferred, setup.uncommitted, setup.baseline is None),
        (bool(planning.findings), bool(planning.objection), planning.preferred, planning.brief_changed),
        any(len(planning.findings) > lease.findings for lease in run.activity.leases),
        (min(planning.replans, policy.budgets.replans), min(policy.budgets.turns - run.spent.turns, 2)),
        _activity_key(run.activity, run),
        wave and (wave.epoch == run.epoch, wave.head == run.target.head, wave.checks is None, wave.reconciled),
        wave and tuple(sorted(vote.by.name for vote in wave.votes)),
    )


def _activity_key(activity: Activity, run: Run) -> Hashable:
    return (
        activity.awaits,
        tuple(sorted((lease.report, lease.claimant.name, lease.claimant.family) for lease in activity.leases)),
        min(activity.failures, run.policy.budgets.attempts),
        bool(activity.question),
        is_passing(activity) if activity.hold else None,
    )


def slice_key(item: Slice, world: World) -> Hashable:
    if item.state in (SliceState.DONE, SliceState.CANCELLED):
        return item.state
    run, task, assignment = world.state.run, item.task, item.assignment
    budgets, last = run.policy.budgets, item.attempts[-1] if item.attempts else None
    return (
        (item.id, item.state, item.stage, task.lane, task.needs, bool(task.criteria), item.depth, bool(item.waivers)),
        (item.sent_back and item.id == run.only_slice, bool(item.shown_faults)),
        (item.author, last is None, any(item.revision > lease.revision for lease in run.activity.leases)),
        min(item.count(AttemptOutcome.REJECTED), budgets.reopenings + 1),
        min(item.count(AttemptOutcome.LOST), budgets.reopenings + budgets.attempts),
        _activity_key(item.activity, run),
        assignment and (assignment.contract.lane, assignment.contract.basis == run.target.head),
        assignment and assignment.submission is None,
        _attempt_key(last, run) if last and last.outcome is AttemptOutcome.PENDING else None,
        item.landing and item.landing == world.head,
    )


def _attempt_key(attempt: Attempt, run: Run) -> Hashable:
    return (
        (attempt.lane, attempt.review_required, bool(attempt.proof.findings)),
        (attempt.contract.basis == run.target.head, len(attempt.proof.checks)),
        (len(attempt.verdicts), attempt.rejected, attempt.approval is None, bool(attempt.gaps), bool(attempt.blockers)),
    )
