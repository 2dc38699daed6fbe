import pytest

from tests.support import FILES

pytest_plugins = ["fsm.testing.plugin"]


@pytest.fixture
def project(fsm_project):
    """A small project whose tests are shell scripts, which keeps missions quick."""
    fsm_project.commit(FILES, "Start")
    return fsm_project
