"""Calling the `git` program."""

import os
import subprocess
import tempfile
from collections.abc import Container, Iterable
from contextvars import ContextVar
from pathlib import Path

from fsm.errors import FsmError, InputError

# The work lock. git inherits it, so that a restarted controller waits for a git that outlived the last one.
inherited_lock: ContextVar[tuple[int, ...]] = ContextVar("inherited_lock", default=())

# A git hook that calls fsm has these set, and they would send every call to the hook's own index.
_REPOSITORY_VARIABLES = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES"),
)
_SETTINGS = ("-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "core.fsync=committed")


class GitFailed(FsmError):
    pass


def clean_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}


def start(directory: Path, *arguments: str, stdin: bytes = b"", **env: str) -> "subprocess.Popen[bytes]":
    with tempfile.TemporaryFile() if stdin else open(os.devnull, "rb") as source:
        if stdin:  # a file, not a pipe: a git that outlives the controller must still get all of it
            source.write(stdin)
            source.seek(0)
        try:
            return subprocess.Popen(
                ["git", *_SETTINGS, *arguments],
                cwd=directory,
                env=clean_environment() | {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"} | env,
                stdin=source,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=inherited_lock.get(),
                start_new_session=True,  # a kill of our process group must not leave git's locks behind
            )
        except FileNotFoundError as error:
            raise InputError(f"{error.filename}: not found. fsm needs git and its working directory.") from None


def finish(process: "subprocess.Popen[bytes]", timeout: float | None = None, *, fine: Container[int] = (0,)) -> str:
    words = [word for word in map(str, process.args) if word != "-c" and "=" not in word][:2]  # type: ignore[arg-type]
    try:
        output, errors = process.communicate(timeout=timeout)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, 15)  # SIGTERM lets git take its locks away
        process.wait()
        raise GitFailed(f"`{' '.join(words)}` did not end within {timeout:g} seconds") from None
    if process.returncode not in fine:
        raise GitFailed(f"`{' '.join(words)}` failed: {(output + errors).decode(errors='replace').strip()[-2000:]}")
    return os.fsdecode(output)


def git(directory: Path, *arguments: str, stdin: bytes = b"", **env: str) -> str:
    return finish(start(directory, *arguments, stdin=stdin, **env)).strip()


def nul_separated(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)
