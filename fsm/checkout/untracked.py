"""Sorting what git does not track in home: dependency folders, loose files that tests may need, and the rest."""

import glob
import os
import re
from collections.abc import Iterator
from pathlib import Path

from fsm.checkout.files import is_folder, names_in
from fsm.checkout.moves import worktrees_of
from fsm.git.program import finish, start
from fsm.protocol.paths import is_control
from fsm.protocol.policy import CheckoutSettings

MAX_FILES_IN_FOLDER = 2_000
# Build output is the person's code, not that of the tree under test. Hidden folders hold tools' state.
_LEFT_FOLDERS = re.compile(
    r"\..*|__pycache__|node_modules|_?build|dist|target|out|obj|cmake-build-.*|bazel-.*|_site|storybook-static"
    r"|caches?|te?mp|logs?|coverage|htmlcov|(.*-)?reports?|(test|allure)-results|secrets?|credentials",
    re.IGNORECASE,
)


def is_virtual_environment(path: Path) -> bool:
    return os.path.isfile(path / "pyvenv.cfg")


class Untracked:
    def __init__(self, home: Path, settings: CheckoutSettings) -> None:
        self.dependencies: dict[str, Path] = {}  # by name from the root: where each really is
        self.named_files: list[str] = []  # by `link`
        self.groups: list[list[str]] = []  # loose files; a folder comes whole or not at all
        self._home = home
        arguments = ("-c", "core.fsmonitor=false", "ls-files", "-z", "--others", "--directory")
        tops = {name.rstrip("/") for name in finish(start(home, *arguments)).split("\0")[:-1]}
        for name in _named(home, settings):
            if is_control(name) or tops.isdisjoint(map(str, (name, *Path(name).parents))):
                continue
            if (home / name).is_dir():
                self.dependencies[name] = (home / name).resolve()
            elif (home / name).is_file():
                self.named_files.append(name)
        for top in sorted(tops):
            files: list[str] = []
            for file in self._walk(top):
                files.append(file)
                if len(files) > MAX_FILES_IN_FOLDER:
                    break
            else:
                self.groups.append(files)
        self._add_activated()
        self.dependencies = {
            name: source
            for name, source in sorted(self.dependencies.items())
            if not home.is_relative_to(source) and self.dependencies.keys().isdisjoint(map(str, Path(name).parents))
        }

    def _walk(self, name: str) -> Iterator[str]:
        path = self._home / name
        if name in self.dependencies or is_control(name):
            return
        if not os.path.isdir(path):
            yield name
        elif holds_dependencies(path):
            self.dependencies[name] = path.resolve()
        elif is_folder(path) and not _LEFT_FOLDERS.fullmatch(path.name):
            inside = names_in(path)
            if {".git", "CACHEDIR.TAG", "conda-meta"}.isdisjoint(inside):
                for entry in inside:
                    yield from self._walk(f"{name}/{entry}")

    def _add_activated(self) -> None:
        """It may lie where we do not look, as direnv's does, or in another worktree."""
        active = Path(os.environ.get("VIRTUAL_ENV", ""))
        if active.is_absolute() and is_virtual_environment(active):
            active = active.parent.resolve() / active.name
            if roots := [root for root in worktrees_of(self._home) if root in active.parents]:
                self.dependencies.setdefault(str(active.relative_to(max(roots))), active.resolve())


def _named(home: Path, settings: CheckoutSettings) -> Iterator[str]:
    for pattern in settings.link:
        found = glob.glob(pattern, root_dir=home, recursive=True, include_hidden=True)
        yield from map(os.path.normpath, [pattern] if os.path.exists(home / pattern) else found)


def holds_dependencies(path: Path) -> bool:
    manifests = {"node_modules": ("package.json",), "vendor": ("go.mod", "Cargo.toml", "composer.json", "Gemfile")}
    return is_virtual_environment(path) or any(path.with_name(name).exists() for name in manifests.get(path.name, ()))
