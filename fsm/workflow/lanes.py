"""The lane that a slice will run in, for those who show the plan."""

from contextlib import suppress

from fsm.errors import InputError
from fsm.inputs.policy import read_policy
from fsm.protocol.records import Run, Slice, replaced
from fsm.protocol.schedule import lane_of
from fsm.protocol.states import AT_REST, UNRELEASED, Lane, SliceState
from fsm.store.location import Location


def coming_run(where: Location, run: Run) -> Run:
    """A run that is yet to start takes the policy as it is on disk, and is a board run unless a mission is proposed."""
    if run.confirmed and run.state not in AT_REST:
        return run
    policy = run.policy
    with suppress(InputError):  # the status tells of it, and no run starts until it is corrected
        policy = read_policy(where)
    return replaced(run, {"policy": policy, "mission": run.mission and run.state not in AT_REST})


def shown_lane(run: Run, item: Slice) -> Lane:
    """`run` is from `coming_run`. Proved work may have risen, for the paths that it changed."""
    if item.assignment:
        return item.assignment.contract.lane
    is_proved = item.state not in (*UNRELEASED, SliceState.TODO)
    return item.attempts[-1].lane if item.attempts and is_proved else lane_of(run, item.task)
