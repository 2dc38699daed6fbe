"""The journal in real files: its interface, limits, damage and snapshots."""

import errno
import gc
import hashlib
import json
import os
import subprocess
import sys

import pytest

from fsm.errors import FsmError, InputError
from fsm.store import lines, snapshot
from fsm.store.disk import REAL_DISK, Disk
from fsm.store.lines import Damaged


class CountingDisk(Disk):
    read_bytes = written_bytes = 0

    def read(self, fd, start, end):
        data = super().read(fd, start, end)
        self.read_bytes += len(data)
        return data

    def write(self, fd, data):
        self.written_bytes += len(data)
        return super().write(fd, data)

    def sync(self, fd):
        """Thousands of steps, and no crash."""


def nested(levels):
    value = []
    for _ in range(levels - 1):
        value = [value]
    return value


def test_reading_creates_nothing(store):
    journal = store.open()
    assert (journal.exists(), journal.refresh(), list(journal.entries())) == (False, set(), [])
    assert journal.verify() == []
    assert [path.name for path in store.root.rglob("*")] == [".git"]


def test_patches_add_up_and_changed_keys_are_told_once(store):
    writer, other = store.open(), store.open()
    with writer.locked() as changed:
        assert changed == set()
        assert writer.append({}, {"a": {"set": {"x": 1, "y": [1]}}, "b": {}}) == 1
    assert other.refresh() == {"a", "b"}
    with writer.locked() as changed:
        assert changed == set()
        writer.append({}, {"a": {"set": {"x": 2}, "add": {"y": [2], "z": [3]}}})
    with other.locked() as changed:
        assert changed == {"a"}
    assert other.refresh() == set()
    assert other.documents == writer.documents == {"a": {"x": 2, "y": [1, 2], "z": [3]}, "b": {}}


def test_memory_shares_nothing_with_the_caller(store):
    journal, items = store.open(), [1]
    with journal.locked():
        journal.append({}, {"a": {"set": {"items": items, "pair": (1, 2)}}})
    items.append(2)
    assert journal.documents == {"a": {"items": [1], "pair": [1, 2]}}


def test_lines_are_as_documented(store):
    store.fill(2)
    previous = ""
    for number, line in enumerate(store.main.read_bytes().splitlines(), 1):
        entry = json.loads(line)
        assert list(entry) == ["format", "seq", "prev", "step", "patches", "sum"]
        assert (entry["format"], entry["seq"], entry["prev"]) == (2, number, previous)
        previous = hashlib.sha256(line.rpartition(b',"sum":')[0]).hexdigest()[:32]
        assert entry["sum"] == previous


def test_any_text_comes_back(store):
    text = '\ud800 \udcff \0 \n \r \u2028 \ufeff é 漢 😀 \\ " ' + ',"sum":"}'
    journal = store.open()
    with journal.locked():
        journal.append({text: text}, {text: {"set": {text: text}}})
    store.fill(1, padding=40_000)
    reader = store.open()
    reader.refresh()
    assert store.snapshot.exists() and reader.documents[text] == {text: text}
    assert next(reader.entries())["step"] == {text: text}


@pytest.mark.parametrize(
    ("step", "patches", "cause"),
    [
        (lambda: {"a": "x" * lines.MAX_ENTRY_BYTES}, {}, "larger than the limit"),
        (lambda: {"a": nested(lines.MAX_NESTING - 1)}, {}, "deeper than the limit"),
        (lambda: {"a": nested(100_000)}, {}, "deeper than the limit"),
        (lambda: {"a": float("nan")}, {}, "not JSON compliant"),
        (lambda: {"a": b""}, {}, "not JSON serializable"),
        (list, {}, "'step'"),
        (dict, {"new": {}, "run": {"delete": {}}}, "only 'put', 'set' and 'add'"),
        (dict, {"new": {}, "run": {"set": {"steps": 1}, "add": {"steps": [2]}}}, "needs a list"),
    ],
)
def test_a_step_that_cannot_be_stored_changes_nothing(store, step, patches, cause):
    journal = store.fill(1)
    before = store.contents()
    with journal.locked(), pytest.raises(InputError, match=cause):
        journal.append(step(), patches)
    assert (store.contents(), journal.documents) == (before, {"run": {"steps": [1]}})


