"""What a person does, and what agents try in a person's place."""

from collections.abc import Container, Iterator
from functools import cache

from attrs import evolve

from fsm.protocol import events as on
from fsm.protocol import operations as ops
from fsm.protocol.guards.authority import OBJECTION
from fsm.protocol.observations import Tree
from fsm.protocol.policy import Budgets, Lanes, Policy
from fsm.protocol.records import Slice
from fsm.protocol.reports import Verdict
from fsm.protocol.states import ON_THE_BENCH, UNDER_REVIEW, UNRELEASED, Lane, Role, RunState, SliceState
from fsm.protocol.tasks import Task, TaskEdit
from fsm.testing.role_moves import batches, room
from fsm.testing.specimens import BRIEF, CHECKS, RISKY_SOURCE
from fsm.testing.world import Bounds, Course, Move, World

ORDINARY, DISTURBANCE, FORBIDDEN = Course.ORDINARY, Course.DISTURBANCE, Course.FORBIDDEN
PERSON, CHAT = Role.PERSON, Role.CHAT
RELEASED = ("scope", "release")


@cache
def policy(bounds: Bounds, *, checks: bool = True, review_auto: bool | None = None) -> Policy:
    """Only the budgets that a short trace can spend are finite. A policy that sets `review_auto` is also unattended."""
    unattended = () if review_auto is None else (Lane.APPROVE,)
    return Policy(
        checks=CHECKS if checks else (),
        judges=bounds.judges,
        lanes=Lanes(approve=(RISKY_SOURCE,), review_auto=review_auto, unattended=unattended),
        budgets=Budgets(attempts=2, replans=2, reopenings=bounds.reopenings, turns=1_000_000),
    )


def person_moves(world: World, bounds: Bounds, listed: Container[type[on.Event]]) -> Iterator[Move]:
    for label, event, course in _acts(world, bounds):
        if type(event) in listed:
            yield Move(f"person {label}", event, course)
            if not isinstance(event, on.Propose):
                yield Move(f"a chat {label}", _by(event, CHAT), FORBIDDEN)
    if on.Propose in listed:
        nested = on.Propose(actor=Role.NESTED, policy=policy(bounds), brief=BRIEF)
        yield Move("a role starts another run", nested, FORBIDDEN)
    if on.EditPlan in listed:
        yield from _plan_edits(world, bounds)


def _by(event: on.Event, actor: Role) -> on.Event:
    return evolve(event, actor=actor)


def _acts(world: World, bounds: Bounds) -> Iterator[tuple[str, on.Event, Course]]:
    run, seen, usual = world.state.run, Tree(head=world.head), policy(bounds)
    first = ORDINARY if not run.number and not world.state.slices else DISTURBANCE
    yield "proposes a mission", on.Propose(actor=PERSON, policy=usual, brief=BRIEF), first
    if first is ORDINARY:
        bare = on.Propose(actor=PERSON, policy=policy(bounds, checks=False), request="Greet by name")
        yield "asks for a mission in one sentence, with no checks", bare, first
    waking = ORDINARY if run.state is RunState.IDLE else DISTURBANCE
    yield "runs the board", on.Wake(actor=PERSON, policy=usual, seen=seen), waking
    yield "confirms", on.Confirm(actor=PERSON, policy=run.policy, seen=seen), ORDINARY
    if run.state is RunState.GATE or run.current:
        for verdict in Verdict:
            yield f"{verdict}s at the gate", on.Decide(actor=PERSON, slice=run.current, verdict=verdict), ORDINARY
    yield "answers", on.Answer(actor=PERSON, text="This one"), ORDINARY
    yield "resumes", on.Resume(actor=PERSON), ORDINARY
    yield "parks", on.Park(actor=PERSON), DISTURBANCE
    yield "cancels the run", on.Cancel(actor=PERSON), Course.CANCEL
    other = policy(bounds, review_auto=not run.mission)
    yield "adopts another policy", on.Adopt(actor=PERSON, policy=other), DISTURBANCE
    if run.mission:
        brief = evolve(BRIEF, mission=f"{run.brief.mission if run.brief else 'Greet'}!")
        yield "changes the brief", on.Rebrief(actor=PERSON, brief=brief), DISTURBANCE
    if run.objection:
        waiver = on.Waive(actor=PERSON, code=OBJECTION, reason="Agreed")
        yield "waives the objection", waiver, ORDINARY if run.state is RunState.AWAITING_USER else DISTURBANCE
    if run.bench and not world.state.slices[run.current].waivers:
        yield (
            "waives a flaky check",
            on.Waive(actor=PERSON, code="flaky", reason="Known", slice=run.current),
            DISTURBANCE,
        )


