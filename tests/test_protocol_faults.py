"""Breaches of the protocol, through the public API on a real repository."""

import time

import pytest

import fsm
from tests.support import board, done, mission, play_until, refusal, task, verdict, work, worker, write_in

PLAN = {"version": 1, "summary": "Planned."}


@pytest.fixture
def flow(project):
    return mission(project)


@pytest.mark.parametrize("change", [{"criteria": []}, {"surfaces": ["."]}])
def test_terms_do_not_change_after_selection(flow, change):
    play_until(flow, worker("a"), "implementer")
    assert refusal(flow.plan.edit, "a", **change).codes == ("contract-frozen",)


def test_a_status_set_by_hand_is_not_believed(flow, project):
    flow.abandon(play_until(flow, worker("a"), "implementer"))
    view = project.root / ".agent/current/plan.json"
    view.write_text(view.read_text().replace("in_progress", "done"))
    assert fsm.Workflow.open(project).plan["a"].state == "in_progress"
    with pytest.raises(fsm.InputError, match="unknown field 'state'"):
        flow.plan.edit("a", state="done")


@pytest.mark.parametrize(
    ("report", "message"),
    [
        ({"outcome": "finished"}, "outcome: 'finished' is not one of done, blocked"),
        ({"version": 2}, "version: 2 is unknown"),
        ({"claims": "true"}, "claims: must be a list"),
        ({"status": "done"}, "unknown field 'status'"),
    ],
)
def test_a_malformed_report_changes_nothing_and_leaves_the_key_good(flow, report, message):
    turn = play_until(flow, worker("a"), "implementer")
    write_in(turn, work("a"))
    step = flow.status().step
    with pytest.raises(fsm.InputError, match=message):
        flow.submit(turn, done(turn) | report)
    assert flow.status().step == step
    assert flow.submit(turn, done(turn)).state == "review"


def test_a_verdict_in_prose_or_against_its_own_rubric_does_not_count(flow):
    turn = play_until(flow, worker("a"), "reviewer")
    with pytest.raises(fsm.InputError, match="no JSON object"):
        flow.submit(turn, "Verdict: accept. All four dimensions pass.")
    contradiction = verdict(turn, fails="C1") | {"verdict": "accept", "commit": "0" * 40}
    assert refusal(flow.submit, turn, contradiction).codes == ("wrong-commit", "verdict-contradicts")
    assert flow.plan["a"].state == "committed"


def test_a_slice_is_not_done_without_its_review_even_across_park_and_resume(flow):
    play_until(flow, worker("a"), "reviewer")
    flow.park()
    flow.resume()
    assert refusal(flow.approve, "a").codes == ("wrong-slice-state",)
    assert flow.claim().role == "reviewer"


def test_a_rejecting_review_ends_the_attempt_with_no_audit_and_no_planning_turn(flow, project):
    scripted = worker("a", reject=["a"])
    flow.submit(turn := play_until(flow, scripted, "reviewer"), scripted(turn))
    assert refusal(flow.approve, "a").codes == ("wrong-slice-state",)
    rework = flow.claim()
    assert (rework.role, project.slice_commits()) == ("implementer", [])
    assert (rework.directory / "src/a.txt").read_text() == "a\n"


def test_nobody_grades_their_own_work_and_no_judge_votes_twice(flow, project):
    scripted = worker("a")
    for name in ("planner", "author"):
        flow.submit(turn := flow.claim(name), scripted(turn))
    assert refusal(flow.claim, "author").codes == ("own-work",)
    for name in ("reader", "reader", "reader"):
        flow.submit(turn := flow.claim(name), scripted(turn))
    assert turn.role == "judge"
    assert refusal(flow.claim, "reader").codes == ("same-judge",)
    assert refusal(flow.claim, "author").codes == ("own-work",)


@pytest.mark.parametrize("change", ["commit", "brief"])
def test_votes_from_an_older_head_or_epoch_do_not_count(flow, project, change):
    scripted = worker("a")
    flow.submit(first := play_until(flow, scripted, "judge"), verdict(first))
    second = flow.claim()
    if change == "commit":
        project.commit({"NOTES.md": "Later.\n"})
    else:
        flow.rebrief(fsm.Brief(mission="Add other files.", acceptance=["They exist."]))
    assert "vote-stale" in refusal(flow.submit, second, verdict(second)).codes
    assert fsm.run(flow, worker=scripted).state == "done"
    assert sum(step.event == "vote" for step in flow.log()) == 3


