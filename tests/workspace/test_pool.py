"""Sharing, reusing and removing workspaces without losing an edit."""

import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from fsm.checkout import repository
from fsm.errors import FsmError, InputError
from fsm.store.location import locate
from tests.checkout.common import run, sh, unchanged
from tests.workspace.common import RECOVERY, difference, pool_of, reading, refs, working


def test_a_slice_gets_its_last_workspace_unless_that_is_locked_or_leased(home):
    with working(home, "s") as first, working(home, "t") as second:
        assert first.name != second.name
    with working(home, "t") as workspace:
        assert workspace.name == second.name
    with working(home, "u", leased=[first.name, second.name]) as workspace:
        assert workspace.name not in (first.name, second.name)
    with pytest.raises(InputError, match="not the name"), pool_of(home).open("../x"):
        pass


def test_unsaved_edits_survive_reuse_and_follow_their_slice(home):
    with working(home, "s") as first:
        run(first, "echo s > s.txt")
    with reading(home) as reader:
        assert (reader.name, run(reader, "git status --short")) == (first.name, "")
    with working(home, "s") as workspace:
        run(workspace, "echo more >> s.txt")
    with working(home, "s", inside=True) as workspace:
        run(workspace, "echo last >> s.txt")
    with working(home, "s") as workspace:
        assert run(workspace, "cat s.txt") == "s\nmore\nlast"


def test_only_free_workspaces_are_saved_and_removed(home):
    pool = pool_of(home)
    with working(home, "s") as leased, working(home, "t", inside=True) as free, working(home, "u") as locked:
        for workspace in (leased, free, locked):
            run(workspace, "echo x > new")
    with pool.open(locked.name):
        assert pool.save_unfinished(lambda: [leased.name]) == [f"{RECOVERY}/t"]
        assert pool.close(lambda: [leased.name]) == []
        assert [each.path.exists() for each in (leased, free, locked)] == [True, False, True]
    assert pool.close(tuple) == [f"{RECOVERY}/s", f"{RECOVERY}/u"]
    assert not locate(home).outside.exists() and not (home / ".agent").exists()


def test_a_landed_slice_leaves_nothing_to_save(home):
    pool = pool_of(home)
    with working(home) as workspace:
        run(workspace, "echo x > new")
        workspace.save()
        assert [pool.landed("s"), pool.landed("s")] == ["", ""]
    assert (pool.close(tuple), refs(home)) == ([], [])


def test_work_that_cannot_be_saved_stays_and_holds_up_nobody_else(home, monkeypatch):
    monkeypatch.setattr(repository, "MAX_UNTRACKED", 2)
    with working(home) as stuck:
        run(stuck, "touch 1 2 3")
        with pytest.raises(FsmError, match="untracked files"):
            stuck.save()
    with working(home, "t") as other:
        assert other.name != stuck.name
    pool_of(home).close(tuple)
    with working(home) as workspace:
        run(workspace, "rm 3")
        assert difference(home, workspace.save().tree) == ["A 1", "A 2"]


def test_many_threads_lose_no_edit(home):
    def turns(slice):
        for number in range(3):
            with working(home, slice, inside=number == 1) as workspace:
                sh(workspace.path, f"echo {slice}{number} >> log")
            pool_of(home).save_unfinished(tuple)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(turns, "abcd"))
    pool_of(home).close(tuple)
    for slice in "abcd":
        assert sh(home, f"git show {RECOVERY}/{slice}:log").split() == [f"{slice}{number}" for number in range(3)]


KILLED_AT_A_STEP = """
import os, sys
from pathlib import Path
from tests.workspace.common import pool_of, reading, working
from tests.checkout.common import run
home, left = Path(sys.argv[1]), int(sys.argv[2])
def count(event, _):
    global left
    if event in ("subprocess.Popen", "os.rename", "shutil.rmtree") and (left := left - 1) == 0:
        os.kill(os.getpid(), 9)
sys.addaudithook(count)
with reading(home): pass
with working(home): pass
with working(home, inside=True): pass
pool_of(home).close(tuple)
"""


def test_a_kill_at_any_step_loses_no_edit(home):
    steps, lines = random.Random(1).sample(range(1, 130), 6), []
    for step in [*steps, None]:
        with working(home) as workspace:
            assert sh(workspace.path, "cat log 2>/dev/null || :").split() == lines
            assert sh(workspace.path, "git status --short") == ("?? log" if lines else "")
            sh(workspace.path, f"echo {step} >> log")
            lines.append(str(step))
        if step:
            assert subprocess.run([sys.executable, "-c", KILLED_AT_A_STEP, home, str(step)]).returncode == -9


@pytest.mark.parametrize("inside", [False, True], ids=["outside", "inside"])
def test_a_moved_repository_finds_its_unsaved_edits(home, inside):
    with working(home, inside=inside) as workspace:
        run(workspace, "echo x > new")
    old, moved = locate(home).outside, home.rename(home.with_name("moved"))
    with pool_of(moved).open(workspace.name) as again:
        assert difference(moved, again.save().tree) == ["A new"]
    assert not old.exists()
    with working(moved, inside=inside) as again:
        assert run(again, "git status --short") == "?? new"


def test_a_copy_of_a_repository_leaves_the_originals_workspaces_alone(home):
    with working(home) as workspace:
        run(workspace, "echo x > new")
    copy = shutil.copytree(home, home.with_name("copy"))
    with unchanged(locate(home).outside):
        with working(copy) as other:
            assert run(other, "git status --short") == ""
        assert pool_of(copy).close(tuple) == []
    assert pool_of(home).close(tuple) == [f"{RECOVERY}/s"]
