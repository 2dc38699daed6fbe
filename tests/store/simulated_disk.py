"""A disk in memory that fails, fills up and forgets, and a seeded trial of the journal on it.

Replay one trial, with its story: python -m tests.store.simulated_disk SEED
"""

import errno
import itertools
import os
import random
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from fsm.errors import FsmError
from fsm.store.disk import Disk
from fsm.store.journal import Journal
from fsm.store.lines import Damaged

ROOT = Path("/repo")
STORE, SPARE = ROOT / ".agent/store", ROOT / ".git/fsm"
FOLDER = object()


class Killed(BaseException):
    """The process is dead: no later call of it reaches the disk."""


class File:
    def __init__(self, number):
        self.number = number
        self.versions = [b""]  # The first is durable and the last is current.

    @property
    def data(self):
        return self.versions[-1]


class SimulatedDisk(Disk):
    """Until it is synced, each file and each folder entry may fall back to any earlier version."""

    def __init__(self, *, one_file_system=True, skipped_sync=None):
        self.names = {ROOT: [FOLDER], ROOT / ".git": [FOLDER]}  # Versions of a File, FOLDER, Path or None.
        self.fds = {}
        self.numbers = itertools.count(1)
        self.one_file_system = one_file_system
        self.skipped_sync, self.sync_sites = skipped_sync, set()
        self.calls, self.log = 0, []
        self.free = None  # Bytes, if limited.
        self.revive()

    def revive(self):
        self.dead, self.fault = False, None

    def fail(self, after, error, only=None):
        """Let `after` calls (of the kinds in `only`) pass, then raise `error`."""
        self.fault = [after, error, only]

    def _call(self, kind):
        self.calls += 1
        self.log.append(kind)
        if self.dead:
            raise Killed
        if self.fault and (self.fault[2] is None or kind in self.fault[2]):
            self.fault[0] -= 1
            if self.fault[0] < 0:
                error, self.fault = self.fault[1], None
                self.dead = isinstance(error, Killed)
                raise error

    def find(self, path):
        found = self.names.get(path, [None])[-1]
        return self.find(found) if isinstance(found, Path) else found

    def _name(self, path, value):
        if self.find(path.parent) is not FOLDER:
            raise FileNotFoundError(errno.ENOENT, "No such folder", str(path))
        self.names.setdefault(path, [None]).append(value)

    def open(self, path, flags):
        self._call("open")
        if self.find(path) is None:
            if not flags & os.O_CREAT:
                raise FileNotFoundError(errno.ENOENT, "No such file", str(path))
            self._name(path, File(next(self.numbers)))
        fd = next(self.numbers)
        self.fds[fd] = self.find(path)
        return fd

    def close(self, fd):
        del self.fds[fd]

    def read(self, fd, start, end):
        self._call("read")
        return self.fds[fd].data[start:end]

    def write(self, fd, data):
        file = self.fds[fd]
        if self.free is not None:
            if not self.free:
                raise OSError(errno.ENOSPC, "No space left on device")
            data = data[: self.free]
            self.free -= len(data)
        if self.fault:
            data = data[: max(100, len(data) // 2)]  # Short writes, so that a fault can tear a line.
        self._call("write")
        file.versions.append(file.data + data)
        return len(data)

    def size(self, fd):
        self._call("size")
        return len(self.fds[fd].data)

    def truncate(self, fd, size):
        self._call("truncate")
        self.fds[fd].versions.append(self.fds[fd].data[:size])

    def _sync_counts(self):
        self._call("sync")
        frame = sys._getframe(2)
        while frame.f_code.co_qualname.startswith("Disk."):
            frame = frame.f_back
        site = f"{frame.f_code.co_qualname}:{frame.f_lineno}"
        self.sync_sites.add(site)
        return site != self.skipped_sync

    def sync(self, fd):
        if self._sync_counts():
            del self.fds[fd].versions[:-1]

    def sync_folder(self, path):
        if self._sync_counts():
            for name, versions in self.names.items():
                if name.parent == path:
                    del versions[:-1]

    def stat(self, file):
        self._call("stat")
        found = self.fds[file] if isinstance(file, int) else self.find(file)
        return found and ((0, found.number), len(found.data))

    def is_folder(self, path):
        return self.find(path) is FOLDER

    def make_folder(self, path):
        self._call("make_folder")
        for folder in [*reversed(path.parents), path][1:]:
            if self.find(folder) is None:
                self._name(folder, FOLDER)

    def link(self, target, name):
        self._call("link")
        if not self.one_file_system:
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        self._name(name, self.find(target))

    def symlink(self, target, name):
        self._call("symlink")
        self._name(name, target)

    def rename(self, old, new):
        self._call("rename")
        self._name(new, self.find(old))
        self._name(old, None)

    def remove(self, path):
        self._call("remove")
        if path in self.names:
            self.names[path].append(None)

    def flock(self, fd, operation):
        """One process runs at a time here. Locks are tested with real ones."""

    def exclusive(self, path):
        if self.find(path.parent) is None:
            self._name(path.parent, FOLDER)
        return nullcontext()

    def _files(self):
        found = (value for versions in self.names.values() for value in versions)
        return list(dict.fromkeys(value for value in found if isinstance(value, File)))

    def delete_tree(self, top):
        self.names = {name: versions for name, versions in self.names.items() if not name.is_relative_to(top)}

    def settle(self):
        """Time passes, and everything is written back."""
        for versions in [*(file.versions for file in self._files()), *self.names.values()]:
            del versions[:-1]

    def power_cut(self, rng):
        """Returns whether it left zeros inside or just after a whole line, which looks like damage."""
        scrambled = False
        for file in self._files():
            index = rng.randrange(len(file.versions))
            data, following = file.versions[index], file.versions[min(index + 1, len(file.versions) - 1)]
            if written := following[len(data) :]:
                cut = rng.randrange(len(written))
                hole = bytes(cut) + written[cut:]
                zero_filled = written[:cut].ljust(len(written), b"\0")
                tail = rng.choices([b"", written[:cut], zero_filled, hole], [4, 4, 1, 1])[0]
                scrambled |= tail is hole or tail.endswith(b"}\0")
                data += tail
            file.versions = [data]
        survivors = {}
        for name in sorted(self.names):
            if name == ROOT or survivors.get(name.parent) == [FOLDER]:
                survivors[name] = [rng.choice(self.names[name])]
        self.names = survivors
        return scrambled


class TrialResult(NamedTuple):
    seed: int
    acknowledged: int
    lost: int
    crashes: int
    problems: tuple[str, ...]  # Every broken promise, a lost step among them.


class Trial:
    """Steps, reads and repairs, among kills, I/O errors, power cuts and deleted folders."""

    def __init__(self, seed, skipped_sync=None):
        self.seed, self.rng = seed, random.Random(seed)
        self.disk = SimulatedDisk(one_file_system=self.rng.random() < 0.8, skipped_sync=skipped_sync)
        self.journal = self.open()
        self.acknowledged, self.shown, self.refused = set(), set(), set()
        self.kept = {}  # What recovery has set aside.
        self.may_be_damaged = False
        self.crashes, self.story, self.problems = 0, [], []

    def open(self):
        return Journal(STORE, SPARE, disk=self.disk)

    def step(self):
        number = len(self.story)
        padding = "x" * self.rng.choice([0, 0, 0, 300, 300, 20_000])
        with self.journal.locked():
            self.note_kept("torn-*.jsonl")
            try:
                self.journal.append({"padding": padding}, {"run": {"add": {"steps": [number]}}})
            except FsmError as error:
                if "was not recorded" in str(error):
                    self.refused.add(number)
                raise
            self.acknowledged.add(number)

    def look(self):
        with self.journal.locked():
            self.shown.update(steps_in(self.journal))

    def read(self):
        reader = self.open()
        reader.refresh()
        self.shown.update(steps_in(reader))

    def repair(self):
        said = self.journal.repair()
        if said.startswith("Kept"):
            self.may_be_damaged = False
            self.note_kept("damaged-*.jsonl", named_in=said)

    def note_kept(self, pattern, named_in=None):
        for name in self.disk.names:
            if name.match(pattern) and self.disk.find(name) and (named_in is None or str(name) in named_in):
                self.kept[name] = self.disk.find(name).data

    def git_clean(self):
        self.disk.delete_tree(STORE.parent)

    def delete_spare(self):
        if self.disk.one_file_system and self.disk.find(STORE / "journal.jsonl"):
            self.disk.settle()
            self.disk.delete_tree(SPARE)
            self.kept.clear()
            self.attempt(self.look)

    def scribble(self):
        if file := self.disk.find(SPARE / "journal.jsonl"):
            file.versions.append(file.data + b"not an entry\n")
            self.disk.settle()
            self.may_be_damaged = True

    def power_cut(self):
        self.crashes += 1
        self.may_be_damaged |= self.disk.power_cut(self.rng)
        self.journal = self.open()

    def attempt(self, action):
        rng = self.rng
        if rng.random() < 0.4:
            error = rng.choice([Killed(), OSError(errno.EIO, "Input/output error")])
            after, only = rng.choice([(rng.randrange(60), None), (rng.randrange(3), ("write", "sync"))])
            self.disk.fail(after, error, only)
        try:
            action()
        except Killed:
            self.crashes += 1
            self.story.append("killed")
            self.journal = self.open()
        except Damaged as damage:
            self.story.append(str(damage))
            self.disk.revive()
            if not self.may_be_damaged:
                self.problems.append(f"refused without cause: {damage}")
            self.attempt(self.repair)
        except FsmError as error:
            self.story.append(str(error))
        self.disk.revive()

    def run(self):
        weights = {self.step: 10, self.read: 3, self.look: 1, self.power_cut: 5}
        weights |= {self.git_clean: 1, self.delete_spare: 1, self.scribble: 1}
        for action in self.rng.choices(list(weights), list(weights.values()), k=self.rng.randrange(2, 40)):
            self.story.append(action.__name__)
            if action in (self.step, self.read, self.look):
                self.attempt(action)
            elif action != self.git_clean or self.disk.find(SPARE / "journal.jsonl"):
                action()
        self.power_cut()
        return self.judge()

    def judge(self):
        for name, data in self.kept.items():
            if getattr(self.disk.find(name), "data", None) != data:
                self.problems.append(f"{name} was not kept")
        try:
            self.look()
        except Damaged as damage:
            if not self.may_be_damaged:
                self.problems.append(f"refused without cause: {damage}")
            self.journal.repair()
        steps = steps_in(self.journal)
        lost = self.acknowledged - set(steps)
        broken = {
            "acknowledged steps lost": lost,
            "steps shown, then lost": self.shown - set(steps),
            "refused steps recorded": self.refused & set(steps),
            "steps repeated or out of order": steps if steps != sorted(set(steps)) else [],
            "verify": self.journal.verify(),
        }
        self.problems += [f"{what}: {sorted(which)}" for what, which in broken.items() if which]
        return TrialResult(self.seed, len(self.acknowledged), len(lost), self.crashes, tuple(self.problems))


def steps_in(journal):
    return list(journal.documents.get("run", {}).get("steps", []))


def crash_trial(seed: int) -> TrialResult:
    return Trial(seed).run()


if __name__ == "__main__":
    trial = Trial(int(sys.argv[1]))
    result = trial.run()
    print(*trial.story, result, sep="\n")
