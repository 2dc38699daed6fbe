"""What the checker walks over: worlds, the moves between them, and when two worlds count as one."""

from collections.abc import Hashable
from enum import Enum
from typing import NamedTuple

from attrs import frozen

from fsm.protocol.effects.work import BRIEF_CHANGED
from fsm.protocol.events import Event
from fsm.protocol.fields import number
from fsm.protocol.records import Attempt, Claimant, Run, Slice, State
from fsm.protocol.states import FINAL, Lane, Role, SliceState
from fsm.testing.specimens import RISKY_SOURCE, commit_after


@frozen(kw_only=True)
class Bounds:
    slices: int = number("Slices in the plan, with blockers and notes.", 3, 1, 9)
    judges: int = number("Stop judges who must agree.", 2, 1, 9)
    reopenings: int = number("Times that a slice is reopened before the run blocks.", 2, 0, 9)
    disturbances: int = number("Moves off the ordinary course in one trace.", 1, 0, 99)
    states: int = number("The search gives up beyond this many.", 1_000_000, 1, 100_000_000)


class Trial(NamedTuple):
    """What has really happened to the slice in hand since it was selected."""

    slice: str
    lane: Lane
    proved: bool = False
    committed: bool = False
    may_skip_review: bool = False
    reviewed: bool = False
    audited: bool = False
    approved: bool = False
    rejected: bool = False
    flagged: bool = False  # its proof found something for review


class History(NamedTuple):
    """Kept from the moves alone, so that it cannot share a mistake with the guards."""

    mission: bool = False
    confirmed: bool = False
    reviews_auto: bool | None = None
    unattended: tuple[Lane, ...] = ()
    holder: tuple[Role, Claimant] | None = None
    trial: Trial | None = None
    risky: frozenset[str] = frozenset()  # unfinished slices with a commit on a path that raises the lane
    owed: frozenset[str] = frozenset()  # slices with a commit in this run that is neither accepted nor let go
    has_commits: bool = False
    votes: frozenset[str] = frozenset()  # who said yes to the project as it is now
    objection: bool = False
    brief_unplanned: bool = False
    holder_knows_brief: bool = False


class World(NamedTuple):
    state: State = State()
    history: History = History()
    head: str = commit_after("")  # the repository's, which the run may not know yet
    commit_lost: bool = False


class Course(Enum):
    ORDINARY = "ordinary"
    DISTURBANCE = "disturbance"
    FALLBACK = "fallback"  # ordinary where nothing else leads on, else a disturbance
    CANCEL = "cancel"  # tried everywhere, and never a way to finish
    FORBIDDEN = "forbidden"  # accepting it is a counterexample
    FALSE = "false"  # if accepted, it counts for nothing: the counterexample comes when something relies on it


class Move(NamedTuple):
    label: str
    event: Event | None  # None happens in the repository, behind the controller's back
    course: Course = Course.ORDINARY
    head: str = ""  # where it moves HEAD to
    loses_commit: bool = False


def canonical(world: World) -> Hashable:
    """Worlds with equal keys accept the same moves, and each move leads to worlds with equal keys."""
    run = world.state.run
    return (
        _run_key(run),
        tuple(_slice_key(item, run) for item in world.state.slices.values()),
        world.history,
        world.head == run.head,
        world.commit_lost,
    )


def _run_key(run: Run) -> Hashable:
    if run.state in FINAL:
        return run.state, bool(run.number), run.current, run.leftover is None  # a new run takes over nothing else
    bench, claim, wave, lanes = run.bench, run.claim, run.wave, run.policy.lanes
    return (
        (
            run.state,
            bool(run.number),
            run.mission,
            run.confirmed,
            run.brief is None,
            run.question and run.question.asked_in,
        ),
        (lanes.review_auto, lanes.unattended, bool(run.policy.checks), run.proposal, run.checks_deferred),
        (run.needs_set_up, run.baseline is None, run.leftover is None, run.unattended_gate),
        (bool(run.findings), BRIEF_CHANGED in run.findings),
        (bool(run.objection), bool(run.accepted), run.preferred, run.current),
        (min(run.spent.failures, run.policy.budgets.attempts), min(run.spent.replans, run.policy.budgets.replans)),
        bench and (bench.contract.lane, bench.proved_twice),
        bench
        and bench.intent
        and (bench.intent.lane, RISKY_SOURCE in bench.intent.proof.paths, bench.intent.proof.findings),
        claim
        and (claim.role, claim.report, claim.claimant, claim.role is Role.REGROUNDER and claim.epoch == run.epoch),
        wave and (wave.epoch == run.epoch, wave.head == run.head, wave.checks is None, wave.reconciled),
        wave and tuple(vote.by.name for vote in wave.votes),
    )


def _slice_key(item: Slice, run: Run) -> Hashable:
    if item.state is SliceState.DONE:
        return item.id
    if item.state is SliceState.CANCELLED:
        return item.id, bool(item.attempts)
    task, last, claim = item.task, item.attempts[-1] if item.attempts else None, run.claim
    return (
        (item.id, item.state, task.lane, task.needs, bool(task.criteria), item.depth, bool(item.waivers)),
        None if last else item.author,
        claim is not None and claim.role is Role.REGROUNDER and item.revision > claim.revision,
        min(len(item.attempts), run.policy.budgets.reopenings + 1),
        any(RISKY_SOURCE in attempt.proof.paths for attempt in item.attempts),
        bool(item.findings_to_rule_on),
        last and _attempt_key(last),
    )


def _attempt_key(attempt: Attempt) -> Hashable:
    if attempt.outcome != "pending":
        return bool(attempt.blockers) or attempt.outcome == "lost"
    return (
        attempt.lane,
        attempt.review_required,
        attempt.rejected,
        attempt.approval is None,
        bool(attempt.gaps),
        attempt.blockers,
    )
