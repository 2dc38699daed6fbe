"""A private stand-in for the person's work tree, in which commands judge one tree and change nothing of theirs."""

import os
from collections.abc import Collection
from pathlib import Path

from attrs import evolve

from fsm.checkout.dependencies import Dependencies
from fsm.checkout.environment import Surroundings
from fsm.checkout.files import delete, read, write
from fsm.checkout.moves import worktrees_of
from fsm.checkout.repository import BorrowingHistory, PrivateRepository
from fsm.checkout.stock import Stock
from fsm.checkout.tool_folders import tool_sandbox
from fsm.checkout.untracked import Untracked, is_virtual_environment
from fsm.errors import FsmError
from fsm.git.history import History
from fsm.process import Sandbox, can_confine
from fsm.protocol.policy import CheckoutSettings
from fsm.protocol.tasks import digest_of
from fsm.store.location import locate


class Checkout:
    """`folder` is private, lies outside the repository, and stays warm between uses. One process uses it at a time."""

    def __init__(self, home: Path, folder: Path, settings: CheckoutSettings, *, confine: bool) -> None:
        self._home, self._folder = home.resolve(), folder.resolve()
        self._settings, self._confine = settings, confine
        self.path = self._folder / "tree" / (self._home.name or "root")  # some tools name a project after its folder
        self.git_dir = self._folder / "git"
        self.came_along: tuple[str, ...] = ()
        self._just_seen: Untracked | None = None  # by `take_stock`, which `prepare` often follows
        self._repository = PrivateRepository(self._home, self.git_dir)
        self._repository.copy_refs()
        self.history: History = BorrowingHistory(self.git_dir)
        self._dependencies = Dependencies(self._home, self.path, self._folder / "shelf")
        self._stock = Stock(self._folder / "stock")
        self._surroundings = Surroundings(self._home, self.path, self._folder / "tools")

    def __enter__(self) -> "Checkout":
        return self

    def __exit__(self, *_: object) -> None:
        self.history.__exit__()

    def working_tree(self, unowned: Collection[str], *, staged: bool = False) -> str:
        """The id of a tree that holds home's files as they are now, or its index."""
        return self._repository.working_tree(unowned, staged=staged)

    def take_stock(self, base: str) -> None:
        """Copy the loose ignored files that tests may need. `base` is a commit or a tree."""
        self._just_seen = Untracked(self._home, self._settings)
        self._take_stock(base, self._just_seen)

    def _take_stock(self, base: str, untracked: Untracked) -> None:
        tree = base and self._repository.git(self._home, "rev-parse", f"{base}^{{tree}}").strip()
        self._stock.take(self._repository, self.history, tree, untracked)

    def prepare(self, base: str) -> str:
        """Once for each proof, before `load`. Returns a fingerprint of all that comes along with a tree."""
        untracked, self._just_seen = self._just_seen or Untracked(self._home, self._settings), None
        if not self._stock.exists():
            self._take_stock(base, untracked)
        copies = self._dependencies.refresh(untracked.dependencies)
        installed = self._surroundings.set_up(self._dependencies.sources)
        return digest_of([copies, installed, self._stock.items()])

    def load(self, tree: str, head: str) -> None:
        """Exactly this tree, with dependencies and stock. An empty id stands for the empty tree, or for no commit."""
        tree, note = tree or self.history.overlay("", {}), self._folder / "loaded"
        afresh = self._needs_new_files(read(note), tree)
        builds = self._cargo_builds()
        self._dependencies.shelve(name for name in builds if (self.path / name / "CACHEDIR.TAG").exists())
        if afresh:
            delete(note)
        self.path.parent.mkdir(exist_ok=True)
        for stray in set(self.path.parent.iterdir()) - {self.path}:  # tools look for settings in parent folders
            delete(stray)
        self._repository.check_out(self.path, tree, head, afresh=afresh)
        write(note, tree)
        self._dependencies.lay_in(self._cargo_builds())
        self.came_along = self._stock.lay_in(self.path, self.history, tree)

    def _needs_new_files(self, loaded: str, tree: str) -> bool:
        """git leaves a file alone when only the attributes that shape it have changed."""
        try:
            changed = self.history.differences(loaded, tree) if loaded else None
        except FsmError:  # home has dropped that tree
            return True
        return changed is None or any(os.path.basename(item.path) == ".gitattributes" for item in changed)

    def _cargo_builds(self) -> list[str]:
        """cargo rebuilds whatever is older than its source, and a load gives each file that it changes a new time."""
        manifests = (*self.path.glob("Cargo.toml"), *self.path.glob("*/Cargo.toml"))
        return [str(manifest.with_name("target").relative_to(self.path)) for manifest in manifests]

    def environment(self) -> dict[str, str]:
        """All of it, for a command in the tree that is loaded."""
        return self._surroundings.variables(self._dependencies.sources, self._settings.source_roots)

    def repointed(self, command: str) -> str:
        """With each absolute path into home turned into the same path here."""
        return self._surroundings.moves(self._dependencies.sources).text(command)

    def sandbox(self) -> Sandbox | None:
        if not (self._confine and can_confine()):
            return None
        where, tools = locate(self._home), tool_sandbox(self._settings.writable, self._home)
        originals = {self.path / name: Path(source) for name, source in self._dependencies.sources.items()}
        theirs = (*worktrees_of(self._home), where.git_dir, where.common_dir, *originals.values())
        return evolve(
            tools,
            writable=(*tools.writable, self.path, self._surroundings.tools),
            read_only=(*tools.read_only, *theirs, self._folder),
            # A script may name home's environment by its absolute path.
            replaced=tuple((source, copy) for copy, source in originals.items() if is_virtual_environment(copy)),
        )
