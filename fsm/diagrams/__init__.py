"""Pictures of both lifecycles, drawn from their tables. The same tables always give the same bytes."""

from fsm.diagrams.chart import slice_chart, workflow_chart
from fsm.diagrams.mermaid import as_mermaid
from fsm.diagrams.svg import as_svg
from fsm.protocol.machines import Machines


def overview(machines: Machines) -> str:
    """Both lifecycles in one SVG: states and events, without conditions and guards."""
    return as_svg(workflow_chart(machines).outline(), slice_chart(machines).outline())


def drawings(machines: Machines) -> dict[str, str]:
    """Every drawing, by file name."""
    files = {"overview.svg": overview(machines)}
    for chart in (workflow_chart(machines), slice_chart(machines)):
        files |= {f"{chart.name}.svg": as_svg(chart), f"{chart.name}.mmd": as_mermaid(chart)}
    return files
