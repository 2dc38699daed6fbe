import os
import shlex
import sys
from pathlib import Path

import pytest

from tests.checkout.common import sh

GIT_SETTINGS = """
[user]
name = P
email = p@example.invalid
[init]
defaultBranch = main
[protocol "file"]
allow = always
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A repository with no commit yet."""
    (tmp_path / "gitconfig").write_text(GIT_SETTINGS)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    sh(tmp_path, "git init -q home")
    return tmp_path.resolve() / "home"


@pytest.fixture(scope="session")
def installed_managers():
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fsm-test-tools/checkout"
    if not (folder / "ready").exists():
        folder.mkdir(parents=True, exist_ok=True)
        sh(folder, f"{shlex.quote(sys.executable)} -m venv python; python/bin/pip install -q uv poetry")
        sh(folder, "npm install --silent --prefix node pnpm@10; mkdir -p bin")
        sh(folder, 'ln -sf "$PWD"/python/bin/{uv,poetry} "$PWD"/node/node_modules/.bin/pnpm bin; touch ready')
    return folder / "bin"


@pytest.fixture
def managers(installed_managers, tmp_path, monkeypatch):
    """uv, poetry and pnpm, with empty caches."""
    monkeypatch.setenv("PATH", f"{installed_managers}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
