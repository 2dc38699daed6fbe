"""A slice that needs no review is proved once, on the branch's head, and not again in the merge queue."""

import fsm
from fsm.store.location import locate
from fsm.workflow.commit_range import check_range
from tests.driver.test_jobs import Crowd, auto
from tests.support import board, done, refusal, work, worker, write_in

ONE_OF_TWO = "! grep -q a src/a.txt || ! grep -q b src/b.txt"


def events_of(flow, id):
    return [step.event for step in flow.log() if step.slice == id]


def behind(project, **options):
    """`b`'s turn, which began before `a` landed."""
    flow = board(project, *auto("a", "b"), **{"policy": "jobs = 2"} | options)
    first, second = flow.claim(), flow.claim()
    write_in(first, work("a"))
    flow.submit(first, done(first))
    flow.advance()
    assert project.slice_commits() == ["a"]
    return flow, second


def test_slices_that_are_handed_in_together_cost_no_more_runs_than_one_after_another(project):
    start, said = project.git("rev-parse", "HEAD"), []
    flow = board(project, *auto(*"abcd"))
    fsm.run(flow, worker=Crowd(worker(*"abcd"), together=4), jobs=4, progress=said.append)
    assert sorted(project.slice_commits()) == [*"abcd"]
    for id in "abcd":
        runs = [line.split(": ")[1] for line in said if line.startswith(f"{id}: running on")]
        assert runs == [*["running on the new tree"] * 2, "running on the base with the new tests"]
        attempt = flow.plan[id].attempts[-1]
        assert attempt.contract.basis == project.git("rev-parse", f"{attempt.commit}^")
    assert not any(found.reasons for found in check_range(locate(project), f"{start}..HEAD"))


def test_work_that_fails_only_on_the_head_costs_no_attempt(project):
    flow, turn = behind(project, checks=[ONE_OF_TWO])
    write_in(turn, work("b"))
    flow.submit(turn, done(turn))
    flow.advance()
    item = flow.plan["b"]
    assert project.slice_commits() == ["a"]
    assert (item.activity.failures, item.attempts[0].outcome) == (0, "lost")


def test_work_that_fails_on_its_own_basis_too_costs_one_and_is_then_judged_there(project):
    flow, turn = behind(project)
    write_in(turn, work("b", "wrong\n"))
    assert "check-failed" in refusal(flow.submit, turn, done(turn)).codes
    assert flow.plan["b"].activity.failures == 1
    write_in(turn := flow.claim(), work("b"))
    flow.submit(turn, done(turn))
    flow.advance()
    assert project.slice_commits() == ["a", "b"] and "rebase" in events_of(flow, "b")