def _edit(label: str, course: Course, *operations: ops.Operation, actor: Role = PERSON) -> Move:
    return Move(label, on.EditPlan(actor=actor, operations=operations), course)


def _plan_edits(world: World, bounds: Bounds) -> Iterator[Move]:
    state, run = world.state, world.state.run
    is_clear = all(item.state is SliceState.DONE for item in state.slices.values())
    filling = run.state is RunState.IDLE and is_clear
    for label, tasks in batches(state, bounds, world.history.mission):
        adds = [ops.Add(task, RELEASED) for task in tasks]
        if filling:
            yield _edit(f"person adds {label}", ORDINARY, *adds)
        else:
            yield _edit(f"person adds {label}", DISTURBANCE, *adds)
            yield _edit(f"a chat releases a new {label}", FORBIDDEN, *adds, actor=CHAT)
            break
    if filling and room(state, bounds) > 0:
        bare = Task(id=f"s{len(state.slices) + 1}", title="No contract yet")
        yield _edit(f"person adds {bare.id} with no contract", DISTURBANCE, ops.Add(bare, RELEASED))
    has_no_work = run.state is RunState.IDLE or bool(run.question and run.question.asked_in is RunState.REGROUND)
    for id, item in state.slices.items():
        yield from _slice_edits(id, item.state, has_no_work)
        if dead := _cancelled_needs(item, world):
            course = ORDINARY if has_no_work else DISTURBANCE
            yield _edit(f"person unlinks {id} from what was cancelled", course, ops.Link(id, dead, remove=True))


def _cancelled_needs(item: Slice, world: World) -> tuple[str, ...]:
    waiting = item.task.needs if item.state is SliceState.TODO else ()
    return tuple(need for need in waiting if world.state.slices[need].state is SliceState.CANCELLED)


@cache
def _slice_edits(id: str, state: SliceState, has_no_work: bool) -> list[Move]:
    if state in UNRELEASED:
        course = ORDINARY if has_no_work and state is SliceState.SCOPE else DISTURBANCE
        return [_edit(f"person releases {id}", course, ops.Move(id, "release"))]
    if state is SliceState.TODO:
        return [
            _edit(f"person withdraws {id}", DISTURBANCE, ops.Move(id, "withdraw")),
            _edit(f"person cancels {id}", DISTURBANCE, ops.Move(id, "cancel")),
            _edit(f"person raises the lane of {id}", DISTURBANCE, ops.Edit(TaskEdit(id=id, lane=Lane.FULL))),
            _edit(f"{id} comes to need itself", FORBIDDEN, ops.Link(id, (id,))),
        ]
    if state in ON_THE_BENCH:
        wider = TaskEdit(id=id, surfaces=("**",))
        return [
            _edit(
                f"person amends the contract of {id}", DISTURBANCE, ops.Edit(TaskEdit(id=id, spec="More"), amend=True)
            ),
            _edit(f"person comments on {id}", DISTURBANCE, ops.Note(id, "Mind the gap")),
            _edit("a frozen contract is widened", FORBIDDEN, ops.Edit(wider)),
        ]
    if state in UNDER_REVIEW:
        onward = {SliceState.COMMITTED: "skip", SliceState.REVIEWED: "audit", SliceState.AUDITED: "accept"}[state]
        return [
            _edit(f"person cancels {id}", DISTURBANCE, ops.Move(id, "cancel")),
            _edit("a status is set by hand", FORBIDDEN, ops.Move(id, onward), actor=CHAT),
        ]
    return []
