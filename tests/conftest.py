import compileall

import pytest

import fsm
from tests.support import FILES

pytest_plugins = ["fsm.testing.plugin", "tests.sampling"]


def pytest_sessionstart():
    # Where PYTHONDONTWRITEBYTECODE is set, each of thousands of child processes would compile fsm again.
    compileall.compile_dir(fsm.__path__[0], quiet=1)


@pytest.fixture
def project(fsm_project):
    """A small project whose tests are shell scripts, which keeps missions quick."""
    fsm_project.commit(FILES, "Start")
    return fsm_project
