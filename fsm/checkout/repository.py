"""A private repository that reads the person's objects, and takes every write that would have gone to theirs."""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from fsm.checkout.files import delete, is_direct, is_folder, read, write
from fsm.errors import FsmError
from fsm.git.history import GITLINK
from fsm.git.partial import fetch_missing
from fsm.git.program import GitFailed, finish, nul_separated, start
from fsm.protocol.paths import covered
from fsm.store.location import locate

MAX_UNTRACKED = 20_000

_SETTINGS_READ = r"^(filter\..*\.(clean|smudge|process)|user\.(name|email)|extensions\.objectformat)$"
_SHARED_REFS = ("refs/heads/", "refs/remotes/", "refs/tags/")
_PLAIN = {"hooksPath": "/dev/null", "fsmonitor": "false", "splitIndex": "false", "untrackedCache": "false"}
_WHOLE = {"sparseCheckout": "false", "ignoreStat": "false", "trustctime": "true", "checkStat": "default"}


def _options(settings: dict[str, str]) -> list[str]:
    return [word for name, value in settings.items() for word in ("-c", f"core.{name}={value}")]


def quoted(value: Path | str) -> str:
    """For a git config file."""
    return '"' + str(value).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def _update(file: Path, text: str) -> None:
    """Replacing a file makes some file systems flush it, and most of these stay as they are for a whole run."""
    if read(file) != text:
        write(file, text)


def limit_untracked(directory: Path, new: list[str]) -> None:
    if len(new) > MAX_UNTRACKED:
        raise FsmError(
            f"{directory}: has more than the limit of {MAX_UNTRACKED:,} untracked files, such as "
            f"{new[len(new) // 2]}. Delete them, or add them to .gitignore."
        )


