"""Briefs in the shapes that people and their tools write."""

import pytest

from fsm.errors import InputError
from fsm.inputs.brief import parse_brief


def read(*lines):
    return parse_brief("\n".join(["# Export", "", *lines]), "BRIEF.md")


@pytest.mark.parametrize(
    "heading",
    [
        "## 4. Acceptance Criteria",
        "## ✅ Definition of Done (DoD)",
        "## Success Criteria *(mandatory)*",
        "### :dart: Done when:",
        "ACCEPTANCE\n----------",
        "**Acceptance criteria**",
        "Acceptance criteria:",
        "Acceptance Criteria",
        "<h2>Acceptance</h2>\n",
        "## Functional Requirements",
    ],
)
def test_peoples_own_headings(heading):
    assert read(heading, "- [ ] Rows.", "- [x] A header.").acceptance == ("Rows.", "A header.")


@pytest.mark.parametrize(
    "text, statements",
    [
        ("AC-1: Rows.\nAC-2: A header,\nin English.", ("AC-1: Rows.", "AC-2: A header, in English.")),
        ("• Rows.\n• A header.", ("Rows.", "A header.")),
        ("### CSV\n- **B7** Rows.\n- B2. A header.", ("B7: CSV: Rows.", "B2: CSV: A header.")),
        ("| ID | Rule |\n|---|---|\n| 1 | Rows |\n| 2 | `a|b` |", ("ID: 1; Rule: Rows", "ID: 2; Rule: `a|b`")),
        (
            "- Given orders\n- When I export\n- Then rows\n- And a header\n- Given none\n- Then no rows",
            ("Given orders When I export Then rows And a header", "Given none Then no rows"),
        ),
        ("- When empty, it says so.\n- When full, it pages.", ("When empty, it says so.", "When full, it pages.")),
        ("- Scope: is a column.\n- Risks:\n  - are listed", ("Scope: is a column.", "Risks: are listed")),
    ],
)
def test_each_statement_is_one(text, statements):
    assert read("## Acceptance", text).acceptance == statements


@pytest.mark.parametrize(
    "text, scope",
    [
        ("### Not in this release\n- Excel.", "Not in this release: Excel."),
        ("\n**Nice to have**\n- Excel.", "Nice to have: Excel."),
        ("- Out of scope: Excel.", "Out of scope: Excel."),
        ("- ~~Excel.~~ (dropped)", "No longer wanted: ~~Excel.~~ (dropped)"),
        ("## 5. Non-Goals (Out of Scope)\n- Excel.", "5. Non-Goals (Out of Scope): Excel."),
        ("## Future work\n### Excel\n#### Acceptance criteria\n- It opens.", "Future work: Excel: It opens."),
    ],
)
def test_what_is_not_wanted_is_no_acceptance_statement(text, scope):
    brief = read("## Acceptance", "- Rows.", text)
    assert (brief.acceptance, brief.scope) == (("Rows.",), (scope,))


@pytest.mark.parametrize(
    "heading", ["#### Acceptance Criteria", "**Acceptance Criteria:**", "**Acceptance Scenarios**:"]
)
def test_each_storys_criteria_name_their_story(heading):
    brief = read(
        *("## User stories", "### US-1: Orders", "**Description:** As a clerk.", heading, "- Typecheck passes.", ""),
        *("### US-2: Refunds", "As a manager.", heading, "1. Typecheck passes.", "## Requirements", "- FR-1: UTF-8."),
    )
    assert brief.acceptance == ("US-1: Orders: Typecheck passes.", "US-2: Refunds: Typecheck passes.")
    assert all(words in brief.mission for words in ("As a clerk.", "As a manager.", "FR-1: UTF-8."))


def test_a_brief_of_labelled_lines():
    brief = parse_brief("Goal: Export orders.\nDone when: it prints rows.\nConstraints: no new package.\n", "brief.txt")
    assert (brief.mission, brief.acceptance) == ("Goal: Export orders.", ("it prints rows.",))
    assert brief.constraints == ("no new package.",)


def test_what_follows_a_list_of_criteria_is_not_one():
    brief = read("**Acceptance:**", "- Rows.", "", "Ask Ann if in doubt.", "## Risks & Mitigations", "- Slow.")
    assert (brief.acceptance, brief.risks) == (("Rows.",), ("Risks & Mitigations: Slow.",))
    assert brief.mission.endswith("Ask Ann if in doubt.")


def test_a_brief_with_no_statement_that_is_wanted_is_refused():
    with pytest.raises(InputError, match="under `## Acceptance`"):
        read("## Ideas", "- Rows.", "## Later", "### Acceptance", "- Excel.")
