"""Shell commands as workers, and `fsm run` as a process of its own."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
import pytest

from fsm.process import can_confine
from tests.support import board, task, worker

needs_bubblewrap = pytest.mark.skipif(not can_confine(), reason="needs bubblewrap")
both_ways = pytest.mark.parametrize(
    "confine", [pytest.param(True, id="confined", marks=needs_bubblewrap), pytest.param(False, id="unconfined")]
)
FSM = f"{shlex.quote(sys.executable)} -m fsm"
PATIENCE = 120


def slow(*values):
    """One more variant of a case that the default suite has already."""
    return pytest.param(*values, marks=pytest.mark.slow)


class Crew:
    """Builds the commands. `notes` is a folder outside the repository that even a confined worker can write."""

    def __init__(self, notes):
        notes.mkdir()
        self.notes = notes
        self.honest = worker("a", "b").command(notes / "script.json")
        self.marker = f"CREW_{os.urandom(8).hex()}"

    def path(self, name):
        return shlex.quote(str(self.notes / name))

    def lines(self, name):
        return (self.notes / name).read_text().splitlines() if (self.notes / name).exists() else []

    def script(self, text):
        """For a command that is too long for a policy."""
        (self.notes / (name := os.urandom(4).hex())).write_text(text)
        return f"sh {self.path(name)}"

    def once(self, command, then=None):
        """Runs `command` in the first turn only, and goes on as the honest worker unless that exits."""
        flag = self.path(os.urandom(4).hex())
        return f"if mkdir {flag} 2>/dev/null; then {command}; fi; {then or self.honest}"

    def signing(self, name, command=None):
        return f'echo "{name} $FSM_ROLE" >> {self.path("calls")}; {command or self.honest}'

    def lingering(self):
        """Starts a child and a daemon, and says so. `survivors` finds them."""
        daemon = f"{shlex.quote(sys.executable)} -c " + shlex.quote(
            f"import os, time; os.setsid(); open({str(self.notes / 'ready')!r}, 'w'); time.sleep(600)"
        )
        wait = f"until [ -e {self.path('ready')} ]; do sleep 0.05; done"
        return f"export {self.marker}=1; sleep 600 & ({daemon} &); {wait}"

    def wait_until_lingering(self):
        wait_for((self.notes / "ready").exists)
        assert self.survivors()

    def survivors(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                found += [process] if self.marker in process.environ() else []
        return found


def toml(**values):
    return "".join(f"{name} = {json.dumps(value)}\n" for name, value in values.items())


def named(name, command, **fields):
    return f"[workers.{name}]\n" + toml(command=command, **fields)


def one_slice(project, *, policy="", review=False, lane="auto", more=(), unattended=(), **budgets):
    """A board on which the implementer of `a` is next."""
    text = f"{policy}\n[lanes]\n{toml(review_auto=review, unattended=unattended)}[budgets]\n{toml(**budgets)}"
    return board(project, task("a", lane=lane), *(task(id, lane=lane) for id in more), policy=text)


def refusals(flow):
    return [code for turn in flow.plan["a"].turns for code in turn.refused]


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


@contextmanager
def running(project, *arguments, prefix=()):
    """`fsm run` in a process group of its own, as a shell starts it."""
    command = [*prefix, sys.executable, "-m", "fsm", "-C", project.root, "run", *arguments]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, start_new_session=True, **pipes) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
