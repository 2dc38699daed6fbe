import pytest

from fsm.errors import InputError
from fsm.imports import parse_plan, read_plan
from tests.imports.common import SAMPLES, by_id, markdown, needs, noted, sample


def origins(plan):
    return {task.origin for task in plan.tasks}


def test_spec_kit_runs_in_order_with_parallel_groups_and_stated_blockers():
    assert needs(read_plan(SAMPLES["spec-kit"])) == {
        "t001": set(),
        "t002": {"t001"},
        "t003": {"t001"},
        "t004": {"t002", "t003"},
        "t005": {"t002", "t004"},
        "t006": {"t002", "t003", "t005"},
    }


def test_spec_kit_keeps_text_and_names_what_it_leaves_out():
    plan = read_plan(SAMPLES["spec-kit"])
    assert [task.status for task in plan.tasks] == ["done"] + ["open"] * 5
    model = by_id(plan)["t005"]
    assert (model.title, model.criteria) == ("Write the Loan model", ("Refuses a second loan of one copy",))
    assert all(text in model.spec for text in ("Keep dates in UTC", "US1", "Borrow a book"))
    assert "A place for the code" in by_id(plan)["t002"].spec
    assert noted(plan, "T006", "T099")
    assert noted(plan, "Every contract has a test")
    assert noted(plan, "An example, not a task")


def test_spec_kit_tasks_may_be_headings():
    plan = markdown(
        "## T001-T003 Setup",
        "### TASK-001: Build",
        "- [x] It compiles",
        "### - [ ] T002 [P] Ship",
        "**Depends on**: T003",
        "### T003 Sign ✅",
    )
    assert [(task.id, task.title, task.status) for task in plan.tasks] == [
        ("task-001", "Build", "done"),
        ("t002", "Ship", "open"),
        ("t003", "Sign ✅", "done"),
    ]
    assert plan.tasks[0].criteria == ("It compiles",)
    assert "t003" in plan.tasks[1].needs


def test_a_stated_blocker_wins_over_the_order_of_the_file():
    plan = markdown("- [ ] T001 A (depends on T002)", "- [ ] T002 B")
    assert needs(plan) == {"t001": {"t002"}, "t002": set()}
    assert noted(plan, "T002", "cycle")


def test_a_task_finished_out_of_turn_does_not_release_the_next():
    assert "t001" in needs(markdown("- [ ] T001 A", "- [x] T002 B", "- [ ] T003 C"))["t003"]


def test_nested_spec_kit_tasks_are_parts_of_their_parent():
    plan = markdown("- [ ] T001 A", "- [ ] T002 B", "  - [ ] T002a C")
    assert needs(plan) == {"t001": set(), "t002": {"t001", "t002a"}, "t002a": {"t001"}}


def test_large_parallel_groups_keep_their_order_in_few_edges():
    first, second = range(1, 201), range(201, 401)
    plan = markdown(*(f"- [ ] T{n} [P] A" for n in first), "## Next", *(f"- [ ] T{n} [P] B" for n in second))
    edges = needs(plan)
    assert edges["t201"] == {f"t{n}" for n in first}
    assert all(edges[f"t{n}"] == {"t201"} for n in second[1:])
    assert noted(plan, "T201", "199 others")


def test_spec_kit_origins_follow_the_feature():
    text = sample("spec-kit")
    loans = origins(parse_plan(text, "/home/a/repo/specs/003-loans/tasks.md"))
    assert loans == origins(parse_plan(text.replace("[ ]", "[x]"), "specs/003-loans/tasks.md"))
    assert loans == origins(parse_plan(text, "copy.md"))
    assert loans.isdisjoint(origins(parse_plan(text, "specs/004-fines/tasks.md")))


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["- [ ] T001 A", "- [ ] t001 B"], "t001 is used twice, at line 1 and at line 2"),
        (["- [ ] T001 A (depends on T002)", "- [ ] T002 B (depends on T001)"], "T001 needs T002"),
        (["Just prose."], "holds no tasks"),
        ([f"{'  ' * depth}- [ ] Step" for depth in range(17)], "line 17: is nested deeper"),
        (["- [ ] Step"] * 10_001, "limit of 10,000 tasks"),
        (["x" * 2_000_001], "limit of 2,000,000 characters"),
        ([f"- [ ] T{n} (depends on T1-T{n - 1})" for n in range(1, 500)], "100,000 dependencies"),
    ],
    ids=["duplicate", "cycle", "empty", "deep", "many", "long", "edges"],
)
def test_refusals_name_the_file_and_the_cause(lines, message):
    with pytest.raises(InputError, match=f"^tasks.md: .*{message}"):
        markdown(*lines)


