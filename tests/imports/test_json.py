import json

import pytest

from fsm.errors import InputError
from fsm.imports import parse_plan, read_plan
from tests.imports.common import SAMPLES, beads, by_id, issue, needs, noted, sample, task_master


def test_task_master_edges_cross_tags_subtasks_and_kinds_of_id():
    plan = read_plan(SAMPLES["task-master"])
    assert list(needs(plan).items()) == [
        ("task-1", set()),
        ("task-2", {"task-1", "task-2.1", "task-2.2"}),
        ("task-2.1", {"task-1"}),
        ("task-2.2", {"task-2.1", "task-3.1"}),
        ("task-2.3", set()),
        ("task-3", {"task-3.1"}),
        ("task-3.1", set()),
        ("delivery-1", set()),
    ]
    assert noted(plan, "task 2", "77")
    assert noted(plan, "metadata")


def test_task_master_fields():
    tasks = by_id(read_plan(SAMPLES["task-master"]))
    assert [tasks[id].priority for id in ("task-1", "task-2", "task-2.1", "task-3")] == [1, -1, -1, 0]
    assert [tasks[id].status for id in ("task-1", "task-2.3", "task-3")] == ["open", "cancelled", "done"]
    assert all(text in tasks["task-2"].spec for text in ("at the table", "No login.", "Order a tea."))
    assert "in-progress" in tasks["task-1"].spec
    assert "complexity: 4" in tasks["delivery-1"].spec
    assert tasks["task-1"].origin != tasks["delivery-1"].origin


def test_a_legacy_file_has_the_origins_of_the_master_tag():
    legacy = task_master({"id": "1", "title": "Renamed"})
    assert legacy.tasks[0].origin == read_plan(SAMPLES["task-master"]).tasks[0].origin


def test_a_subtask_with_no_such_sibling_means_the_task_but_never_its_parent_or_itself():
    plan = task_master({"id": 7}, {"id": 8, "subtasks": [{"id": 8.1, "dependencies": [7, 8, 1]}]})
    assert needs(plan) == {"task-7": set(), "task-8": {"task-8.1"}, "task-8.1": {"task-7"}}
    assert noted(plan, "no sibling 7") and noted(plan, "own parent") and noted(plan, "itself")


def test_ralph_runs_in_priority_order():
    plan = read_plan(SAMPLES["ralph"])
    assert [(task.id, task.status, task.priority, task.needs) for task in plan.tasks] == [
        ("us-001", "done", 0, ()),
        ("us-002", "open", -2, ("us-003",)),
        ("us-003", "open", -1, ("us-001",)),
    ]
    assert plan.tasks[2].criteria == ("Stars are shown", "Typecheck passes")
    assert "Ties go by title." in plan.tasks[1].spec and "Readers rate books" in plan.tasks[1].spec


def test_ralph_origins_differ_by_branch_or_else_by_title():
    def origin(text):
        return parse_plan(text, "prd.json").tasks[0].origin

    assert origin(sample("ralph")) != origin(sample("ralph").replace("ralph/ratings", "ralph/tags"))
    bare = '[{"id": 1, "title": "Rate", "passes": false}]'
    assert origin(bare.replace("false", "true")) == origin(bare) != origin(bare.replace("Rate", "Tag"))


def test_ralph_dependencies_replace_the_inferred_order():
    stories = [{"id": n, "priority": n, "passes": False, "dependsOn": [1] * (n == 3)} for n in (1, 2, 3)]
    plan = parse_plan(json.dumps({"stories": stories}), "prd.json")
    assert needs(plan) == {"story-1": set(), "story-2": set(), "story-3": {"story-1"}}


def test_beads():
    plan = read_plan(SAMPLES["beads"])
    assert [(task.id, task.status, task.priority, task.needs) for task in plan.tasks] == [
        ("sh-a1", "open", 2, ()),
        ("sh-e2", "open", 0, ("sh-a1", "sh-e2.1")),
        ("sh-e2.1", "open", -2, ("sh-a1",)),
        ("sh-c3", "done", 0, ()),
    ]
    index = plan.tasks[2]
    assert index.criteria == ("Finds by prefix", "Ignores case")
    assert all(text in index.spec for text in ("parent: sh-e2", "discovered-from: sh-c3", "backend", "trigrams"))
    assert noted(plan, "sh-d4", "tombstone") and noted(plan, "sh-e2.1", "sh-d4") and noted(plan, "memory")


def test_keywords_and_numbers_may_be_spelled_loosely():
    (task,) = beads(issue("a", Status="Closed.", priority=1.0)).tasks
    assert (task.status, task.priority) == ("done", 1)


def test_parent_links_never_make_a_cycle():
    plan = beads(issue("epic"), issue("part", ("parent-child", "epic"), ("blocks", "epic")))
    assert needs(plan) == {"epic": set(), "part": {"epic"}}
    ring = beads(issue("a", ("parent-child", "b")), issue("b", ("parent-child", "a")))
    assert sum(len(task.needs) for task in ring.tasks) == 1


def test_a_chain_may_be_as_long_as_the_plan():
    plan = beads(*(issue(f"i{n}", ("blocks", f"i{n + 1}")) for n in range(3_000)))
    assert sum(len(task.needs) for task in plan.tasks) == 2_999


def test_what_is_too_long_is_moved_or_cut_with_a_note():
    criteria = [f"Rule {n}" for n in range(51)]
    plan = beads(issue("a", title="word " * 60 + "end", acceptance_criteria=criteria, notes="n" * 30_000))
    (task,) = plan.tasks
    assert (len(task.title), len(task.criteria), len(task.spec)) == (200, 50, 20_000)
    assert "word end" in task.spec and "Rule 50" in task.spec
    assert noted(plan, "title cut") and noted(plan, "criteria moved") and noted(plan, "spec cut")


def test_a_title_is_one_printable_line():
    plan = beads(issue("a", title="<b>Red</b>\x1b[31m\nSigned-off-by:\u2028x\ud800"))
    assert plan.tasks[0].title == "<b>Red</b>\ufffd[31m Signed-off-by: x\ufffd"
    assert noted(plan, "control characters")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"tasks": [{"id": 1}, {"id": "1"}]}', r"task 1 is used twice, at tasks\[0\] and at tasks\[1\]"),
        (
            '{"tasks": [{"id": 1, "dependencies": [2]}, {"id": 2, "dependencies": [1]}]}',
            "task 1 needs task 2",
        ),
        ('{"tasks": [{"title": "A"}]}', r"tasks\[0\].id: needs an id"),
        ('{"a": {"tasks": [{"id": 1, "subtasks": 3}]}}', r"a.tasks\[0\].subtasks: must be a list"),
        (
            '{"userStories": [{"id": 1, "passes": "maybe"}]}',
            r"userStories\[0\].passes: must be true or false",
        ),
        ('{"id": "a", "title": "A"}\n\n<<<<<<< HEAD', "not valid JSON at line 3"),
        ('{"id": "a", "title": "A"}\n{"id": "a", "title": "B"}', "at line 1 and at line 2"),
        ('{"name": "a-package"}', "--format"),
        ('[{"id": "a", "title": "A", "status": "closed"}]', "--format"),
        ('{"tasks": [', "not valid JSON at line 1"),
    ],
)
def test_refusals_name_the_file_and_the_place(text, message):
    with pytest.raises(InputError, match=f"^plan: .*{message}"):
        parse_plan(text, "plan")
