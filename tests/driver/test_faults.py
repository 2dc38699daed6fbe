"""Workers that fail, and the budgets that end a run."""

import json
import signal

import pytest

import fsm
from fsm.workers.base import Fault, WorkerFailed
from fsm.workers.command import CommandAdapter
from fsm.workflow import logs
from tests.driver.crew import both_ways, named, one_slice, refusals, running, wait_for
from tests.support import BUT_THE_POLICY, saved_edit, task, worker, write_policy


@pytest.mark.parametrize(
    ("command", "budgets", "code"),
    [
        pytest.param("while :; do echo busy; sleep 0.05; done", {"turn_minutes": 0.005}, "worker-timeout", id="hang"),
        pytest.param("sleep 600", {"stall_minutes": 0.005}, "worker-stalled", id="stall"),
        pytest.param("cat >/dev/null; read more || exit 0; exit 1", {}, "worker-no-answer", id="waits-on-stdin"),
        pytest.param("true", {}, "worker-no-answer", id="silent"),
        pytest.param("echo It is done and all tests pass.", {}, "invalid-report", id="prose"),
        pytest.param("""echo '{"version": 1, "outcome": "dun"}'""", {}, "invalid-report", id="misspelt"),
        pytest.param("echo overloaded >&2; exit 1", {}, "worker-api-error", id="error"),
    ],
)
def test_a_fault_costs_an_attempt_and_the_last_one_blocks_with_the_edits_saved(project, command, budgets, code):
    flow = one_slice(project, attempts=2, **budgets)
    status = fsm.run(flow, worker=f"echo half > src/a.txt; {command}")
    assert (status.state, [reason.code for reason in status.reasons]) == ("blocked", ["budget-spent", code])
    assert refusals(flow) == [code, code]
    assert project.git("status", "--porcelain", BUT_THE_POLICY) == ""
    if "turn_minutes" not in budgets:  # there the time may run out before the first write
        assert saved_edit(project, "a", "src/a.txt") == "half"


def test_a_flood_is_refused_and_its_log_keeps_both_ends(project, crew):
    flow = one_slice(project)
    flood = "echo first; head -c 40000000 /dev/zero; echo last; exit 0"
    assert fsm.run(flow, worker=crew.once(flood)).slices == {"done": 1}
    assert refusals(flow) == ["invalid-report"]
    log = min((project.root / ".agent/current/logs").iterdir()).read_bytes()
    assert log.startswith(b"first") and log.endswith(b"last\n") and len(log) < 4_200_000


def test_only_the_latest_logs_are_kept(project, crew, monkeypatch):
    monkeypatch.setattr(logs, "LOGS_KEPT", 2)
    fsm.run(one_slice(project, attempts=4), worker=crew.signing("x", f"wc -l < {crew.path('calls')}"))
    assert [int(log.read_text()) for log in sorted((project.root / ".agent/current/logs").iterdir())] == [3, 4]


@both_ways
def test_children_end_with_the_turn(project, crew, confine):
    flow = one_slice(project, policy=f"confine = {json.dumps(confine)}")
    assert fsm.run(flow, worker=f"{crew.lingering()}; {crew.honest}").slices == {"done": 1}
    assert crew.survivors() == []


def test_a_usage_limit_is_waited_out_and_costs_no_attempt(project, crew):
    flow = one_slice(project, attempts=1)
    status = fsm.run(flow, worker=crew.once("echo retry in 2s; exit 75"))
    assert status.slices == {"done": 1}
    assert (status.spent["turns"], refusals(flow)) == (2, [])
    given_back, again = [step.at for step in flow.log() if step.event in ("abandon", "claim")][1:]
    assert status.spent["waited"] > 0 or again - given_back > 1  # a loaded machine may use up the wait by itself


@pytest.mark.parametrize("hours", [0, 0.0001])
def test_the_wait_is_bounded(project, crew, hours):
    flow = one_slice(project, wait_hours=hours)
    status = fsm.run(flow, worker=crew.signing("x", "echo retry in 5h; exit 75"))
    assert (status.state, flow.plan["a"].activity.failures) == ("blocked", 0)
    assert "wait_hours" in status.reasons[0].cause
    assert len(crew.lines("calls")) == 1


@pytest.mark.parametrize(
    ("first", "refused"),
    [("exit 75", []), ("exit 127", []), ("exit 1", ["worker-api-error"])],
    ids=["limited", "gone", "failing"],
)
def test_the_next_worker_takes_over_and_the_first_is_left_alone(project, crew, first, refused):
    flow = one_slice(project, review=True)
    status = fsm.run(flow, worker=["no-such-agent", crew.signing("first", first), crew.signing("second")])
    assert (status.slices, refusals(flow)) == ({"done": 1}, refused)
    assert crew.lines("calls") == ["first implementer", "second implementer", "second reviewer", "second auditor"]


