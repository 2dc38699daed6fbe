"""Turning paths that lead into the person's folders into the same paths in a checkout."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from fsm.checkout.files import names_in, read
from fsm.store.location import locate


class Moves:
    """Old places, each with its new one. The longest that fits a path counts."""

    def __init__(self, places: Mapping[str, str]) -> None:
        self.places = dict(places)
        choices = "|".join(map(re.escape, sorted(places, key=len, reverse=True)))
        self._pattern = re.compile(
            rf"(?:(?<![\w./~-])|(?<=file://)|(?<=\s-[IL])|(?<=^-[IL]))(?:{choices})(?![\w.@+~-])"
        )

    def text(self, text: str) -> str:
        return self._pattern.sub(lambda found: self.places[found[0]], text)

    def path(self, path: str) -> str:
        for old in sorted(self.places, key=len, reverse=True):
            if path == old or path.startswith(old + os.sep):
                return self.places[old] + path[len(old) :]
        return path


def worktrees_of(home: Path) -> list[Path]:
    """Home and its siblings: a shared environment, or the shell's variables, may lead into any of them."""
    shared = locate(home).common_dir
    entries = [shared / "worktrees" / name for name in names_in(shared / "worktrees")]
    linked = [(entry / text).resolve().parent for entry in entries if (text := read(entry / "gitdir").strip())]
    return list(dict.fromkeys([home, *([shared.parent] if shared.name == ".git" else []), *linked]))


def moves_into(directory: Path, home: Path) -> Moves:
    roots = [str(root) for root in worktrees_of(home)]
    shell = os.environ.get("PWD", "")  # the same folder, as the person reaches it through a link
    roots += [shell] if os.path.isabs(shell) and os.path.realpath(shell) in roots else []
    return Moves(dict.fromkeys([*roots, str(directory)], str(directory)))