def test_a_mission_does_not_close_with_an_open_slice(flow):
    scripted = worker("a", "b")
    play_until(flow, scripted, "implementer")
    assert {"slices-open", "votes-missing"} == {reason.code for reason in flow.verify(stop=True)}
    flow.abandon(flow.claim(take_over=True))
    flow.plan.add(task("draft"))  # which calls for a last planning turn
    while (turn := flow.claim()) and flow.status().state != "closing":
        flow.submit(turn, scripted(turn))
    flow.plan.add(task("c"), release=True)
    flow.submit(turn, PLAN)
    assert flow.claim().slice == "c"


def test_a_wrong_role_a_second_claim_and_a_reused_key_are_refused(flow):
    assert refusal(flow.claim, role="reviewer").codes == ("wrong-role",)
    turn = flow.claim()
    assert refusal(flow.claim, "another").codes == ("turn-held",)
    assert refusal(flow.submit, "not-the-key", PLAN).codes == ("stale-key",)
    flow.submit(turn, worker("a")(turn))
    assert refusal(flow.submit, turn, PLAN).codes == ("stale-key",)


def test_an_expired_key_is_refused_and_the_turn_can_be_taken_over(flow, monkeypatch):
    turn = flow.claim()
    for name, clock in {"time": time.time, "monotonic": time.monotonic}.items():
        monkeypatch.setattr(time, name, lambda clock=clock: clock() + 86_400)
    assert refusal(flow.submit, turn, PLAN).codes == ("lease-expired",)
    assert flow.claim("another").key != turn.key


def test_a_role_cannot_start_another_run(flow, project):
    def nesting(turn):
        assert refusal(fsm.run, project, worker=nesting).codes == ("nested-run",)
        assert refusal(fsm.Workflow.open(project).cancel).codes == ("nested-run",)
        return PLAN | {"question": "May I stop?"}

    assert fsm.run(flow, worker=nesting).question == "May I stop?"


@pytest.mark.parametrize(
    ("tasks", "code", "named"),
    [
        ([task("x", needs=["y"]), task("y", needs=["x"])], "cycle", "x, y"),
        ([task("x", needs=["x"])], "cycle", "x, x"),
        ([task("x", needs=["ghost"])], "dangling-edge", "x -> ghost"),
        ([task("x"), task("A")], "duplicate-id", "'a'"),
    ],
)
def test_a_broken_plan_is_refused_by_name_and_changes_nothing(project, tasks, code, named):
    flow = board(project, task("a"))
    before = flow.state
    (reason,) = refusal(flow.plan.add, *tasks).reasons
    assert reason.code == code and named in reason.cause
    assert fsm.Workflow.open(project).state == before


def test_an_edge_that_closes_a_cycle_is_refused(project):
    flow = board(project, task("a"), task("b", needs=["a"]), task("c", needs=["b"]))
    assert refusal(flow.plan.link, "a", "c").codes == ("cycle",)


def test_a_changed_policy_counts_only_once_a_person_confirms_it(flow, project):
    flow.advance()
    policy = project.root / ".agent/policy.toml"
    policy.write_text(policy.read_text() + "judges = 1\nnotify = 'true'\n")
    said = []
    fsm.run(flow, worker=worker("a"), roles=["regrounder", "implementer"], progress=said.append)
    assert flow.state.run.policy.judges == 2 and any("until `fsm confirm`" in line for line in said)
    assert 'judges = 1\n  notify = "true"' in project.fsm("confirm").stdout
    assert fsm.run(flow, worker=worker("a")).state == "done"
    assert len(flow.state.run.wave.votes) == 1


def test_a_missing_policy_is_not_adopted_as_an_empty_one(flow, project):
    (project.root / ".agent/policy.toml").unlink()
    with pytest.raises(fsm.InputError, match="is missing"):
        flow.confirm()
