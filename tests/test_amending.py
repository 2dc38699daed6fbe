"""Changing course, through the command and on real git."""

import json
import threading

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


def test_fsm_run_stops_a_running_implementer_that_the_change_concerns_and_keeps_its_edits(project):
    flow, scripted, seen = mission(project, "jobs = 2"), worker("a"), []
    stopped = threading.Event()
    watcher = fsm.Workflow.open(project)

    def act(turn):
        if turn.role == "regrounder" and flow.state.run.amendments:
            return {"version": 1, "summary": "More.", "edit": [{"id": "a", "spec": "Say more."}]}
        if turn.role == "implementer":
            seen.append((turn.contract.spec, (turn.directory / "src/a.txt").exists()))
        if turn.role == "implementer" and len(seen) == 1:
            write_in(turn, work("a"))
            person = threading.Thread(target=watcher.rebrief, args=("a.txt says more.",))  # outside the turn
            person.start()
            person.join()
            assert stopped.wait(120)
        return scripted(turn)

    def hear(step):
        if any(move.event == "put_back" for move in step.moves):
            stopped.set()

    with flow.controller.listening(hear):
        assert fsm.run(flow, worker=act).state == "done"
    assert seen == [("", False), ("Say more.", True)]
    assert project.slice_commits() == ["a"]


def test_no_turn_is_spent_on_a_slice_that_the_change_does_away_with(project):
    flow, scripted, roles = mission(project), worker("a"), []
    flow.abandon(play_until(flow, scripted, "reviewer"))
    flow.rebrief("There is no a.txt after all.")

    def act(turn):
        roles.append(turn.role)
        return {"version": 1, "summary": "Unwanted.", "cancel": ["a"]} if turn.role == "regrounder" else scripted(turn)

    assert fsm.run(flow, worker=act, jobs=1).state == "done"
    assert (roles[0], set(roles[1:]), project.slice_commits()) == ("regrounder", {"judge"}, [])


def test_a_file_keeps_the_ids_that_it_states(project):
    flow = mission(project)
    project.write({"BRIEF.md": "# Add some files.\n\n## Acceptance\n- It is fast.\n- B1: All is there.\n"})
    assert "Reworded B1: All is there." in amend(project)
    assert flow.state.run.statements == {"B2": "It is fast.", "B1": "All is there."}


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
