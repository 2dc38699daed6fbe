"""Which slice comes next, in which lane, and why none does."""

from collections.abc import Iterable, Mapping

from fsm.protocol.paths import covered, may_overlap, names_one_file
from fsm.protocol.policy import Lanes, Policy
from fsm.protocol.records import Run, Slice
from fsm.protocol.states import AT_REST, OPEN, UNRELEASED, Kind, Lane, Role, SliceState, highest
from fsm.protocol.tasks import Task, Terms
from fsm.protocol.wording import listed


def waits_for(item: Slice, slices: Mapping[str, Slice]) -> list[str]:
    return [need for need in item.task.needs if slices[need].state is not SliceState.DONE]


def is_ready(item: Slice, slices: Mapping[str, Slice]) -> bool:
    return item.state is SliceState.TODO and not item.activity.hold and not waits_for(item, slices)


def _in_reach(run: Run, slices: Mapping[str, Slice]) -> Iterable[Slice]:
    """A one-off starts its own slice and no other."""
    if run.one_off and run.state not in AT_REST:
        return [slices[run.only_slice]] if run.only_slice else []
    return slices.values()


def lacks_contract(run: Run, slices: Mapping[str, Slice]) -> bool:
    """Whether a one-off needs its planner. Not for a slice that a person withdrew or cancelled."""
    item = slices.get(run.only_slice)
    return item is None or item.sent_back or (is_ready(item, slices) and bool(item.task.missing_terms()))


def ready_slices(run: Run, slices: Mapping[str, Slice]) -> list[Slice]:
    """The regrounder's choice first if it made one, then by priority, then by age."""
    ready = (item for item in _in_reach(run, slices) if is_ready(item, slices))
    return sorted(ready, key=lambda item: (item.id != run.planning.preferred, -item.task.priority, item.order))


def next_ready(run: Run, slices: Mapping[str, Slice]) -> Slice | None:
    return next(iter(ready_slices(run, slices)), None)


def footprint(task: Task) -> list[str]:
    """Nearly all slices share a folder of tests and add their own files to it, so only a test file counts."""
    return [*task.surfaces, *filter(names_one_file, task.test_paths)]


def next_to_start(run: Run, slices: Mapping[str, Slice], jobs: int) -> Slice | None:
    """A slice that waits for a person takes up no job, and keeps no other off its files."""
    busy = [slices[id] for id in run.in_flight if slices[id].activity.awaits is not Role.PERSON]
    if len(busy) >= jobs:
        return None
    taken = [path for item in busy for path in footprint(item.task)]

    def is_clear(item: Slice) -> bool:
        return not any(may_overlap(path, other) for other in taken for path in footprint(item.task))

    return next(filter(is_clear, ready_slices(run, slices)), None)


def open_slices(slices: Mapping[str, Slice]) -> list[Slice]:
    return [item for item in slices.values() if item.state in OPEN]


def planner_could_release(slices: Mapping[str, Slice]) -> bool:
    return any(item.state is SliceState.SCOPE and not item.unread for item in slices.values())


def came_with_its_plan(run: Run, slices: Mapping[str, Slice]) -> bool:
    """Whether the brief was imported with its slices, and a person has released them."""
    is_settled = not any(item.state is SliceState.SCOPE for item in slices.values())
    is_its_brief = run.shared.brief in (run.brief, run.brief_to_share)
    return is_its_brief and is_settled and any(item.sources for item in open_slices(slices))


def why_nothing_is_ready(slices: Mapping[str, Slice]) -> str:
    came_back = [item.id for item in slices.values() if item.sent_back]
    advice = f" Sent back to scope: {listed(came_back)}. `fsm plan show ID` says why; edit it, then release it."
    return _what_is_missing(slices) + (advice if came_back else "")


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


def eases_its_own_proof(run: Run, contract: Terms) -> bool:
    """No person saw a one-off's contract, so what it exempts is for a reviewer to weigh."""
    return run.one_off and (bool(contract.allow) or contract.kind is Kind.SETUP)


def review_is_required(run: Run, lane: Lane) -> bool:
    return lane is not Lane.AUTO or reviews_auto(run.policy, mission=run.mission)
