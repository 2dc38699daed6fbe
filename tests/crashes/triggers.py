"""Where a controller is killed. These wrap a forked child's own copy of the code; the product has no hooks."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

from fsm.git import mover
from fsm.store.journal import Journal
from fsm.workflow.controller import Controller

READING_GIT = {"status", "ls-files", "diff", "rev-parse", "log", "show", "cat-file", "config", "stash list", "var"}
READING_GIT |= {"for-each-ref", "grep", "check-ignore", "symbolic-ref", "merge-base", "diff-tree", "diff-files"}
READING_GIT |= {"diff-index", "ls-tree", "rev-list", "check-attr", "worktree list", "show-ref"}
NO_PROGRESS = ("claim", "expire")
WRITING_CALLS = {"os.remove", "os.rename", "os.mkdir", "os.rmdir", "os.link", "os.truncate", "subprocess.Popen"}
MAX_CALLS_LATER = 40
MAX_WRITES_LATER = 100
STEPS = {
    "perform": lambda due, **_: due.event.name,
    "claim": lambda slice, role, *_, **__: f"claim by {role}",
    "submit": lambda *_, **__: "submit",
    "clean_up": lambda **_: "clean_up",
}
# The fast-forward's own process signals itself as it is about to start a git or to rename or remove a file.
SELF_KILL = """
import os, sys
def count(event, arguments, left=[{calls}]):
    if event in ("subprocess.Popen", "os.rename", "os.remove"):
        left[0] -= 1
        if left[0] == -1:
            open({note!r}, "w").close()
            os.kill(os.getpid(), {signal})
sys.addaudithook(count)
"""


def die(whole_group):
    (os.killpg if whole_group else os.kill)(os.getpid(), signal.SIGKILL)
    signal.pause()


def git_verb(argv):
    if not isinstance(argv, list | tuple) or os.path.basename(argv[0]) != "git":
        return None
    words = [str(word) for word in argv[1:] if not str(word).startswith("-") and "=" not in str(word)]
    return " ".join(words[: 2 if words[0] in ("stash", "worktree") else 1])


class _Place(threading.local):
    def __init__(self):
        self.step, self.seen = "", Counter()


class NamedPoints:
    """Before and after each journal append, around each git call that changes something, and inside each child.

    A point is named after the controller's step that it is in, so it has the same name in every life and slice.
    """

    def __init__(self, root, is_wanted, kill, heartbeats):
        self._root, self._is_wanted, self._kill, self._heartbeats = root, is_wanted, kill, heartbeats
        self._place = _Place()

    def _name(self, act):
        place = self._place
        place.seen[act] += 1
        return f"{act} #{place.seen[act]} in {place.step}" if place.step else act

    def _pass(self, point):
        if self._is_wanted(point):
            self._kill(point)

    def _kill_once_it_writes(self, point, heartbeat):
        while not heartbeat.exists():
            time.sleep(0.002)
        self._kill(point)

    def _name_steps(self, method, name_of):
        def named(controller, *arguments, **options):
            place = self._place
            outer, place.step, place.seen = (place.step, place.seen), name_of(*arguments, **options), Counter()
            try:
                return method(controller, *arguments, **options)
            finally:
                place.step, place.seen = outer

        return named

    def _act_of(self, argv, options):
        """None for a process that changes nothing of git's."""
        if (verb := git_verb(argv)) is None or verb in READING_GIT:
            return None
        is_persons = Path(options.get("cwd") or "") == self._root and "GIT_DIR" not in options["env"]
        # Loading a private checkout is the same whatever the step.
        return self._name(f"git {verb}") if is_persons else f"private git {verb}"

    def install(self):
        append, start, wait = Journal.append, subprocess.Popen.__init__, subprocess.Popen.wait

        def appending(journal, step, *arguments, **options):
            name = self._name(f"append {step['event']}")
            self._pass(f"before {name}")
            seq = append(journal, step, *arguments, **options)
            self._pass(f"after {name}")
            return seq

        def starting(process, argv, *arguments, **options):
            env = options.get("env") or {}
            if name := self._act_of(argv, options):
                self._pass(f"before {name}")
                start(process, argv, *arguments, **options)
                self._pass(f"during {name}")
                process.point = name
            elif "FSM_ROLE" in env and self._is_wanted(point := f"during {env['FSM_ROLE']}"):
                heartbeat = self._heartbeats / f"heartbeat-{os.getpid()}"
                start(process, argv, *arguments, **options | {"env": env | {"LINGER": str(heartbeat)}})
                threading.Thread(target=self._kill_once_it_writes, args=(point, heartbeat), daemon=True).start()
            else:
                start(process, argv, *arguments, **options)
                if not git_verb(argv) and "FSM_REPORT" in env:
                    self._pass(f"during {self._name('command')}")

        def waiting(process, *arguments, **options):
            code = wait(process, *arguments, **options)
            if name := vars(process).pop("point", None):
                self._pass(f"after {name}")
            return code

        def sending(process, request):
            process.point = self._name("fast-forward")
            self._pass(f"before {process.point}")
            send(process, request)
            self._pass(f"during {process.point}")

        def receiving(process):
            answer = receive(process)
            self._pass(f"after {process.point}")
            return answer

        send, receive = mover.Mover._send, mover.Mover._receive
        mover.Mover._send, mover.Mover._receive = sending, receiving
        Journal.append, subprocess.Popen.__init__, subprocess.Popen.wait = appending, starting, waiting
        for method, name_of in STEPS.items():
            setattr(Controller, method, self._name_steps(getattr(Controller, method), name_of))


def kill_the_fast_forward(monkeypatch, calls, signal, note):
    """`note` is made if it got that far."""
    monkeypatch.setattr(mover, "_MAIN", SELF_KILL.format(calls=calls, signal=signal, note=str(note)) + mover._MAIN)


def kill_at_random(random, mean_writes, kill):
    """Kill a few function calls after some write to the disk. Both are counted, not timed, so a seed replays."""
    writes, calls = int(random.expovariate(1 / mean_writes)), random.randrange(MAX_CALLS_LATER)

    def count_call(frame, event, argument):
        nonlocal calls
        calls -= 1
        if calls < 0:
            sys.setprofile(None)
            while frame.f_back and not frame.f_globals.get("__name__", "").startswith("fsm."):
                frame = frame.f_back
            kill(f"at {frame.f_globals['__name__']}:{frame.f_lineno}")

    def count_write(event, arguments):
        nonlocal writes
        if event in WRITING_CALLS or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            writes -= 1
            if writes == -1:
                sys.setprofile(count_call)

    def appending(journal, step, *arguments, **options):
        """A life that had to be long to get past a checkout must not go on to skip the slices' work and landing."""
        nonlocal writes
        if step["event"] in ("select", "hand_in", "commit"):
            writes = min(writes, random.randrange(MAX_WRITES_LATER))
        return append(journal, step, *arguments, **options)

    append, Journal.append = Journal.append, appending
    sys.addaudithook(count_write)
