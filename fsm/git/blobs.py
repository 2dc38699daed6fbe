"""Sizes and streams of git objects, from `git cat-file`. dulwich can only inflate an object whole."""

import subprocess
import threading
import weakref
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fsm.git.program import NO_HOOKS, GitFailed, finish, start, start_dialogue

_CHUNK = 1 << 18
# Like dulwich, this must give the object that was asked for, whatever `git replace` was told.
_CAT_FILE = (*NO_HOOKS, "--no-replace-objects", "cat-file")
_SMALL_WINDOWS = ("-c", "core.packedGitWindowSize=8m", "-c", "core.packedGitLimit=32m")


def stream(root: Path, id: str) -> Iterator[bytes]:
    with start(root, *_SMALL_WINDOWS, *_CAT_FILE, "blob", id) as process:  # left early, git ends on the closed pipe
        assert process.stdout
        while chunk := process.stdout.read(_CHUNK):
            yield chunk
        finish(process)


def _end(process: "subprocess.Popen[bytes]") -> None:
    process.kill()  # it only reads, and a forked copy of its pipe would keep it waiting
    with suppress(BrokenPipeError), process:
        pass


class Sizes:
    """One git answers every question, from the first until `close`."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def of(self, id: str) -> int | None:
        """None for an object that the repository lacks."""
        with self._lock:
            if self._process is None:
                self._process = start_dialogue(self._root, *_CAT_FILE, "--batch-check=%(objectsize)")
                self._end = weakref.finalize(self, _end, self._process)
            assert self._process.stdin and self._process.stdout
            answer = b""
            try:
                with suppress(BrokenPipeError):
                    self._process.stdin.write(f"{id}\n".encode())
                    self._process.stdin.flush()
                    answer = self._process.stdout.readline().strip()
            finally:
                if not answer:  # also when interrupted, or the next question would get this one's answer
                    self.close()
        if not answer:
            raise GitFailed(f"{self._root}: `git cat-file` cannot read the object {id[:10]}. Try `git fsck`.")
        return int(answer) if answer.isdigit() else None

    def close(self) -> None:
        if self._process:
            self._process = None
            self._end()
