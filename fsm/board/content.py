"""What the page shows, as JSON values. Nothing here takes a step or waits for the work lock."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from fsm.board.lifecycles import lifecycles
from fsm.errors import InputError
from fsm.git.history import History
from fsm.git.patch import file_patches
from fsm.protocol import events
from fsm.protocol.records import Attempt, AttemptOutcome, Slice, State
from fsm.protocol.rows import Row
from fsm.protocol.schedule import lane_of, waits_for, why_nothing_is_ready
from fsm.protocol.states import AT_REST, Role, SliceState
from fsm.protocol.step import Moment, Step
from fsm.store.codec import dump
from fsm.workflow.facade import Workflow

Json = dict[str, Any]
LATEST = {"comments": 100, "turns": 100, "attempts": 10}
DIFF_FILES = 200
DIFF_LINES = 3_000
DIFF_WIDTH = 500


def acts_for(flow: Workflow, state: State, item: Slice) -> list[str]:
    """The acts for which a row of the tables applies. Its guards speak when the act is tried."""
    machines = flow.controller.tables
    step = Step(machines, state, Role.PERSON, Moment(), item.id)

    def leads_on(rows: Iterable[Row], trigger: str, source: str) -> bool:
        found = (row for row in rows if row.trigger == trigger and source in row.sources)
        return any(row.when is None or row.when(step, None) for row in found)

    may_edit = leads_on(machines.workflow, events.EditPlan.name, state.run.state)
    acts = [act for act in ("comment", "release") if may_edit and leads_on(machines.slices, act, step.slice_state)]
    return [*acts, "approve", "reject"] if leads_on(machines.slices, events.Decide.name, step.slice_state) else acts


def _card(state: State, item: Slice) -> Json:
    is_proved = item.attempts and item.state is not SliceState.TODO and not item.assignment
    return {
        "id": item.id,
        "title": item.task.title,
        "state": item.stage or item.state,
        "lane": item.attempts[-1].lane if is_proved else lane_of(state.run, item.task),
        "priority": item.task.priority,
        "needs": item.task.needs,
        "waits": waits_for(item, state.slices),
        "comments": len(item.comments),
        "rejections": item.count(AttemptOutcome.REJECTED),
    }


def summary(flow: Workflow) -> Json:
    status = flow.status()  # first, so that a step taken meanwhile makes the page ask again
    state = flow.state
    has_no_work = status.state in AT_REST and not flow.has_work_at_rest()
    return {
        "name": flow.root.name,
        "status": status.as_json(),
        "run_state": state.run.state,
        "queue": state.run.queue,
        "idle_because": why_nothing_is_ready(state.slices) if has_no_work else "",
        "columns": flow.controller.tables.slice_states,
        "lifecycles": lifecycles(flow.controller.tables),
        "slices": [_card(state, item) for item in state.slices.values()],
    }


def find(state: State, id: str) -> Slice:
    if id not in state.slices:
        raise InputError(f"There is no slice {id[:80]!r}.")
    return state.slices[id]


def details(state: State, item: Slice) -> Json:
    given = item.assignment
    return {
        "card": _card(state, item),
        "task": dump(item.task),
        "lacks": item.task.missing_terms(),
        "frozen": given and {"contract": dump(given.contract), "digest": given.digest},
        "waivers": dump(item.waivers),
        "totals": {name: len(getattr(item, name)) for name in LATEST},
        **{name: dump(getattr(item, name)[-most:]) for name, most in LATEST.items()},
    }


def _clipped(lines: Iterator[str], most: int) -> list[str]:
    return [line if len(line) <= DIFF_WIDTH else f"{line[:DIFF_WIDTH]}…" for line in islice(lines, most)]


def diff(history: History, attempt: Attempt) -> Json:
    basis, commit = attempt.contract.basis, attempt.commit
    if not all(history.has(id) for id in (basis, commit) if id):
        return {"files": [], "note": "This commit, or its basis, is no longer in the repository."}
    files: list[Json] = []
    room, cut = DIFF_LINES, f"Cut short. For all of it: git show {commit[:12]}"
    for patch in file_patches(history, basis, commit):
        if not room or len(files) == DIFF_FILES:
            return {"files": files, "note": cut}
        files.append({"path": patch.path, "note": patch.note, "lines": _clipped(patch.lines, room)})
        room -= len(files[-1]["lines"])
        if next(patch.lines, None) is not None:
            return {"files": files, "note": cut}
    return {"files": files, "note": ""}
