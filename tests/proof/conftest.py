import os

import pytest

from tests.evidence.cases import BASIS


@pytest.fixture
def calc(fsm_project, monkeypatch):
    """A small Python project with two passing tests, on its main branch."""
    for name in [name for name in os.environ if name.startswith("PYTEST_") and name != "PYTEST_CURRENT_TEST"]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    fsm_project.commit(BASIS, "Start")
    return fsm_project
