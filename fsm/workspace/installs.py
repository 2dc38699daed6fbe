"""Dependency folders in which a worker installed what its slice's manifest asks for. They last for one run.

Each copy lies under a root of its own and never changes, so any number of checkouts may be copying it.
"""

import json
import os
import re
import tempfile
from collections.abc import Collection
from pathlib import Path

from fsm.checkout.checkout import Checkout
from fsm.checkout.files import delete, read, write
from fsm.checkout.mirror import mirror
from fsm.checkout.moves import Moves
from fsm.checkout.untracked import holds_dependencies
from fsm.git.history import History
from fsm.store.location import Location
from fsm.store.locks import hold

_MANIFEST = re.compile(
    r"package(-lock)?\.json|npm-shrinkwrap\.json|pnpm-(lock|workspace)\.yaml|.*\.lockb?|pyproject\.toml|pylock.*\.toml"
    r"|setup\.(py|cfg)|.*(requirements|constraints).*\.(txt|in)|Pipfile|go\.(mod|sum)|Cargo\.toml|composer\.json|Gemfile"
)
_USUAL_FOLDERS = ("node_modules", ".venv", "venv", "vendor")


def _is_manifest(path: Path) -> bool:
    return bool(_MANIFEST.fullmatch(path.name)) or path.parent.name == "requirements"


class Installs:
    def __init__(self, where: Location) -> None:
        self.folder = where.outside / "installs"
        self._landed = self.folder / "landed.json"

    def _list_of(self, slice: str) -> Path:
        return self.folder / f"slice-{slice}.json"

    def _read(self, file: Path) -> dict[str, list[str]]:
        """By folder name: the root of its copy, and a digest of what was copied."""
        found: dict[str, list[str]] = json.loads(read(file) or "{}")
        return found

    def roots(self, slice: str) -> dict[str, Path]:
        """For `Checkout.prepare`."""
        own = self._read(self._list_of(slice))  # first, since `promote` moves from this list to the other
        return {name: self.folder / root for name, (root, _) in (self._read(self._landed) | own).items()}

    def keep(self, slice: str, checkout: Checkout, history: History, tree: str, edited: Collection[str]) -> None:
        """`tree` holds the slice's saved work, and `edited` are the paths that it changes."""
        file, manifests = self._list_of(slice), [path for path in map(Path, edited) if _is_manifest(path)]
        if not manifests:
            delete(file)
            return
        nearby = {str(up / name) for path in manifests for up in path.parents for name in _USUAL_FOLDERS}
        kept, new = self._read(file), (name for name in nearby if holds_dependencies(checkout.path / name))
        for name, source, digest in checkout.changed_dependencies(new):
            if digest not in kept.get(name, ()) and not history.entry(tree, name):
                self.folder.mkdir(parents=True, exist_ok=True)
                root = Path(tempfile.mkdtemp(prefix="copy-", dir=self.folder))
                mirror(source, root / name, root / "record", root / name, Moves({str(checkout.path): str(root)}))
                kept[name] = [root.name, digest]
                write(file, json.dumps(kept))

    def promote(self, slice: str) -> bool:
        """From now on, everybody gets this slice's folders. Returns whether it has any."""
        if not os.path.exists(file := self._list_of(slice)):
            return False
        with hold(self.folder / "lock", wait=None):
            own = self._read(file)
            write(self._landed, json.dumps(self._read(self._landed) | own))
            delete(file)
        return True
