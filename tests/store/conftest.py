import pytest

from fsm.store.disk import REAL_DISK
from fsm.store.journal import Journal


class Store:
    """A store in a real folder."""

    def __init__(self, root):
        self.root = root
        self.main = root / ".agent/store/journal.jsonl"
        self.spare = root / ".git/fsm/journal.jsonl"
        self.snapshot = self.main.with_name("snapshot")

    def open(self, disk=REAL_DISK):
        return Journal(self.main.parent, self.spare.parent, disk=disk)

    def fill(self, count, padding=0, journal=None):
        journal = journal or self.open()
        for _ in range(count):
            with journal.locked():
                journal.append({"padding": "x" * padding}, {"run": {"add": {"steps": [journal.seq + 1]}}})
        return journal

    def steps(self):
        reader = self.open()
        reader.refresh()
        return reader.documents.get("run", {}).get("steps", [])

    def aside(self, kind):
        return [path.read_bytes() for path in self.spare.parent.glob(f"{kind}-*")]

    def contents(self):
        return {path: path.read_bytes() for path in self.root.rglob("*") if path.is_file()}


@pytest.fixture
def store(tmp_path):
    (tmp_path / "repo/.git").mkdir(parents=True)
    return Store(tmp_path / "repo")
