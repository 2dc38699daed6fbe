"""Which slice the scheduler will take next."""

from attrs import evolve

from fsm.protocol.records import Planning, State, replaced
from fsm.protocol.schedule import next_to_start
from fsm.protocol.states import AT_REST, Lane, Role, SliceState


def upcoming(state: State) -> dict[str, str] | None:
    """While every job is taken, it is asked as things will stand `after` the oldest slice has freed its own."""
    run, slices = state.run, state.slices
    if run.state in AT_REST:  # the next run starts with no choice of the planner's
        run = replaced(run, {"planning": Planning()})
    busy = [slices[id] for id in run.in_flight if slices[id].activity.awaits is not Role.PERSON]
    jobs = max(run.policy.jobs, len(busy))
    if chosen := next_to_start(run, slices, jobs):
        return {"slice": chosen.id, "after": ""}
    if not busy:
        return None
    first = busy[0]
    attempt = first.attempts[-1] if first.attempts and not first.assignment else None
    if attempt and attempt.rejected:
        then = SliceState.TODO
    elif attempt.needs_gate if attempt else first.assignment and first.contract.lane is not Lane.AUTO:
        then = SliceState.DONE if (attempt or first.contract).lane in run.policy.lanes.unattended else SliceState.GATE
    else:
        then = SliceState.DONE
    run = replaced(run, {"in_flight": tuple(id for id in run.in_flight if id != first.id)})
    chosen = next_to_start(run, {**slices, first.id: evolve(first, state=then)}, jobs)
    return {"slice": chosen.id, "after": "" if chosen.id == first.id else first.id} if chosen else None
