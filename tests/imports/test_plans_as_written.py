"""Dependencies in the words that people and their tools use. Each is read as it is meant, or named in a note."""

import pytest

from tests.imports.common import markdown, needs, noted

UNREAD = "Only partly understood"


def edges(plan):
    """As "21" where the second task waits for the first."""
    place = {task.id: str(number) for number, task in enumerate(plan.tasks, 1)}
    return " ".join(sorted(place[task.id] + place[need] for task in plan.tasks for need in task.needs))


@pytest.mark.parametrize(
    "text, expected, is_noted",
    [
        ("- Tests (T001-T002) before implementation (T003)", "31 32", False),
        ("- The page (T004) depends on the query (T002) and the table (T001)", "41 42", False),
        ("- **T001** (the table) blocks **T003** (the page)", "31", False),
        ("1. T003 requires T001\n2. T004 is blocked by T2", "31 42", False),
        ("T002 must be completed before T001.", "12", False),
        ("* `T003`: depends on `T001`\n* T004 (after T003)", "31 43", False),
        ("- T001 → T002 -> T004 (the page)", "21 42", False),
        ("```\nT001 → T002|T003 (parallel) → T004\n```", "21 31 42 43", False),
        (
            "| Task | Depends on | Blocks |\n|---|---|---|\n| T001 | none | T004 |\n| T003 | T001, T002 | - |",
            "31 32 41",
            False,
        ),
        ("- T001 → T002, T003 → T004", "21 43", True),
        ("- T003 → T001", "", True),
        ("- T003 does not depend on T001", "", True),
        ("- T003 can start before T001", "", True),
        ("- T003 depends on the design review", "", True),
        ("- T001 and T002 can run in parallel", "", False),
    ],
)
def test_a_section_of_dependencies(text, expected, is_noted):
    plan = markdown(*(f"- [ ] T00{n} [P] Step" for n in range(1, 5)), "## Dependencies", text)
    assert (edges(plan), noted(plan, UNREAD)) == (expected, is_noted)


@pytest.mark.parametrize(
    "text, expected, is_noted",
    [
        (" (after T001)", "21", False),
        (" (needs T001, blocks T003)", "21 32", False),
        ("\n  - _Depends on: T001_", "21", False),
        ("\n  - **Prerequisites**: [T001], [T003]", "21 23", False),
        ("\n  - Depends on:\n    - T001\n    - T003\n  - Files: a.py", "21 23", False),
        ("\n  - Dependencies: None", "", False),
        (", which no longer depends on T001", "", False),
        (" (doesn't depend on T001)", "", False),
        ("\n  Mind that T003 requires T001.", "31", False),
        (" (depends on T001 and the vendor's key)", "21", True),
        (" (blocked by legal)", "", True),
        (" with its dependencies: clap, serde", "", False),
    ],
)
def test_in_a_task(text, expected, is_noted):
    plan = markdown("- [ ] T001 [P] A", f"- [ ] T002 [P] B{text}", "- [ ] T003 [P] C")
    assert (edges(plan), noted(plan, UNREAD)) == (expected, is_noted)


@pytest.mark.parametrize(
    "text, expected, is_noted",
    [
        (
            "- [ ] **DB-1** Table\n- [ ] **API-2**: Query (depends on DB-1)\n- [ ] UI-3: Page, after API-2",
            "21 32",
            False,
        ),
        ("- [ ] 1.1 Table\n- [ ] 1.2 Query\n- [ ] 2.1 Page\n  - _Depends on: 1.1, 1.2_", "31 32", False),
        ("1. [ ] Table\n2. [ ] Query (needs #1)\n3. [ ] Page (blocked by tasks 1-2)", "21 31 32", False),
        ("## A\n1. [ ] Table\n2. [ ] Query\n## B\n1. [ ] Form\n2. [ ] Page (after 1)", "43", False),
        ('- [ ] Add the table\n- [ ] Query\n- [ ] Page (depends on: "Add the table", query)', "31 32", False),
        ("## Phase 1: Data\n- [ ] Table\n- [ ] Query\n## Phase 2\n**Depends on:** Phase 1\n- [ ] Page", "31 32", False),
        ("### Task 1: Data\n- [ ] Step 1: Table\n### Task 2: UI (after Task 1)\n- [ ] Step 1: Page", "21", False),
        ("- [ ] A1: Table\n- [ ] A2: Query\n## Order\n- A2 depends on A1", "21", False),
        ("1. [ ] Table\n2. [ ] Retry after 1\n3. [ ] Merging requires 2 reviews", "", False),
        ("1. [ ] Table\n2. [ ] Query (depends on 1, 9)", "21", True),
        ("- [ ] Table\n- [ ] Query (depends on T1)", "", True),
    ],
)
def test_a_checklist_with_names_of_its_own(text, expected, is_noted):
    plan = markdown(text)
    assert (plan.format, edges(plan), noted(plan, UNREAD)) == ("checklist", expected, is_noted)


def test_a_checklists_own_ids_are_the_slices():
    plan = markdown("- [ ] AUTH-1 Log in", "- [ ] AUTH-2 Log out (depends on auth-1)", "- [ ] S3 bucket")
    assert needs(plan) == {"auth-1": set(), "auth-2": {"auth-1"}, "s3-bucket": set()}


def test_what_was_given_up_is_not_imported_as_work():
    plan = markdown("- [ ] ~~Fax~~ (nobody asked)", "- [ ] ~~Post~~ Mail it", "## Won't do", "- [ ] Telex")
    assert [task.status for task in plan.tasks] == ["cancelled", "open", "cancelled"] and noted(plan, "Won't do")
    assert [task.status for task in markdown("- [ ] T001 ~~Fax~~", "- [ ] T002 Mail").tasks] == ["cancelled", "open"]


def test_a_task_that_lacks_its_checkbox_is_named():
    assert noted(markdown("## Phase 1", "- [ ] T001 A", "- T002 B"), "T002", "no checkbox")
