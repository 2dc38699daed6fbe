"""The private dependency folders of one checkout. They wait outside while git resets the tree around them."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from fsm.checkout.files import delete, is_direct, is_folder, read, write
from fsm.checkout.mirror import fingerprint, fingerprint_when_mirrored, mirror
from fsm.checkout.moves import Moves, moves_into


class Dependencies:
    """`folder` holds the copies while they are out of `directory`."""

    def __init__(self, home: Path, directory: Path, folder: Path) -> None:
        self._home, self._directory, self._folder = home, directory, folder
        self.sources: dict[str, str]  # by name: where the person's own really is
        self._installed: dict[str, str]  # by name: a root that has a newer one than the person's
        self.sources, self._installed = json.loads(read(folder / "list.json") or "[{}, {}]")

    def _place(self, name: str) -> Path:
        return self._folder / hashlib.sha256(os.fsencode(name)).hexdigest()[:16]

    def refresh(self, sources: Mapping[str, Path], installed: Mapping[str, Path]) -> dict[str, str]:
        """Bring the copies in line with their originals, and leave them outside. Returns a digest of each."""
        self.move_out()
        sources = {name: self._home / name for name in installed} | dict(sources)
        for name in self.sources.keys() - sources.keys():
            delete(self._place(name))
            delete(self._place(name).with_suffix(".record"))
        self.sources = {name: str(source) for name, source in sources.items()}
        self._installed = {name: str(root) for name, root in installed.items()}
        write(self._folder / "list.json", json.dumps([self.sources, self._installed]))
        return {name: self._mirror(name) for name in sources}

    def _mirror(self, name: str) -> str:
        source, place, moves = Path(self.sources[name]), self._place(name), moves_into(self._directory, self._home)
        if root := self._installed.get(name):
            source, moves = Path(root, name), Moves(moves.places | {root: str(self._directory)})
        return mirror(source, place, place.with_suffix(".record"), self._directory / name, moves)

    def changes(self, name: str) -> str:
        """A digest of that folder in the tree if it is no longer as it was copied, and else empty."""
        now = fingerprint(self._directory / name)
        return "" if now == fingerprint_when_mirrored(self._place(name).with_suffix(".record")) else now

    def move_out(self, also: Iterable[str] = ()) -> None:
        for name in (*self.sources, *also):
            path, place = self._directory / name, self._place(name)
            if not place.exists() and is_folder(path) and is_direct(path):
                self._folder.mkdir(parents=True, exist_ok=True)
                try:
                    path.rename(place)
                except PermissionError:  # a command locked it away, so it is copied anew
                    continue

    def move_in(self, also: Iterable[str] = ()) -> None:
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
