"""Notes reach later planners and implementers, and their file is the person's."""

import pytest

import fsm
from fsm.store.location import locate
from fsm.store.notes import FILE_ROOM, add_notes, read_notes
from tests.support import mission, worker


@pytest.fixture
def where(project):
    found = locate(project)
    found.agent.mkdir(exist_ok=True)
    found.private.mkdir(exist_ok=True)
    return found


def test_an_implementer_gets_earlier_notes_and_work_and_no_evaluator_gets_a_note(project):
    scripted, turns = worker("a", "b"), []

    def noting(turn):
        turns.append(turn)
        said = {"notes": [f"Hint from {turn.role} {turn.slice}"], "summary": f"Wrote {turn.slice} by hand."}
        return scripted(turn) | (said if turn.report in ("plan", "work") else {})

    assert fsm.run(mission(project), worker=noting).state == "done"
    first, second = (turn.prompt for turn in turns if turn.writes)
    assert "Hint from regrounder" in first and "Add b" in first
    assert all(text in second for text in ("Hint from implementer a", "Wrote a by hand.", "src/a.txt"))
    assert {turn.report for turn in turns if "Hint from" in turn.prompt} == {"work"}
    assert "- Hint from implementer b\n" in (project.root / ".agent/notes.md").read_text()
    assert not project.git("ls-files", ".agent/notes.md")


def test_a_persons_edits_stay_and_a_deleted_note_does_not_come_back(where):
    add_notes(where, ["Use make.", "Tests are slow."])
    edited = "\ufeffMy own words\r\n* use MAKE".encode()
    (where.agent / "notes.md").write_bytes(edited)
    add_notes(where, ["Tests are slow", "My own words.", "New\nfact"])
    assert (where.agent / "notes.md").read_bytes() == edited + b"\r\n- New fact\r\n"
    assert read_notes(where) == "My own words\n* use MAKE\n- New fact"


def test_notes_are_capped_and_masked(where, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", "s3cr3t-value-0123456789")
    add_notes(where, ["Log in with s3cr3t-value-0123456789", "x" * 301, "b", "c", "d"])
    assert read_notes(where).split("\n")[1:] == ["- b", "- c"]
    for number in range(100):
        add_notes(where, [f"Fact {number} {'y' * 200}"])
    text = (where.agent / "notes.md").read_text()
    assert "s3cr3t" not in text and FILE_ROOM - 300 < len(text) < FILE_ROOM + 300


def test_a_link_is_neither_read_nor_written(where, tmp_path):
    (other := tmp_path / "other.txt").write_text("Private.\n")
    (where.agent / "notes.md").symlink_to(other)
    add_notes(where, ["A note."])
    assert (read_notes(where), other.read_text()) == ("", "Private.\n")
