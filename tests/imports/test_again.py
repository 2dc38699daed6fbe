"""Importing a plan a second time, in every format."""

import json
import random

import pytest

import fsm
from fsm.imports import read_plan
from fsm.protocol.operations import Add
from tests.imports.common import SAMPLES
from tests.support import mission, refusal, task, write_policy

TABLE, PAGE, LOGIN = "Add the table", "Add the page", "Require a login"


def spec_kit(tasks):
    lines = [f"- [{'x' if done else ' '}] T{n:03} {title}\n\n  {about}" for n, title, about, done in tasks]
    return "specs/001-loans/tasks.md", "\n".join(["# Tasks", "", *lines])


def task_master(tasks):
    rows = [
        {"id": n, "title": title, "description": about, "status": "done" if done else "pending"}
        for n, title, about, done in tasks
    ]
    return "tasks.json", json.dumps({"tasks": rows})


def ralph(tasks):
    rows = [{"id": f"US-{n}", "title": title, "description": about, "passes": done} for n, title, about, done in tasks]
    return "prd.json", json.dumps({"branchName": "loans", "userStories": rows})


def nameless_ralph(tasks):
    name, text = ralph(tasks)
    return name, json.dumps(json.loads(text)["userStories"])


def beads(tasks):
    rows = [
        {"id": f"bd-{n}", "title": title, "description": about, "status": "closed" if done else "open"}
        for n, title, about, done in tasks
    ]
    return "issues.jsonl", "\n".join(map(json.dumps, rows))


def checklist(tasks):
    return "TODO.md", "\n".join(f"- [{'x' if done else ' '}] {title}\n\n  {about}" for _, title, about, done in tasks)


NUMBERED = (spec_kit, task_master, ralph, beads)
every_format = pytest.mark.parametrize("form", [*NUMBERED, nameless_ralph, checklist])


@pytest.fixture
def flow(project):
    return fsm.Workflow.open(project)


def bring(flow, form, *titles, about=None, done=(), **options):
    name, text = form([(n, title, (about or {}).get(title, ""), title in done) for n, title in enumerate(titles, 1)])
    (flow.root / name).parent.mkdir(parents=True, exist_ok=True)
    (flow.root / name).write_text(text)
    return flow.plan.import_file(flow.root / name, **options)


def titles(flow):
    return [item.task.title for item in flow.plan.values()]


def named(result, kind):
    return {change.slice: change for change in result.changes if change.kind == kind}


@every_format
def test_renumbering_drops_nothing_and_makes_no_twin(flow, form):
    table, page = bring(flow, form, TABLE, PAGE).added
    flow.plan.edit(page, surfaces=["page.py"])
    result = bring(flow, form, TABLE, LOGIN, PAGE)
    assert titles(flow) == [TABLE, PAGE, LOGIN] and result.known == (table, page)
    assert flow.plan[page].task.surfaces == ("page.py",)
    assert (page in named(result, "renumbered")) == (form is not checklist)
    if form is spec_kit:
        assert flow.plan[page].task.needs == result.added
    step = flow.status().step
    assert bring(flow, form, TABLE, LOGIN, PAGE).changes == () and flow.status().step == step


@every_format
def test_any_series_of_regenerated_plans_holds_each_task_once(flow, form):
    chance, seen = random.Random(7), set()
    pool = [f"{verb} the {noun}" for verb in ("Add", "Cache") for noun in ("table", "page", "query", "index")]
    for _ in range(12):
        wanted, before = chance.sample(pool, chance.randint(1, 6)), set(titles(flow))
        result = bring(flow, form, *wanted)
        assert len(set(titles(flow))) == len(flow.plan) and set(wanted) <= set(titles(flow))
        told = " ".join(change.detail for change in result.changes)
        assert all(title in told for title in before - set(wanted))
        seen |= {change.kind for change in result.changes}
    assert "missing" in seen


@every_format
def test_an_old_id_on_other_work_never_hides_behind_a_finished_slice(flow, form):
    _, page = bring(flow, form, TABLE, PAGE, done=[PAGE]).added
    result = bring(flow, form, TABLE, "Add the query")
    assert [(flow.plan[id].task.title, flow.plan[id].state) for id in result.added] == [("Add the query", "scope")]
    assert PAGE in named(result, "missing")[page].detail


@every_format
def test_a_task_that_was_reworded_and_renumbered_is_the_same(flow, form):
    _, page = bring(flow, form, TABLE, PAGE).added
    result = bring(flow, form, LOGIN, TABLE, "Create the loans page")
    assert titles(flow) == [TABLE, "Create the loans page", LOGIN] and PAGE in named(result, "updated")[page].detail


def test_tasks_with_one_title_are_told_apart_by_their_text(flow):
    def tests_for(*things):
        rows = [(n, "Write tests", f"Of the {thing}.", False) for n, thing in enumerate(things, 1)]
        return bring(flow, lambda _: task_master(rows))

    old = tests_for("table", "page").added
    result = tests_for("login", "table", "page")
    assert result.known == old and "login" in flow.plan[result.added[0]].task.spec


@every_format
def test_what_an_import_changes_needs_a_new_release_and_the_rest_keeps_its_own(flow, form):
    table, page = bring(flow, form, TABLE, PAGE).added
    flow.plan.release(table, page)
    result = bring(flow, form, TABLE, PAGE, about={PAGE: "With paging."})
    assert [item.state for item in flow.plan.values()] == ["todo", "scope"]
    assert "With paging." in flow.plan[page].task.spec and list(named(result, "withdrawn")) == [page]


