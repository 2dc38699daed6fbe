"""Making commits on no branch, and the trees and messages that go into them."""

import os
import re
import signal
import stat
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from fsm.errors import Action, Reason, Refused
from fsm.git.faults import faults_explained
from fsm.git.index import index_of
from fsm.git.program import NO_HOOKS, GitFailed, finish, git, nul_separated, start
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
        way_out = "Unlock or mend your key, or stop signing with `git config commit.gpgSign false`. Then run `fsm run`."
        raise Refused([Reason("signing-failed", f"git could not sign. {error}", way_out, Action.RUN)]) from None


def _entry(root: Path, path: str, file: Path, old_mode: str) -> str:
    if file.is_symlink():
        return "120000 " + git(root, "hash-object", "-w", "--stdin", stdin=os.fsencode(os.readlink(file)))
    executable = file.stat().st_mode & stat.S_IXUSR if _is_on(root, "core.fileMode", "true") else old_mode == "100755"
    id = git(root, *NO_HOOKS, "hash-object", "-w", f"--path={path}", "--", str(file))
    return f"{'100755' if executable else '100644'} {id}"


def with_files(root: Path, tree: str, files: Mapping[str, Path | None]) -> str:
    """The tree with these working files, passed through git's filters and line-ending rules. None removes a path."""
    with index_of(root, tree) as index:
        for path, file in files.items():
            old_mode = index.git("--literal-pathspecs", "ls-files", "--stage", "--", path)[:6]
            index.set({path: _entry(root, path, file.absolute(), old_mode) if file else None})
        return index.git("write-tree")


_PATHS_ON_STDIN = ("--pathspec-from-file=-", "--pathspec-file-nul")


def move_head(root: Path, commit: str, *, seen: str = "") -> None:
    """Move the current branch, leaving the index and the files. With `seen`, only if it is still there."""
    target = ("HEAD", commit) if commit else ("-d", "HEAD")
    git(root, "update-ref", "-m", "fsm: back to the basis", *target, *filter(None, [seen]))


def obstacle(root: Path, path: str) -> Path | None:
    """What git would delete to write the file `path`: a folder in its place, or a file in its folder's."""
    for folder in reversed(Path(path).parents[:-1]):
        if (root / folder).is_symlink() or (root / folder).is_file():
            return root / folder
    file = root / path
    return file if file.is_dir() and not file.is_symlink() and any(file.iterdir()) else None


def restore(root: Path, tree: str, paths: Iterable[str], history: Any) -> None:
    """Make these files, in the working tree and the index, what they are in `tree`. No other file is lost."""
    entries = {path: history.entry(tree, path) for path in paths}
    present = {path: entry for path, entry in entries.items() if entry and not stat.S_ISDIR(entry.mode)}
    absent = [path for path in entries if path not in present]
    if absent:
        git(root, "update-index", "--force-remove", "-z", "--stdin", stdin=nul_separated(absent))
    for path in absent:
        file = root / path
        if (file.is_symlink() or file.is_file()) and not obstacle(root, path):
            file.unlink()
            for folder in Path(path).parents[:-1]:
                if any((root / folder).iterdir()):
                    break
                (root / folder).rmdir()
    for path, entry in present.items():
        if entry.mode != 0o160000 and (found := obstacle(root, path)):
            found.rename(Path(tempfile.mkdtemp(prefix=f"{found.name}.kept-", dir=found.parent), found.name))
    if present:
        arguments = ("restore", "--staged", "--worktree", "--ignore-skip-worktree-bits", "--no-recurse-submodules")
        options = ("-c", "core.hooksPath=/dev/null", "--literal-pathspecs")
        git(root, *options, *arguments, f"--source={tree}", *_PATHS_ON_STDIN, stdin=nul_separated(present))


def commit_tree(root: Path, tree: str, files: Iterable[str], text: str, timeout: float, **env: str) -> None:
    """Commit exactly `tree`. Of the working tree only `files`, the controller's own, are written."""
    _require_no_operation(root)
    git(root, "read-tree", "--reset", tree)
    git(root, "checkout-index", "-f", "-u", "--ignore-skip-worktree-bits", "-z", "--stdin", stdin=nul_separated(files))
    finish(start(root, "commit", "-q", "--cleanup=whitespace", "-F", "-", stdin=text.encode(), **env), timeout)


def _require_no_operation(root: Path) -> None:
    from fsm.git.worktree import unfinished_operations

    if operations := unfinished_operations(root):
        raise GitFailed(f"No commit is made during {operations[0]}.")


def commit_own_files(root: Path, paths: list[str], text: str, timeout: float, history: Any, **env: str) -> str:
    """Commit these files and nothing else. Returns the new HEAD, which is the old one if they are unchanged."""
    _require_no_operation(root)
    before = history.head()
    for last_try in (False, True):  # a formatting hook fails once, having mended the files
        git(root, "update-index", "--add", "--remove", "-z", "--stdin", stdin=nul_separated(paths))
        changed = git(root, "diff", "--cached", "--no-renames", "--name-only", "-z", "--", *paths).split("\0")[:-1]
        if not changed:
            return before
        try:
            arguments = ("commit", "-q", "--cleanup=whitespace", "-F", "-", "--only", "--", *changed)
            finish(start(root, *arguments, stdin=text.encode(), **env), timeout)
            break
        except GitFailed:
            if last_try:
                git(root, "reset", "-q", "--", *changed)
                raise
    head = history.head()
    held = history.differences(history.tree_of(before), history.tree_of(head))
    foreign = [item.path for item in held if item.path not in paths]
    # With any other parent somebody else has committed too, and that is not ours to undo.
    undone = foreign and history.parents(head) == ((before,) if before else ())
    if undone:
        move_head(root, before, seen=head)
    git(root, "reset", "-q", "--", *changed)  # what a hook staged went into the commit, and not into the index
    if undone:
        raise GitFailed(
            f"A commit hook added {', '.join(foreign[:10])} to the controller's own commit, so it was undone."
        )
    if foreign:
        raise GitFailed("Another commit came in beside the controller's own. Both are kept.")
    return head
