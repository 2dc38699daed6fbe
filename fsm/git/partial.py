"""Partial clones, which fetch an object when it is first needed."""

from pathlib import Path

from fsm.git.program import NO_HOOKS, GitFailed, git
from fsm.git.settings import stable_answer

_SIGNS = r"^(extensions\.partialclone|remote\..*\.(promisor|partialclonefilter))$"
_FETCH = (  # as git does it: see "Using partial clone" in its manual
    *("-c", "fetch.negotiationAlgorithm=noop", "fetch", "--no-tags", "--no-write-fetch-head"),
    *("--recurse-submodules=no", "--filter=blob:none", "--stdin", "--"),
)


def _promisors(root: Path) -> list[str]:
    """The remotes that owe this clone objects."""
    found = stable_answer(root, "config", "-z", "--get-regexp", _SIGNS).split("\0")[:-1]
    settings = (setting.partition("\n") for setting in found)
    names = (
        value if key.startswith("extensions.") else key.removeprefix("remote.").rpartition(".")[0]
        for key, _, value in settings
        if value != "false"
    )
    return list(dict.fromkeys(names))


def _missing(root: Path, trees: list[str], env: dict[str, str]) -> list[str]:
    arguments = ("--no-replace-objects", "rev-list", "--objects", "--quiet", "--missing=print", *trees, "--")
    return [line[1:] for line in git(root, *arguments, stdin=b"", **env).split()]


def fetch_missing(root: Path, *trees: str, **env: str) -> None:
    """Make every object of these trees local, for a repository that borrows objects and cannot fetch.

    With `env`, git finds the objects that only the borrower has.
    """
    wanted = list(filter(None, trees))
    if not (wanted and (remotes := _promisors(root))):
        return
    failure = f"{root}: is a partial clone, and could not fetch what it lacks from {', '.join(remotes)}."
    try:
        git(root, *NO_HOOKS, "cat-file", "--batch-check", stdin="\n".join(wanted).encode(), **env)  # the top folders
    except GitFailed as error:
        raise GitFailed(f"{failure} {error}") from None
    said = ""
    for remote in remotes:
        before = None
        while (missing := _missing(root, wanted, env)) and missing != before:  # a folder that came shows more to fetch
            before = missing
            try:
                git(root, *NO_HOOKS, *_FETCH, remote, stdin="\n".join(missing).encode())
            except GitFailed as error:  # another remote may have them
                said = f" {error}"
        if not missing:
            return
    raise GitFailed(failure + said)
