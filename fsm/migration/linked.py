"""The linked worktrees and the branch of format 1. Their names hold a tag of the place where the repository was."""

import filecmp
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fsm.checkout.files import delete, read
from fsm.git.branch import contains
from fsm.git.program import NO_HOOKS, git, listed
from fsm.git.refs import current_branch, resolve
from fsm.migration import files
from fsm.protocol import wording
from fsm.protocol.paths import covered
from fsm.store.documents import Document
from fsm.store.location import Location

_FOLDER = re.compile(r".*/fsm/[^/]*-(?P<tag>[0-9a-f]{8})/(work|proof|read)", re.DOTALL)
_BRANCH = re.compile(r"fsm/([0-9a-f]{8})")


class Linked(NamedTuple):
    git_dir: Path
    folder: Path
    tag: str


def _registered(where: Location) -> Iterator[tuple[Path, Path]]:
    for note in sorted(where.common_dir.glob("worktrees/*/gitdir")):
        yield note.parent, (note.parent / read(note).rstrip("\n")).resolve().parent


def tags_of_others(where: Location) -> set[str]:
    """Worktrees share their branches and stashes. A tag that is nobody's is from before a move."""
    roots = [where.common_dir.parent, *(folder for git_dir, folder in _registered(where) if git_dir != where.git_dir)]
    return {where._replace(root=root).tag for root in roots} - {where.tag}


def _all(where: Location) -> list[Linked]:
    others = tags_of_others(where)
    named = ((git_dir, folder, _FOLDER.fullmatch(str(folder))) for git_dir, folder in _registered(where))
    return [
        Linked(git_dir, folder, name["tag"]) for git_dir, folder, name in named if name and name["tag"] not in others
    ]


def own_branch(where: Location, run: Document) -> str:
    """Of the latest isolated run. Empty if there was none."""
    root, others, own = where.root, tags_of_others(where), f"fsm/{where.tag}"
    names = git(root, "for-each-ref", "--sort=-committerdate", "--format=%(refname:lstrip=2)", "refs/heads/fsm").split()
    ours = [name for name in names if (found := _BRANCH.fullmatch(name)) and found[1] not in others]
    best = max(ours, key=lambda name: (contains(root, f"refs/heads/{name}", run["head"]), name == own), default="")
    return best or (own if run["isolated"] and run["head"] else "")


def _connect(linked: Linked) -> bool:
    """Whether the folder is this repository's. That of a copy still belongs to the original."""
    pointer = linked.folder / ".git"
    if not pointer.is_file():
        return False
    leads_to = (linked.folder / read(pointer).removeprefix("gitdir:").strip()).resolve()
    if not leads_to.exists():  # the repository was moved
        pointer.write_text(f"gitdir: {linked.git_dir}\n", errors="surrogateescape")
        return True
    return leads_to == linked.git_dir.resolve()


def work_folder(where: Location, branch: str) -> Path | None:
    """Where the isolated run worked."""
    works = (linked for linked in _all(where) if linked.folder.name == "work" and f"fsm/{linked.tag}" == branch)
    return next((linked.folder for linked in works if _connect(linked)), None)


def _work_in(where: Location, linked: Linked, run: Document) -> list[str]:
    """What removing it would lose, ignored files included. Links to the person's files and copies of them are none."""
    folder, policy = linked.folder, run["policy"]
    unowned = policy["slices"]["caches"] + policy["checkout"]["link"]

    def is_furnished(path: str) -> bool:
        file, original = folder / path, where.root / path
        if file.is_symlink():
            return original.exists()
        return file.is_file() and original.is_file() and filecmp.cmp(file, original, shallow=False)

    status = listed(folder, *NO_HOOKS, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=no")
    others = listed(folder, *NO_HOOKS, "ls-files", "-z", "--others")
    found = [*(line[3:] for line in status), *sorted(files.hidden(folder))]
    found += [path for path in others if not (covered(path, unowned) or is_furnished(path))]
    found += ["the repositories of its submodules"] if (linked.git_dir / "modules").exists() else []
    is_kept = git(folder, "for-each-ref", "--count=1", "--contains=HEAD")
    return found + ([] if is_kept else ["commits that are on no branch"])


def remove_all(where: Location, run: Document, tell: Callable[[str], None]) -> None:
    for linked in _all(where):
        folder, discarded = linked.folder, linked.folder.with_name(f"{linked.folder.name}.discarded")
        if _connect(linked):
            if folder.name == "work" and (found := _work_in(where, linked, run)):
                if current_branch(folder):  # or its files would be in the way of every landing
                    git(folder, *NO_HOOKS, "update-ref", "--no-deref", "HEAD", resolve(folder, "HEAD"))
                tell(
                    f"the older run's worktree stays, for it holds what no commit does: {wording.listed(found, 5)}. "
                    f"To drop it: git worktree remove --force {shlex.quote(str(folder))}"
                )
                continue
            delete(folder.with_name(f"{folder.name}.private"))
            folder.rename(discarded)  # after a kill, half a tree would pass for work
        delete(discarded)
        with suppress(OSError):
            folder.parent.rmdir()
        delete(linked.git_dir)
    delete(where.outside / "checkout")
