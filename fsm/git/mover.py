"""The process in which fast-forwards take place, as the controller sees it."""

import json
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from fsm.errors import Action, Reason, Refused
from fsm.git.advance import BranchMoved, Request
from fsm.git.program import GitFailed, inherited_lock

# This very package, and no module that happens to lie in the person's project.
_MAIN = "import sys; sys.path.insert(0, sys.argv[1]); from fsm.git.advance import serve; serve()"

_shared: "ContextVar[Mover | None]" = ContextVar("shared_mover", default=None)


class Mover:
    """Between requests its process holds no lock, and ends when this one does."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._environment: dict[str, str] = {}
        self._mutex = threading.RLock()

    @contextmanager
    def shared(self) -> Iterator[None]:
        """All fast-forwards in the block use this one, since starting Python takes longer than a fast-forward."""
        token = _shared.set(self)
        try:
            yield
        finally:
            _shared.reset(token)
            self.close()

    def start_early(self) -> None:
        """Never waits for a fast-forward that is under way."""
        if not self._process:
            self._start()

    def _start(self) -> None:
        """Unless it is waiting already, with our environment as that is now."""
        with self._mutex:
            if self._process and self._process.poll() is None and self._environment == os.environ:
                return
            self.close()
            python = (sys.executable, "-I", "-B", "-X", f"utf8={sys.flags.utf8_mode}")
            self._environment = dict(os.environ)
            self._requests, theirs = socket.socketpair()
            with theirs:
                self._process = subprocess.Popen(
                    [*python, "-c", _MAIN, Path(__file__).parents[2]],
                    cwd="/",
                    stdin=theirs.fileno(),
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    start_new_session=True,
                )

    def close(self) -> str:
        """Wait for it to finish what it is doing. Returns its last words."""
        with self._mutex:
            if not (process := self._process):
                return ""
            self._process = None
            with self._requests, suppress(OSError):
                self._requests.shutdown(socket.SHUT_WR)  # a fork of this process may have the socket too
            return process.communicate()[1].decode(errors="replace")

    def _send(self, request: Request) -> None:
        with suppress(ConnectionError):  # it has died, so no answer will come
            socket.send_fds(self._requests, [json.dumps(request).encode()], inherited_lock.get())

    def _receive(self) -> bytes:
        assert self._process and self._process.stdout
        return self._process.stdout.readline()

    def ask(self, request: Request) -> str:
        with self._mutex:
            self._start()
            answer = last_words = ""
            try:
                self._send(request)
                answer = self._receive().decode()
            finally:
                if not answer:  # also at Ctrl-C: our locks stay until it is done, and nobody else gets its answer
                    last_words = self.close()
        if not answer:
            raise GitFailed(f"The fast-forward was cut short. {last_words[-2000:]}".strip())
        outcome, detail = json.loads(answer)
        if outcome == "refused":
            raise Refused(Reason(code, cause, way_out, Action(action)) for code, cause, way_out, action in detail)
        if outcome != "done":
            raise (BranchMoved if outcome == "moved" else GitFailed)(detail)
        return str(detail)


def advance(request: Request) -> str:
    """Returns a note for the person, or ""."""
    if mover := _shared.get():
        return mover.ask(request)
    with closing(Mover()) as mover:
        return mover.ask(request)