def test_nesting_at_the_limit_is_stored(store):
    journal, step = store.open(), {"a": nested(lines.MAX_NESTING - 2)}
    with journal.locked():
        journal.append(step, {})
    assert next(journal.entries())["step"] == step


@pytest.mark.parametrize("ending", [b"", b"\n"])
def test_an_endless_line_is_refused(store, monkeypatch, ending):
    store.fill(1)
    monkeypatch.setattr(lines, "MAX_ENTRY_BYTES", 1000)
    store.main.write_bytes(store.main.read_bytes() + b"x" * 200_000 + ending)
    with pytest.raises(Damaged, match="line 2"):
        store.steps()


def test_misuse_of_the_lock_is_told(store):
    journal = store.fill(1)
    with pytest.raises(RuntimeError, match="locked"):
        journal.append({}, {})
    with journal.locked(), pytest.raises(RuntimeError, match="re-entrant"), journal.locked():
        pass


def test_history_after_every_position(store):
    journal = store.open()
    for padding in [0, 5000, 0, 0, 70_000, 10, 0]:
        store.fill(1, padding, journal)
    for after in range(9):
        assert [entry["seq"] for entry in journal.entries(after)] == list(range(after + 1, 8))


def test_an_unknown_format_changes_nothing(store):
    store.fill(1)
    store.main.write_bytes(store.main.read_bytes() + lines.seal({"format": 3}))
    before, journal = store.contents(), store.open()
    for action in journal.refresh, journal.verify, journal.repair, lambda: store.fill(1):
        with pytest.raises(InputError, match=r"journal\.jsonl: line 2: field 'format' is 3"):
            action()
    assert store.contents() == before


@pytest.mark.parametrize(
    ("edit", "line"),
    [
        (lambda rows: [rows[0], rows[1].replace(b"[2]", b"[7]"), *rows[2:]], 2),
        (lambda rows: [*rows[:3], rows[3].replace(b"[4]", b"[7]")], 4),
        (lambda rows: [rows[0], *rows[2:]], 2),
        (lambda rows: [*rows[:2], *rows[1:]], 3),
        (lambda rows: [rows[0], lines.encode(lines.Position(1, 0, "other"), {}, {})[0]], 2),
        (lambda rows: [rows[0], lines.seal({"seq": 2})], 2),
    ],
    ids=["edited", "last edited", "deleted", "repeated", "from another journal", "no entry"],
)
def test_damage_is_refused_and_repair_leads_on(store, edit, line):
    store.fill(4)
    damaged = b"".join(edit(store.main.read_bytes().splitlines(keepends=True)))
    store.main.write_bytes(damaged)
    journal = store.open()
    for action in journal.refresh, journal.refresh, lambda: list(journal.entries()):
        with pytest.raises(Damaged, match=f"{store.main}: line {line}: .*fsm verify --repair"):
            action()
    [problem] = journal.verify()
    assert f"line {line}" in problem

    assert f"continues after step {line - 1}" in journal.repair()
    assert store.aside("damaged") == [damaged]
    assert journal.refresh() == {"run"}
    store.fill(1, journal=journal)
    assert store.steps() == list(range(1, line + 1))
    assert journal.repair() == "Nothing to repair."


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda data: lines.BOM + data.replace(b"\n", b"\r\n"), "BOM, CRLF"),
        (lambda data: data.replace(b"\n", b"\n\n"), "empty line"),
        (lambda data: data[:-1] + b"\0", "checksum"),
        (lambda data: data.replace(b'"format":2', b'"format":9'), "'format' is 9"),
    ],
)
def test_repair_loses_nothing_where_the_checksum_proves_the_entry(store, edit, cause):
    store.fill(3)
    whole = store.main.read_bytes()
    store.main.write_bytes(edit(whole))
    with pytest.raises(FsmError, match=cause):
        store.steps()
    store.open().repair()
    assert store.main.read_bytes() == whole


def test_a_journal_shorter_than_was_seen_is_damage(store):
    journal = store.fill(3)
    store.main.write_bytes(store.main.read_bytes()[:-30])
    for action in journal.refresh, lambda: store.fill(1, journal=journal), lambda: list(journal.entries()):
        with pytest.raises(Damaged, match="line 3"):
            action()
    assert "after step 2" in journal.repair()


