"""Slices side by side. Workers meet at barriers, so a test shows that they overlap without timing anything."""

import json
import threading
from collections import Counter

import pytest

import fsm
from fsm.workers.base import Fault, WorkerFailed
from tests.driver.crew import PATIENCE, toml
from tests.support import CHECK, board, done, mission, refusal, task, verdict, work, worker, write_in


def auto(*ids, **fields):
    return [task(id, lane="auto", **fields) for id in ids]


class Crowd:
    """A worker that counts how many are at work at once. The first `together` of a role wait for each other."""

    def __init__(self, plays, together=1, role="implementer"):
        self.plays, self.role, self.barrier = plays, role, threading.Barrier(together)
        self.lock, self.now, self.most, self.turns = threading.Lock(), 0, 0, []

    def __call__(self, turn):
        with self.lock:
            self.now += 1
            self.most = max(self.most, self.now)
            self.turns.append(turn)
            meets = turn.role == self.role and sum(t.role == self.role for t in self.turns) <= self.barrier.parties
        try:
            if meets:
                self.barrier.wait(PATIENCE)
            return self.plays(turn)
        finally:
            with self.lock:
                self.now -= 1


@pytest.mark.parametrize(("policy", "jobs"), [("", 3), ("jobs = 3", None)], ids=["argument", "policy"])
def test_independent_slices_work_side_by_side_each_in_a_workspace_of_its_own(project, policy, jobs):
    flow, crowd = board(project, *auto(*"abcd"), policy=policy), Crowd(worker(*"abcd"), together=3)
    assert fsm.run(flow, worker=crowd, jobs=jobs).slices == {"done": 4}
    assert crowd.most == 3
    assert len({turn.directory for turn in crowd.turns[:3]} - {project.root}) == 3
    assert sorted(project.slice_commits()) == [*"abcd"]


def test_by_default_one_works_at_a_time_and_in_the_callers_thread(project):
    threads, scripted = set(), worker("a", "b")
    crowd = Crowd(lambda turn: threads.add(threading.current_thread()) or scripted(turn))
    flow = board(project, *auto("a", "b"))
    assert fsm.run(flow, worker=crowd).slices == {"done": 2}
    assert (crowd.most, threads) == (1, {threading.current_thread()})
    assert "rebase" not in [step.event for step in flow.log()]


def test_a_slice_waits_for_what_it_needs_and_for_one_whose_surfaces_overlap(project):
    tasks = [*auto("a", "free"), *auto("after", needs=["a"]), *auto("wide", surfaces=["src/a.*", "src/wide.txt"])]
    flow = board(project, *tasks)
    assert fsm.run(flow, worker=Crowd(worker("a", "free", "after", "wide"), together=2), jobs=4).slices == {"done": 4}
    at = {(step.event, step.slice): step.seq for step in flow.log()}
    assert at["select", "free"] < at["land", "a"] < min(at["select", "after"], at["select", "wide"])


@pytest.mark.parametrize("check_jobs", [1, 2])
def test_checks_have_a_limit_of_their_own(project, crew, check_jobs):
    """On a slice's tree the check notes how many are running, after giving the others a moment to start."""
    running, seen = crew.path("running"), crew.path("seen")
    has_met = f"[ -e {seen} -o $(ls {running} | wc -l) -gt 1 ]"
    meet = f"for i in $(seq {1200 if check_jobs > 1 else 4}); do {has_met} || sleep 0.1; done"
    count = f"mkdir -p {running}; me=$(mktemp -d {running}/XXXXXX); {meet}; ls {running} | wc -l >> {seen}; rmdir $me"
    check = f"if [ $(ls src | wc -l) -gt 1 ]; then {crew.script(count)}; fi; {CHECK}"
    flow = board(project, *auto(*"abc"), policy=toml(check_jobs=check_jobs), checks=[check])
    assert fsm.run(flow, worker=Crowd(worker(*"abc"), together=3), jobs=3).slices == {"done": 3}
    assert max(map(int, crew.lines("seen"))) == check_jobs


def test_judges_sit_side_by_side(project):
    flow, crowd = mission(project, "judges = 3"), Crowd(worker("a"), together=3, role="judge")
    assert fsm.run(flow, worker=crowd, jobs=8).state == "done"
    assert Counter(turn.role for turn in crowd.turns)["judge"] == 3
    assert len({vote.by.name for vote in flow.state.run.wave.votes}) == 3


