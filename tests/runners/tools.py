"""The real runners and package managers, in fixed versions, installed once into the user's cache."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fsm-test-tools"


def npm_packages(*packages: str) -> Path:
    """A node_modules folder that holds them."""

    def install(folder: Path) -> None:
        _run("npm", "install", "--prefix", folder, "--no-audit", "--no-fund", "--legacy-peer-deps", *packages)

    return _once(packages, install) / "node_modules"


def python_packages(*packages: str) -> Path:
    """The bin folder of a virtual environment that holds them."""

    def install(folder: Path) -> None:
        _run(sys.executable, "-m", "venv", folder)
        _run(folder / "bin/python", "-m", "pip", "install", "--quiet", *packages)

    return _once(packages, install) / "bin"


def first_on_path(*folders: Path) -> dict[str, str]:
    return {"PATH": os.pathsep.join([*map(str, folders), os.environ["PATH"]])}


def _once(packages: tuple[str, ...], install: Callable[[Path], None]) -> Path:
    folder = CACHE / re.sub(r"[^\w.]+", "-", "_".join(packages))
    CACHE.mkdir(parents=True, exist_ok=True)
    with Path(f"{folder}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "installed").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            install(folder)
            (folder / "installed").touch()
    return folder


def _run(*command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
