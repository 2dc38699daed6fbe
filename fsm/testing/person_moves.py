"""What a person does, and what agents try in a person's place."""

from collections.abc import Container, Iterator
from functools import cache, lru_cache
from typing import Any

from attrs import evolve

from fsm.protocol import events as on
from fsm.protocol import operations as ops
from fsm.protocol.guards.authority import OBJECTION
from fsm.protocol.policy import Budgets, Check, Policy
from fsm.protocol.records import Slice
from fsm.protocol.reports import Verdict
from fsm.protocol.states import AT_REST, FINAL, IMPLEMENTING, IN_FLIGHT, UNRELEASED, Lane, Role, RunState, SliceState
from fsm.protocol.tasks import Brief, Task, TaskEdit
from fsm.testing.role_moves import batches, course_of, room
from fsm.testing.scenario import Scenario
from fsm.testing.specimens import BRIEF, CHECKS, CLAIM, RISKY_SOURCE, commit_after
from fsm.testing.world import Course, Move, World

ORDINARY, DISTURBANCE, FORBIDDEN = Course.ORDINARY, Course.DISTURBANCE, Course.FORBIDDEN
PERSON, CHAT = Role.PERSON, Role.CHAT
RELEASED = ("scope", "release")
Acts = Iterator[tuple[str, type[on.Event], dict[str, Any], Course]]


@lru_cache(maxsize=16)
def policy(scenario: Scenario, *, checks: bool = True, review_auto: bool | None = None) -> Policy:
    """The other policy, which sets `review_auto`, also has a second check and an unattended gate."""
    is_other, bounds, own = review_auto is not None, scenario.bounds, scenario.policy
    lanes = evolve(own.lanes, approve=(*own.lanes.approve, RISKY_SOURCE))
    return evolve(
        own,
        checks=(*CHECKS, Check(CLAIM)) if is_other else CHECKS if checks else (),
        judges=bounds.judges,
        jobs=bounds.jobs,
        lanes=evolve(lanes, review_auto=review_auto, unattended=(Lane.APPROVE,)) if is_other else lanes,
        budgets=Budgets(attempts=2, replans=2, reopenings=bounds.reopenings, turns=1_000_000),
    )


def person_moves(world: World, scenario: Scenario, id: str, listed: Container[type[on.Event]]) -> Iterator[Move]:
    """For one slice, or for the run and the plan."""
    for label, kind, fields, course in _slice_acts(world, id) if id else _run_acts(world, scenario):
        if kind in listed or (id and kind is on.Waive and world.state.run.state not in FINAL):
            yield Move(f"person {label}", kind(actor=PERSON, slice=id, **fields), course)
            if kind is not on.Propose:
                yield Move(f"a chat {label}", kind(actor=CHAT, slice=id, **fields), FORBIDDEN)
    if on.Propose in listed:
        nested = on.Propose(actor=Role.NESTED, policy=policy(scenario), brief=BRIEF)
        yield Move("a role starts another run", nested, FORBIDDEN)
    if on.EditPlan in listed:
        yield from _plan_edits(world, scenario)


def _slice_acts(world: World, id: str) -> Acts:
    item = world.state.slices[id]
    for verdict in Verdict if item.state is SliceState.GATE else ():
        yield f"{verdict}s at the gate", on.Decide, {"verdict": verdict}, course_of(verdict, world.state)
    for verdict in Verdict if item.stage else ():  # it is listed in a person's stage only
        yield f"{verdict}s in `{item.stage}`", on.Decide, {"verdict": verdict}, course_of(verdict, world.state)
    if item.state is SliceState.GATE or item.stage:
        yield "approves another commit", on.Decide, {"verdict": Verdict.ACCEPT, "commit": "f" * 40}, FORBIDDEN
    if item.activity.question:
        yield "answers", on.Answer, {"text": "This one"}, ORDINARY
    if item.assignment and not item.waivers:
        yield "waives a flaky check", on.Waive, {"code": "flaky", "reason": "Known"}, DISTURBANCE


