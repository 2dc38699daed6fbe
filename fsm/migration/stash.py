"""The person's edits that `--stash` put aside for a whole run. Format 2 works around them instead."""

import os
import re

from fsm.git.history import History
from fsm.git.program import NO_HOOKS, GitFailed, git, listed
from fsm.git.refs import resolve
from fsm.migration import files
from fsm.migration.linked import tags_of_others
from fsm.store.location import Location

_ENTRY = re.compile(r"^(\w+) (\S+) put aside by fsm ([0-9a-f]{8})$", re.MULTILINE)


def entries(where: Location) -> dict[str, str]:
    """Their commits, newest first, each with its name in the stash."""
    if not resolve(where.root, "refs/stash"):
        return {}
    found, others = _ENTRY.findall(git(where.root, "stash", "list", "--format=%H %gd %gs")), tags_of_others(where)
    return {commit: name for commit, name, tag in found if tag not in others}


def how_to_get(name: str) -> str:
    return f"the edits that `--stash` put aside are safe in the stash: `git stash pop {name}`"


def bring_back(where: Location, history: History, entry: str) -> str:
    """Only where that cannot conflict. Returns what to tell the person."""
    root, head = where.root, history.tree_of(history.head())
    base, staged = map(history.tree_of, history.parents(entry))
    paths = {edit.path for tree in (staged, history.tree_of(entry)) for edit in history.differences(base, tree)}

    def is_untouched(path: str) -> bool:
        old = history.entry(base, path)
        return old == history.entry(head, path) and (old is not None or not os.path.lexists(root / path))

    try:
        status = listed(root, *NO_HOOKS, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=no")
        is_clear = all(line[0] == " " and line[3:] not in paths for line in status)  # `--index` unstages everything
        if is_clear and all(map(is_untouched, paths)) and paths.isdisjoint(files.hidden(root)):
            git(root, *NO_HOOKS, "stash", "pop", "--quiet", "--index", entries(where)[entry])
            return "the edits that `--stash` put aside are back"
    except GitFailed:
        pass  # git keeps an entry that does not apply
    return how_to_get(entries(where).get(entry, entry))
