"""The environment of a process in a checkout: nothing leads back into home, and what it installs stays private."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from fsm.checkout import pythons
from fsm.checkout.files import delete, is_folder, names_in, read, write
from fsm.checkout.mirror import fingerprint, list_files, mirror
from fsm.checkout.moves import Moves, moves_into, worktrees_of
from fsm.checkout.tool_folders import pnpm_store
from fsm.git.program import clean_environment
from fsm.protocol.tasks import digest_of

# These say who and where the person is, even if their home folder is the repository.
_PERSONAL = re.compile(r"HOME|TMPDIR|SHELL|(XDG|FSM|GIT|SSH)_.*|.*(CERT|CA_BUNDLE).*|(RUSTUP|JAVA)_HOME|PYENV_ROOT")
# Among the names of dependency folders, this stands for the private venv of a Python that lies outside home.
PRIVATE_PYTHON = ".agent/python"

# By tool folder: the real Pythons that it leads to, and a digest of it and all that it was made from.
# Only for this process, since a version manager may choose another Python for reasons that we cannot see.
_built: dict[Path, tuple[list[str], str]] = {}


class Environment:
    """`tools` is a private folder that takes the place of the person's own for installs."""

    def __init__(self, home: Path, directory: Path, tools: Path) -> None:
        self._home, self._directory, self.tools = home, directory, tools
        self.python = tools / "python"
        self._ready = tools.with_name(f"{tools.name}.ready")  # holds the fingerprint of `python` as it was set up

    def is_set_up(self) -> bool:
        return self._ready.exists() and is_folder(self.tools)

    def set_up(self, copies: dict[str, str], installed: Path | None = None) -> str:
        """As if afresh. Returns a digest of the packages of the Pythons that are not among the `copies`.

        `installed` is a root with a `PRIVATE_PYTHON` to start from.
        """
        used, state = _built.get(self.tools, ([], ""))
        if not self.is_set_up() or state != self._state(copies, installed, used):
            used = self._build(copies, installed)
            _built[self.tools] = used, self._state(copies, installed, used)
        return digest_of([_packages(used), str(installed)])

    def _state(self, copies: dict[str, str], installed: Path | None, used: list[str]) -> str:
        env = clean_environment()
        searched = [*os.get_exec_path(env), str(pythons.poetry_environments(env))]
        choices = [read(self._home / name) for name in pythons.VERSION_FILES]
        inputs = [env, self.moves(copies).places, str(installed), choices, list(map(_stamp, searched))]
        return digest_of([inputs, _packages(used), list_files(self.tools)])

    def _build(self, copies: dict[str, str], installed: Path | None) -> list[str]:
        delete(self._ready)
        delete(self.tools)
        env, home = clean_environment(), self._home
        moves, places = self.moves(copies), {str(self._directory / name) for name in copies}
        used = pythons.venv_for_path(self.python, home, env, lambda path: moves.path(path) in places)
        if installed:
            into = Moves({str(installed): str(self._directory)})
            mirror(installed / PRIVATE_PYTHON, self.python, self.tools / "record", self.python, into)
        used += pythons.venv_for_user(self.tools / "user")
        used += pythons.venvs_for_poetry(self.tools / "poetry", worktrees_of(home), self._directory, env)
        (self.tools / "npm/lib").mkdir(parents=True)
        write(self._ready, fingerprint(self.python))
        return used

    def python_changes(self) -> str:
        """A digest of the private venv if it is no longer as it was set up, and else empty."""
        return "" if (now := fingerprint(self.python)) == read(self._ready) else now

    def moves(self, copies: dict[str, str]) -> Moves:
        """`copies` are the dependency folders by name, each with where its original really is."""
        places = {source: str(self._directory / name) for name, source in copies.items()}
        return Moves(places | moves_into(self._directory, self._home).places)

    def variables(self, copies: dict[str, str], source_roots: Iterable[str] = ()) -> dict[str, str]:
        theirs, moves = clean_environment(), self.moves(copies)
        env = {name: value if _PERSONAL.fullmatch(name) else moves.text(value) for name, value in theirs.items()}
        for name in ("FSM_PROCESS", "FSM_PYTHON_HOOKS", "OLDPWD"):  # of an fsm that runs this one
            env.pop(name, None)
        roots = [self._directory / root for root in source_roots]
        # A folder with `__init__.py` is a package, and its modules would shadow the standard library's.
        roots = [root for root in roots if root.is_dir() and not (root / "__init__.py").exists()]
        pairs = [place for root in worktrees_of(self._home) for place in (root, self._directory)]
        env |= {
            "PATH": _joined(self._search_path(theirs, moves)),
            "PYTHONPATH": _joined([pythons.STARTUP, *roots, env.get("PYTHONPATH")]),
            "PWD": str(self._directory),
            "FSM_HOME": str(self._home),
            "FSM_CHECKOUT": str(self._directory),
            "FSM_MOVES": _joined([env.get("FSM_MOVES"), *pairs]),
        }
        return env | self._private_installs(env)

    def _search_path(self, env: dict[str, str], moves: Moves) -> list[str | Path]:
        found: list[str | Path] = [self.tools / name / "bin" for name in ("python", "user", "npm")]
        found.append(self.tools / "bin")
        for folder in os.get_exec_path(env):
            found.append(moved := moves.path(folder))
            # A toolchain in a hidden folder of home is not copied, and is not the person's code.
            if moved.startswith(f"{self._directory}/.") and not os.path.isdir(moved):
                found.append(folder)
        return found

    def _private_installs(self, env: dict[str, str]) -> dict[str, str]:
        tools, inside = self.tools, f"{self._directory}/"
        places = {
            "GOBIN": tools / "bin",
            "CARGO_INSTALL_ROOT": tools,
            "npm_config_prefix": tools / "npm",
            "PYTHONUSERBASE": tools / "user",
            "POETRY_VIRTUALENVS_PATH": tools / "poetry",
            "PIPX_HOME": tools / "pipx",
            "PIPX_BIN_DIR": tools / "bin",
            "UV_TOOL_DIR": tools / "uv",
            "UV_TOOL_BIN_DIR": tools / "bin",
        }
        if "NPM_CONFIG_PREFIX" in env:
            places["NPM_CONFIG_PREFIX"] = tools / "npm"
        activated = env.get("VIRTUAL_ENV") or env.get("CONDA_PREFIX") or inside  # where `uv pip` installs
        if not activated.startswith(inside) and (tools / "python").exists():
            places["VIRTUAL_ENV"] = tools / "python"
        shared = {"UV_PROJECT_ENVIRONMENT": tools / "uv-project", "CARGO_TARGET_DIR": self._directory / "target"}
        for name, private in shared.items():
            if name in env and not os.path.normpath(self._directory / env[name]).startswith(inside):
                places[name] = private
        if "target-dir" in read(Path(env.get("CARGO_HOME") or Path.home() / ".cargo") / "config.toml"):
            places.setdefault("CARGO_TARGET_DIR", shared["CARGO_TARGET_DIR"])
        # By default uv and pnpm install hard links to files that the person's own folders share.
        found = {name: str(place) for name, place in places.items()} | {"UV_LINK_MODE": "copy"}
        if (self._home / "pnpm-lock.yaml").exists():
            for prefix in ("npm_config", "pnpm_config"):
                found[f"{prefix}_package_import_method"] = "clone-or-copy"
                found[f"{prefix}_store_dir"] = pnpm_store(self._home)  # with another, pnpm would install anew
        return found


def _stamp(path: str) -> int:
    try:
        return os.stat(path).st_mtime_ns
    except OSError:
        return 0


def _packages(used: list[str]) -> list[object]:
    """Of interpreters and package folders."""
    return [
        (path, _stamp(path)) if os.path.isfile(path) else [name for name in names_in(path) if name != "__pycache__"]
        for path in used
    ]


def _joined(paths: Iterable[str | Path | None]) -> str:
    return os.pathsep.join(str(path) for path in paths if path)