class PrivateRepository:
    """git runs with home's settings, so that its filters and line-ending rules apply, but our own index and objects."""

    def __init__(self, home: Path, git_dir: Path) -> None:
        self.home, self.git_dir = home, git_dir
        where = locate(home)
        self._home_git_dir, self._shared = where.git_dir, where.common_dir

    @cached_property
    def _settings(self) -> dict[str, str]:
        found = finish(start(self.home, "config", "-z", "--get-regexp", _SETTINGS_READ), fine=(0, 1))
        return {name: value for name, _, value in (line.partition("\n") for line in found.split("\0")[:-1])}

    def create(self) -> None:
        """Or bring it up to date with home's refs."""
        lines = finish(start(self.home, "show-ref", "--head"), fine=(0, 1)).split("\n")
        head = lines[0].removesuffix(" HEAD") if lines[0].endswith(" HEAD") else ""
        self._lay_out(self.git_dir, head, [self._shared], "[core]\nbare = true\n")
        refs = "".join(f"{line}\n" for line in lines if line.partition(" ")[2].startswith(_SHARED_REFS))
        _update(self.git_dir / "packed-refs", f"# pack-refs with: sorted \n{refs}")  # dulwich needs a first line

    def _lay_out(self, git_dir: Path, head: str, lenders: list[Path], settings: str) -> None:
        for name in ("refs/heads", "refs/tags", "objects/pack"):
            (git_dir / name).mkdir(parents=True, exist_ok=True)
        hashing = self._settings.get("extensions.objectformat")
        version = f"1\n[extensions]\nobjectformat = {hashing}" if hashing else "0"
        _update(git_dir / "config", f"[core]\nrepositoryformatversion = {version}\n{settings}")
        _update(git_dir / "objects/info/alternates", "".join(f"{lender / 'objects'}\n" for lender in lenders))
        _update(git_dir / "HEAD", f"{head or 'ref: refs/heads/fsm-no-commit'}\n")
        for name in ("shallow", "info/attributes", "info/exclude"):
            if content := read(self._shared / name):
                _update(git_dir / name, content)
            else:
                delete(git_dir / name)

    def _filters_from_home(self) -> dict[str, str]:
        """git starts a filter in the work tree, where `./filter.sh` would be a worker's. So each goes home first."""
        return {
            name: f'cd "$FSM_FILTER_HOME" || exit; export GIT_WORK_TREE="$FSM_FILTER_HOME"; {command}'
            for name, command in self._settings.items()
            # git-lfs runs nothing from the tree, and trusts the size of the file that it finds at the path.
            if name.startswith("filter.") and command and not re.match(r"git[- ]lfs ", command)
        }

    def git(self, directory: Path, *arguments: str, stdin: bytes = b"", publish: bool = False, **env: str) -> str:
        """With `directory` as the work tree. With `publish`, new objects go to home's store."""
        variables = {"GIT_DIR": str(self._home_git_dir), "GIT_WORK_TREE": str(directory)}
        options = _options(_PLAIN if directory == self.home else _PLAIN | _WHOLE)
        if not publish:
            variables["GIT_OBJECT_DIRECTORY"] = str(self.git_dir / "objects")
            variables["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = str(self._shared / "objects")  # git-lfs looks there
            options += ["-c", f"lfs.storage={self.git_dir / 'lfs'}"]
        for number, (name, command) in enumerate(self._filters_from_home().items()):
            variables |= {f"FSM_FILTER_{number}": command, "FSM_FILTER_HOME": str(self.home)}
            options.append(f"--config-env={name}=FSM_FILTER_{number}")
        process = start(directory, *options, *arguments, stdin=stdin, **(variables | env))
        return finish(process, fine=(0, 1) if arguments[0] == "check-ignore" else (0,))  # 1: nothing was found

    def listed(self, directory: Path, *arguments: str, stdin: bytes = b"", **env: str) -> list[str]:
        return self.git(directory, *arguments, stdin=stdin, publish=False, **env).split("\0")[:-1]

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
        limit_untracked(self.home, new)
        update(new, "--add", "--remove", "--replace")

    def check_out(self, path: Path, tree: str, *, afresh: bool) -> None:
        """Make `path` hold `tree` and nothing else."""
        try:
            if afresh or not is_folder(path):
                raise GitFailed(f"{path}: cannot be reused")
            delete(path / ".git")
            self._reset(path, tree)
        except (GitFailed, OSError):
            delete(self.git_dir / "indexes")
            delete(path)
            path.mkdir()
            self._reset(path, tree)

    def stage(self, path: Path, tree: str) -> None:
        """Make `tree` what the files in `path` are compared with. They stay as they are."""
        index = self.index_of(path)
        index.parent.mkdir(parents=True, exist_ok=True)
        self.git(path, "-c", "core.fsync=none", "read-tree", "--reset", tree, GIT_INDEX_FILE=str(index))

    def attach(self, path: Path, head: str, branch: str) -> None:
        """Give `path` a new repository of its own, which commands may do anything to. We never run git with it."""
        own = path / ".git"
        delete(own)
        core = "".join(f"{name} = {value}\n" for name, value in (_PLAIN | _WHOLE | {"bare": "false"}).items())
        # An `includeIf "gitdir:..."` that gives the person their name does not reach this far.
        user = "".join(f"{name[5:]} = {quoted(value)}\n" for name, value in self.identity().items())
        settings = f"[include]\npath = {quoted(self._shared / 'config')}\n[core]\n{core}[gc]\nauto = 0\n[user]\n{user}"
        self._lay_out(own, f"ref: refs/heads/{branch}" if branch else head, [self.git_dir, self._shared], settings)
        refs = read(self.git_dir / "packed-refs").split("\n")
        write(own / "packed-refs", "\n".join(line for line in refs if not line.endswith(f" refs/heads/{branch}")))
        if branch and head:
            write(own / "refs/heads" / branch, f"{head}\n")
        shutil.copy2(self.index_of(path), own / "index")

    def identity(self) -> dict[str, str]:
        return {name: value for name, value in self._settings.items() if name.startswith("user.")}

    def index_of(self, path: Path) -> Path:
        name = os.path.relpath(path, self.git_dir)  # which stays when the whole checkout is moved
        return self.git_dir / "indexes" / hashlib.sha256(os.fsencode(name)).hexdigest()[:16]

    @contextmanager
    def scratch_index(self, path: Path) -> Iterator[str]:
        with tempfile.TemporaryDirectory(prefix="index-", dir=self.git_dir) as folder:
            yield str(shutil.copy2(self.index_of(path), folder))  # with its time: git distrusts racy entries by it

    def submodules(self, path: Path) -> Iterator[tuple[str, str, "PrivateRepository | None"]]:
        """The name and commit of each that is checked out in `path`, and its repository if home has it."""
        if not (path / ".gitmodules").exists():
            return
        for line in self.listed(path, "ls-files", "-z", "--stage", GIT_INDEX_FILE=str(self.index_of(path))):
            if line.startswith(f"{GITLINK:o}"):
                facts, _, name = line.partition("\t")
                is_there = (self.home / name / ".git").exists()
                yield name, facts.split()[1], PrivateRepository(self.home / name, self.git_dir) if is_there else None

    def _reset(self, path: Path, tree: str) -> None:
        index = self.index_of(path)
        index.parent.mkdir(exist_ok=True)
        fetch_missing(self.home, tree, GIT_ALTERNATE_OBJECT_DIRECTORIES=quoted(self.git_dir / "objects"))
        for arguments in (("read-tree", "--reset", "-u", "--no-recurse-submodules", tree), ("clean", "-ffdxq")):
            self.git(path, "-c", "core.fsync=none", *arguments, GIT_INDEX_FILE=str(index))
        for name, commit, inner in self.submodules(path):
            if not is_direct(path / name):
                raise GitFailed(f"{path / name}: is not a folder")
            delete(path / name / ".git" if inner else path / name)
            (path / name).mkdir(parents=True, exist_ok=True)
            if inner:
                inner._reset(path / name, commit)
