"""Making commits through `git commit`, so that the user's hooks and signing apply."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from fsm.evidence.git import GitFailed, finish, git, nul_separated, start
from fsm.evidence.history import History

_NOT_PRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_PATHS_ON_STDIN = ("--pathspec-from-file=-", "--pathspec-file-nul")


def one_line(text: str) -> str:
    return " ".join(_NOT_PRINTABLE.sub(" ", text).split())


def message(subject: str, body: str, trailers: Mapping[str, str]) -> str:
    """The body is quoted, so that none of its lines can be a trailer or a patch divider."""
    quoted = "\n".join(f"> {one_line(line)}".rstrip() for line in body.strip().split("\n")) if body else ""
    footer = "\n".join(f"{key}: {value}" for key, value in trailers.items())
    return "\n\n".join(filter(None, (one_line(subject), quoted, footer))) + "\n"


def loose_commit(root: Path, tree: str, parent: str, subject: str) -> str:
    """A commit on no branch, which needs neither the user's identity nor their key."""
    identity = ("-c", "user.name=fsm", "-c", "user.email=fsm@invalid")
    return git(
        root, *identity, "commit-tree", "--no-gpg-sign", *(("-p", parent) if parent else ()), "-m", subject, tree
    )


def move_head(root: Path, commit: str) -> None:
    """Move the current branch, leaving the index and the files."""
    git(
        root,
        *(("update-ref", "-m", "fsm: back to the basis", "HEAD", commit) if commit else ("update-ref", "-d", "HEAD")),
    )


def restore(root: Path, tree: str, paths: Iterable[str], history: History) -> None:
    """Make these files, in the working tree and the index, what they are in `tree`."""
    paths = list(paths)
    absent = [path for path in paths if history.entry(tree, path) is None]
    if absent:
        git(root, "update-index", "--force-remove", "-z", "--stdin", stdin=nul_separated(absent))
    for path in absent:
        file = root / path
        if file.is_symlink() or file.is_file():
            file.unlink()
            for folder in file.relative_to(root).parents[:-1]:
                if any((root / folder).iterdir()):
                    break
                (root / folder).rmdir()
    if present := sorted(set(paths) - set(absent)):
        arguments = ("-c", "core.hooksPath=/dev/null", "restore", "--staged", "--worktree", f"--source={tree}")
        git(root, *arguments, *_PATHS_ON_STDIN, stdin=nul_separated(present), GIT_LITERAL_PATHSPECS="1")


def commit_tree(root: Path, tree: str, files: Iterable[str], text: str, timeout: float, **env: str) -> None:
    """Commit exactly `tree`. Of the working tree only `files`, the controller's own, are written."""
    git(root, "read-tree", "--reset", tree)
    git(root, "checkout-index", "-f", "-u", "--ignore-skip-worktree-bits", "-z", "--stdin", stdin=nul_separated(files))
    finish(start(root, "commit", "-q", "--cleanup=whitespace", "-F", "-", stdin=text.encode(), **env), timeout)


def commit_own_files(root: Path, paths: list[str], text: str, timeout: float, history: History, **env: str) -> str:
    """Commit these files and nothing else. Returns the new HEAD, which is the old one if they are unchanged."""
    before = history.head()
    for last_try in (False, True):  # a formatting hook fails once, having mended the files
        git(root, "update-index", "--add", "--remove", "-z", "--stdin", stdin=nul_separated(paths))
        changed = git(root, "diff", "--cached", "--name-only", "-z", "--", *paths).split("\0")[:-1]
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
    if foreign := [item.path for item in held if item.path not in paths]:
        move_head(root, before)
        raise GitFailed(
            f"A commit hook added {', '.join(foreign[:10])} to the controller's own commit, so it was undone."
        )
    return head
