"""One process for all of a run's fast-forwards."""

import fcntl

import psutil

from fsm.git.mover import Mover
from fsm.git.program import inheriting
from tests.git.test_branch import land


def movers():
    return [child for child in psutil.Process().children() if "fsm.git.advance" in " ".join(child.cmdline())]


def test_it_serves_many_keeps_no_lock_between_them_and_ends_with_the_block(fsm_project, tmp_path):
    fsm_project.commit({"a": "a\n"})
    with Mover().shared():
        with open(tmp_path / "lock", "w") as lock, inheriting(lock.fileno()):
            fcntl.flock(lock, fcntl.LOCK_EX)
            land(fsm_project.root, "echo 1 > a")
        (first,) = movers()
        with open(tmp_path / "lock") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        land(fsm_project.root, "echo 2 > a")
        assert movers() == [first]
    assert not first.is_running()


def test_one_that_has_died_or_has_an_old_environment_is_replaced(fsm_project, monkeypatch):
    fsm_project.commit({"a": "a\n"})
    with Mover().shared():
        land(fsm_project.root, "echo 1 > a")
        (first,) = movers()
        first.kill()
        first.wait()
        land(fsm_project.root, "echo 2 > a")
        monkeypatch.setenv("GIT_COMMITTER_NAME", "Later")
        land(fsm_project.root, "echo 3 > a")
    assert fsm_project.git("reflog", "-1", "--format=%gn") == "Later"
