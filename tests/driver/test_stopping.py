"""Signals, `fsm park` and `fsm cancel`, against `fsm run` in a process of its own."""

import json
import os
import shlex
import signal
import sys

import pytest

import fsm
from tests.driver.crew import PATIENCE, both_ways, one_slice, running, slow, wait_for
from tests.support import BUT_THE_POLICY, CHECK, board, saved_edit, task, write_in

WAITING_FOR_A_PERSON = 3
# The tests themselves may run under nohup.
WITH_HANGUPS = (
    sys.executable,
    "-c",
    "import os, signal, sys; signal.signal(signal.SIGHUP, signal.SIG_DFL); os.execv(sys.argv[1], sys.argv[1:])",
)


def stuck_in(place, project, crew):
    """A run, and a worker with which it gets stuck after `src/a.txt` is written. The second time it does not."""
    linger = f"{crew.lingering()}; sleep 600"
    if place == "worker":
        return one_slice(project), crew.once(f"echo a > src/a.txt; {linger}")
    check = f"if [ -e src/a.txt ]; then {crew.once(linger, 'true')}; fi; {CHECK}"
    return board(project, task("a", lane="auto"), checks=[check]), crew.honest


def assert_stopped_cleanly(project, flow, crew, state):
    assert (flow.status().state, flow.status().holder, flow.plan["a"].activity.failures) == (state, "", 0)
    assert crew.survivors() == []
    assert project.git("status", "--porcelain", BUT_THE_POLICY) == ""
    assert saved_edit(project, "a", "src/a.txt") == "a"
    assert flow.verify() == ()


@pytest.mark.parametrize(
    ("place", "send", "number"),
    [
        ("worker", os.kill, signal.SIGINT),
        ("worker", os.killpg, signal.SIGINT),
        ("check", os.killpg, signal.SIGINT),
        slow("check", os.kill, signal.SIGINT),
        slow("check", os.kill, signal.SIGTERM),
    ],
)
def test_a_signal_parks_the_run(project, crew, place, send, number):
    flow, command = stuck_in(place, project, crew)
    with running(project, "--worker", command) as process:
        crew.wait_until_lingering()
        send(process.pid, number)
        output, progress = process.communicate(timeout=PATIENCE)
    assert process.returncode == WAITING_FOR_A_PERSON
    assert f"Next: fsm resume && fsm run --worker {shlex.quote(command)}\n" in output
    assert ("unfinished edits are saved" in progress) == (place == "worker")
    assert_stopped_cleanly(project, flow, crew, "parked")
    flow.resume()
    assert fsm.run(flow, worker=command).spent["turns"] == (2 if place == "worker" else 1)  # what was handed in counts
    assert project.slice_commits() == ["a"]


def test_a_closed_terminal_parks_the_run_and_resuming_brings_the_edits_back(project, crew):
    flow, command = stuck_in("worker", project, crew)
    with running(project, "--worker", command, prefix=WITH_HANGUPS) as process:
        crew.wait_until_lingering()
        process.stdout.close()
        process.stderr.close()
        process.send_signal(signal.SIGHUP)
        assert process.wait(PATIENCE) == WAITING_FOR_A_PERSON
    assert_stopped_cleanly(project, flow, crew, "parked")
    flow.resume()
    assert fsm.run(flow, worker=f"test -s src/a.txt && {crew.honest}").slices == {"done": 1}


@pytest.mark.parametrize(
    ("place", "act", "state", "exit_code"),
    [("worker", "park", "parked", 3), slow("check", "park", "parked", 3), ("worker", "cancel", "cancelled", 0)],
)
def test_another_terminal_stops_the_run(project, crew, place, act, state, exit_code):
    flow, command = stuck_in(place, project, crew)
    with running(project, "--worker", command) as process:
        crew.wait_until_lingering()
        assert project.fsm(act).returncode == 0
        assert_stopped_cleanly(project, flow, crew, state)  # as soon as the command returns
        assert process.wait(PATIENCE) == exit_code


@pytest.mark.parametrize("by", ["signal", "park"])
def test_a_wait_on_a_usage_limit_can_be_ended(project, by):
    flow = one_slice(project)
    with running(project, "--worker", "echo retry in 5h; exit 75") as process:
        assert any("waiting until" in line for line in process.stderr)
        process.send_signal(signal.SIGINT) if by == "signal" else flow.park()
        assert process.wait(PATIENCE) == WAITING_FOR_A_PERSON
    status = flow.status()
    assert (status.state, status.spent["turns"], flow.plan["a"].activity.failures) == ("parked", 1, 0)


@both_ways
def test_a_killed_controller_leaves_no_orphan_and_the_next_one_goes_on(project, crew, confine):
    flow = one_slice(project, policy=f"confine = {json.dumps(confine)}")
    with running(project, "--worker", f"echo a > src/a.txt; {crew.lingering()}; sleep 600") as process:
        crew.wait_until_lingering()
        with pytest.raises(fsm.Refused, match="run-in-progress"):
            fsm.run(flow, worker=crew.honest)
        os.killpg(process.pid, signal.SIGKILL)
    wait_for(lambda: not crew.survivors())
    assert fsm.run(flow, worker=f"test -s src/a.txt && {crew.honest}").slices == {"done": 1}
    assert project.slice_commits() == ["a"]


def test_in_the_library_ctrl_c_parks_and_is_raised(project, crew):
    def interrupted(turn):
        write_in(turn, {"src/a.txt": "a\n"})
        raise KeyboardInterrupt

    flow = one_slice(project)
    with pytest.raises(KeyboardInterrupt):
        fsm.run(flow, worker=interrupted)
    assert_stopped_cleanly(project, flow, crew, "parked")