def _run_acts(world: World, scenario: Scenario) -> Acts:
    run, head, usual = world.state.run, world.head, policy(scenario)
    first = ORDINARY if not run.number and not world.state.slices else DISTURBANCE
    yield "proposes a mission", on.Propose, {"policy": usual, "brief": BRIEF}, first
    if first is ORDINARY:
        bare = {"policy": policy(scenario, checks=False), "request": "Greet by name"}
        yield "asks for a mission in one sentence, with no checks", on.Propose, bare, first
    if room(world.state, scenario.bounds) > 0:
        yield "asks for one change", on.Do, {"policy": usual, "head": head, "request": "Greet by name"}, first
    waking = ORDINARY if run.state is RunState.IDLE else DISTURBANCE
    yield "runs the board", on.Wake, {"policy": usual, "head": head}, waking
    yield "confirms", on.Confirm, {"policy": run.policy, "head": head}, ORDINARY
    if run.activity.question:
        yield "answers", on.Answer, {"text": "This one"}, ORDINARY
    if run.state is RunState.PARKED or any(activity.is_stopped for _, activity in world.state.activities()):
        yield "resumes", on.Resume, {}, ORDINARY
    yield "parks", on.Park, {}, DISTURBANCE
    yield "cancels the run", on.Cancel, {}, Course.CANCEL
    if run.state in AT_REST:
        changed = {"rules.py": commit_after(str(run.setup.extensions))}
        yield "adopts a changed extension", on.Adopt, {"policy": run.policy, "extensions": changed}, DISTURBANCE
    else:
        yield "adopts another policy", on.Adopt, {"policy": policy(scenario, review_auto=not run.mission)}, DISTURBANCE
    if run.mission:
        yield "changes the brief", on.Rebrief, {"brief": _next_brief(run.brief or BRIEF)}, DISTURBANCE
    if run.state not in FINAL and (ids := tuple(concern.id for concern in run.concerns if not concern.closed)):
        yield "closes the concerns", on.CloseConcern, {"ids": ids, "reason": "Known"}, ORDINARY
    if run.planning.objection:
        course = ORDINARY if run.activity.question else DISTURBANCE
        yield "waives the objection", on.Waive, {"code": OBJECTION, "reason": "Agreed"}, course


@cache
def _next_brief(brief: Brief) -> Brief:
    return evolve(brief, mission=f"{brief.mission}!")


def _edit(label: str, course: Course, *operations: ops.Operation, actor: Role = PERSON) -> Move:
    return Move(label, on.EditPlan(actor=actor, operations=operations), course)


def _plan_edits(world: World, scenario: Scenario) -> Iterator[Move]:
    state, run = world.state, world.state.run
    is_clear = all(item.state is SliceState.DONE for item in state.slices.values())
    filling = run.state is RunState.IDLE and is_clear
    for label, tasks, course in batches(world, scenario):
        adds = [ops.Add(task, RELEASED) for task in tasks]
        if filling:
            yield _edit(f"person adds {label}", course, *adds)
        else:
            yield _edit(f"person adds {label}", DISTURBANCE, *adds)
            yield _edit(f"a chat releases a new {label}", FORBIDDEN, *adds, actor=CHAT)
            break
    if filling and room(state, scenario.bounds) > 0:
        bare = Task(id=f"s{len(state.slices) + 1}", title="No contract yet")
        yield _edit(f"person adds {bare.id} with no contract", DISTURBANCE, ops.Add(bare, RELEASED))
        yield _edit(f"person notes {bare.id} in the backlog", DISTURBANCE, ops.Add(bare, ()))
        yield _edit(f"person imports {bare.id} as done", DISTURBANCE, ops.Add(bare, ("import_done",), origin="file"))
    has_no_work = run.state is RunState.IDLE or bool(run.activity.question and run.state is RunState.REGROUND)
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
    if state not in IN_FLIGHT:
        return []
    in_flight = [
        _edit(f"person cancels {id}", DISTURBANCE, ops.Move(id, "cancel")),
        _edit(f"a chat cancels {id}", FORBIDDEN, ops.Move(id, "cancel"), actor=CHAT),
        _edit(f"the status of {id} is set by hand", FORBIDDEN, ops.Move(id, "accept")),
    ]
    if state not in IMPLEMENTING:
        return in_flight
    harmless = (ops.Note(id, "Mind the gap"), ops.Edit(TaskEdit(id=id, priority=0)))
    return [
        *in_flight,
        _edit(f"person amends {id}", DISTURBANCE, ops.Edit(TaskEdit(id=id, spec="More"), amend=True)),
        _edit(f"person comments on {id} and sets its priority", DISTURBANCE, *harmless),
        _edit(f"the frozen contract of {id} is widened", FORBIDDEN, ops.Edit(TaskEdit(id=id, surfaces=("**",)))),
    ]
