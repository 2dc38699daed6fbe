"""The seeded share of the kills, and proof that the harness can fail."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from fsm.workflow import chores, landing
from tests.crashes import trial as trials
from tests.crashes.conftest import slow
from tests.crashes.scenarios import SCENARIOS


def kills(*arguments):
    command = [sys.executable, "-m", "tests.crashes.kills", *arguments]
    finished = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    counts = json.loads(finished.stdout)
    assert (counts["lost"], counts["duplicates"], counts["failures"]) == (0, 0, 0)
    return counts


@pytest.mark.parametrize("series", ["stash-park-gate/sample/0", "cancelled/random/0", *slow("board/random/0")])
def test_a_seeded_share_of_kills_loses_nothing(series):
    counts = kills("--replay", series)
    assert counts["kills"] >= 5 and counts["acknowledged"] >= 8


@pytest.mark.slow
@pytest.mark.parametrize("name", SCENARIOS)
def test_every_named_point_is_survived(name):
    assert kills("--replay", f"{name}/sweep/0")["kills"] >= 50


def test_the_harness_notices_a_recovery_that_does_not_look_for_its_commit(killed, monkeypatch):
    trial = killed("before append commit")
    monkeypatch.setattr(landing, "_commit_already_made", lambda history, intent: "")
    with pytest.raises(AssertionError, match=r"stuck|Duplicate|the attempts' commits"):
        trial.finish()
        trial.check_end()


def test_the_harness_notices_a_duplicate_commit(killed):
    trial = killed("after append commit")
    trial.project.git("commit", "-q", "--allow-empty", "--reuse-message=HEAD")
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


def test_the_harness_notices_edits_that_stay_in_the_stash(killed, monkeypatch):
    monkeypatch.setattr(chores, "unstash", lambda *_: "")
    trial = killed("after append cancel", **SCENARIOS["cancelled"]._asdict())
    trial.finish()
    with pytest.raises(AssertionError, match="git's status"):
        trial.check_end()
