"""Running one command to its end."""

import errno
import os
import selectors
import shutil
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Literal

import psutil
from attrs import frozen

from fsm.masking import MaskedStream
from fsm.process.output import Log, Tail, open_log
from fsm.process.sandbox import Sandbox, confine
from fsm.process.stall import StallWatch
from fsm.process.tree import Tree, watchdog

Stop = Literal["timeout", "stalled", "cancelled"]

_POLL_SECONDS = 0.2
_CHUNK = 1 << 16
_LOG_ENDS = 2 << 20
# Within this time no process id comes round again, so older ids need no look.
_BRIEF_SECONDS = 1.0


@frozen
class Finished:
    """`stopped` says why the command was killed, if it was. `truncated`: the start of a stream is lost."""

    exit_code: int
    stdout: str
    stderr: str
    seconds: float
    stopped: Stop | None = None
    truncated: bool = False


def never() -> bool:
    return False


def run(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    stdin: str = "",
    timeout: float,
    stall: float | None = None,
    cancelled: Callable[[], bool] = never,
    log: Path | None = None,
    sandbox: Sandbox | None = None,
    merge_stderr: bool = False,
    keep: int = 2 << 20,
    on_stdout: Callable[[bytes], None] | None = None,
    on_stderr: Callable[[bytes], None] | None = None,
) -> Finished:
    """Run `argv`, and leave none of its processes behind, however it or this process ends.

    Only the last `keep` bytes of each stream are held. `on_stdout` and `on_stderr` see them as they come.
    Secrets are masked in the log, and not in the result, which may hold commands to run.
    Raises FileNotFoundError if the program is missing.
    """
    if sandbox is not None:
        _require_program(argv[0], cwd, env)
        argv = confine(argv, sandbox, cwd, env)
    tree = Tree(mark=f"FSM_TREE_{os.urandom(8).hex()}")
    older = set(psutil.pids())
    started = time.monotonic()
    with ExitStack() as stack:
        log_file = stack.enter_context(open_log(log, min(keep, _LOG_ENDS))) if log else None
        to_watchdog = stack.enter_context(watchdog(tree.mark))
        child = stack.enter_context(
            subprocess.Popen(
                argv,
                cwd=cwd,
                env={**env, tree.mark: "1"},
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT if merge_stderr else subprocess.PIPE,
                start_new_session=True,
            )
        )
        try:
            tree.leader = child.pid
            os.write(to_watchdog, b"%d\n" % child.pid)
            pipes = _Pipes(stack, child, stdin.encode(errors="replace"), keep, log_file)
            pipes.listeners = {pipes.stdout: on_stdout, pipes.stderr: on_stderr}
            watch = StallWatch(stall, tree, cwd) if stall else None
            stopped = _wait(pipes, started + timeout, watch, cancelled)
        finally:
            tree.kill(older if time.monotonic() - started < _BRIEF_SECONDS else frozenset())
        pipes.drain()
    return Finished(
        exit_code=child.returncode,
        stdout=pipes.stdout.text(),
        stderr=pipes.stderr.text(),
        seconds=time.monotonic() - started,
        stopped=stopped,
        truncated=bool(pipes.stdout.dropped or pipes.stderr.dropped),
    )


def _require_program(program: str, cwd: Path, env: Mapping[str, str]) -> None:
    """bubblewrap would report a missing program as exit code 1."""
    path = os.pathsep.join(str(cwd / folder) for folder in os.get_exec_path(env))
    if not ((cwd / program).exists() if os.sep in program else shutil.which(program, path=path)):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), program)


class _Pipes:
    """A child's streams, and its exit as one more event: a grandchild may hold the streams open for ever."""

    def __init__(
        self, stack: ExitStack, child: subprocess.Popen[bytes], stdin: bytes, keep: int, log: Log | None
    ) -> None:
        self.stdout, self.stderr = Tail(keep), Tail(keep)
        self.exited = False
        self.listeners: dict[Tail, Callable[[bytes], None] | None] = {}
        self._log = log
        self._masked = {tail: MaskedStream() for tail in (self.stdout, self.stderr)} if log else {}
        self._unsent = memoryview(stdin)
        self._selector = stack.enter_context(selectors.DefaultSelector())
        assert child.stdin
        self._stdin: IO[bytes] = child.stdin
        os.set_blocking(self._stdin.fileno(), False)
        self._selector.register(self._stdin, selectors.EVENT_WRITE)
        for stream, tail in (child.stdout, self.stdout), (child.stderr, self.stderr):
            if stream:
                self._selector.register(stream, selectors.EVENT_READ, tail)
        self._exit, closed_on_exit = os.pipe()
        stack.callback(os.close, self._exit)
        self._selector.register(self._exit, selectors.EVENT_READ)
        threading.Thread(target=_close_on_exit, args=(child, closed_on_exit), daemon=True).start()

    def pump(self, seconds: float) -> bool:
        """Wait for the next events and handle them. Returns whether an output stream had any."""
        heard = False
        for key, _ in self._selector.select(seconds):
            if key.fd == self._exit:
                self.exited = True
                self._selector.unregister(key.fd)
            elif key.fileobj is self._stdin:
                self._send()
            else:
                heard = True
                self._receive(key.fd, key.data)
        return heard

    def drain(self) -> None:
        """Read what is left. The deadline is for a writer that could not be killed."""
        deadline = time.monotonic() + 1
        while self.pump(0) and time.monotonic() < deadline:
            pass
        for tail in self._masked:
            self._write_log(tail, b"")

    def _write_log(self, tail: Tail, chunk: bytes) -> None:
        if self._log:
            self._log.add(self._masked[tail].add(chunk))

    def _send(self) -> None:
        try:
            with suppress(BlockingIOError):
                self._unsent = self._unsent[os.write(self._stdin.fileno(), self._unsent[:_CHUNK]) :]
        except BrokenPipeError:
            self._unsent = self._unsent[:0]
        if not self._unsent:
            self._selector.unregister(self._stdin)
            self._stdin.close()

    def _receive(self, fd: int, tail: Tail) -> None:
        chunk = os.read(fd, _CHUNK)
        if not chunk:
            self._selector.unregister(fd)
        tail.add(chunk)
        self._write_log(tail, chunk)
        if listener := self.listeners.get(tail):
            listener(chunk)


def _close_on_exit(child: subprocess.Popen[bytes], fd: int) -> None:
    child.wait()
    os.close(fd)


def _wait(pipes: _Pipes, deadline: float, watch: StallWatch | None, cancelled: Callable[[], bool]) -> Stop | None:
    next_poll = min(time.monotonic() + _POLL_SECONDS, deadline)
    while True:
        if pipes.pump(max(next_poll - time.monotonic(), 0)) and watch:
            watch.saw_output()
        if pipes.exited:
            return None
        now = time.monotonic()
        if now < next_poll:
            continue
        if cancelled():
            return "cancelled"
        if now >= deadline:
            return "timeout"
        if watch and watch.stalled():
            return "stalled"
        next_poll = min(now + _POLL_SECONDS, deadline)
