import os
import signal
import subprocess
import sys
import time
import tracemalloc
from contextlib import suppress

import psutil
import pytest

from fsm.process import Sandbox, can_confine, run

CONFINEMENTS = [
    pytest.param(False, id="plain"),
    pytest.param(True, id="confined", marks=pytest.mark.skipif(not can_confine(), reason="needs bubblewrap")),
]

# A child, an orphan with no environment, an orphan in its own session, and a child with neither.
FAMILY = """
import os, sys, time

def spawn(name, *, orphan=False, session=False, env=os.environ):
    if pid := os.fork():
        return os.waitpid(pid, 0) if orphan else None
    if session:
        os.setsid()
    if orphan and os.fork():
        os._exit(0)
    # Not the shell: macOS hides the environment of its own programs.
    os.execve(sys.executable, [sys.executable, "-Sc", f"import time; open({name!r}, 'w'); time.sleep(60)"], env)

names = ["child", "bare-orphan", "daemon"]
spawn("child")
spawn("bare-orphan", orphan=True, env={})
spawn("daemon", orphan=True, session=True)
if sys.argv[1] == "stay":
    names.append("bare-daemon")
    spawn("bare-daemon", session=True, env={})
while not all(map(os.path.exists, names)):
    time.sleep(0.01)
open("ready", "w").close()
if sys.argv[1] == "stay":
    time.sleep(60)
"""


def sh(command, cwd, **options):
    return run(["sh", "-c", command], cwd=cwd, **{"env": os.environ, "timeout": 30} | options)


def family(mode, cwd, **options):
    return run([sys.executable, "-c", FAMILY, mode], cwd=cwd, env=os.environ, timeout=30, **options)


def living_in(folder):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.cwd() == str(folder.resolve()):
                found.append(process)
    return found


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def test_streams_and_exit_code_come_back(tmp_path):
    done = sh("cat; printf '\\377' >&2; exit 3", tmp_path, stdin="héllo")
    assert (done.exit_code, done.stdout, done.stderr) == (3, "héllo", "\ufffd")
    assert done.stopped is None
    assert not done.truncated


def test_merged_streams_keep_their_order(tmp_path):
    done = sh("echo 1; echo 2 >&2; echo 3", tmp_path, merge_stderr=True)
    assert (done.stdout, done.stderr) == ("1\n2\n3\n", "")


def test_only_the_given_environment_is_passed(tmp_path, monkeypatch):
    monkeypatch.setenv("OUTER", "leaked")
    assert sh('echo "$OUTER/$INNER"', tmp_path, env={"INNER": "given"}).stdout == "/given\n"


@pytest.mark.parametrize("confined", CONFINEMENTS)
@pytest.mark.parametrize("program", ["no-such-program", "./no-such-file"])
def test_a_missing_program_raises(tmp_path, program, confined):
    with pytest.raises(FileNotFoundError, match=program):
        run([program], cwd=tmp_path, env=os.environ, timeout=5, sandbox=Sandbox() if confined else None)


@pytest.mark.parametrize(("command", "echoed"), [("cat", 1_000_000), ("sleep 0.1", 0), ("head -c 5", 5)])
def test_large_input_never_deadlocks(tmp_path, command, echoed):
    done = sh(command, tmp_path, stdin="x" * 1_000_000)
    assert (done.exit_code, len(done.stdout)) == (0, echoed)


def test_stdin_is_closed_when_there_is_no_input(tmp_path):
    assert sh("cat; echo end", tmp_path).stdout == "end\n"


def test_a_flood_keeps_its_end_and_the_log_keeps_both_ends(tmp_path):
    log = tmp_path / "logs" / "flood.log"
    tracemalloc.start()
    done = sh("echo first; head -c 100000000 /dev/zero; echo last", tmp_path, keep=1000, log=log)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert done.truncated
    assert done.stdout == "\0" * 995 + "last\n"
    assert peak < 10_000_000
    assert log.read_text() == "first\n" + "\0" * 994 + "\n[99,998,011 bytes left out]\n" + done.stdout


@pytest.mark.parametrize("command", ["sleep 60", "yes", "trap '' TERM; exec >&- 2>&-; sleep 60"])
def test_timeout(tmp_path, command):
    done = sh(command, tmp_path, timeout=0.2, stdin="x" * 1_000_000)
    assert (done.stopped, done.exit_code) == ("timeout", -signal.SIGKILL)
    assert not living_in(tmp_path)


@pytest.mark.parametrize("confined", CONFINEMENTS)
def test_descendants_that_hold_the_pipes_die_with_the_command(tmp_path, confined):
    done = family("leave", tmp_path, sandbox=Sandbox((tmp_path,)) if confined else None)
    assert (done.exit_code, done.stopped) == (0, None)
    assert eventually(lambda: not living_in(tmp_path))


def test_cancelling_kills_the_family_and_no_one_else(tmp_path):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        assert family("stay", tmp_path, cancelled=(tmp_path / "ready").exists).stopped == "cancelled"
        assert not living_in(tmp_path)
        assert bystander.poll() is None


@pytest.mark.parametrize("confined", CONFINEMENTS)
@pytest.mark.parametrize(
    ("kill", "number"), [(os.kill, signal.SIGKILL), (os.killpg, signal.SIGKILL), (os.killpg, signal.SIGINT)]
)
def test_no_orphan_outlives_the_controller(tmp_path, kill, number, confined):
    program = f"""
import os, pathlib, signal, sys
from fsm.process import Sandbox, run
signal.signal(signal.SIGINT, signal.default_int_handler)
cwd = pathlib.Path(sys.argv[1])
sandbox = Sandbox((cwd,)) if {confined} else None
run([sys.executable, "-c", sys.argv[2], "stay"], cwd=cwd, env=os.environ, timeout=60, sandbox=sandbox)
"""
    with subprocess.Popen([sys.executable, "-c", program, tmp_path, FAMILY], start_new_session=True) as controller:
        assert eventually((tmp_path / "ready").exists)
        assert len(living_in(tmp_path)) >= 5
        kill(controller.pid, number)
    assert eventually(lambda: not living_in(tmp_path))


def test_runs_leave_no_descriptor_or_watchdog(tmp_path):
    me = psutil.Process()
    before = me.num_fds(), me.children()
    for _ in range(5):
        sh("true", tmp_path)
    assert eventually(lambda: (me.num_fds(), me.children()) == before)


def test_an_idle_silent_command_is_stalled(tmp_path):
    assert sh("echo start; sleep 60", tmp_path, stall=0.3).stopped == "stalled"


@pytest.mark.parametrize(
    "command",
    [
        "while sleep 0.2; do echo; done",
        "mkdir deep; while sleep 0.2; do echo >> deep/file; done",
        "(while :; do :; done) & wait",
    ],
    ids=["output", "files", "cpu"],
)
def test_any_sign_of_life_is_not_a_stall(tmp_path, command):
    assert sh(command, tmp_path, stall=0.8, timeout=1.8).stopped == "timeout"
