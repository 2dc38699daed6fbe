"""What an earlier release stored still opens, whole. The files here are never written again."""

import json
import shutil
from pathlib import Path

import pytest

import fsm
from fsm.git.history import History
from fsm.protocol.tasks import digest_of
from fsm.store.codec import RETIRED, dump
from fsm.store.journal import Journal
from fsm.store.location import locate
from fsm.store.status import read_status
from fsm.workflow.receipts.files import read_receipt

FORMAT_1 = Path(__file__).with_name("1")
FORMAT_2 = Path(__file__).with_name("2")


def holds(loaded, stored):
    """A later release may add fields, but must lose none."""
    if isinstance(stored, dict):
        return all(key in RETIRED or (key in loaded and holds(loaded[key], value)) for key, value in stored.items())
    if isinstance(stored, list):
        return len(loaded) == len(stored) and all(map(holds, loaded, stored))
    return loaded == stored


def stored_documents(project):
    journal = locate(project).journal()
    journal.refresh()
    return journal.documents


def assert_nothing_is_lost(state, documents):
    """Of documents of format 1. Only git can say more of an attempt that is pending."""
    run, old = dump(state.run), documents["run"]
    kept = ("number", "mission", "request", "brief", "confirmed", "policy", "revision", "answers", "waivers", "wave")
    assert all(holds(run[name], old[name]) for name in kept)
    assert run["landed"] == old["accepted"] and holds(old["spent"] | {"tokens": 0}, run["spent"])
    assert holds(old, {name: run["planning"][name] for name in ("findings", "preferred")})
    assert [f"slice/{id}" for id in state.slices] == [key for key in documents if key != "run"]
    for id, item in state.slices.items():
        new, old = dump(item), documents[f"slice/{id}"]
        assert all(holds(new[name], old[name]) for name in old.keys() - {"state", "attempts", "shelf"})
        assert len(new["attempts"]) >= len(old["attempts"])
        for now, before in zip(new["attempts"], old["attempts"], strict=False):
            outcome = {"outcome": "pending"} if before["outcome"] == "pending" else {}
            assert holds({"review": None, "audit": None} | now | now["verdicts"] | outcome, before)


def test_a_format_1_journal_and_policy_open_and_nothing_is_written(fsm_project):
    shutil.copytree(FORMAT_1, fsm_project.root / ".agent")
    before = sorted(fsm_project.root.rglob("*"))
    flow = fsm.Workflow.open(fsm_project)
    status, attempts = flow.status(), flow.state.slices["a"].attempts
    assert (status.state, status.slice, status.role) == ("gate", "b", "person")
    assert status == read_status(locate(fsm_project))
    assert [(one.outcome, one.on_branch) for one in attempts] == [("rejected", True), ("accepted", False)]
    assert_nothing_is_lost(flow.state, stored_documents(fsm_project))
    assert len(list(flow.log())) == status.step and sorted(fsm_project.root.rglob("*")) == before
    assert flow.verify() == ()


def test_the_first_write_migrates_a_format_1_journal(fsm_project):
    shutil.copytree(FORMAT_1, fsm_project.root / ".agent")
    flow, documents = fsm.Workflow.open(fsm_project), stored_documents(fsm_project)
    written = (FORMAT_1 / "store/journal.jsonl").read_bytes()
    assert flow.park().state == "parked"
    journal = locate(fsm_project).journal_file.read_bytes()
    added = [json.loads(line) for line in journal.removeprefix(written).splitlines()]
    assert [(line["format"], line["step"]["event"]) for line in added] == [(2, "migrate"), (2, "park")]
    assert_nothing_is_lost(fsm.Workflow.open(fsm_project).state, documents)
    # This repository lacks the commit that waited at the gate.
    assert (flow.plan["b"].state, flow.plan["b"].attempts[-1].outcome) == ("todo", "lost")
    assert flow.verify() == ()


def test_a_plan_too_large_for_one_line_migrates_in_several_and_survives_a_cut_between_them(fsm_project, monkeypatch):
    shutil.copytree(FORMAT_1, fsm_project.root / ".agent")
    documents, append = stored_documents(fsm_project), Journal.append
    monkeypatch.setattr("fsm.store.state.REPLACED_BYTES_PER_LINE", 1)
    with monkeypatch.context() as cut, pytest.raises(KeyboardInterrupt):
        cut.setattr(Journal, "append", lambda *given: interrupt() if "run" in given[2] else append(*given))
        fsm.Workflow.open(fsm_project).park()
    assert "stage" in stored_documents(fsm_project)["slice/a"] and "claim" in stored_documents(fsm_project)["run"]
    flow = fsm.Workflow.open(fsm_project)
    assert (flow.status().state, flow.park().state, flow.verify()) == ("gate", "parked", ())
    assert_nothing_is_lost(fsm.Workflow.open(fsm_project).state, documents)


def interrupt():
    raise KeyboardInterrupt


def test_a_format_2_journal_and_policy_open_and_lead_on(fsm_project):
    shutil.copytree(FORMAT_2, fsm_project.root / ".agent")
    flow, documents = fsm.Workflow.open(fsm_project), stored_documents(fsm_project)
    state, status = flow.state, flow.status()
    assert [(item.slice, item.state) for item in status.in_flight] == [("b", "gate"), ("c", "awaiting_user")]
    assert [attempt.outcome for attempt in state.slices["a"].attempts] == ["rejected", "accepted"]
    assert holds(dump(state.run), documents["run"])
    assert all(holds(dump(item), documents[f"slice/{id}"]) for id, item in state.slices.items())
    assert len(list(flow.log())) == status.step and flow.verify() == ()
    assert flow.answer("That one.", slice="c").in_flight[1].state == "implement"


def test_a_version_1_receipt_is_read_and_its_digest_holds(fsm_project):
    (path,) = (FORMAT_1 / "receipts").iterdir()
    with History(fsm_project.root) as history:
        receipt = read_receipt(history, path.name, history.blob(path.read_bytes()))
    assert receipt.outcome == "accepted"
    assert receipt.attempt.digest == digest_of(json.loads(path.read_text())["contract"])