@every_format
def test_a_field_changed_on_both_sides_is_named_until_someone_chooses(flow, form):
    (page,) = bring(flow, form, PAGE).added
    flow.plan.edit(page, spec="Mine.")
    assert bring(flow, form, PAGE).changes == ()
    for _ in range(2):
        assert named(bring(flow, form, PAGE, about={PAGE: "Theirs."}), "conflict")[page].fields == ("spec",)
        assert flow.plan[page].task.spec == "Mine."
    bring(flow, form, PAGE, about={PAGE: "Theirs."}, force=True)
    assert "Theirs." in flow.plan[page].task.spec


@every_format
def test_ticking_a_task_finishes_its_slice(flow, form):
    flow.plan.release(*bring(flow, form, TABLE, PAGE).added)
    bring(flow, form, TABLE, PAGE, done=[TABLE])
    assert [item.state for item in flow.plan.values()] == ["done", "todo"]


def test_a_slice_in_flight_is_left_alone_and_gets_the_change_once_it_is_back(project, flow):
    write_policy(project)
    (id,) = bring(flow, beads, PAGE).added
    flow.plan.edit(id, **{name: value for name, value in task("a").terms().items() if name != "title"})
    flow.plan.release(id)
    flow.wake()
    flow.claim()
    result = bring(flow, beads, "Add the loans page", force=True)
    assert named(result, "left-alone")[id].fields == ("title",) and titles(flow) == [PAGE]
    assert flow.plan[id].state == "in_progress"
    flow.park()
    bring(flow, beads, "Add the loans page")
    assert titles(flow) == ["Add the loans page"]


def test_an_edge_made_here_outlives_the_files_new_edges(flow):
    _, page = bring(flow, spec_kit, TABLE, PAGE).added
    flow.plan.add(task("mine"))
    flow.plan.link(page, "mine")
    (login,) = bring(flow, spec_kit, TABLE, LOGIN, PAGE).added
    assert set(flow.plan[page].task.needs) == {"mine", login}


def test_a_moved_file_is_the_same_plan_and_a_second_file_is_not(project, flow):
    bring(flow, checklist, TABLE, PAGE)
    text = (flow.root / "TODO.md").read_text()
    project.write({"TODO.md": None, "docs/TODO.md": text, "other.md": text})
    assert flow.plan.import_file(flow.root / "docs/TODO.md").added == ()
    assert len(flow.plan.import_file(flow.root / "other.md").added) == 2


@pytest.mark.parametrize("form", [task_master, beads, nameless_ralph])
def test_another_files_tasks_do_not_replace_this_ones(flow, form):
    bring(flow, form, TABLE)
    bring(flow, lambda tasks: (f"api/{form(tasks)[0]}", form(tasks)[1]), LOGIN)
    assert titles(flow) == [TABLE, LOGIN]


@every_format
def test_slices_from_a_store_that_kept_only_origins_are_found_again(project, flow, form):
    name, text = form([(1, TABLE, "", False), (2, PAGE, "", False)])
    project.write({name: text})
    old = read_plan(flow.root / name).tasks
    flow.controller.edit_plan(*(Add(fsm.Task(id=it.id, title=it.title, spec=it.spec), origin=it.origin) for it in old))
    bring(flow, form, TABLE, LOGIN, PAGE)
    assert titles(flow) == [TABLE, PAGE, LOGIN]


@pytest.mark.parametrize("format", SAMPLES)
def test_a_teammate_who_imports_both_the_export_and_its_source_gets_no_twins(project, flow, format, tmp_path):
    flow.plan.import_file(SAMPLES[format])
    flow.plan.export(tmp_path / "plan")
    for first, second in ((tmp_path / "plan", SAMPLES[format]), (SAMPLES[format], tmp_path / "plan")):
        other = fsm.Workflow.open(type(project).create(tmp_path / f"clone-{first.name}"))
        other.plan.import_file(first)
        result = other.plan.import_file(second)
        assert (result.added, result.changes) == ((), ()) and titles(other) == titles(flow)


def test_a_missions_regrounder_cannot_release_what_a_person_has_not(project):
    flow = mission(project)
    (id,) = bring(flow, beads, PAGE).added
    turn, report = flow.claim(), {"version": 1, "summary": "Planned.", "release": [id]}
    assert "only_a_person_may_release" in turn.prompt
    assert refusal(flow.submit, turn, report).codes == ("release-is-a-persons",)
    flow.plan.release(id)
    flow.plan.withdraw(id)
    flow.submit(flow.claim(), report)
    assert flow.plan[id].state == "todo"


def test_the_command_gives_an_account(project, flow):
    flow.plan.release(*bring(flow, spec_kit, TABLE, PAGE, "Old idea").added)
    project.write(dict([spec_kit([(1, TABLE, "", False), (2, LOGIN, "", False), (4, PAGE, "", False)])]))
    said = " ".join(project.fsm("plan", "import", "specs/001-loans/tasks.md").stdout.split())
    for part in (LOGIN, "Updated: t002 needs", "again: t002", "t002 is t004 in the file", 't003 "Old idea" (todo)'):
        assert part in said
    assert said.endswith("Added 1 slice from spec-kit. Of 2 known, 1 updated.")
