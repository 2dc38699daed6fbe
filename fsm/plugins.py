"""Classes that other packages add through entry points: adapters, test runners and plan importers."""

import sys
from collections import defaultdict
from collections.abc import Collection
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Generic, TypeVar

from fsm.errors import InputError

T = TypeVar("T")


class Plugins(Generic[T]):
    """One entry point group. Each entry names a subclass of `base`, which is made with no arguments.

    `kind` is what messages call one, and `taken` has the names of those that fsm ships.
    """

    def __init__(self, group: str, kind: str, base: type[T], taken: Collection[str]) -> None:
        self._group, self._kind, self._base, self._taken = group, kind, base, taken

    def names(self) -> list[str]:
        """Nothing is loaded, so a broken plugin only matters to those who use it."""
        return sorted(_entries(self._group, tuple(sys.path)))

    def versions(self) -> list[str]:
        """For telling whether a saved result came from the plugins that are installed now."""
        found = _entries(self._group, tuple(sys.path)).values()
        return sorted(f"{entry.value} {entry.dist and entry.dist.version}" for entries in found for entry in entries)

    def load(self, name: str) -> T:
        """One of `names()`. InputError if it is broken, or its name is not its own."""
        first, *others = _entries(self._group, tuple(sys.path))[name]
        if name in self._taken:
            raise self.fault(name, "has the name of one that fsm ships")
        if others:
            packages = " and ".join(sorted(map(_package, (first, *others))))
            raise InputError(f"the packages {packages} each add the {self._kind} {name!r}. Keep one of them.")
        try:
            made = first.load()
            if not (isinstance(made, type) and issubclass(made, self._base)):
                raise TypeError(f"it is not a subclass of {self._base.__module__}.{self._base.__name__}")
            return made()
        except (Exception, SystemExit) as error:
            raise self.fault(name, f"cannot be loaded: {type(error).__name__}: {error}") from error

    def fault(self, name: str, problem: str) -> InputError:
        """The error for a plugin that misbehaves, which names its package."""
        entry = _entries(self._group, tuple(sys.path))[name][0]
        return InputError(
            f"the {self._kind} {name!r} ({entry.value}) {problem.rstrip('.')}. "
            f"Update or uninstall the package {_package(entry)}."
        )


def _package(entry: EntryPoint) -> str:
    assert entry.dist, "it was found in an installed package"
    return entry.dist.name


@cache
def _entries(group: str, _search_path: tuple[str, ...]) -> dict[str, list[EntryPoint]]:
    """Finding them reads every installed package, and they are looked up at every turn and check."""
    found = defaultdict(list)
    for entry in entry_points(group=group):
        found[entry.name].append(entry)
    return dict(found)
