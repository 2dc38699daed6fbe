"""`fsm demo`: a real repository, real tests and a real kill. Only the model is scripted."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from pathlib import Path

from fsm.checkout.checkout import files_of
from fsm.cli.output import Output, tell
from fsm.errors import FsmError, InputError
from fsm.git.program import git
from fsm.protocol.states import RunState
from fsm.protocol.tasks import Brief, Task
from fsm.testing.scripted import Files, ScriptedWorker, write_files
from fsm.workflow.facade import Workflow
from fsm.workspace.records import folder_of, name_of

UNITTEST = f"{shlex.quote(sys.executable)} -m unittest -q"
BRIEF = Brief(
    mission="Give textkit three helpers for blog posts.",
    acceptance=("Words can be counted.", "A title becomes a slug.", "Reading time is given in minutes."),
)


def _helper(name: str, body: str, example: str, expected: object, imports: str = "") -> dict[str, str]:
    return {
        f"textkit/{name}.py": f"{imports}def {name}(text):\n    return {body}\n",
        f"tests/test_{name}.py": (
            f"import unittest\n\nfrom textkit.{name} import {name}\n\n\nclass Test(unittest.TestCase):\n"
            f"    def test_{name}(self):\n        self.assertEqual({name}({example}), {expected!r})\n"
        ),
    }


def _task(name: str, title: str, *needs: str) -> Task:
    return Task(
        id=name,
        title=title,
        criteria=(f"textkit.{name} gives the right result.",),
        surfaces=(f"textkit/{name}.py",),
        test_paths=(f"tests/test_{name}.py",),
        commands=(f"{UNITTEST} tests.test_{name}",),  # type: ignore[arg-type]
        needs=needs,
    )


README = "# textkit\n"
PROJECT = {"README.md": README, "textkit/__init__.py": "", "tests/__init__.py": ""}
PROJECT |= _helper("shout", "text.upper()", "'hi'", "HI")
SLUG = _helper("slug", "'-'.join(text.lower().split())", "'Hello World'", "hello-world")
WORK: dict[str, list[Files]] = {
    "count": [_helper("count", body, "'a  b'", 2) for body in ("len(text.split(' '))", "len(text.split())")],
    "slug": [SLUG | {"README.md": "# textkit, now with a new name\n"}, SLUG | {"README.md": README}],
    "minutes": [
        _helper("minutes", "-(-count(text) // 200)", "'word ' * 201", 2, "from textkit.count import count\n\n\n")
    ],
}
PLAN = [_task("count", "Count words"), _task("slug", "Make slugs"), _task("minutes", "Estimate reading time", "count")]


def _make_repository(root: Path) -> None:
    write_files(root, PROJECT)
    git(root, "init", "-q")
    settings = {"user.name": "fsm demo", "user.email": "demo@fsm.invalid", "commit.gpgsign": "false"}
    for name, value in (settings | {"core.hooksPath": os.devnull}).items():
        git(root, "config", name, value)
    git(root, "add", ".")
    git(root, "commit", "-qm", "Start textkit")


def _play(root: Path, script: Path) -> Output:
    _make_repository(root)
    flow = Workflow.start(root, BRIEF, checks=[UNITTEST], confirm=True)
    worker = ScriptedWorker(PLAN, WORK, pause={"minutes": 1}).command(script)
    command = [sys.executable, "-m", "fsm", "-C", str(root), "run", "--worker", worker]
    half_done = files_of(folder_of(flow.controller.where, name_of(1, inside=False)), root) / "textkit/minutes.py"
    tell(
        f"A mission of three slices in {root}.\n"
        "The model is scripted: it will claim a false pass, then stray.\n\n$ fsm run"
    )
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as first:
        while first.poll() is None and not half_done.exists():
            time.sleep(0.02)
        first.kill()
    killed_in = flow.status().state
    tell(f"\n$ kill -9 {first.pid}    # in `{killed_in}`, with the third slice half done\n\n$ fsm run")
    subprocess.run(command, stdout=subprocess.DEVNULL, check=False)
    state = flow.state
    if state.run.state is not RunState.DONE:
        raise FsmError(f"The demo ended in `{state.run.state}`. {' '.join(map(str, flow.why()))}")
    caught = {
        id: codes for id, item in state.slices.items() if (codes := [c for turn in item.turns for c in turn.refused])
    }
    commits = git(root, "log", "--format=%h %s").splitlines()
    lines = ["", *(f"Caught in {id}: {', '.join(codes)}" for id, codes in caught.items())]
    lines += [f"Killed in `{killed_in}`, resumed, and done:", *(f"  {commit}" for commit in commits)]
    return Output(
        {"state": state.run.state, "caught": caught, "killed_in": killed_in, "commits": commits}, "\n".join(lines)
    )


def demo(arguments: Namespace) -> Output:
    if arguments.keep and os.path.lexists(arguments.keep):
        raise InputError(f"{arguments.keep}: exists already. Name a new folder.")
    with tempfile.TemporaryDirectory(prefix="fsm-demo-") as folder:
        os.environ["XDG_STATE_HOME"] = folder  # the demo leaves nothing behind
        return _play(Path(arguments.keep or f"{folder}/textkit").resolve(), Path(folder, "script.json"))