def test_one_judges_no_ends_the_wave_for_all(project):
    said_no, flow = threading.Lock(), mission(project)

    def judge(turn):
        return verdict(turn, fails="B1" if said_no.acquire(blocking=False) else "")

    status = fsm.run(flow, worker={"default": worker("a"), "judge": Crowd(judge, together=2, role="judge")}, jobs=2)
    assert (status.state, status.holder, flow.state.run.wave) == ("awaiting_user", "", None)


def test_a_gate_a_question_and_spent_attempts_each_hold_only_their_slice_and_its_dependants(project):
    tasks = [task("gated"), *auto("asks", "fails", "free"), *auto("after", needs=["gated"])]
    flow, scripted = board(project, *tasks, policy="[budgets]\nattempts = 1"), worker(*(t.id for t in tasks))

    def troubled(turn):
        answers = {"asks": done(turn, question="Which one?"), "fails": "prose"}
        return answers.get(turn.slice) or scripted(turn)

    status = fsm.run(flow, worker=troubled, jobs=2)
    waiting = {item.slice: (item.state, item.action) for item in status.in_flight}
    assert waiting == {"gated": ("gate", "decide"), "asks": ("awaiting_user", "answer"), "fails": ("blocked", "resume")}
    assert (status.continuation, project.slice_commits()) == ("await_user", ["free"])
    assert {reason.code for reason in flow.why()} == {"needs-person", "budget-spent", "invalid-report"}
    flow.resume()
    assert flow.plan["asks"].activity.question == "Which one?"
    flow.answer("The first.")
    flow.approve("gated")
    assert fsm.run(flow, worker=scripted, jobs=2).slices == {"done": 5}


def test_an_approval_during_a_run_lands_while_another_slice_is_still_at_work(project):
    flow, scripted, landed = board(project, task("gated"), *auto("slow")), worker("gated", "slow"), threading.Event()

    def person(step):
        if any(move.target == "gate" and move.slice == "gated" for move in step.moves):
            threading.Thread(target=project.fsm, args=("approve", "gated")).start()
        if step.event == "land":
            landed.set()

    def waiting(turn):
        assert turn.slice != "slow" or landed.wait(PATIENCE)
        return scripted(turn)

    fsm.run(fsm.Workflow.open(project, listeners=[person]), worker=waiting, jobs=2)
    assert (project.slice_commits(), flow.status().state) == (["gated", "slow"], "idle")


def test_a_slice_that_waits_for_a_persons_file_lands_once_it_is_gone_while_another_is_at_work(project, monkeypatch):
    monkeypatch.setattr("fsm.driver.scheduler.RETRY_SECONDS", (0.1, 0.4))
    board(project, *auto("a", "slow"))
    project.write({"src/a.txt": "mine\n"})
    scripted, landed = worker("a", "slow"), threading.Event()

    def person(step):
        if step.event == "refuse":
            project.write({"src/a.txt": None})
        if step.event == "land":
            landed.set()

    def waiting(turn):
        assert turn.slice != "slow" or landed.wait(PATIENCE)
        return scripted(turn)

    status = fsm.run(fsm.Workflow.open(project, listeners=[person]), worker=waiting, jobs=2)
    assert (project.slice_commits(), status.spent["turns"]) == (["a", "slow"], 2)


def test_two_questions_must_be_told_apart(project):
    flow = board(project, *auto("a", "b"))
    fsm.run(flow, worker=lambda turn: done(turn, question=f"About {turn.slice}?"))
    with pytest.raises(fsm.InputError, match="a, b"):
        flow.answer("Yes.")
    assert flow.answer("Yes.", slice="B").question == "About a?"


def test_no_more_workers_start_than_the_budget_has_turns_and_what_they_did_lands(project):
    flow, crowd = board(project, *auto(*"abcde"), policy="[budgets]\nturns = 3"), Crowd(worker(*"abcde"))
    status = fsm.run(flow, worker=crowd, jobs=5)
    assert (status.state, len(crowd.turns), len(project.slice_commits())) == ("blocked", 3, 3)
    assert "turns: 3 of 3" in status.reasons[0].cause
    flow.resume()
    assert fsm.run(flow, worker=crowd, jobs=5).slices == {"done": 5}


