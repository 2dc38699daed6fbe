"""A signal during something slow, a repository that is renamed, and a laptop that sleeps."""

import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import psutil
import pytest

import fsm
from fsm.store.locks import hold
from fsm.testing import Project
from tests.crashes.conftest import slow
from tests.support import CHECK, board, task, worker, write_policy

PATIENCE = 120  # seconds; whatever is slow here would last far longer


def wait_until(condition, process):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert process.poll() is None and time.monotonic() < deadline, "It never got there."
        time.sleep(0.05)


@contextmanager
def running(project, command, jobs):
    arguments = [sys.executable, "-m", "fsm", "run", "--worker", command, "--jobs", str(jobs)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(arguments, cwd=project.root, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def has_recorded(flow, event):
    return any(step.event == event for step in flow.log())


def released(project, ids, checks=(CHECK,)):
    write_policy(project, "confine = false", checks)
    project.git("add", ".agent/policy.toml")
    project.git("commit", "-qm", "Add the policy")
    flow = fsm.Workflow.open(project)
    flow.plan.add(*(task(id, lane="auto") for id in ids), release=True)
    return flow


@pytest.mark.parametrize(
    ("what", "jobs", "number"),
    [
        ("hook", 4, signal.SIGTERM),
        ("check", 1, signal.SIGINT),
        ("branch lock", 1, signal.SIGTERM),
        *slow(("hook", 1, signal.SIGINT), ("check", 4, signal.SIGTERM), ("branch lock", 4, signal.SIGINT)),
        *slow(("signing", 1, signal.SIGTERM), ("signing", 4, signal.SIGINT)),
        *slow(("git's lock", 1, signal.SIGINT), ("git's lock", 4, signal.SIGTERM)),
    ],
)
def test_a_signal_ends_the_run_however_slow_its_step_is(project, tmp_path, what, jobs, number):
    ids, sleepers, switch = "abcd"[:jobs], tmp_path / "sleepers", tmp_path / "slow"
    script = f"#!/bin/sh\n[ -e {switch} ] || exit 0\necho $$ >> {sleepers}; exec sleep 3600\n"
    (sleeper := tmp_path / "sleeper").write_text(script)
    sleeper.chmod(0o755)
    flow = released(project, ids, (CHECK, *[str(sleeper)] * (what == "check")))
    flow.wake()
    flow.controller.configure(jobs=jobs)
    scripted = worker(*ids)
    for turn in [flow.claim() for _ in ids]:
        flow.controller.submit(turn.key, scripted(turn))
    while what.endswith("lock") and not has_recorded(flow, "commit"):
        flow.controller.perform(next(due for due in flow.controller.due() if due.slice == "a"))
    flow.controller.configure(jobs=0)

    with ExitStack() as obstacle:
        switch.touch()
        obstacle.callback(switch.unlink)
        if what == "hook":
            (project.root / ".git/hooks/pre-commit").symlink_to(sleeper)
        elif what == "signing":
            project.git("config", "gpg.program", str(sleeper))
            project.git("config", "commit.gpgSign", "true")
            obstacle.callback(project.git, "config", "commit.gpgSign", "false")
        elif what == "branch lock":
            obstacle.enter_context(hold(project.root / ".git/fsm/branch.lock", wait=0))
        elif what == "git's lock":
            (project.root / ".git/index.lock").touch()
            obstacle.callback((project.root / ".git/index.lock").unlink)
        with running(project, "false", jobs) as process:
            wait_until((project.root / ".git/fsm/slice.a.lock" if what.endswith("lock") else sleepers).exists, process)
            process.send_signal(number)
            said = process.communicate(timeout=PATIENCE)[0]
    assert flow.status().state == "parked" and "Traceback" not in said, said
    for pid in map(int, sleepers.read_text().split() if sleepers.exists() else ()):
        assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    flow.resume()
    assert fsm.run(flow, worker=scripted).state == "idle"
    assert sorted(project.slice_commits()) == [*ids]
    assert flow.status().spent["turns"] == jobs and not has_recorded(flow, "refuse")


@pytest.mark.parametrize(("during", "jobs"), [("a turn", 4), ("a check", 1), *slow(("a turn", 1), ("a check", 4))])
def test_a_run_says_that_its_repository_is_gone_and_goes_on_in_the_new_place(project, tmp_path, during, jobs):
    ids, arrived, go = "abcd"[:jobs], tmp_path / "arrived", tmp_path / "go"
    waiting = f"touch {arrived}; until [ -e {go} ]; do sleep 0.05; done"
    check = f"if ls src | grep -qv base; then {waiting}; fi"
    released(project, ids, (CHECK, *[check] * (during == "a check")))
    command = worker(*ids).command(tmp_path / "script.json") + f"; {waiting}" * (during == "a turn")
    with running(project, command, jobs) as process:
        wait_until(arrived.exists, process)
        moved = Project(project.root.rename(project.root.with_name("renamed")))
        go.touch()
        said = process.communicate(timeout=PATIENCE)[0]
    assert process.returncode and "is gone" in said and "--repair" not in said and "Traceback" not in said, said
    assert not project.root.exists()
    assert fsm.run(moved, worker=worker(*ids)).state == "idle"
    assert sorted(moved.slice_commits()) == [*ids]
    assert not project.root.exists()


def test_isolated_runs_keep_to_their_branch_when_the_repository_is_renamed(project):
    flow = released(project, "a")
    branch = fsm.run(flow, worker=worker("a"), isolate=True).branch
    moved = Project(project.root.rename(project.root.with_name("renamed")))
    fsm.Workflow.open(moved).plan.add(task("b", lane="auto", needs=["a"]), release=True)
    assert fsm.run(moved, worker=worker("b"), isolate=True).branch == branch
    assert moved.slice_commits() == []
    moved.git("merge", "-q", "--ff-only", branch)
    assert moved.slice_commits() == ["a", "b"]


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_night_asleep_during_a_turn_costs_neither_the_turn_nor_the_hours(project, monkeypatch, jobs):
    """In a sleep, the wall clock goes on and the monotonic one stands still."""
    ids, nights, clock = "ab"[:jobs], [], time.time
    flow, scripted = board(project, *(task(id, lane="auto") for id in ids)), worker(*ids)
    monkeypatch.setattr(time, "time", lambda: clock() + 13 * 3600 * len(nights))

    def sleeping(turn):
        nights.append(turn.slice)
        time.sleep(0.5)  # the driver looks at its leases meanwhile
        return scripted(turn)

    status = fsm.run(flow, worker=sleeping, jobs=jobs)
    assert (status.state, sorted(nights), sorted(project.slice_commits())) == ("idle", [*ids], [*ids])
    assert status.spent["seconds"] < 3600
