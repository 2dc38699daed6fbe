"""What evaluators noted without rejecting, until a person closes it."""

from fsm.protocol.records import Concern, Slice, State
from fsm.protocol.states import NOTE_PREFIX, UNRELEASED, Role


def _of_note(item: Slice, epoch: int) -> Concern:
    role, _, about = item.task.title.partition("'s concerns on ")
    by = next((known for known in Role if known == role), Role.REVIEWER)
    text = item.task.spec.removeprefix("- ") or item.task.title
    return Concern(id=item.id, role=by, by=by.value, slice="" if by is Role.JUDGE else about, text=text, epoch=epoch)


def _notes(state: State) -> list[Concern]:
    """Earlier releases filed concerns as slices in the backlog. One that was released is work like any other."""
    items = (state.slices[id] for id in state.slices if id.startswith(NOTE_PREFIX))
    notes = (item for item in items if item.author is Role.CONTROLLER and not item.depth and item.state in UNRELEASED)
    return [_of_note(item, state.run.epoch) for item in notes]


def open_concerns(state: State) -> list[Concern]:
    """Oldest first."""
    return [*_notes(state), *(concern for concern in state.run.concerns if not concern.closed)]


def concerns_for_judges(state: State) -> list[Concern]:
    """Without what other judges have said of the project as it is now."""
    return [one for one in open_concerns(state) if not (one.role is Role.JUDGE and one.epoch == state.run.epoch)]
