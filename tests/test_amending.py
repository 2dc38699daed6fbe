"""Changing course, through the command and on real git."""

import json

import pytest

import fsm
from fsm.store.codec import dump
from fsm.testing import read_block
from tests.support import done, mission, play_until, task, work, worker, write_in

MORE = "The file b exists."


def amend(project, *arguments):
    return project.fsm("start", "--amend", *arguments).stdout


def test_a_slice_that_the_change_concerns_starts_again_from_its_edits(project):
    flow, scripted = mission(project), worker("a")
    turn = play_until(flow, scripted, "implementer")
    write_in(turn, work("a"))
    flow.submit(turn, done(turn))
    said = amend(project, "a.txt says more.")
    assert "Added B2: a.txt says more." in said and "held back from landing until then: a" in said
    planning = flow.claim(role="regrounder")
    assert "Added B2: a.txt says more." in planning.prompt
    edit = {"id": "a", "criteria": ["src/a.txt says more"]}
    flow.submit(planning, {"version": 1, "summary": "a must say more.", "edit": [edit]})
    again = flow.claim()
    assert (again.role, again.contract.criteria) == ("implementer", ("src/a.txt says more",))
    assert "Added B2: a.txt says more." in again.prompt and (again.directory / "src/a.txt").read_text() == "a\n"


def test_a_mission_that_is_done_goes_on_with_its_work_and_its_ids(project, tmp_path):
    flow, base = mission(project), project.git("rev-parse", "HEAD")
    assert fsm.run(flow, worker=worker("a")).state == "done"
    first, step = project.git("rev-parse", "HEAD"), flow.status().step
    said = json.loads(amend(project, MORE, "--drop", "b1", "--yes", "--json"))
    assert [change["part"] for change in said["changes"]] == ["B1", "B2"]
    assert fsm.run(flow, worker=worker("a", "b")).state == "done"
    assert project.git("rev-parse", "HEAD~") == first
    assert [one.source for one in flow.log(step) if one.event == "plan"].count("reground") == 1
    assert f"{MORE} (B2)" in project.fsm("summary", f"{base}..HEAD").stdout
    project.fsm("plan", "export", str(tmp_path / "plan.toml"))
    assert f'"B2: {MORE}"' in (tmp_path / "plan.toml").read_text()
    assert "nothing changes" in amend(project, str(tmp_path / "plan.toml"))


def test_a_running_implementer_keeps_its_turn_if_the_change_is_not_about_it(project):
    flow = mission(project)
    turn = play_until(flow, worker("a"), "implementer")
    flow.rebrief(MORE)
    flow.submit(flow.claim(), {"version": 1, "summary": "One more.", "add": [dump(task("b"))]})
    write_in(turn, work("a"))
    flow.submit(turn, done(turn))
    review = flow.claim(slice="a")
    assert review.role == "reviewer" and read_block(review.prompt, "brief")["acceptance"]["B2"] == MORE


def test_statements_are_added_one_by_one_or_replaced_whole(project):
    flow = fsm.Workflow.start(project, fsm.Brief(mission="Add.", acceptance=["It exists."], constraints=["No XML."]))
    amend(project, "--accept", MORE)
    said = amend(project, "Add more.", "--accept", "All is documented.", "--accept", MORE)
    assert "Reworded mission: Add more. (was: Add.)" in said and "Dropped B1: It exists." in said
    assert flow.state.run.statements == {"B3": "All is documented.", "B2": MORE}
    assert flow.state.run.brief.constraints == ("No XML.",)


@pytest.mark.parametrize("given", [{}, {"brief": " "}, {"brief": "x" * 2_001}, {"accept": [""]}])
def test_an_empty_or_overlong_amendment_changes_nothing(project, given):
    flow = mission(project)
    with pytest.raises(fsm.InputError):
        flow.rebrief(**given)
    assert not flow.state.run.amendments
