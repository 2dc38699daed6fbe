"""What an earlier release stored still opens, whole. The files here are never written again."""

import json
import shutil
from pathlib import Path

import fsm
from fsm.git.history import History
from fsm.protocol.tasks import digest_of
from fsm.store.codec import dump
from fsm.workflow.receipts import read_receipt

FORMAT_1 = Path(__file__).with_name("1")


def holds(loaded, stored):
    """A later release may add fields, but must lose none."""
    if isinstance(stored, dict):
        return all(key in loaded and holds(loaded[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(loaded) == len(stored) and all(map(holds, loaded, stored))
    return loaded == stored


def test_a_format_1_journal_and_policy_open_and_lead_on(fsm_project):
    shutil.copytree(FORMAT_1, fsm_project.root / ".agent")
    flow = fsm.Workflow.open(fsm_project)
    state, documents = flow.state, flow._session.store.journal.documents
    assert (flow.status().state, flow.status().slice) == ("gate", "b")
    assert [attempt.outcome for attempt in state.slices["a"].attempts] == ["rejected", "accepted"]
    assert holds(dump(state.run), documents["run"])
    assert all(holds(dump(item), documents[f"slice/{id}"]) for id, item in state.slices.items())
    assert len(list(flow.log())) == flow.status().step and flow.verify() == ()
    assert flow.approve("b").state == "reconcile"


def test_a_version_1_receipt_is_read_and_its_digest_holds(fsm_project):
    (path,) = (FORMAT_1 / "receipts").iterdir()
    with History(fsm_project.root) as history:
        receipt = read_receipt(history, path.name, history.blob(path.read_bytes()))
    assert receipt.outcome == "accepted"
    assert receipt.attempt.digest == digest_of(json.loads(path.read_text())["contract"])
