"""Private virtual environments for Python interpreters outside the checkout.

Each is empty, and sees the packages of the real one. What is installed lands in the private one,
and `startup/sitecustomize.py` is loaded however Python is started. The functions that make them return the real
interpreters and package folders that they lead to.
"""

import base64
import hashlib
import os
import re
import shlex
import shutil
import site
import subprocess
import sys
import tomllib
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from fsm.checkout.files import names_in, read, write
from fsm.git.program import clean_environment

STARTUP = Path(__file__).parent / "startup"
# A .pth file runs too early to see what later ones add, so it only puts our sitecustomize first in line.
HOOK = f"import sys; sys.path[:1] == [{str(STARTUP)!a}] or sys.path.insert(0, {str(STARTUP)!a})\n"

_DESCRIBE = (
    "import site, sys; print(sys.executable, '%d.%d.%d' % sys.version_info[:3], "
    "'python%d.%d' % sys.version_info[:2] + 't' * ('t' in sys.abiflags), *site.getsitepackages(), sep='\\n')"
)
_INTERPRETER = re.compile(r"python[\d.]*t?")
_SHARED_FOLDER = 200  # with more programs than this, it is the system's and not one Python's
VERSION_FILES = (".python-version", ".tool-versions", "mise.toml")
_MINOR_VERSIONS = range(8, 17)


def hook_into(environment: Path) -> None:
    for folder in environment.glob("lib/*/site-packages"):
        if folder.resolve().is_relative_to(environment.resolve()):
            write(folder / "fsm-checkout.pth", HOOK)
    if not (environment / ".gitignore").exists():
        write(environment / ".gitignore", "*\n")


def _seeing(folders: list[str]) -> str:
    return "".join(f"import site; site.addsitedir({folder!a})\n" for folder in folders) + HOOK


def venv_for_path(venv: Path, home: Path, env: Mapping[str, str], is_copied: Callable[[str], bool]) -> list[str]:
    """For the Python on the path, unless its environment is copied."""
    search = [os.path.normpath(folder) for folder in os.get_exec_path(env) if os.path.isabs(folder)]
    found = [path for folder in search for name in ("python3", "python") if (path := shutil.which(name, path=folder))]
    if not found or is_copied(str(Path(found[0]).parent.parent)):
        return []
    return _make_venv(venv, Path(found[0]), home, env, search)


@lru_cache(maxsize=8)
def _describe(python: Path, _target: Path, home: Path, _chosen_by: object) -> list[str]:
    """Asked in home, where a version manager finds the project's choice, and remembered, as its shims are slow."""
    command, env = [str(python), "-IBc", _DESCRIBE], clean_environment()
    answer = subprocess.run(command, cwd=home, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
    return os.fsdecode(answer.stdout).splitlines()


def _make_venv(venv: Path, python: Path, home: Path, env: Mapping[str, str], search: list[str]) -> list[str]:
    try:
        chosen_by = (*env.items(), *((name, read(home / name)) for name in VERSION_FILES))
        executable, version, library, *sites = _describe(python, python.resolve(), home, chosen_by)
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return []
    programs, real = Path(executable).parent, Path(executable).resolve()
    settings = read(programs.parent / "pyvenv.cfg")
    if not settings:
        write(venv / "pyvenv.cfg", f"home = {real.parent}\ninclude-system-site-packages = true\nversion = {version}\n")
    else:
        write(venv / "pyvenv.cfg", settings)
        write(venv / "bin/activate", read(programs / "activate").replace(str(programs.parent), str(venv)))
    write(venv / "lib" / library / "site-packages/fsm-base.pth", _seeing(sites if settings else []))
    (venv / "bin").mkdir(exist_ok=True)
    for name in ("python", "python3", library):
        (venv / "bin" / name).symlink_to(real)
    _wrap_programs(venv, programs, python.parent, search)
    return [executable, *sites]


def _wrap_programs(venv: Path, programs: Path, found_in: Path, search: list[str]) -> None:
    """Each program that belongs to this Python, unless another of its name comes first on the path."""
    earlier = search[: search.index(str(found_in))] if str(found_in) in search else []
    taken = {name for folder in (*earlier, str(venv / "bin")) for name in names_in(folder)}
    names = names_in(programs)
    for name in names:
        program = programs / name
        if name in taken or _INTERPRETER.fullmatch(name) or not (program.is_file() and os.access(program, os.X_OK)):
            continue
        with suppress(PermissionError), program.open("rb") as stream:
            start = stream.read(512)
            is_script = start.startswith(b"#!") and os.fsencode(programs / "python") in start
            if is_script or len(names) < _SHARED_FOLDER:
                words = [venv / "bin/python", program] if is_script else [program]
                write(venv / "bin" / name, f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n', executable=True)


def venv_for_user(venv: Path) -> list[str]:
    """What `pip install --user` writes to. It sees the person's own packages."""
    base, used = Path(site.getuserbase()), []
    for minor in _MINOR_VERSIONS:
        packages = f"lib/python3.{minor}/site-packages"
        write(venv / packages / "fsm-checkout.pth", _seeing([str(base / packages)]))
        used.append(str(base / packages))
    if sys.platform == "darwin":  # framework builds keep the version outside the base
        theirs = str(Path.home() / "Library/Python/%d.%d/lib/python/site-packages")
        line = f"import site, sys; site.addsitedir({theirs!a} % sys.version_info[:2])\n"
        write(venv / "lib/python/site-packages/fsm-checkout.pth", line + HOOK)
    return used


def venvs_for_poetry(venvs: Path, roots: list[Path], directory: Path, env: Mapping[str, str]) -> list[str]:
    """Poetry keeps environments outside the project, under a name that it makes from the project's path."""
    theirs, ours, used = poetry_environments(env), _poetry_key(directory), []
    for root in roots:
        key = _poetry_key(root)
        for environment in theirs.glob(f"*-{key}-py*"):
            venv = venvs / environment.name.replace(key, ours)
            if not venv.exists():
                used += _make_venv(venv, environment / "bin/python", roots[0], env, [])
                write(venvs / "envs.toml", read(theirs / "envs.toml").replace(key, ours))
    return used


def _poetry_key(project: Path) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(project)).digest()).decode()[:8]


def poetry_environments(env: Mapping[str, str]) -> Path:
    if sys.platform == "darwin":
        caches, configs = Path.home() / "Library/Caches", Path.home() / "Library/Application Support"
    else:
        caches = Path(env.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        configs = Path(env.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    try:
        config = tomllib.loads(read(Path(env.get("POETRY_CONFIG_DIR") or configs / "pypoetry") / "config.toml"))
    except tomllib.TOMLDecodeError:
        config = {}
    cache = env.get("POETRY_CACHE_DIR") or config.get("cache-dir") or caches / "pypoetry"
    path = env.get("POETRY_VIRTUALENVS_PATH") or config.get("virtualenvs", {}).get("path", "{cache-dir}/virtualenvs")
    return Path(path.replace("{cache-dir}", str(cache))).expanduser()
