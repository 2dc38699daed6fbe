"""How the files in a checkout differ from our own index of it, which nothing that runs there can touch."""

import os
import re
import stat
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fsm.checkout.files import is_direct, is_folder, names_in
from fsm.checkout.repository import PrivateRepository
from fsm.git.program import GitFailed, nul_separated


class Edits(NamedTuple):
    changed: list[str]  # or deleted
    new: list[str]
    strays: dict[str, str]  # by path: why no commit can hold it


def find_edits(
    repository: PrivateRepository, root: Path, copied: Collection[str], is_left_out: Callable[[str], bool]
) -> Edits:
    """New paths do not count if they are ignored, in or below `copied`, or left out."""
    skipped = ["--exclude=/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", name) for name in copied if is_folder(root / name)]
    # `git status` and `git add` would start a git in each submodule, with settings that a worker wrote.
    arguments = ("ls-files", "-z", "-t", "--modified", "--others", "--exclude-standard", *skipped)
    lines = repository.listed(root, *arguments, GIT_INDEX_FILE=str(repository.index_of(root)))
    changed, copies = [line[2:] for line in lines if line[0] != "?"], set(copied)
    new = [line[2:] for line in lines if line[0] == "?" and line[2:] not in copies and not is_left_out(line[2:])]
    strays = {path[:-1]: "a nested repository" for path in new if path.endswith("/")}
    for name, commit, inner in repository.submodules(root):
        if is_folder(root / name) and is_direct(root / name):
            changed = [path for path in changed if path != name]
            if inner:
                if not inner.index_of(root / name).exists():
                    inner.stage(root / name, commit)
                is_edited = any(find_edits(inner, root / name, (), is_left_out))
            else:  # there is nothing to compare with one that a worker has fetched
                is_edited = bool(names := names_in(root / name)) and ".git" not in names
            strays |= {name: "an edit inside a submodule"} if is_edited else {}
            if _staged_commit(repository, root, name) not in ("", commit):
                strays[name] = "only a person can move a submodule to another commit"
    strays |= {path: "it cannot be read" for path in (*changed, *new) if _is_locked(root / path)}
    strays |= {path: "a nested repository" for path in changed if os.path.lexists(root / path / ".git")}
    changed, new = ([path for path in paths if path.rstrip("/") not in strays] for paths in (changed, new))
    return Edits(changed, new, strays)


def _staged_commit(repository: PrivateRepository, root: Path, submodule: str) -> str:
    """In the checkout's own index, which may be gone or wrecked."""
    index = root / ".git/index"
    with suppress(GitFailed):
        if index.is_file():
            arguments = ("ls-files", "-z", "--stage", "--", f":(literal){submodule}")
            for line in repository.listed(root, *arguments, GIT_INDEX_FILE=str(index)):
                return line.split()[1]
    return ""


def write_tree(repository: PrivateRepository, root: Path, paths: Collection[str], *, publish: bool = True) -> str:
    """Our index with `paths` as they are now, as a tree in home's object store, or else in the private one."""
    files = dict.fromkeys(path for path in paths if _is_file(root / path))
    updates = {("--force-remove",): [path for path in paths if path not in files], ("--add", "--replace"): [*files]}
    with repository.scratch_index(root) as index:
        for options, listed in updates.items():
            if listed:
                arguments = ("-c", "core.safecrlf=false", "update-index", *options, "-z", "--stdin")
                repository.git(root, *arguments, stdin=nul_separated(listed), publish=publish, GIT_INDEX_FILE=index)
        return repository.git(root, "write-tree", publish=publish, GIT_INDEX_FILE=index).strip()


def _is_locked(path: Path) -> bool:
    try:
        return stat.S_ISREG(path.lstat().st_mode) and not os.access(path, os.R_OK)
    except OSError as error:
        return isinstance(error, PermissionError)


def _is_file(path: Path) -> bool:
    return is_direct(path.parent) and (os.path.islink(path) or os.path.isfile(path))
