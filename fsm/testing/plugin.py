"""The pytest fixture. Switch it on in conftest.py with `pytest_plugins = ["fsm.testing.plugin"]`."""

from pathlib import Path

import pytest

from fsm.testing.project import Project


@pytest.fixture
def fsm_project(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Project:
    """An empty repository, apart from the user's git settings, whose checkouts go under `tmp_path` too."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    return Project.create(tmp_path / "project")
