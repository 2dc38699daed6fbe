"""Calling the `git` program."""

import os
import subprocess
import tempfile
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from fsm.errors import FsmError, InputError
from fsm.masking import mask

# The work lock. git inherits it, so that a restarted controller waits for a git that outlived the last one.
inherited_lock: ContextVar[tuple[int, ...]] = ContextVar("inherited_lock", default=())

# A git hook that calls fsm has these set, and they would send every call to the hook's own index.
_REPOSITORY_VARIABLES = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES"),
)
_SETTINGS = (
    *("-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "core.fsync=committed"),
    *("-c", "safe.bareRepository=all"),  # fsm's private repositories are bare
)
# A worker may have edited a tracked script. Hooks that a new git finds in its settings go off only by their event.
NO_HOOKS = (
    *("-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor="),
    *("-c", "hook.reference-transaction.enabled=false", "-c", "hook.post-index-change.enabled=false"),
)
# Past this size git streams a file. Not for every command: to a diff, and so to a commit hook, it would be binary.
_STREAMING = ("-c", "core.bigFileThreshold=16m")
_MOVE_FILES = {
    *("add", "cat-file", "checkout", "checkout-index", "hash-object", "read-tree", "reset", "restore", "status"),
    *("update-index", "worktree"),
}


class GitFailed(FsmError):
    pass


@contextmanager
def inheriting(*locks: int) -> Iterator[None]:
    """A git that outlives this process then keeps others out until it has ended."""
    token = inherited_lock.set((*inherited_lock.get(), *locks))
    try:
        yield
    finally:
        inherited_lock.reset(token)


def clean_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}


def _name(arguments: Iterable[str]) -> str:
    return next((word for word in arguments if not word.startswith("-") and "=" not in word), "")


def _command(arguments: tuple[str, ...]) -> list[str]:
    return ["git", *_SETTINGS, *(_STREAMING if _name(arguments) in _MOVE_FILES else ()), *arguments]


def _environment() -> dict[str, str]:
    # In English, since git has no exit code for a lock or a full disk.
    return clean_environment() | {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "LANGUAGE": "en"}


def _not_found(error: FileNotFoundError) -> InputError:
    return InputError(f"{error.filename}: not found. fsm needs git and its working directory.")


def start(directory: Path, *arguments: str, stdin: bytes = b"", **env: str) -> "subprocess.Popen[bytes]":
    with tempfile.TemporaryFile() if stdin else open(os.devnull, "rb") as source:
        if stdin:  # a file, not a pipe: a git that outlives the controller must still get all of it
            source.write(stdin)
            source.seek(0)
        try:
            return subprocess.Popen(
                _command(arguments),
                cwd=directory,
                env=_environment() | env,
                stdin=source,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=inherited_lock.get(),
                start_new_session=True,  # a kill of our process group must not leave git's locks behind
            )
        except FileNotFoundError as error:
            raise _not_found(error) from None


def start_dialogue(directory: Path, *arguments: str, errors: int = subprocess.DEVNULL) -> "subprocess.Popen[bytes]":
    """A git that answers line by line. It outlasts a step, so it must not inherit the work lock."""
    try:
        return subprocess.Popen(
            _command(arguments),
            cwd=directory,
            env=_environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            start_new_session=True,  # Ctrl-C is for the controller, which may still have questions
        )
    except FileNotFoundError as error:
        raise _not_found(error) from None


def finish(process: "subprocess.Popen[bytes]", timeout: float | None = None, *, fine: Container[int] = (0,)) -> str:
    command = f"git {_name(map(str, process.args[1:]))}"  # type: ignore[index]
    try:
        output, errors = process.communicate(timeout=timeout)
    except subprocess.TimeoutExpired:
        with suppress(PermissionError):  # which is what macOS says if it has just ended
            os.killpg(process.pid, 15)  # SIGTERM lets git take its locks away
        process.wait()
        raise GitFailed(f"`{command}` did not end within {timeout:g} seconds") from None
    if process.returncode not in fine:
        said = mask((output + errors).decode(errors="replace"))
        raise GitFailed(f"`{command}` failed: {said.strip()[-2000:]}")
    return os.fsdecode(output)


def git(directory: Path, *arguments: str, stdin: bytes = b"", **env: str) -> str:
    return finish(start(directory, *arguments, stdin=stdin, **env)).strip()


def listed(directory: Path, *arguments: str, stdin: bytes = b"", **env: str) -> list[str]:
    """What a command with `-z` prints."""
    return finish(start(directory, *arguments, stdin=stdin, **env)).split("\0")[:-1]


def nul_separated(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)
