"""`fsm.diagram`: which pictures a view has, and the formats."""

from pathlib import Path
from typing import Literal, get_args

from fsm.diagrams.chart import run_chart, slice_chart
from fsm.diagrams.dot import as_dot
from fsm.diagrams.live import run_marks, slice_marks
from fsm.diagrams.mermaid import as_mermaid
from fsm.diagrams.overview import overview
from fsm.diagrams.picture import Picture, in_full
from fsm.diagrams.svg import as_svg
from fsm.errors import InputError
from fsm.extensions.rules import machines_of
from fsm.protocol.machines import Machines
from fsm.protocol.records import State
from fsm.store.location import Repo
from fsm.workflow.facade import Workflow

View = Literal["overview", "workflow", "slice"]
Format = Literal["mermaid", "dot", "svg"]
VIEWS: tuple[View, ...] = get_args(View)
WRITERS = {"mermaid": as_mermaid, "dot": as_dot, "svg": as_svg}


def _read(source: Repo | Workflow | Machines, live: bool) -> tuple[Machines, State | None]:
    if isinstance(source, Machines):
        if live:
            raise InputError("live: needs a repository or a Workflow, since Machines hold no run")
        return source, None
    if isinstance(source, Workflow) or live:
        flow = source if isinstance(source, Workflow) else Workflow.open(source)
        return flow.controller.machines, flow.state if live else None
    folder = Path(source).resolve()
    is_outside = folder.is_dir() and not any((above / ".git").exists() for above in (folder, *folder.parents))
    return Machines() if is_outside else machines_of(source), None


def views_of(source: Repo | Workflow | Machines, *, live: bool = False) -> dict[View, list[Picture]]:
    machines, state = _read(source, live)
    run = run_chart(machines), run_marks(state) if state else {}
    item = slice_chart(machines), slice_marks(state) if state else {}
    return {"overview": overview(run, item), "workflow": [in_full(*run)], "slice": [in_full(*item)]}


def diagram(
    source: Repo | Workflow | Machines = ".", *, view: View = "overview", format: Format = "mermaid", live: bool = False
) -> str:
    """Draw the lifecycles as a statechart, with the guards and stages that `source` adds.

    A path gives those of its working tree, and the standard machines outside a repository. `live` marks where the run
    and its slices are, in the machines that the run applies. The format `svg` needs the `diagrams` extra.
    """
    for name, value, choices in (("view", view, VIEWS), ("format", format, tuple(WRITERS))):
        if value not in choices:
            raise InputError(f"{name}: {value!r} is not one of {', '.join(choices)}")
    return WRITERS[format](views_of(source, live=live)[view])