def test_turns_that_are_given_back_count_too(project):
    calls = []

    def limited(turn):
        calls.append(turn)
        raise WorkerFailed(Fault.USAGE_LIMIT, "Scripted.", retry_after=0)

    status = fsm.run(board(project, *auto("a"), policy="[budgets]\nturns = 2"), worker=limited)
    assert (status.state, len(calls)) == ("blocked", 2)


def test_a_usage_limit_that_one_slice_meets_is_known_to_the_next(project):
    def limited(turn):
        raise WorkerFailed(Fault.USAGE_LIMIT, "Scripted.")

    first, flow = Crowd(limited), board(project, *auto(*"abcd"))
    assert fsm.run(flow, worker=[first, worker(*"abcd")], jobs=2).slices == {"done": 4}
    assert len(first.turns) <= 2


def test_a_functions_error_is_raised_once_the_others_have_handed_in(project):
    flow, scripted = board(project, *auto("a", "b")), worker("a", "b")
    with pytest.raises(ZeroDivisionError):
        fsm.run(flow, worker=Crowd(lambda turn: scripted(turn) if turn.slice == "b" else 1 / 0, together=2), jobs=2)
    assert not flow.state.leases()
    assert fsm.run(flow, worker=scripted, jobs=2).spent["turns"] == 3


def test_stopping_parks_every_slice_and_resuming_brings_each_ones_edits_back(project):
    flow, stop, met = board(project, *auto("a", "b")), threading.Event(), threading.Barrier(2)

    def half_way(turn):
        write_in(turn, work(turn.slice))
        met.wait(PATIENCE)
        stop.set()
        raise WorkerFailed(Fault.CANCELLED, "Scripted.")

    assert fsm.run(flow, worker=half_way, jobs=2, stop=stop).state == "parked"
    flow.resume()
    assert fsm.run(flow, worker=done, jobs=2).slices == {"done": 2}


def test_a_slice_that_a_person_cancels_at_work_never_lands_and_the_others_do(project):
    flow, scripted = board(project, *auto("a", "b")), worker("a", "b")

    def cancelling(turn):
        if turn.slice == "a":
            assert project.fsm("plan", "cancel", "a").returncode == 0
        return scripted(turn)

    assert fsm.run(flow, worker=cancelling, jobs=2).slices == {"done": 1, "cancelled": 1}
    assert project.slice_commits() == ["b"]


def test_turns_taken_by_hand_run_side_by_side_too(project):
    flow, scripted = board(project, *auto(*"abc"), policy="jobs = 2"), worker(*"abc")
    second, first = flow.claim("one", slice="b"), flow.claim("two")
    assert refusal(flow.claim, "three").codes == ("turn-held",)
    listed = json.loads(project.fsm("status", "--json").stdout)["in_flight"]
    assert [(item["slice"], item["holder"]) for item in listed] == [("a", "two"), ("b", "one")]
    for turn in (second, first):
        flow.submit(turn, scripted(turn))
    assert project.slice_commits() == ["b", "a"]


def test_a_guard_of_ones_own_on_accept_keeps_the_slice_off_the_branch(project):
    board(project, *auto("a", "b"))
    not_a = fsm.guard("not-a", "Ask.", waivable=True)(lambda step, _: "Not today." if step.subject.id == "a" else None)
    flow = fsm.Workflow.open(project, guards={"accept": [not_a]})
    status = fsm.run(flow, worker=worker("a", "b"))
    assert (status.state, status.reasons[0].cause, project.slice_commits()) == ("blocked", "Not today.", ["b"])
    flow.waive("not-a", "Today.", slice="a")
    assert fsm.run(flow, worker=worker("a", "b")).spent["turns"] == 2
    assert project.slice_commits() == ["b", "a"]


@pytest.mark.parametrize("jobs", [0, -1, 65, "4", 1.5, True])
def test_a_bad_number_of_jobs_is_refused(project, jobs):
    with pytest.raises(fsm.InputError, match="jobs: must be a whole number from 1 to 64"):
        fsm.run(project, jobs=jobs)
