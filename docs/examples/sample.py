"""A tiny repository and a scripted model, shared by the examples so that they run with no key."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import fsm
from fsm.testing import Project, ScriptedWorker

BRIEF = fsm.Brief(mission="Greet the world.", acceptance=("greeting.txt says hello.",))
CHECKS = ["test -f README.md"]
TASK = fsm.Task(
    id="greet",
    title="Write the greeting",
    criteria=("greeting.txt says hello.",),
    surfaces=("greeting.txt",),
    commands=(fsm.Command("grep -q hello greeting.txt"),),
)
model = ScriptedWorker([TASK], {"greet": {"greeting.txt": "hello\n"}})


@contextmanager
def repository() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_STATE_HOME"] = folder  # so that fsm's checkouts go away with it
        yield Project.create(Path(folder, "project"), {"README.md": "# Sample\n"}).root