def test_checklist():
    plan = read_plan(SAMPLES["checklist"])
    assert [(task.id, task.status, task.needs) for task in plan.tasks] == [
        ("pick-a-name", "done", ()),
        ("write-the-cafe-importer", "open", ("read-the-file", "write-tests")),
        ("read-the-file", "done", ()),
        ("write-tests", "open", ()),
        ("support-fax", "cancelled", ()),
        ("write-tests-2", "open", ()),
        ("draw-the-icon", "open", ()),
    ]
    assert "Runs on the small machine." in plan.tasks[0].spec
    assert noted(plan, "line 18", "[-]")


def test_checklist_origins_survive_ticking_reordering_and_additions():
    before = markdown("## API", "- [ ] Test", "## UI", "- [ ] Test", "## To do", "- [ ] Ship it")
    after = markdown("## Done", "- [x] **Ship it.**", "## UI ✅", "* [ ] New", "* [X] Test", "## API", "- [ ] Test")
    assert [task.origin for task in before.tasks] == [after.tasks[n].origin for n in (3, 2, 0)]
    assert len(origins(after)) == 4


def test_checklist_origins_move_with_the_repository_and_differ_by_folder(tmp_path):
    def origins_at(repository, folder):
        (tmp_path / repository / ".git").mkdir(parents=True, exist_ok=True)
        path = tmp_path / repository / folder / "TODO.md"
        path.parent.mkdir()
        path.write_text("- [ ] Test")
        return origins(read_plan(path))

    assert origins_at("here", "api") == origins_at("there", "api") != origins_at("here", "ui")


def test_items_that_merely_look_like_ids_leave_it_a_checklist():
    plan = markdown("- [ ] T1000 needs oil", "- [ ] task13_a.md", "- [ ] task13_b.md", "- [x](a-link.md)")
    assert (plan.format, len(plan.tasks)) == ("checklist", 3)


def test_a_checkbox_that_is_no_list_item_is_named():
    plan = markdown("- [ ] One", "-[ ] Two", "", "<details>", "- [ ] Three", "</details>", "", "> - [ ] Four")
    assert noted(plan, "line 2", "Two")
    assert noted(plan, "line 5", "Three")
    assert noted(plan, "line 8", "Four")


def test_a_title_is_the_first_paragraph_of_its_item():
    (task,) = markdown("- [ ] Wrap a long", "  Title", "  > Mind the gap").tasks
    assert (task.title, task.spec) == ("Wrap a long Title", "> Mind the gap")


def test_trailing_and_no_break_spaces_change_nothing():
    text = sample("spec-kit")
    assert parse_plan(text.replace("\n", "  \n").replace(" ", "\xa0"), "a.md") == parse_plan(text, "a.md")


@pytest.mark.parametrize(
    ("rule", "edges", "is_noted"),
    [
        ("T002 depends on T001, T003 depends on T002", "21 32", False),
        ("T002 depends on T001 and T003 depends on T002; T004 depends on T001, T003", "21 32 41 43", False),
        ("T001 blocks T002 blocks T003", "21 32", False),
        ("**T001** blocks T002, T003 (the page) blocks T004", "21 43", False),
        ("T002 depends on T001, T003 and T004 depend on T002", "21 32 42", False),
        ("T002 depends on T001, T003 must wait for T002", "21 32", False),
        ("T002 depends on T001, T003, T004 depend on T002", "21", True),
        ("T004 depends on T001, T002 and T003 being complete", "41 42 43", False),
    ],
)
def test_a_line_with_several_rules_reverses_none(rule, edges, is_noted):
    plan = markdown(*(f"- [ ] T00{n} [P] Step" for n in range(1, 5)), "## Dependencies", f"- {rule}")
    assert [task.id[-1] + need[-1] for task in plan.tasks for need in task.needs] == edges.split()
    assert noted(plan, "Only partly understood") == is_noted


def test_a_second_rule_in_a_task_is_not_its_blocker():
    plan = markdown("- [ ] T001 [P] A", "- [ ] T002 [P] B (depends on T001, T003 depends on it)", "- [ ] T003 [P] C")
    assert needs(plan)["t002"] == {"t001"}
