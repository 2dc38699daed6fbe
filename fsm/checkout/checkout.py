"""A private copy of the person's work tree, with its own repository, dependencies and tool folder."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from attrs import evolve

from fsm.checkout.dependencies import Dependencies
from fsm.checkout.environment import PRIVATE_PYTHON, Environment
from fsm.checkout.files import delete, is_direct, is_folder, read, write
from fsm.checkout.ignored_files import IgnoredFiles
from fsm.checkout.moves import worktrees_of
from fsm.checkout.repository import PrivateRepository
from fsm.checkout.tool_folders import tool_sandbox
from fsm.checkout.untracked import Untracked, is_virtual_environment
from fsm.errors import FsmError
from fsm.git.history import History
from fsm.process import Sandbox, can_confine
from fsm.protocol.policy import CheckoutSettings
from fsm.protocol.tasks import digest_of
from fsm.store.location import locate


def files_of(folder: Path, home: Path) -> Path:
    """Where the checkout in `folder` has its files. Some tools name a project after its folder."""
    return folder / "tree" / (home.name or "root")


class Checkout:
    """`folder` is private, and stays warm between uses. One thread uses it at a time."""

    def __init__(self, home: Path, folder: Path, settings: CheckoutSettings, *, confine: bool) -> None:
        self._home, self._folder = home.resolve(), folder.resolve()
        self._settings, self._confine = settings, confine
        self.path = files_of(self._folder, self._home)
        self.git_dir = self._folder / "git"
        self.repository = PrivateRepository(self._home, self.git_dir)
        self._dependencies = Dependencies(self._home, self.path, self._folder / "dependencies")
        self._ignored = IgnoredFiles(self._folder / "ignored")
        self._environment = Environment(self._home, self.path, self._folder / "tools")
        self._stack = ExitStack()

    def __enter__(self) -> "Checkout":
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @cached_property
    def history(self) -> History:
        """Of the private repository, which the first use creates."""
        self.repository.create()
        return self._stack.enter_context(History(self.git_dir, self._home))

    def working_tree(self, unowned: Collection[str], *, staged: bool = False) -> str:
        """The id of a tree that holds home's files as they are now, or its index."""
        assert self.history, "it takes the new objects"
        return self.repository.working_tree(unowned, staged=staged)

    def prepare(self, base: str, installed: Mapping[str, Path] | None = None) -> str:
        """Before `load`: copy home's ignored files and dependencies. Returns a fingerprint of them all.

        `base` is a commit. `installed` names dependency folders to take from another root than home.
        """
        untracked, tree = Untracked(self._home, self._settings), self.history.tree_of(base)
        self._ignored.collect(self.repository, self.history, tree, untracked)
        roots = dict(installed or {})
        python = roots.pop(PRIVATE_PYTHON, None)
        copies = self._dependencies.refresh(untracked.dependencies, roots)
        packages = self._environment.set_up(self._dependencies.sources, python)
        return digest_of([copies, packages, self._ignored.items()])

    def copied(self) -> list[str]:
        """The files and folders that come along with a tree."""
        return [*self._dependencies.sources, *(item.name for item in self._ignored.items())]

    def changed_dependencies(self, also: Iterable[str]) -> Iterator[tuple[str, Path, str]]:
        """The name, place and digest of each folder in which something was installed. `also` may be new ones."""
        for name in sorted({*self._dependencies.sources, *also}):
            path = self.path / name
            if is_folder(path) and is_direct(path) and (digest := self._dependencies.changes(name)):
                yield name, path, digest
        python = self._environment.python
        if is_folder(python) and is_direct(python) and (digest := self._environment.python_changes()):
            yield PRIVATE_PYTHON, python, digest

    def load(self, tree: str, head: str, branch: str = "", *, staged: bool = True) -> None:
        """Exactly this tree, and the copies. An empty id stands for the empty tree, or for no commit."""
        tree, note = self._named(tree), self._folder / "loaded"
        afresh = self._needs_new_files(read(note), tree)
        builds = self._cargo_builds()
        self._dependencies.move_out(name for name in builds if (self.path / name / "CACHEDIR.TAG").exists())
        if afresh:
            delete(note)
        self.path.parent.mkdir(exist_ok=True)
        for stray in set(self.path.parent.iterdir()) - {self.path}:  # tools look for settings in parent folders
            delete(stray)
        self.repository.check_out(self.path, tree, afresh=afresh)
        write(note, tree)
        if not staged and tree != (committed := self._named(self.history.tree_of(head))):
            self.repository.stage(self.path, committed)
        self.repository.attach(self.path, head, branch)
        self._dependencies.move_in(self._cargo_builds())
        self._ignored.copy_into(self.path, self.history, tree)

    def reopen(self, head: str, branch: str) -> None:
        """Keep the files, as uncommitted changes to `head`. Only copies that have gone are put back."""
        tree = self.index_at(head)
        self.repository.attach(self.path, head, branch)
        self._dependencies.move_in()
        self._ignored.copy_into(self.path, self.history, tree)
        if not self._environment.is_set_up():
            self._environment.set_up(self._dependencies.sources)

    def index_at(self, head: str) -> str:
        """Our index holds the tree of `head`, which is returned. If the index has gone, it is made again."""
        tree = self._named(self.history.tree_of(head))
        if not self.repository.index_of(self.path).exists():
            self.repository.stage(self.path, tree)
        return tree

    def _named(self, tree: str) -> str:
        return tree or self.history.overlay("", {})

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
        return self._environment.variables(self._dependencies.sources, self._settings.source_roots)

    def repointed(self, command: str) -> str:
        """With each absolute path into home turned into the same path here."""
        return self._environment.moves(self._dependencies.sources).text(command)

    def writable_outside(self) -> list[Path]:
        """The folders that a command may write beside the tree, for an agent CLI with a sandbox of its own."""
        tools = tool_sandbox(self._settings.writable, self._home)
        theirs = (*worktrees_of(self._home), locate(self._home).common_dir, self._folder)
        folders = [path.resolve() for path in (*tools.covered, *tools.writable) if path.is_dir()]
        safe = {folder for folder in folders if not any(path.is_relative_to(folder) for path in theirs)}
        return [self._environment.tools, *sorted(folder for folder in safe if safe.isdisjoint(folder.parents))]

    def sandbox(self, *, writes: bool = True) -> Sandbox | None:
        if not (self._confine and can_confine()):
            return None
        where, tools = locate(self._home), tool_sandbox(self._settings.writable, self._home)
        originals = {self.path / name: Path(source) for name, source in self._dependencies.sources.items()}
        theirs = (*worktrees_of(self._home), where.git_dir, where.common_dir, *originals.values())
        tools = evolve(tools, read_only=(*tools.read_only, *theirs, where.outside, self._folder))
        if not writes:
            return tools
        return evolve(
            tools,
            writable=(*tools.writable, self.path, self._environment.tools),
            # A script may name home's environment by its absolute path.
            replaced=tuple((source, copy) for copy, source in originals.items() if is_virtual_environment(copy)),
        )
