"""Servers that the person runs from their own work tree. A test that reuses one judges their code, not the tree's."""

import os
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import psutil


class Server(NamedTuple):
    pid: int
    port: int
    command: str


def servers_in(home: Path) -> list[Server]:
    """Read from the process table. Nothing is connected to."""
    home, found = home.resolve(), set()
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.pid == os.getpid() or not Path(process.cwd()).is_relative_to(home):
                continue
            if not _is_fsm(words := process.cmdline()):
                listening = (each for each in process.net_connections("tcp") if each.status == psutil.CONN_LISTEN)
                found |= {Server(process.pid, each.laddr.port, " ".join(words)) for each in listening}
    return sorted(found)


def _is_fsm(words: list[str]) -> bool:
    """Such as the board: `fsm ...`, `python .../fsm ...` or `python -m fsm ...`."""
    return "fsm" in map(os.path.basename, words[:2]) or ("-m", "fsm") in pairwise(words[:5])
