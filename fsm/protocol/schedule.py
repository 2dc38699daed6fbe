"""Which slice comes next, in which lane, and why none does."""

from collections.abc import Iterable, Mapping

from fsm.protocol.paths import covered
from fsm.protocol.policy import Lanes, Policy
from fsm.protocol.records import Run, Slice
from fsm.protocol.states import OPEN, UNRELEASED, Lane, SliceState, highest
from fsm.protocol.tasks import Task
from fsm.protocol.wording import listed

SENT_BACK = "Returned to"


def waits_for(item: Slice, slices: Mapping[str, Slice]) -> list[str]:
    return [need for need in item.task.needs if slices[need].state is not SliceState.DONE]


def is_ready(item: Slice, slices: Mapping[str, Slice]) -> bool:
    return item.state is SliceState.TODO and not waits_for(item, slices)


def next_ready(run: Run, slices: Mapping[str, Slice]) -> Slice | None:
    """The regrounder's choice if it made one, else by priority, then age."""
    ready = (item for item in slices.values() if is_ready(item, slices))
    return min(ready, key=lambda item: (item.id != run.preferred, -item.task.priority, item.order), default=None)


def open_slices(slices: Mapping[str, Slice]) -> list[Slice]:
    return [item for item in slices.values() if item.state in OPEN]


def why_nothing_is_ready(slices: Mapping[str, Slice]) -> str:
    came_back = [item.id for item in slices.values() if was_sent_back(item)]
    mend = f" Sent back to scope: {listed(came_back)}. `fsm plan show ID` says why; edit it, then release it."
    return _what_is_missing(slices) + (mend if came_back else "")


def was_sent_back(item: Slice) -> bool:
    return item.state is SliceState.SCOPE and any(note.text.startswith(SENT_BACK) for note in item.comments)


def _what_is_missing(slices: Mapping[str, Slice]) -> str:
    waiting = [
        f"{item.id} waits for {listed(f'{need} ({slices[need].state})' for need in needs)}"
        for item in open_slices(slices)
        if (needs := waits_for(item, slices))
    ]
    if waiting:
        return f"Nothing is ready: {listed(waiting)}. Release what they wait for, or use `fsm plan link --remove`."
    if unreleased := [item.id for item in slices.values() if item.state in UNRELEASED]:
        return f"Nothing is ready. Not released: {listed(unreleased)}. Use `fsm plan release ID`."
    return f"Nothing is ready: {'every slice is finished' if slices else 'the plan is empty'}. Use `fsm plan add`."


def lane_for_paths(lanes: Lanes, paths: Iterable[str]) -> Lane:
    rules = ((Lane.FULL, lanes.full), (Lane.APPROVE, lanes.approve))
    return highest(lanes.lowest, *(lane for path in paths for lane, rule in rules if covered(path, rule)))


def stated_lane(run: Run, task: Task) -> Lane:
    return task.lane or (Lane.AUTO if run.mission else Lane.APPROVE)


def lane_of(run: Run, task: Task) -> Lane:
    return highest(stated_lane(run, task), lane_for_paths(run.policy.lanes, task.surfaces + task.test_paths))


def reviews_auto(policy: Policy, *, mission: bool) -> bool:
    return mission if policy.lanes.review_auto is None else policy.lanes.review_auto


def review_is_required(run: Run, lane: Lane) -> bool:
    return lane is not Lane.AUTO or reviews_auto(run.policy, mission=run.mission)
