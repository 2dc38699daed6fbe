"""The moves that bear on a user's rules. The rest test only fsm's own, and take minutes where these take seconds."""

from fsm.protocol import events as on
from fsm.protocol.machines import Machines
from fsm.protocol.records import AttemptOutcome, Slice
from fsm.protocol.reports import Verdict
from fsm.protocol.states import Role, SliceState
from fsm.testing.role_moves import wave_is_outdated
from fsm.testing.world import Course, Move, World


class Focus:
    """The ordinary course with rework, a rebase and a waiver, and each event that has an added guard."""

    def __init__(self, machines: Machines) -> None:
        self._codes = {guard.code for guard in machines.added}
        rows = [row for row in (*machines.workflow, *machines.slices) if not machines.added.isdisjoint(row.guards)]
        self.guarded = {row.trigger for row in rows} - {on.Prove.name, on.Rebase.name}
        if on.DraftContract.name in self.guarded:
            self.guarded.add(on.Do.name)
        if any(isinstance(row.event, str) and row.event != on.Select.name for row in rows):
            self.guarded |= {on.EditPlan.name, on.Park.name}  # such a row is only taken as part of one of these

    def includes(self, world: World, move: Move) -> bool:
        event, slices, mission = move.event, world.state.slices, world.history.mission
        if move.course in (Course.FALSE, Course.FORBIDDEN):
            return False
        if move.course is Course.DISHONEST and isinstance(event, on.HandIn):
            trying = slices[event.slice]  # at first, once more after a refusal, and as the first rework
            return len(slices) == 1 and len(trying.attempts) + trying.activity.failures <= 1
        if event and event.name in self.guarded and (len(slices) < 2 or move.course is Course.CANCEL):
            return True
        if isinstance(event, on.Fail):
            return move.course is Course.ORDINARY and wave_is_outdated(world)  # no vote can end the turn
        if len(slices) > 1:
            return move.course is Course.ORDINARY and not _interrupts_a_stage(world, move.subject)
        item = next(iter(slices.values()), None)
        if event is None:
            return bool(
                mission and item and item.state is SliceState.QUEUED and not item.landing and _is_early(item, 2)
            )
        if isinstance(event, on.Waive) and event.code in self._codes:
            return True
        if isinstance(event, on.Do) or move.course not in (Course.ORDINARY, Course.DISHONEST):
            return False
        if item and isinstance(event, on.Refuse):
            return event.step is on.Rebase and len(item.attempts) == 1
        return _is_early(item, 2 if mission else 1) if item and move.subject and _rejects(event) else True


def _interrupts_a_stage(world: World, id: str) -> bool:
    """One slice goes through its stages at a time, unless it waits."""
    slices = world.state.slices
    moving = [item.id for item in slices.values() if item.stage and item.activity.awaits is not Role.PERSON]
    return bool(id and moving) and id not in moving


def _rejects(event: on.Event) -> bool:
    return getattr(getattr(event, "report", event), "verdict", None) is Verdict.REJECT


def _is_early(item: Slice, attempts: int) -> bool:
    return len(item.attempts) <= attempts and not (item.count(AttemptOutcome.LOST) or item.waivers)
