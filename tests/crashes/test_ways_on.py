"""From every state that is not final, the command that `fsm status` names goes on, and `cancel` works."""

import shlex

import pytest

import fsm
from fsm.cli.main import main
from fsm.protocol.states import FINAL, RunState
from fsm.testing.scripted import write_files
from tests.crashes.conftest import slow
from tests.support import BRIEF, BUT_THE_POLICY, CHECK, board, mission, task, work, worker, write_policy

SCRIPTED = worker("a", checks=[CHECK])


def played(flow, state, scripted=SCRIPTED):
    while flow.advance().state != state:
        flow.submit(turn := flow.claim(), scripted(turn))
    return flow


def idle(project):
    write_policy(project)
    flow = fsm.Workflow.open(project)
    flow.plan.add(task("a"), release=True)
    return flow


def working(project):
    flow = board(project, task("a"))
    while flow.status().state != "working":
        flow.controller.perform(flow.controller.due()[0])
    return flow


def implementing(project, policy=""):
    flow = board(project, task("a"), policy=policy)
    write_files((turn := flow.claim()).directory, work("a"))
    flow.abandon(turn)
    return flow


def reporting(project, policy="", **fields):
    flow = implementing(project, policy)
    try:
        flow.submit(flow.claim(), {"version": 1, "summary": "Stopped.", "outcome": "done", "claims": []} | fields)
    except fsm.Refused:
        flow.advance()
    return flow


def parked(project):
    (flow := implementing(project)).park()
    return flow


def landing(project):
    flow = played(board(project, task("a", lane="approve")), "gate", worker("a"))
    flow.approve("a")
    return flow


def reviewed(project, state):
    return played(board(project, task("a"), policy="lanes.review_auto = true"), state)


def ending(project, state):
    flow = mission(project, "judges = 1\nlanes.review_auto = false")
    flow.plan.add(task("draft"))  # which calls for a last planning turn
    return played(flow, state)


BUILDERS = {
    "idle": idle,
    "draft": lambda project: fsm.Workflow.start(project, BRIEF, checks=[CHECK]),
    "bootstrap": lambda project: mission(project, checks=()),
    "reground": mission,
    "implement": implementing,
    "review": lambda project: reviewed(project, "review"),
    "audit": lambda project: reviewed(project, "audit"),
    "gate": lambda project: played(board(project, task("a", lane="approve")), "gate", worker("a")),
    "landing": landing,
    "working": working,
    "stop_wave": lambda project: ending(project, "stop_wave"),
    "closing": lambda project: ending(project, "closing"),
    "awaiting_user": lambda project: reporting(project, question="Which file?"),
    "blocked": lambda project: reporting(project, "budgets.attempts = 1"),
    "parked": parked,
}


QUICK = ("implement", "gate", "landing", "blocked", "parked")
OTHERS = [state.value for state in RunState if state not in (*FINAL, *QUICK)]


@pytest.mark.parametrize("state", [*QUICK, *slow(*OTHERS)])
class TestEveryState:
    @pytest.fixture
    def flow(self, project, state, monkeypatch):
        monkeypatch.chdir(project.root)
        monkeypatch.setattr("signal.signal", lambda *_: None)  # `fsm run` would keep Ctrl-C from pytest
        flow = BUILDERS[state](project)
        assert flow.status().state == state
        return flow

    def test_the_commands_that_status_names_lead_to_the_end(self, flow, project, tmp_path):
        played_by = worker("a", checks=[CHECK]).command(tmp_path / "script.json")
        for _ in range(6):
            before = flow.status()
            command = shlex.split(before.next.partition(", or ")[0])[1:]
            if command in (["run"], ["run", "--worker", "WORKER"]):
                command = ["run", "--worker", played_by]
            assert main(command) in (0, 3)
            assert flow.status().step > before.step
            if flow.status().continuation == "done":
                break
        assert flow.status().continuation == "done" and flow.plan["a"].state == "done"
        assert project.git("status", "--porcelain", BUT_THE_POLICY) == ""

    def test_cancel_works_and_a_new_mission_can_start(self, flow, project):
        assert main(["cancel"]) == 0
        assert flow.status().state == "cancelled"
        assert project.git("status", "--porcelain", "--", "src", "tests") == ""
        assert flow.verify() == ()
        assert fsm.Workflow.start(project, BRIEF, checks=[CHECK], confirm=True).status().continuation == "continue"
