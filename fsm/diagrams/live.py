"""Where a run and its slices are, as text for the states of a picture."""

from fsm.diagrams.labels import Line, lines
from fsm.diagrams.picture import Marks
from fsm.protocol.records import Activity, Slice, State
from fsm.protocol.states import IN_FLIGHT

MOST_TITLES = 8  # in one state
MOST_IDS = 4


def _obstacle(activity: Activity) -> str:
    if activity.question:
        return " (asks a question)"
    return f" (held: {activity.hold[0].code})" if activity.hold else ""


def _listed(items: list[Slice]) -> list[Line]:
    """Those in flight or stopped get a line each. Of the others, there may be thousands."""
    named = [item for item in items if item.state in IN_FLIGHT or item.activity.is_stopped][:MOST_TITLES]
    found = [lines("live", f"● {item.id}{_obstacle(item.activity)}: {item.task.title}", most=1)[0] for item in named]
    has_line = {item.id for item in named}
    if rest := [item.id for item in items if item.id not in has_line]:
        more = f" and {len(rest) - MOST_IDS} more" if rest[MOST_IDS:] else ""
        found += lines("live", f"● {', '.join(rest[:MOST_IDS])}{more}")
    return found


def run_marks(state: State) -> Marks:
    return {str(state.run.state): lines("live", f"● the run is here{_obstacle(state.run.activity)}")}


def slice_marks(state: State) -> Marks:
    places: dict[str, list[Slice]] = {}
    for item in state.slices.values():
        places.setdefault(item.stage or str(item.state), []).append(item)
    return {place: _listed(items) for place, items in places.items()}