@pytest.mark.parametrize("deleted", [False, True])
def test_a_journal_shorter_than_its_snapshot_is_damage(store, deleted):
    store.fill(2, padding=20_000)
    store.main.write_bytes(store.main.read_bytes().splitlines(keepends=True)[0])
    if deleted:
        store.main.unlink()
        store.spare.unlink()
    journal = store.open()
    for _ in range(2):
        with pytest.raises(Damaged, match="the snapshot has seen 2 steps"):
            store.fill(1, journal=journal)
    journal.repair()
    store.fill(1, journal=journal)
    assert store.steps() == ([1] if deleted else [1, 2])


def test_a_bad_snapshot_is_never_believed(store):
    store.fill(2, padding=20_000)
    good = store.snapshot.read_bytes()
    flipped = [good[:n] + bytes([good[n] ^ 1]) + good[n + 1 :] for n in range(len(good))]
    cut = [good[:n] for n in range(len(good))]
    foreign = lines.seal({"at": [1, 500, "0" * 32], "documents": {"run": {"steps": [7]}}})
    for bad in [*flipped, *cut, foreign, lines.seal({"at": None})]:
        store.snapshot.write_bytes(bad)
        assert store.steps() == [1, 2]
    assert "snapshot" in store.open().verify()[0]
    with store.open().locked():
        assert store.snapshot.read_bytes() == good


def test_verify_compares_the_snapshot_with_a_replay(store):
    journal = store.fill(2, padding=20_000)
    snapshot.write(REAL_DISK, store.snapshot, snapshot.read(REAL_DISK, store.snapshot).at, {"run": {}})
    assert "snapshot: is not what the journal adds up to" in journal.verify()[0]
    assert journal.repair().startswith("Rebuilt the snapshot")
    assert (store.steps(), journal.verify(), store.aside("damaged")) == ([1, 2], [], [])


def test_verify_finds_damage_that_the_snapshot_covers(store):
    journal = store.fill(2, padding=20_000)
    store.main.write_bytes(store.main.read_bytes().replace(b"xx", b"xy", 1))
    [problem] = journal.verify()
    assert "line 1: does not match its checksum" in problem


@pytest.mark.parametrize("documents", [10, 3000])
def test_bytes_moved_do_not_grow_with_history_or_plan(store, documents):
    writing, reading = CountingDisk(), CountingDisk()
    journal = store.open(writing)
    with journal.locked():
        journal.append({}, {f"slice/{n}": {"set": {"goal": "x" * 200}} for n in range(documents)})
    for number in range(3000):
        with journal.locked():
            journal.append({"padding": "x" * 500}, {"slice/0": {"set": {"number": number}}})
    size = store.main.stat().st_size
    assert writing.written_bytes < (snapshot.TAIL_FRACTION + 2) * size

    reader = store.open(reading)
    reader.refresh()
    assert reader.documents == journal.documents
    assert reading.read_bytes - store.snapshot.stat().st_size < size / 15
    reading.read_bytes = 0
    assert len(list(reader.entries(after=2999))) == 2
    assert reading.read_bytes < size / 4


def test_a_read_only_store_can_be_read(store):
    class ReadOnlyDisk(Disk):
        def refuse(self, *_):
            raise OSError(errno.EROFS, "Read-only file system")

        def open(self, path, flags):
            return super().open(path, flags) if flags == os.O_RDONLY else self.refuse()

        write = truncate = sync = make_folder = link = symlink = rename = remove = exclusive = refuse

    store.fill(3, padding=20_000)
    store.spare.write_bytes(store.spare.read_bytes() + b'{"format":2,"se')
    store.main.unlink()
    store.snapshot.unlink()
    reader = store.open(ReadOnlyDisk())
    assert (reader.refresh(), reader.seq, reader.verify()) == ({"run"}, 3, [])
    assert len(list(reader.entries())) == 3


def test_no_descriptor_outlives_the_journal(store):
    gc.collect()
    before = len(os.listdir("/dev/fd"))
    journal = store.fill(1)
    journal.close()
    assert len(os.listdir("/dev/fd")) == before
    assert store.fill(1, journal=journal).seq == 2
    del journal
    assert len(os.listdir("/dev/fd")) == before


def test_the_store_imports_nothing_heavy():
    code = "import sys, fsm.store.journal; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"attrs", "cattrs", "dataclasses", "transitions", "dulwich"} & set(loaded)
