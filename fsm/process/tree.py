"""Finding and killing everything that a child started, even when the controller is dead.

The watchdog runs this file as a script, so it imports nothing from fsm.
"""

import os
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Set
from contextlib import contextmanager, suppress

import psutil

# A shell costs a millisecond to start. It becomes Python only if the controller's end of the pipe closes.
_WATCHDOG = """
read leader; read _
[ -z "$leader" ] || kill -s STOP -- "-$leader"
"$@" $leader || kill -s KILL -- "-$leader"
"""
_KILL_SECONDS = 5.0


class Tree:
    """The leader's session, whatever inherited the variable `mark`, and the descendants of both."""

    def __init__(self, mark: str, leader: int | None = None) -> None:
        self.mark = mark
        self.leader = leader
        self._known: set[psutil.Process] = set()

    def members(self, ignore: Set[int] = frozenset()) -> set[psutil.Process]:
        found: list[psutil.Process] = []
        children: defaultdict[int, list[psutil.Process]] = defaultdict(list)
        for pid in set(psutil.pids()) - ignore:
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                if process.status() == psutil.STATUS_ZOMBIE:
                    continue
                children[process.ppid()].append(process)
                if process in self._known or os.getsid(pid) == self.leader or self.mark in process.environ():
                    found.append(process)
        for process in found:
            found.extend(children.pop(process.pid, ()))
        self._known = set(found)
        return self._known

    def cpu_seconds(self) -> dict[psutil.Process, float]:
        used = {}
        for process in self.members():
            with suppress(psutil.Error):
                times = process.cpu_times()
                used[process] = times.user + times.system + times.children_user + times.children_system
        return used

    def kill(self, ignore: Set[int] = frozenset()) -> None:
        """Return when none is left. `ignore` holds ids known to be older than the tree, to save time."""
        # Stopped processes cannot fork, and still show whose parent they are.
        self._signal_group(signal.SIGSTOP)
        try:
            members = self.members(ignore)
        finally:
            self._signal_group(signal.SIGKILL)
        deadline = time.monotonic() + _KILL_SECONDS
        while members and time.monotonic() < deadline:
            for process in members:
                with suppress(psutil.Error):
                    process.kill()
            members = self.members(ignore)

    def _signal_group(self, number: int) -> None:
        if self.leader:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.leader, number)


@contextmanager
def watchdog(mark: str) -> Iterator[int]:
    """Kill the marked tree if this process dies inside the block. Yields a pipe for the leader's id."""
    with subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG, "fsm-watchdog", sys.executable, "-P", __file__, mark],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as shell:
        assert shell.stdin
        try:
            yield shell.stdin.fileno()
        except FileNotFoundError:
            shell.kill()  # Nothing was started.
            raise
        # After any other exception the pipe closes, and the watchdog finishes a kill that was interrupted.
        shell.kill()


if __name__ == "__main__":
    Tree(sys.argv[1], *map(int, sys.argv[2:])).kill()
