"""Giving a workspace its own dependencies and stock. From then on they are the worker's to change."""

import os
from pathlib import Path

from fsm.checkout.dependencies import Dependencies, belongings_of
from fsm.checkout.files import delete, write
from fsm.checkout.repository import PrivateRepository
from fsm.checkout.stock import Stock
from fsm.checkout.untracked import Untracked
from fsm.git.history import History
from fsm.git.program import git
from fsm.protocol.policy import CheckoutSettings


def furnish(home: Path, directory: Path, settings: CheckoutSettings, *, afresh: bool) -> None:
    """After the first time, this only replaces what has gone, as through `git clean`."""
    private = belongings_of(directory)
    dependencies, stock, note = Dependencies(home, directory), Stock(private / "stock"), private / "furnished"
    if afresh or not note.exists():
        delete(note)
        untracked = Untracked(home, settings)
        for name in (*untracked.dependencies, *untracked.named_files):
            if _is_linked(directory / name, home / name):
                delete(directory / name)
        for name in _unchanged_stock(directory):
            if not git(directory, "ls-files", "--", f":(literal){name}"):
                delete(directory / name)
        with History(directory) as history:
            repository = PrivateRepository(home, private / "git")
            stock.take(repository, history, history.tree_of(history.head()), untracked)
        dependencies.refresh(untracked.dependencies)
        write(note, "")
    dependencies.lay_in()
    if not all(os.path.lexists(directory / item.name) for item in stock.items()):
        with History(directory) as history:
            stock.lay_in(directory, history, history.tree_of(history.head()))


def _is_linked(path: Path, original: Path) -> bool:
    """A run that an earlier version began has a link there, or a folder of links."""
    inside = list(path.iterdir()) if path.is_dir() else []
    return path.is_symlink() or any(e.is_symlink() and os.readlink(e) == str(original / e.name) for e in inside)


def _unchanged_stock(directory: Path) -> list[str]:
    return Stock(belongings_of(directory) / "stock").unchanged_in(directory)


def furnishings(home: Path, directory: Path) -> list[str]:
    """The paths that hold nobody's work."""
    return [*Dependencies(home, directory).sources, *_unchanged_stock(directory)]
