"""Three-way merges of trees."""

import os
import tempfile
from pathlib import Path
from typing import NamedTuple

from fsm.git.commits import loose_commit
from fsm.git.partial import fetch_missing
from fsm.git.program import GitFailed, finish, git, start
from fsm.git.settings import object_format
from fsm.store.location import locate

_NO_SETTINGS = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_COUNT": "0",
    "GIT_CONFIG_PARAMETERS": "",
    "GIT_ATTR_NOSYSTEM": "1",
}
_MERGE = ("-c", f"core.attributesFile={os.devnull}", "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z")


class Merged(NamedTuple):
    tree: str  # with markers where lines conflict
    conflicts: tuple[str, ...]


def merge(root: Path, base: str, ours: str, theirs: str) -> Merged:
    """All three are trees, and "" is the empty one. Only they decide: no setting, attribute or merge driver applies."""
    if theirs in (base, ours):
        return Merged(ours, ())
    if ours == base:
        return Merged(theirs, ())
    fetch_missing(root, base, ours, theirs)
    format = object_format(root)
    # git takes attributes from the files that are checked out, so it gets a repository with none, and our objects.
    with tempfile.TemporaryDirectory(prefix="fsm-merge-") as folder:
        bare = Path(folder)
        env = _NO_SETTINGS | {"GIT_DIR": folder, "GIT_OBJECT_DIRECTORY": str(locate(root).common_dir / "objects")}
        (bare / "refs/heads").mkdir(parents=True)
        (bare / "HEAD").write_text("ref: refs/heads/none\n")
        (bare / "config").write_text(
            f"[core]\nrepositoryformatversion = 1\nbare = true\n[extensions]\nobjectformat = {format}\n"
        )
        empty = "" if base and ours and theirs else git(root, "mktree")
        parent = loose_commit(root, base or empty, "", "base")  # `--merge-base` came only with git 2.40
        for side, tree in (("branch", ours), ("your-edits", theirs)):  # the markers show these names
            (bare / "refs/heads" / side).write_text(loose_commit(root, tree or empty, parent, side) + "\n")
        process = start(bare, *_MERGE, "branch", "your-edits", stdin=b"", **env)
        tree, *conflicts = finish(process, fine=(0, 1)).removesuffix("\0").split("\0")
    if not tree:
        raise GitFailed(f"{root}: `git merge-tree` cannot read the trees to merge. Try `git fsck`.")
    # A conflict between renamed folders belongs to no one file.
    return Merged(tree, tuple(conflicts or ["."] * process.returncode))
