import json
import shutil

import pytest

import fsm
from fsm.store.location import locate
from fsm.store.state import Store
from fsm.workflow.views import refresh_views
from tests.support import mission, task, worker


def refresh(project):
    refresh_views(Store(locate(project)), pytest.fail)


def views(project):
    return {path.name: path.read_text() for path in locate(project).current.glob("*.json*")}


def written_anew(project):
    shutil.rmtree(locate(project).current)
    refresh(project)
    return views(project)


def test_views_that_were_kept_up_equal_views_written_anew(project):
    flow, scripted, shown = mission(project, "judges = 2"), worker("a", reject=["a"]), []
    while flow.advance().state != "done":
        turn = flow.claim()
        shown.append((turn.slice, views(project)))
        assert len(shown[-1][1]) == 7 and shown[-1][1] == written_anew(project)
        flow.submit(turn, scripted(turn))
    for id, texts in shown:
        active, state = json.loads(texts["active-slice.json"]), json.loads(texts["state.json"])
        assert (active["contract"]["slice"] if active else "") == state["slice"] == id
    assert any(json.loads(texts["verification-evidence.json"]) for _, texts in shown)
    assert "vote" in shown[-1][1]["stop-check-history.jsonl"] and not locate(project).current.exists()


def test_only_what_changed_or_is_missing_is_written(fsm_project):
    flow, folder = fsm.Workflow.open(fsm_project), locate(fsm_project).current
    flow.plan.add(task("a"))
    refresh(fsm_project)
    for name in ("plan.json", "state.json"):
        (folder / name).write_text("edited")
    (folder / "startup-brief.json").unlink()
    flow.park()
    now = views(fsm_project)
    assert (now["plan.json"], now["startup-brief.json"]) == ("edited", "null\n")
    assert json.loads(now["state.json"])["state"] == "parked"
    flow.plan.release("a")
    refresh(fsm_project)
    assert [(row["id"], row["state"]) for row in json.loads(views(fsm_project)["plan.json"])] == [("a", "todo")]


def test_a_refresh_that_was_cut_short_doubles_no_line(fsm_project):
    flow, note = fsm.Workflow.open(fsm_project), locate(fsm_project).private / "views.json"
    flow.plan.add(task("a"))
    refresh(fsm_project)
    earlier = note.read_text()
    flow.plan.add(task("b"))
    refresh(fsm_project)
    whole = views(fsm_project)
    for left in (earlier, earlier[:5]):
        note.write_text(left)
        refresh(fsm_project)
        assert views(fsm_project) == whole


def test_views_that_cannot_be_written_fail_no_step(fsm_project):
    fsm.Workflow.open(fsm_project).plan.add(task("a"))
    where, told = locate(fsm_project), []
    shutil.rmtree(where.current, ignore_errors=True)
    where.current.write_text("in the way")
    refresh_views(Store(where), told.append)
    assert len(told) == 1 and "could not be refreshed" in told[0]
