"""The demo, installed outside the checkout with none of the extras."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_demo_runs(tmp_path, source):
    def call(*argv):
        return subprocess.run(argv, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout

    call(sys.executable, "-m", "venv", "venv")
    pip, command = tmp_path / "venv/bin/pip", tmp_path / "venv/bin/fsm"
    if source == "wheel":
        call(pip, "wheel", "-q", "--no-deps", ROOT)
    call(pip, "install", "-q", next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}")
    assert json.loads(call(command, "demo", "--keep", "kept", "--json"))["state"] == "done"
    call(command, "-C", "kept", "board", "--export", tmp_path / "board.html")
    assert "Count words" in (tmp_path / "board.html").read_text()
    assert list((tmp_path / "venv").glob("lib/*/site-packages/fsm/py.typed"))
