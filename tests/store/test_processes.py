"""Real processes, threads, locks and kills."""

import errno
import os
import random
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path

import pytest

from fsm.errors import FsmError
from fsm.store.disk import Disk
from fsm.store.locks import Busy, hold

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}


@contextmanager
def appenders(store, processes, steps):
    script = Path(__file__).with_name("appender.py")
    command = [sys.executable, script, store.main.parent, store.spare.parent, str(steps)]
    with ExitStack() as stack:
        children = [stack.enter_context(subprocess.Popen(command, **PIPES)) for _ in range(processes)]
        for child in children:
            stack.callback(child.kill)
            assert child.stdout.readline() == b"ready\n"
        for child in children:
            child.stdin.close()
        yield children


def test_many_processes_create_and_append_at_once_while_one_reads(store):
    reader = store.open()
    with appenders(store, 6, 40) as children:
        while any(child.poll() is None for child in children):
            reader.refresh()
            assert reader.documents.get("run", {}).get("steps", []) == list(range(1, reader.seq + 1))
        acknowledged = sorted(int(line) for child in children for line in child.stdout)
    assert acknowledged == store.steps() == list(range(1, 241))
    assert reader.verify() == []


def test_sigkill_loses_nothing_acknowledged(store):
    rng, acknowledged = random.Random(0), {}
    for _ in range(8):
        with appenders(store, 3, 10**9) as children:
            first = children[0].stdout.readline()
            acknowledged[int(first)] = children[0].pid
            for child in children:
                time.sleep(rng.random() / 100)
                child.kill()
                assert child.wait() == -signal.SIGKILL
                acknowledged |= {int(line): child.pid for line in child.stdout}
    journal = store.fill(1)
    recorded = {entry["seq"]: entry["step"].get("pid") for entry in journal.entries()}
    assert acknowledged.items() <= recorded.items()
    assert (store.steps(), journal.verify()) == (list(range(1, journal.seq + 1)), [])


def test_threads_share_one_journal(store):
    journal = store.open()
    with ThreadPoolExecutor(5) as pool:
        jobs = [pool.submit(store.fill, 30, journal=journal) for _ in range(4)]
        jobs.append(pool.submit(lambda: [journal.refresh() for _ in range(200)]))
        for job in jobs:
            job.result()
    assert store.steps() == journal.documents["run"]["steps"] == list(range(1, 121))


class NoWriterLock(Disk):
    def exclusive(self, path):
        return nullcontext()


@pytest.mark.parametrize(("disk", "safe"), [(Disk(), True), (NoWriterLock(), False)])
def test_only_the_lock_keeps_a_second_writer_out(store, disk, safe):
    first = store.fill(1)
    with ThreadPoolExecutor(1) as pool, first.locked():
        second = pool.submit(store.fill, 1, journal=store.open(disk))
        wait([second], timeout=0.2 if safe else None)
        assert store.steps() == ([1] if safe else [1, 2])
    assert store.steps() == [1, 2]


class NoAppendLock(Disk):
    def flock(self, fd, operation):
        pass


@pytest.mark.parametrize(("disk", "safe"), [(Disk(), True), (NoAppendLock(), False)])
def test_only_the_lock_hides_a_step_that_is_then_cut_back(store, disk, safe):
    reader, reads = store.open(disk), []

    class FailingSync(Disk):
        def sync(self, fd):
            if not reads and b"doomed" in store.main.read_bytes():
                reads.append(pool.submit(reader.refresh))
                wait(reads, timeout=0.2 if safe else None)
                raise OSError(errno.EIO, "Input/output error")

    store.fill(1)
    writer = store.open(FailingSync())
    with ThreadPoolExecutor(1) as pool, writer.locked(), pytest.raises(FsmError, match="not recorded"):
        writer.append({}, {"doomed": {}})
    assert reads[0].result() == ({"run"} if safe else {"run", "doomed"})


def test_a_held_lock_is_busy_until_released(tmp_path):
    path = tmp_path / "new/folder/lock"
    with hold(path, wait=0):
        for seconds in 0, 0.03:
            with pytest.raises(Busy, match="lock: is held"), hold(path, wait=seconds):
                pass
    with hold(path, wait=0) as fd:
        assert os.path.samestat(os.fstat(fd), path.stat())


def test_a_lock_that_cannot_be_made_is_a_plain_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(FsmError, match="cannot be locked"), hold(tmp_path / "file/lock", wait=0):
        pass


def test_a_lock_file_deleted_during_the_wait_is_made_again(tmp_path):
    path, started = tmp_path / "lock", threading.Event()

    def second():
        started.set()
        with hold(path, wait=None):
            return path.exists()

    with ThreadPoolExecutor(1) as pool, hold(path, wait=0):
        job = pool.submit(second)
        started.wait()
        time.sleep(0.05)
        path.unlink()
    assert job.result()


def test_a_child_does_not_keep_a_lock_that_was_released(tmp_path):
    with hold(tmp_path / "lock", wait=0) as fd:
        child = subprocess.Popen(["cat"], pass_fds=[fd], **PIPES)
    with child, hold(tmp_path / "lock", wait=0):
        assert child.poll() is None


def test_an_orphan_keeps_the_lock_of_a_killed_parent_until_it_ends(tmp_path):
    code = """
import os, pathlib, subprocess, sys
from fsm.store.locks import hold
with hold(pathlib.Path(sys.argv[1]), wait=0) as fd:
    subprocess.Popen(["cat"], pass_fds=[fd])
    os.kill(os.getpid(), 9)
"""
    path = tmp_path / "lock"
    with subprocess.Popen([sys.executable, "-c", code, path], **PIPES) as parent:
        assert parent.wait() == -signal.SIGKILL
        with pytest.raises(Busy), hold(path, wait=0):
            pass
    with hold(path, wait=30):  # Its stdin is closed now, so the orphan ends.
        pass
