"""The private dependency folders of one stand-in. They wait on a shelf while git resets the tree around them."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from fsm.checkout.files import delete, is_direct, is_folder, read, write
from fsm.checkout.mirror import mirror
from fsm.checkout.moves import moves_into


def belongings_of(worktree: Path) -> Path:
    """The private folder beside a linked worktree."""
    return worktree.with_name(f"{worktree.name}.private")


class Dependencies:
    def __init__(self, home: Path, directory: Path, shelf: Path | None = None) -> None:
        self._home, self._directory = home, directory
        self._shelf = shelf or belongings_of(directory) / "shelf"
        self.sources: dict[str, str] = json.loads(read(self._shelf / "sources.json") or "{}")

    def _place(self, name: str) -> Path:
        return self._shelf / hashlib.sha256(os.fsencode(name)).hexdigest()[:16]

    def refresh(self, sources: Mapping[str, Path]) -> dict[str, str]:
        """Bring the copies in line with `sources`, and leave them on the shelf. Returns a digest of each."""
        self.shelve()
        for name in self.sources.keys() - sources.keys():
            delete(self._place(name))
            delete(self._place(name).with_suffix(".record"))
        self.sources = {name: str(source) for name, source in sources.items()}
        write(self._shelf / "sources.json", json.dumps(self.sources))
        return {name: self._mirror(name) for name in sources}

    def _mirror(self, name: str) -> str:
        place, moves = self._place(name), moves_into(self._directory, self._home)
        return mirror(Path(self.sources[name]), place, place.with_suffix(".record"), self._directory / name, moves)

    def shelve(self, also: Iterable[str] = ()) -> None:
        for name in (*self.sources, *also):
            path, place = self._directory / name, self._place(name)
            if not place.exists() and is_folder(path) and is_direct(path):
                self._shelf.mkdir(parents=True, exist_ok=True)
                try:
                    path.rename(place)
                except PermissionError:  # a command locked it away, so it is copied anew
                    continue

    def lay_in(self, also: Iterable[str] = ()) -> None:
        """What the tree itself holds wins, and a package that the tree lacks gets nothing."""
        for name in (*self.sources, *also):
            path, place = self._directory / name, self._place(name)
            if os.path.lexists(path) or not is_direct(path.parent):
                continue
            if not path.parent.is_dir() and (path.name == "node_modules" or name not in self.sources):
                continue
            if name in self.sources and not (place.exists() and place.with_suffix(".record").exists()):
                self._mirror(name)
            if place.exists():
                try:
                    path.parent.mkdir(parents=True, exist_ok=True)
                except (FileExistsError, NotADirectoryError):  # the tree has a file there
                    continue
                place.rename(path)
