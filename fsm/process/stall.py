"""Telling a stuck process from a quiet one."""

import os
import time
from contextlib import suppress
from pathlib import Path

import psutil

from fsm.process.tree import Tree

# A Node or Bun program that only waits still spends a little on its timers.
_IDLE_SHARE_OF_A_CORE = 0.05


class StallWatch:
    """A stall is `limit` seconds with no output, no work for the CPU and no change under `directory`."""

    def __init__(self, limit: float, tree: Tree, directory: Path) -> None:
        self._limit, self._tree, self._directory = limit, tree, directory
        self._interval = min(limit / 2, 10.0)
        self._active = self._sampled = time.monotonic()
        self._cpu: dict[psutil.Process, float] = {}  # the tree has only just started

    def saw_output(self) -> None:
        self._active = time.monotonic()

    def stalled(self) -> bool:
        now = time.monotonic()
        if now - self._sampled < self._interval:
            return False
        before, self._cpu = self._cpu, self._tree.cpu_seconds()
        used = sum(seconds - before.get(process, 0.0) for process, seconds in self._cpu.items())
        if used > _IDLE_SHARE_OF_A_CORE * (now - self._sampled):
            self._active = now
        self._sampled = now
        if now - self._active >= self._limit:
            # Walking the folder is the dear test, so it comes last.
            self._active = max(self._active, now - _seconds_since_change(self._directory))
        return now - self._active >= self._limit


def _seconds_since_change(directory: Path) -> float:
    newest = 0.0
    for folder, _, files in os.walk(directory):
        for name in (".", *files):
            with suppress(OSError):
                newest = max(newest, os.lstat(os.path.join(folder, name)).st_ctime)
    return max(time.time() - newest, 0.0)
