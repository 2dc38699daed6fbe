"""Making commits on no branch, and the trees and messages that go into them."""

import os
import re
import signal
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from fsm.errors import Action, Reason, Refused
from fsm.git.faults import faults_explained
from fsm.git.program import NO_HOOKS, GitFailed, finish, git, start
from fsm.masking import mask

_NOT_PRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def one_line(text: str) -> str:
    return " ".join(_NOT_PRINTABLE.sub(" ", text).split())


def message(subject: str, body: str, trailers: Mapping[str, str]) -> str:
    """The body is quoted, so that none of its lines can be a trailer or a patch divider."""
    quoted = "\n".join(f"> {one_line(line)}".rstrip() for line in mask(body).strip().split("\n")) if body else ""
    footer = "\n".join(f"{key}: {value}" for key, value in trailers.items())
    return "\n\n".join(filter(None, (one_line(mask(subject)), quoted, footer))) + "\n"


def loose_commit(root: Path, tree: str, parent: str, subject: str, *, second_parent: str = "") -> str:
    """A commit on no branch, which needs neither the user's identity nor their key."""
    identity = ("-c", "user.name=fsm", "-c", "user.email=fsm@invalid")
    parents = [word for id in (parent, second_parent) if id for word in ("-p", id)]
    return git(root, *identity, "commit-tree", "--no-gpg-sign", *parents, "-m", subject, tree)


def _is_on(root: Path, setting: str, default: str) -> bool:
    return git(root, "config", "--type=bool", f"--default={default}", setting) == "true"


def require_identity(root: Path) -> None:
    for role in ("GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"):
        if not finish(start(root, "var", role), fine=(0, 128)):
            commands = '`git config user.name "Your Name"` and `git config user.email you@example.com`'
            cause = "git does not know whose name to put on a commit."
            raise Refused([Reason("no-identity", cause, f"Run {commands}, then `fsm run`.", Action.RUN)])


def _wait(process: "subprocess.Popen[bytes]", timeout: float, cancelled: Callable[[], bool]) -> str:
    """A signing program may wait for a passphrase that nobody types."""
    deadline = time.monotonic() + timeout
    with process:
        try:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    process.communicate(timeout=0.1)
                    return finish(process).strip()
                if cancelled():
                    raise GitFailed("It was cancelled.")
                if time.monotonic() > deadline:
                    raise GitFailed(f"It did not end within {timeout:g} seconds.")
        finally:
            if process.returncode is None:
                with suppress(PermissionError):  # which is what macOS says if it has just ended
                    os.killpg(process.pid, signal.SIGKILL)  # it holds no lock


def signed_commit(
    root: Path, tree: str, parent: str, message: str, timeout: float, cancelled: Callable[[], bool] = lambda: False
) -> str:
    """With the person's identity and, if their settings ask for one, their signature. No hook runs."""
    require_identity(root)
    # The message is UTF-8, whatever the person's own are.
    arguments = ("-c", "i18n.commitEncoding=UTF-8", "commit-tree", *(("-p", parent) if parent else ()))
    tree, text = tree or git(root, "mktree"), message.encode(errors="replace")
    if not _is_on(root, "commit.gpgSign", "false"):  # `commit-tree` does not read it
        with faults_explained():
            return git(root, *NO_HOOKS, *arguments, tree, stdin=text)
    try:
        with faults_explained():
            return _wait(start(root, *NO_HOOKS, *arguments, "--gpg-sign", tree, stdin=text), timeout, cancelled)
    except GitFailed as error:
        way_out = "Unlock or fix your key, or stop signing with `git config commit.gpgSign false`. Then run `fsm run`."
        raise Refused([Reason("signing-failed", f"git could not sign. {error}", way_out, Action.RUN)]) from None