def test_a_refused_report_goes_back_to_its_author_and_not_to_the_worker_that_failed(project, crew):
    flow = one_slice(project)
    second = crew.signing("second", crew.once("echo prose; exit 0"))
    assert fsm.run(flow, worker=[crew.signing("first", "exit 1"), second]).slices == {"done": 1}
    assert [line.split()[0] for line in crew.lines("calls")] == ["first", "second", "second"]


def test_a_missing_worker_is_one_message_and_changes_nothing(project, crew):
    write_policy(project, '[roles]\ndefault = ["mine"]\njudge = ["lost"]\n' + named("mine", crew.honest))
    with (project.root / ".agent/policy.toml").open("a") as policy:
        policy.write(named("lost", "no-such-agent --go"))
    flow = fsm.Workflow.open(project)
    flow.plan.add(task("a"), release=True)
    before = flow.state.run, flow.status().step, project.git("rev-parse", "HEAD")
    ran = project.fsm("run")
    assert (ran.returncode, ran.stdout, ran.stderr.count("\n")) == (2, "", 1)
    assert "No worker for the judge: the command 'no-such-agent' was not found" in ran.stderr
    assert (flow.state.run, flow.status().step, project.git("rev-parse", "HEAD")) == before
    assert "No worker for the judge" in flow.status().obstacles[0].cause


def test_a_worker_that_turns_out_to_be_missing_costs_no_attempt(project):
    flow = one_slice(project)
    with pytest.raises(fsm.InputError, match=r"No worker for the implementer.*no-such-agent"):
        fsm.run(flow, worker="cd . && no-such-agent")
    status = flow.status()
    assert (status.holder, status.spent["turns"], flow.plan["a"].activity.failures) == ("", 1, 0)


def test_an_adapter_that_cannot_read_its_clis_output_costs_an_attempt_and_not_the_run(project, monkeypatch):
    monkeypatch.setattr(CommandAdapter, "read", lambda self, job, finished: json.loads(finished.stdout)["result"])
    status = fsm.run(one_slice(project, attempts=1), worker="echo {}")
    assert (status.state, status.reasons[1].code) == ("blocked", "worker-api-error")
    assert "KeyError" in status.reasons[1].cause


def test_a_functions_own_error_is_raised_and_gives_the_turn_back(project):
    flow = one_slice(project)
    with pytest.raises(ZeroDivisionError):
        fsm.run(flow, worker=lambda turn: 1 / 0)
    assert fsm.run(flow, worker=worker("a")).spent["turns"] == 2


@pytest.mark.parametrize(("budget", "limit", "calls"), [("attempts", 3, 4), ("turns", 3, 3)])
def test_attempts_and_turns_survive_a_kill(project, crew, budget, limit, calls):
    """The third turn is killed. It counts as a turn, but not as an attempt."""
    flow = one_slice(project, **{"attempts": 9, budget: limit})
    failing = crew.signing("x", f"[ $(wc -l < {crew.path('calls')}) = 3 ] && sleep 600; exit 1")
    with running(project, "--worker", failing) as process:
        wait_for(lambda: len(crew.lines("calls")) == 3)
        process.send_signal(signal.SIGKILL)
    status = fsm.run(project, worker=failing)
    assert (status.state, len(crew.lines("calls"))) == ("blocked", calls)
    assert f"{budget}: 3 of 3" in status.reasons[0].cause
    flow.resume()
    assert fsm.run(project, worker=crew.honest).slices == {"done": 1}


def test_time_survives_a_restart(project, crew):
    flow = one_slice(project, hours=0.3 / 3600, review=True)
    fsm.run(flow, worker=f"sleep 0.3; {crew.honest}", roles=["implementer"])
    status = fsm.run(project, worker=crew.signing("late"))
    assert (status.state, crew.lines("calls")) == ("blocked", [])
    assert "hours" in status.reasons[0].cause


def test_cost_survives_a_restart_and_counts_failed_turns(project):
    def costly(turn):
        raise WorkerFailed(Fault.API_ERROR, "Scripted.", cost=0.4)

    flow = one_slice(project, cost=1, attempts=9, review=True)
    turn = flow.claim()
    flow.submit(turn, worker("a")(turn), cost=0.5)
    status = fsm.run(project, worker=costly)
    assert (turn.role, status.state, status.spent["turns"]) == ("implementer", "blocked", 3)
    assert "cost: 1.3 of 1" in status.reasons[0].cause
