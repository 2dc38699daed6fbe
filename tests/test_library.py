"""What other tools rely on. A change here breaks a promise."""

import inspect
import subprocess
import sys

import pytest

import fsm
import fsm.testing
from tests.support import board, task, worker

SIGNATURES = {
    "open": "repo guards listeners as_chat",
    "start": "repo brief checks isolate confirm",
    "init": "worker",
    "propose": "brief checks isolate worker",
    "rebrief": "brief accept drop",
    "confirm": "stash",
    "wake": "stash isolate",
    "has_work_at_rest": "",
    "begin_one_off": "request checks stash settings",
    "is_doing": "request",
    "status": "",
    "log": "after",
    "why": "",
    "verify": "stop",
    "advance": "",
    "claim": "claimant role slice model family detached take_over",
    "submit": "turn report cost",
    "abandon": "turn",
    "approve": "slice note commit",
    "reject": "slice reason commit",
    "concerns": "",
    "close_concern": "ids reason",
    "answer": "text slice",
    "waive": "code reason slice",
    "park": "",
    "resume": "",
    "cancel": "",
}


def parameters(function):
    return " ".join(name for name in inspect.signature(function).parameters if name != "self")


def loaded_by(code, cwd="."):
    command = [sys.executable, "-c", f"import sys\n{code}\nprint(*sys.modules, file=sys.stderr)"]
    return set(subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=True).stderr.split())


def test_the_public_names_are_pinned():
    assert " ".join(fsm.__all__) == (
        "Action Brief Check CheckReport Command DoResult Finding FsmError Guard InputError Kind Lane Machines Reason "
        "Refused Role RunState Slice SliceState State Status Step Task Transition Turn Workflow "
        "arun check diagram do events guard machines_of run summary"
    )
    assert all(getattr(fsm, name).__name__.removeprefix("fsm.") == name for name in fsm.__all__)
    assert " ".join(fsm.testing.__all__) == (
        "Examples Project RulesFailed ScriptedWorker Work check_rules evaluation read_block"
    )
    methods = inspect.getmembers(fsm.Workflow, inspect.isroutine)
    assert {name: parameters(method) for name, method in methods if name[0] != "_"} == SIGNATURES
    assert parameters(fsm.run) == "repo worker jobs once stash isolate roles progress stop"
    assert parameters(fsm.check) == "repo range checks kind staged progress"


def test_importing_loads_no_command_mcp_or_web_code():
    assert {name for name in loaded_by("import fsm") if name.startswith("fsm")} == {"fsm"}
    everything = loaded_by("from fsm import *")
    assert not everything & {
        "fsm.cli",
        "fsm.mcp",
        "fsm.board",
        "fsm.hosts",
        "mcp",
        "starlette",
        "http.server",
        "hypothesis",
    }


def test_status_loads_neither_the_machines_nor_git(project):
    board(project, task("a"))
    modules = loaded_by("from fsm.cli.main import main; main(['status', '--json'])", project.root)
    assert "fsm.store.status" in modules and not modules & {"attrs", "cattrs", "transitions", "dulwich", "psutil"}


def test_opening_and_reading_write_nothing(project):
    flow = fsm.Workflow.open(project)
    assert (flow.status().state, list(flow.log()), flow.verify(), dict(flow.plan)) == ("idle", [], (), {})
    assert not (project.root / ".agent").exists()


def test_a_listener_that_raises_does_not_undo_or_hide_the_step(project, caplog):
    flow = fsm.Workflow.open(project, listeners=[lambda step: 1 / 0])
    assert flow.plan.add(task("a")) == ("a",)
    assert "ZeroDivisionError" in caplog.text and "a" in fsm.Workflow.open(project).plan


def test_a_guard_that_raises_records_nothing(project):
    flow = fsm.Workflow.open(project, guards={"release": [fsm.guard("x", "y")(lambda step, event: 1 / 0)]})
    with pytest.raises(fsm.Refused, match=r"guard-failed.*test_library\.py:\d+.*ZeroDivisionError"):
        flow.plan.add(task("a"), release=True)
    assert not flow.plan and flow.status().step == 0


def test_a_guard_for_an_unknown_event_is_refused_at_once(project):
    with pytest.raises(fsm.InputError, match="'proove' is not one of the events"):
        fsm.Workflow.open(project, guards={"proove": []})


def test_a_worker_that_raises_gives_its_turn_back(project):
    flow = board(project, task("a", lane="auto"))
    with pytest.raises(ZeroDivisionError):
        fsm.run(flow, worker=lambda turn: 1 / 0)
    assert fsm.run(flow, worker=worker("a")).slices == {"done": 1}
