"""The journal on a disk that fails, fills up and forgets."""

import errno
import itertools
import random

import pytest

from fsm.errors import FsmError
from fsm.store.journal import Journal
from fsm.store.lines import Damaged
from tests.store.simulated_disk import SPARE, STORE, Killed, SimulatedDisk, Trial, crash_trial, steps_in


def open_on(disk):
    return Journal(STORE, SPARE, disk=disk)


def step(journal, number, padding=0):
    with journal.locked():
        journal.append({"padding": "x" * padding}, {"run": {"add": {"steps": [number]}}})


def filled(count=3, padding=0):
    disk = SimulatedDisk()
    journal = open_on(disk)
    for number in range(1, count + 1):
        step(journal, number, padding)
    return disk, journal, disk.find(SPARE / "journal.jsonl")


def test_crashes_lose_nothing():
    results = [crash_trial(seed) for seed in range(300)]
    for result in results:
        assert not result.problems, f"replay: python -m tests.store.simulated_disk {result.seed}"
    assert sum(result.acknowledged for result in results) > 1000
    assert sum(result.crashes for result in results) > 1000


def test_a_seed_replays_its_trial():
    first, second = Trial(7), Trial(7)
    assert first.run() == second.run()
    assert (first.story, first.disk.log) == (second.story, second.disk.log)


def test_every_sync_is_needed():
    sites = set()
    for seed in range(40):
        trial = Trial(seed)
        assert not trial.run().problems
        sites |= trial.disk.sync_sites
    assert len(sites) == 9  # As listed in docs/format.md.
    for site in sorted(sites):
        assert any(Trial(seed, skipped_sync=site).run().problems for seed in range(300)), site


def test_a_step_is_one_write_and_one_sync_and_reads_nothing():
    disk, journal, _ = filled()
    disk.log.clear()
    step(journal, 4)
    assert disk.log == ["stat", "stat", "size", "write", "sync"]


def test_the_journal_cut_at_every_byte():
    whole = filled()[2].data
    for cut in range(len(whole) + 1):
        disk, _, file = filled()
        file.versions = [whole[:cut]]
        kept = list(range(1, whole[: cut + 1].count(b"\n") + 1))  # An entry counts without its newline.
        reader = open_on(disk)
        reader.refresh()
        assert steps_in(reader) == kept, cut
        assert file.data == whole[:cut]

        step(open_on(disk), 9)
        reader.refresh()
        assert steps_in(reader) == [*kept, 9], cut
        assert reader.verify() == []
        torn = whole[len(b"".join(whole.splitlines(keepends=True)[: len(kept)])) : cut]
        aside = [disk.find(name).data for name in disk.names if name.match("torn-*.jsonl")]
        assert aside == ([torn] if torn else []), cut


@pytest.mark.parametrize("change", [lambda byte: byte ^ 1, lambda byte: byte ^ 0x80, lambda _: 0, lambda _: 10])
def test_every_changed_byte_is_refused_with_its_line(change):
    whole = filled(2)[2].data
    for offset, byte in enumerate(whole):
        if change(byte) == byte:
            continue
        disk, _, file = filled(2)
        file.versions = [damaged := whole[:offset] + bytes([change(byte)]) + whole[offset + 1 :]]
        line = whole.count(b"\n", 0, offset) + 1
        with pytest.raises(FsmError, match=f"journal.jsonl: line {line}: .*fsm verify --repair"):
            step(open_on(disk), 9)
        assert file.data == damaged


def new_store():
    return SimulatedDisk(), []


def snapshot_due():
    return filled(3, padding=10_000)[0], [1, 2, 3]


def torn_tail():
    disk, _, file = filled()
    file.versions = [file.data[:-20]]
    return disk, [1, 2]


def cleaned():
    disk = filled(3, padding=12_000)[0]
    disk.delete_tree(STORE.parent)
    return disk, [1, 2, 3]


def spare_deleted():
    disk = filled()[0]
    disk.settle()
    disk.delete_tree(SPARE)
    return disk, [1, 2, 3]


def damaged():
    disk, _, file = filled(3, padding=12_000)
    file.versions = [file.data.replace(b'"steps":[3]', b'"steps":[4]') + b"more\n"]
    return disk, [1, 2]


def recover_and_step(journal, number):
    try:
        step(journal, number, padding=5000)
    except Damaged:
        journal.repair()
        step(journal, number, padding=5000)


@pytest.mark.parametrize("fault", ["error", "kill", "power cut"])
@pytest.mark.parametrize("scene", [new_store, snapshot_due, torn_tail, cleaned, spare_deleted, damaged])
def test_a_fault_at_every_call_of_recovery_and_of_a_step(scene, fault):
    for nth in itertools.count():
        disk, before = scene()
        journal = open_on(disk)
        disk.fail(nth, OSError(errno.EIO, "Input/output error") if fault == "error" else Killed())
        try:
            recover_and_step(journal, 8)
            allowed = [[*before, 8, 9]]
        except FsmError as error:
            assert "Input/output error" in str(error)
            assert 8 not in steps_in(journal)
            allowed = [[*before, 9]]
        except Killed:
            journal = open_on(disk)
            allowed = [[*before, 8, 9], [*before, 9]]
        if disk.fault:
            break
        disk.revive()
        if fault == "power cut":
            disk.power_cut(random.Random(nth))
            journal = open_on(disk)
        recover_and_step(journal, 9)
        assert steps_in(journal) in allowed, nth
        assert journal.verify() == [], nth
    assert nth > 15


def test_a_full_disk_at_every_byte_of_a_step():
    for free in itertools.count():
        disk, journal, file = filled(1)
        before, disk.free = file.data, free
        try:
            step(journal, 2)
        except FsmError as error:
            assert "the disk is full. The step was not recorded. Free some space" in str(error)
        else:
            break
        assert (file.data, journal.seq, steps_in(journal)) == (before, 1, [1])
        disk.free = None
        step(journal, 2)
        assert journal.verify() == []
    assert free == len(file.data) - len(before)


def test_a_snapshot_that_does_not_fit_fails_no_step():
    disk, journal, _ = filled(1)
    disk.free = 40_250
    step(journal, 2, padding=40_000)
    assert (disk.free, journal.seq, journal.verify()) == (0, 2, [])
    assert not disk.find(STORE / "snapshot") and not disk.find(STORE / "snapshot.new")


def test_an_interrupt_during_the_sync_takes_the_step_back():
    disk, journal, _ = filled(1)
    disk.fail(0, KeyboardInterrupt(), only=["sync"])
    with pytest.raises(KeyboardInterrupt):
        step(journal, 2)
    step(journal, 3)
    assert steps_in(journal) == [1, 3]


def test_a_step_that_cannot_be_cut_back_says_so_and_is_not_built_upon(monkeypatch):
    disk, journal, _ = filled(1)

    def refuse(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(disk, "truncate", refuse)
    with journal.locked():
        disk.fail(0, OSError(errno.EIO, "Input/output error"), only=["sync"])
        with pytest.raises(FsmError, match="may have been recorded"):
            journal.append({}, {"run": {"add": {"steps": [2]}}})
        with pytest.raises(FsmError, match="Nothing was recorded"):
            journal.append({}, {"run": {"add": {"steps": [3]}}})
    step(journal, 4)
    assert steps_in(journal) == [1, 2, 4]
