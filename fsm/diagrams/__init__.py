"""Pictures of both lifecycles, drawn from their tables. The same tables always give the same bytes."""

from fsm.diagrams.chart import slice_chart, workflow_chart
from fsm.diagrams.mermaid import as_mermaid
from fsm.diagrams.svg import as_svg
from fsm.protocol.machines import Machines


def overview(machines: Machines) -> str:
    """The workflow as a small SVG: states and events, without conditions and guards."""
    return as_svg(workflow_chart(machines).outline())


def drawings(machines: Machines) -> dict[str, str]:
    """Every drawing, by file name."""
    files = {"overview.svg": overview(machines)}
    for name, chart in (("workflow", workflow_chart(machines)), ("slice", slice_chart(machines))):
        files |= {f"{name}.svg": as_svg(chart), f"{name}.mmd": as_mermaid(chart)}
    return files
