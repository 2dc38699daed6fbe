import os
import subprocess

import pytest


@pytest.fixture
def new_git(monkeypatch, tmp_path):
    """Puts a git that knows reftable on the PATH. `.ci/runners` names its folder. Mark the test `runners`."""
    if folder := os.environ.get("FSM_TEST_NEW_GIT"):
        only_git = tmp_path / "new-git"  # the folder holds other programs too
        only_git.mkdir()
        (only_git / "git").symlink_to(os.path.join(folder, "git"))
        monkeypatch.setenv("PATH", f"{only_git}{os.pathsep}{os.environ['PATH']}")
    usage = subprocess.run(["git", "init", "-h"], capture_output=True, check=False)
    if b"ref-format" not in usage.stdout + usage.stderr:
        pytest.skip("needs a git with reftable")
