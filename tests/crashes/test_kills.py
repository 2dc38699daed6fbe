"""The seeded share of the kills, and proof that the harness can fail."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from fsm.store.location import locate
from fsm.workflow import merge_queue, target_branch
from fsm.workspace.workspace import Workspace
from tests.crashes import trial as trials
from tests.crashes.conftest import slow


def kills(*arguments):
    command = [sys.executable, "-m", "tests.crashes.kills", *arguments]
    finished = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    counts = json.loads(finished.stdout)
    assert (counts["lost"], counts["duplicates"], counts["failures"]) == (0, 0, 0)
    return counts


SLOW_SERIES = ("four/random/0", "four-reviewed/sample/0", "refs-deleted/sample/0", "stash-park-gate/sample/0")


@pytest.mark.parametrize("series", ["four/sample/0", *slow(*SLOW_SERIES, "cancelled/random/0")])
def test_a_seeded_share_of_kills_loses_nothing(series):
    counts = kills("--replay", series)
    assert counts["kills"] >= 5 and counts["acknowledged"] >= 8
    assert counts["crowded"] or not series.startswith("four")


@pytest.mark.slow
def test_every_point_of_the_merge_queue_is_survived_with_four_slices_and_pruning():
    counts = kills("--replay", "four-pruned/landing/0")
    assert counts["kills"] >= 30 and counts["crowded"] >= 10


def test_the_harness_notices_a_recovery_that_does_not_look_for_its_commit(killed, monkeypatch):
    trial = killed("after fast-forward #1 in land")
    for module in (merge_queue, target_branch):
        monkeypatch.setattr(module, "contains", lambda *_: False)
    with pytest.raises(AssertionError, match=r"stuck|the attempts' commits"):
        trial.finish()
        trial.check_end()


def test_the_harness_notices_a_duplicate_commit(killed):
    trial = killed("after append land")
    trial.project.git("commit", "-q", "--allow-empty", "--only", "--reuse-message=HEAD")
    with pytest.raises(AssertionError, match="Duplicate"):
        trial.kill_at("before append")
    assert trial.duplicates == 1


def test_the_harness_notices_a_lost_step(killed):
    trial = killed("before append set")
    journal = trial.project.root / ".agent/store/journal.jsonl"
    journal.write_bytes(b"".join(journal.read_bytes().splitlines(keepends=True)[:-1]))
    with pytest.raises(AssertionError, match="lost or changed"):
        trial.kill_at("before append")
    assert trial.lost == 1


def test_the_harness_notices_an_orphan(killed, monkeypatch):
    monkeypatch.setattr("fsm.process.tree._WATCHDOG", "read leader; read _")
    monkeypatch.setattr(trials, "ORPHAN_SECONDS", 0.3)
    with pytest.raises(AssertionError, match="outlived"):
        killed("during regrounder")


def test_the_harness_notices_a_workers_lost_edits(killed):
    trial = killed("during implementer")
    (signature,) = locate(trial.project.root).outside.rglob("by-*.lock")
    signature.unlink()
    trial.finish()
    with pytest.raises(AssertionError, match="lost edits"):
        trial.check_end()


def test_the_harness_notices_a_workspace_that_is_left(killed, monkeypatch):
    monkeypatch.setattr(Workspace, "remove", Workspace.save_unsaved)
    trial = killed("after append land")
    trial.finish()
    with pytest.raises(AssertionError, match="the workspaces"):
        trial.check_end()
