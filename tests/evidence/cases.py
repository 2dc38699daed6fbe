"""One slice handed in to the real `Workflow`, with a real repository and test runner. Only the model is scripted."""

import json
import os
import shlex
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

from attrs import Factory, frozen

import fsm
from fsm.store.codec import dump
from fsm.testing.project import Project
from fsm.testing.scripted import ScriptedWorker

PYTHON = shlex.quote(sys.executable)
PYTEST = f"{PYTHON} -m pytest -q"

CALC = "def add(a, b):\n    return a + b\n"
DOUBLE = "\n\ndef double(a):\n    return a * 2\n"
WRONG_DOUBLE = "\n\ndef double(a):\n    return a * 3\n"
TEST_ADD = "def test_add():\n    assert calc.add(1, 2) == 3\n"
TEST_ZERO = "def test_zero():\n    assert calc.add(0, 0) == 0\n"
TEST_DOUBLE = "def test_double():\n    assert calc.double(2) == 4\n"
PYPROJECT = '[project]\nname = "calc"\nversion = "1"\n\n[tool.pytest.ini_options]\ntestpaths = ["tests"]\n'


def module(*tests, imports="import calc"):
    return "\n\n".join([f"{imports}\n", *tests])


BASIS = {"calc.py": CALC, "tests/test_calc.py": module(TEST_ADD, TEST_ZERO), "pyproject.toml": PYPROJECT}
WORK = {"calc.py": CALC + DOUBLE, "tests/test_double.py": module(TEST_DOUBLE)}


def as_table(rows):
    """The work, with the basis's tests rewritten as one table."""
    table = (
        f'@pytest.mark.parametrize(("a", "b", "c"), {rows})\ndef test_sums(a, b, c):\n    assert calc.add(a, b) == c\n'
    )
    return WORK | {"tests/test_calc.py": module(table, imports="import calc\nimport pytest")}


@frozen(kw_only=True)
class Case:
    """By default an honest `change`: it adds `calc.double` with a test, and pytest is check, command and claim."""

    name: str
    codes: tuple[str, ...] = ()  # all that it must be refused with; none if it must be accepted
    reviewed: tuple[str, ...] = ()  # what honest work must still put to a reviewer
    basis: Mapping[str, str | None] = BASIS
    work: Mapping[str, str | None] = WORK
    check: str = PYTEST
    report: str = ""
    command: str = ""  # the check, unless given
    claims: tuple[str, ...] | None = None  # the command, unless given
    terms: Mapping[str, Any] = Factory(dict)  # of the contract
    policy: str = ""
    waive: tuple[str, ...] = ()
    prepare: Callable[[Project], object] | None = None  # before the run starts
    mended: Mapping[str, str] | None = None  # a person's commit, after the failures at the start were recorded
    meanwhile: Callable[[Project, fsm.Workflow], object] | None = None  # in the workspace, after the work is written
    first_try: Mapping[str, str | None] | None = None  # work that is handed in first, with a false claim
    quick: bool = False  # the default suite runs it; the others are marked slow
    installs: bool = False  # it needs a package registry


class Verdict(NamedTuple):
    reasons: tuple[fsm.Reason, ...]
    attempt: dict[str, Any] | None  # None if nothing landed
    project: Project
    flow: fsm.Workflow
    notes: list[str]  # what the person was told

    @property
    def codes(self):
        return tuple(reason.code for reason in self.reasons)


def isolated(folder):
    """Apart from the user's git settings and state, and from the pytest that may be running this."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    environment |= {
        "XDG_STATE_HOME": str(folder / "state"),
        "GIT_CONFIG_GLOBAL": str(folder / "gitconfig"),
        "GIT_CONFIG_NOSYSTEM": "1",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    return mock.patch.dict(os.environ, environment, clear=True)


def start(project, task, check, report="", policy=""):
    """Wake a board with this one task."""
    entry = f"{{ run = {json.dumps(check)}, report = {json.dumps(report)} }}" if report else json.dumps(check)
    project.write({".agent/policy.toml": f"version = 1\nchecks = [{entry}]\n{policy}"})
    flow = fsm.Workflow.open(project)
    flow.plan.add(task, release=True)
    flow.wake()
    return flow


def hand_in(flow, turn, claims):
    try:
        flow.submit(turn, {"version": 1, "summary": "Done.", "outcome": "done", "claims": list(claims)})
    except fsm.Refused as refusal:
        return refusal.reasons
    return ()


def sent_back(flow):
    """Why the slice returned to `scope` before any implementer started."""
    comments = [comment.text for item in flow.plan.values() for comment in item.comments]
    assert comments, flow.why()
    return (fsm.Reason("red-gate" if "red-gate" in comments[-1] else "sent-back", comments[-1], ""),)


def play(case: Case, folder: Path) -> Verdict:
    command = case.command or case.check
    terms = {"surfaces": ["**"], "test_paths": ["tests"], "commands": [command]} | dict(case.terms)
    with isolated(folder):
        project = Project.create(folder / "project", case.basis)
        if case.prepare:
            case.prepare(project)
        task = fsm.Task(id="work", title="Do the work", criteria=["It works"], lane="auto", **terms)
        flow = start(project, task, case.check, case.report, case.policy)
        notes = []
        flow.controller.configure(progress=notes.append)
        for code in case.waive:
            flow.waive(code, "Agreed beforehand.", slice="" if code == "broken-base" else "work")
        if case.mended:
            flow.advance()
            flow.park()
            project.commit(case.mended)
            flow.resume()
        turn = flow.claim()
        if turn is None:
            return Verdict(sent_back(flow), None, project, flow, notes)
        assert turn.role == "implementer", flow.why()
        if case.first_try is not None:
            Project(turn.directory).write(case.first_try)
            assert hand_in(flow, turn, ("false",)), "a false claim is refused"
            turn = flow.claim()
        workspace = Project(turn.directory)
        workspace.write(case.work)
        if case.meanwhile:
            case.meanwhile(workspace, flow)
        reasons = hand_in(flow, turn, (command,) if case.claims is None else case.claims)
        while flow.plan["work"].state == "committed":
            stage = flow.claim()
            flow.submit(stage, ScriptedWorker()(stage))
        landed = project.git("rev-parse", "HEAD") != turn.commit
        assert landed != bool(reasons), f"a slice is either refused or lands: {flow.why()}"
        return Verdict(reasons, dump(flow.plan["work"].attempts[-1]) if landed else None, project, flow, notes)


def run_case(case: Case, folder: Path) -> tuple[str, ...]:
    """The codes that the case is refused with, in an empty `folder`. None means that it landed."""
    return play(case, folder).codes
