"""A private repository that reads the person's objects, and takes every write that would have gone to theirs."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from fsm.checkout.files import delete, is_direct, is_folder, read, write
from fsm.errors import FsmError
from fsm.git.history import GITLINK, History
from fsm.git.program import GitFailed, finish, nul_separated, start
from fsm.git.worktree import MAX_UNTRACKED
from fsm.protocol.paths import covered
from fsm.store.location import locate

_PLAIN = {"hooksPath": "/dev/null", "fsmonitor": "false", "splitIndex": "false", "untrackedCache": "false"}
_WHOLE = {"sparseCheckout": "false", "ignoreStat": "false", "trustctime": "true", "checkStat": "default"}


def _options(settings: dict[str, str]) -> list[str]:
    return [word for name, value in settings.items() for word in ("-c", f"core.{name}={value}")]


def _quoted(path: Path) -> str:
    return '"' + str(path).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


class BorrowingHistory(History):
    """dulwich takes the object stores that a repository borrows from for SHA-1, whatever the repository is."""

    def __init__(self, root: Path) -> None:
        super().__init__(root)
        stores: list[Any] = [self._repo.object_store]
        for store in stores:
            store.object_format = self._repo.object_format
            stores += store.alternates


class PrivateRepository:
    """git runs with home's settings, so that its filters and line-ending rules apply, but our own index and objects."""

    def __init__(self, home: Path, git_dir: Path) -> None:
        self.home, self.git_dir = home, git_dir
        where = locate(home)
        self._home_git_dir, self._shared = where.git_dir, where.common_dir
        facts = finish(start(home, "rev-parse", "--show-object-format", "-q", "--verify", "HEAD"), fine=(0, 1))
        self._format, _, head = facts.strip().partition("\n")
        self._lay_out(git_dir, head, [self._shared], "[core]\nbare = true\n")

    def _lay_out(self, git_dir: Path, head: str, lenders: list[Path], settings: str) -> None:
        for name in ("refs/heads", "refs/tags", "objects/pack"):
            (git_dir / name).mkdir(parents=True, exist_ok=True)
        version = "0" if self._format == "sha1" else f"1\n[extensions]\nobjectformat = {self._format}"
        write(git_dir / "config", f"[core]\nrepositoryformatversion = {version}\n{settings}")
        write(git_dir / "objects/info/alternates", "".join(f"{lender / 'objects'}\n" for lender in lenders))
        write(git_dir / "HEAD", f"{head or 'ref: refs/heads/fsm-no-commit'}\n")
        for name in ("shallow", "info/attributes", "info/exclude"):
            if content := read(self._shared / name):
                write(git_dir / name, content)
            else:
                delete(git_dir / name)

    def copy_refs(self) -> None:
        arguments = ("--format=%(objectname) %(refname)", "refs/heads", "refs/remotes", "refs/tags")
        refs = finish(start(self.home, "for-each-ref", *arguments))
        write(self.git_dir / "packed-refs", f"# pack-refs with: sorted \n{refs}")  # dulwich needs a first line

    def git(self, directory: Path, *arguments: str, stdin: bytes = b"", **env: str) -> str:
        """With `directory` as the work tree. Exit code 1 only means that nothing was found."""
        private = {
            "GIT_DIR": str(self._home_git_dir),
            "GIT_WORK_TREE": str(directory),
            "GIT_OBJECT_DIRECTORY": str(self.git_dir / "objects"),
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": str(self._shared / "objects"),  # where git-lfs looks for home's files
        }
        options = (*_options(_PLAIN), "-c", f"lfs.storage={self.git_dir / 'lfs'}")
        process = start(directory, *options, *arguments, stdin=stdin, **(private | env))
        return finish(process, fine=(0, 1) if arguments[0] == "check-ignore" else (0,))

    def listed(self, directory: Path, *arguments: str, stdin: bytes = b"", **env: str) -> list[str]:
        return self.git(directory, *arguments, stdin=stdin, **env).split("\0")[:-1]

    def ignored(self, directory: Path, paths: Iterable[str]) -> set[str]:
        """By the rules in `directory`."""
        stdin = nul_separated(f"./{path}" for path in paths)  # a leading colon would be read as magic
        found = self.listed(directory, "check-ignore", "--no-index", "-z", "--stdin", stdin=stdin) if stdin else []
        return {path.removeprefix("./") for path in found}

    def working_tree(self, unowned: Collection[str], *, staged: bool) -> str:
        source = self._home_git_dir / "index"
        if staged and (of_hook := os.environ.get("GIT_INDEX_FILE")):
            # A hook of another repository may have started us.
            named = (self.home / of_hook).resolve()
            is_ours = named.is_relative_to(self._shared) or Path.cwd().is_relative_to(self.home)
            source = named if is_ours and named.exists() else source
        with tempfile.TemporaryDirectory(prefix="fsm-index-") as folder:
            index = f"{folder}/index"
            if source.exists():
                shutil.copy2(source, index)  # with its time, which git uses to distrust racy entries
            if not staged:
                self._add_files(index, unowned)
            return self.git(self.home, "write-tree", GIT_INDEX_FILE=index).strip()

    def _add_files(self, index: str, unowned: Collection[str]) -> None:
        def update(paths: list[str], *options: str) -> None:
            if paths:
                arguments = ("update-index", *options, "-z", "--stdin")
                self.git(self.home, *arguments, stdin=nul_separated(paths), GIT_INDEX_FILE=index)

        lines = self.listed(self.home, "ls-files", "-z", "-v", "-co", "--exclude-standard", GIT_INDEX_FILE=index)
        lines = [line for line in lines if line[0] != "H"]
        # These two marks hide edits. A file that a sparse checkout leaves out stays as it is.
        update([line[2:] for line in lines if line[0].islower()], "--no-assume-unchanged")
        skipped = [line[2:] for line in lines if line[0] in "Ss"]
        update([path for path in skipped if os.path.lexists(self.home / path)], "--no-skip-worktree")
        self.git(self.home, "-c", "core.safecrlf=false", "add", "-u", "--sparse", GIT_INDEX_FILE=index)
        others = (line[2:] for line in lines if line[0] == "?" and not line.endswith("/"))
        new = [path for path in others if not covered(path, unowned)]
        if len(new) > MAX_UNTRACKED:
            raise FsmError(
                f"{self.home}: has more than the limit of {MAX_UNTRACKED:,} untracked files, such as "
                f"{new[len(new) // 2]}. Add them to .gitignore or .git/info/exclude."
            )
        update(new, "--add", "--remove", "--replace")

    def check_out(self, path: Path, tree: str, head: str, *, afresh: bool) -> None:
        """Make `path` hold `tree` and nothing else, with a repository of its own that commands may do anything to."""
        indexes = self.git_dir / "indexes"
        try:
            if afresh or not is_folder(path):
                raise GitFailed(f"{path}: cannot be reused")
            delete(path / ".git")
            self._reset(self.home, path, tree)
        except (GitFailed, OSError):
            delete(indexes)
            delete(path)
            path.mkdir()
            self._reset(self.home, path, tree)
        own = path / ".git"
        core = "".join(f"{name} = {value}\n" for name, value in (_PLAIN | _WHOLE | {"bare": "false"}).items())
        settings = f"[include]\npath = {_quoted(self._shared / 'config')}\n[core]\n{core}[gc]\nauto = 0\n"
        self._lay_out(own, head, [self.git_dir, self._shared], settings)
        write(own / "packed-refs", read(self.git_dir / "packed-refs"))
        shutil.copy2(self._index_of(path), own / "index")

    def _index_of(self, path: Path) -> Path:
        return self.git_dir / "indexes" / hashlib.sha256(os.fsencode(path)).hexdigest()[:16]

    def _reset(self, source: Path, path: Path, tree: str) -> None:
        index = self._index_of(path)
        index.parent.mkdir(exist_ok=True)
        env = {"GIT_INDEX_FILE": str(index)}
        if source != self.home:
            inner = locate(source)
            env["GIT_DIR"] = str(inner.git_dir)
            env["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = str(inner.common_dir / "objects")

        def run(*arguments: str) -> str:
            return self.git(path, *_options(_WHOLE | {"fsync": "none"}), *arguments, stdin=b"", **env)

        run("read-tree", "--reset", "-u", "--no-recurse-submodules", tree)
        run("clean", "-ffdxq")
        if not (path / ".gitmodules").exists():
            return
        for line in run("ls-files", "-z", "--stage").split("\0"):
            if line.startswith(f"{GITLINK:o}"):
                facts, _, name = line.partition("\t")
                if not is_direct(path / name):
                    raise GitFailed(f"{path / name}: is not a folder")
                if (source / name / ".git").exists():
                    (path / name).mkdir(parents=True, exist_ok=True)
                    delete(path / name / ".git")
                    self._reset(source / name, path / name, facts.split()[1])
                else:
                    delete(path / name)
                    (path / name).mkdir()
