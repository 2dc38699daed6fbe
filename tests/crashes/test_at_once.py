"""Many processes stepping at once."""

import multiprocessing
import os

import pytest

import fsm
from fsm.testing.scripted import write_files
from fsm.workflow.session import Session
from tests.crashes.conftest import slow
from tests.support import BUT_THE_POLICY, board, done, mission, task, work, worker

FORK = multiprocessing.get_context("fork")
WAIT_SECONDS = 240


def at_once(*actions):
    """Each action in a process of its own. Returns what each returned, or the codes of its refusal."""
    barrier, results = FORK.Barrier(len(actions)), FORK.Queue()

    def act(number):
        barrier.wait(WAIT_SECONDS)
        try:
            results.put((number, actions[number]()))
        except Exception as error:
            results.put((number, getattr(error, "codes", repr(error))))

    processes = [FORK.Process(target=act, args=(number,), daemon=True) for number in range(len(actions))]
    for process in processes:
        process.start()
    found = dict(results.get(timeout=WAIT_SECONDS) for _ in actions)
    for process in processes:
        process.join()
    return [found[number] for number in range(len(actions))]


def test_of_many_claimers_one_gets_the_turn(project):
    flow = board(project, task("a"))

    def claim():
        return str(fsm.Workflow.open(project).claim(f"shell-{os.getpid()}", detached=True).role)

    assert sorted(at_once(*[claim] * 4), key=str) == [("turn-held",)] * 3 + ["implementer"]
    assert flow.status().spent["turns"] == 1


def test_of_many_reports_with_one_key_one_is_taken(project):
    flow = board(project, task("a"))
    turn = flow.claim(detached=True)
    write_files(turn.directory, work("a"))

    def submit():
        return str(fsm.Workflow.open(project).submit(turn.key, done(turn)).state)

    assert sorted(at_once(*[submit] * 4), key=str) == [("stale-key",)] * 3 + ["review"]
    assert len(flow.plan["a"].attempts) == 1 and not flow.plan["a"].activity.failures


def test_a_second_run_is_refused_and_the_first_goes_on(project):
    board(project, task("a", lane="auto"))
    refused, scripted = FORK.Event(), worker("a")

    def waiting(turn):
        refused.wait(WAIT_SECONDS)
        return scripted(turn)

    def run():
        try:
            return str(fsm.run(project, worker=waiting).state)
        finally:
            refused.set()

    assert sorted(at_once(run, run), key=str) == [("run-in-progress",), "idle"]
    assert project.slice_commits() == ["a"]


def test_many_processes_that_advance_at_once_land_each_slice_once(project):
    flow, scripted = board(project, *(task(id, lane="auto") for id in "abc"), policy="jobs = 3"), worker(*"abc")
    for turn in [flow.claim() for _ in "abc"]:
        flow.controller.submit(turn.key, scripted(turn))
    assert at_once(*[lambda: str(fsm.Workflow.open(project).advance().state)] * 3) == ["idle"] * 3
    assert sorted(project.slice_commits()) == [*"abc"]
    assert "refuse" not in [step.event for step in flow.log()]


def test_plan_edits_during_a_run_are_all_kept(project):
    flow, ended = mission(project), FORK.Event()

    def run():
        try:
            return str(fsm.run(project, worker=worker("a", "b")).state)
        finally:
            ended.set()

    def edit():
        plan, added = fsm.Workflow.open(project).plan, []
        while not added or (not ended.wait(0.05) and len(added) < 100):
            added += plan.add(task(f"note-{os.getpid()}-{len(added)}"), backlog=True)
            plan.comment(added[0], "Noted.")
        return added

    state, *added = at_once(run, edit, edit)
    assert state == "done"
    assert set(flow.plan) == {"a", "b", *added[0], *added[1]}
    assert [len(flow.plan[ids[0]].comments) for ids in added] == [len(ids) for ids in added]
    assert project.slice_commits() == ["a", "b"]
    assert flow.verify() == ()


def meanwhile(monkeypatch, flow, event, act):
    """Another holder of the repository acts once, just before the controller records `event`."""
    fire, pending = Session.fire, [act]

    def late(session, fired, *arguments):
        if fired.name == event and pending:
            pending.pop()(fsm.Workflow.open(flow.root))
        return fire(session, fired, *arguments)

    monkeypatch.setattr(Session, "fire", late)
    return pending


def test_a_slice_withdrawn_as_it_is_selected_is_passed_over(project, monkeypatch):
    flow = board(project, task("a"), task("b"))
    meanwhile(monkeypatch, flow, "select", lambda other: other.plan.withdraw("a"))
    assert flow.claim().slice == "b"


def test_a_policy_adopted_during_the_survey_is_no_broken_check(project, monkeypatch):
    flow = board(project, task("a"))
    pending = meanwhile(monkeypatch, flow, "survey", lambda other: other.confirm())
    assert flow.claim().role == "implementer"
    assert not pending


@pytest.mark.parametrize("event", ["close", *slow("open_wave", "verify_stop")])
def test_a_slice_released_as_the_mission_ends_is_still_done(project, monkeypatch, event):
    flow = mission(project, "judges = 1\nlanes.review_auto = false")
    meanwhile(monkeypatch, flow, event, lambda other: other.plan.add(task("b"), release=True))
    scripted = worker("a")
    scripted.work["b"] = [work("b")]
    assert fsm.run(flow, worker=scripted).state == "done"
    assert project.slice_commits() == ["a", "b"]
    assert project.git("status", "--porcelain", BUT_THE_POLICY) == ""
