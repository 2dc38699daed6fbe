"""Where a controller is killed. These wrap a forked child's own copy of the code; the product has no hooks."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

from fsm.store.journal import Journal

READING_GIT = {"status", "ls-files", "diff", "rev-parse", "log", "show", "cat-file", "config", "stash list"}
READING_GIT |= {"for-each-ref", "grep", "check-ignore"}
DISPOSABLE = {"checkout", "read"}
NO_PROGRESS = ("claim", "expire")
WRITING_CALLS = {"os.remove", "os.rename", "os.mkdir", "os.rmdir", "os.link", "os.truncate", "subprocess.Popen"}
MAX_CALLS_LATER = 40


def die(whole_group):
    (os.killpg if whole_group else os.kill)(os.getpid(), signal.SIGKILL)
    signal.pause()


def git_verb(argv):
    if not isinstance(argv, list | tuple) or os.path.basename(argv[0]) != "git":
        return None
    words = [str(word) for word in argv[1:] if not str(word).startswith("-") and "=" not in str(word)]
    return " ".join(words[: 2 if words[0] in ("stash", "worktree") else 1])


class NamedPoints:
    """Before and after each journal append, around each git call that changes something, and inside each child.

    A point is named after the last step that made progress, so that it has the same name in every life.
    """

    def __init__(self, last_event, is_wanted, kill, heartbeat):
        self._last_event, self._is_wanted, self._kill, self._heartbeat = last_event, is_wanted, kill, heartbeat
        self._seen = Counter()

    def _name(self, act):
        self._seen[act] += 1
        return f"{act} #{self._seen[act]} since {self._last_event}"

    def _pass(self, point):
        if self._is_wanted(point):
            self._kill(point)

    def _kill_once_it_writes(self, point):
        while not self._heartbeat.exists():
            time.sleep(0.002)
        self._kill(point)

    def install(self):
        append, start, wait = Journal.append, subprocess.Popen.__init__, subprocess.Popen.wait

        def appending(journal, step, patches):
            name = self._name(f"append {step['event']}")
            self._pass(f"before {name}")
            seq = append(journal, step, patches)
            self._pass(f"after {name}")
            if step["event"] not in NO_PROGRESS:
                self._last_event = step["event"]
                self._seen.clear()
            return seq

        def starting(process, argv, *arguments, **options):
            verb, env, cwd = git_verb(argv), options.get("env") or {}, Path(options.get("cwd") or "")
            folder = min(DISPOSABLE.intersection(cwd.parts[-3:]), default="")
            if verb and verb not in READING_GIT:
                # Loading a disposable checkout is the same whatever the step.
                name = f"git {verb} in {folder}" if folder else self._name(f"git {verb}")
                self._pass(f"before {name}")
                start(process, argv, *arguments, **options)
                self._pass(f"during {name}")
                process.point = name
            elif "FSM_ROLE" in env and self._is_wanted(point := f"during {self._name(env['FSM_ROLE'])}"):
                self._heartbeat.unlink(missing_ok=True)
                start(process, argv, *arguments, **options | {"env": env | {"LINGER": str(self._heartbeat)}})
                threading.Thread(target=self._kill_once_it_writes, args=(point,), daemon=True).start()
            else:
                start(process, argv, *arguments, **options)
                if not verb and "FSM_REPORT" in env:
                    self._pass(f"during {self._name('command')}")

        def waiting(process, *arguments, **options):
            code = wait(process, *arguments, **options)
            if name := vars(process).pop("point", None):
                self._pass(f"after {name}")
            return code

        Journal.append, subprocess.Popen.__init__, subprocess.Popen.wait = appending, starting, waiting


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

    sys.addaudithook(count_write)
