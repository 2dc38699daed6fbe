"""A brief's heading does not run into its first paragraph."""

from types import SimpleNamespace

import fsm
from fsm.cli.output import status_text
from fsm.inputs.brief import parse_brief
from fsm.workflow.summary.sections import brief


def test_the_heading_stands_alone(project):
    text = "# Add paging\n\nLists are long.\n\n## Acceptance\n\n- A page has ten rows.\n"
    flow = fsm.Workflow.start(project, parse_brief(text, "brief.md"))
    assert status_text(flow.status()).splitlines()[0].split() == ["Mission", "Add", "paging"]
    assert list(brief(SimpleNamespace(runs=[flow.state.run])))[:4] == ["Add paging", "", "Lists are long.", ""]
