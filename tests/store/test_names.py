"""The journal's two names, under the things people do to a repository."""

import errno
import shutil
import subprocess

import pytest

from fsm.store.disk import Disk
from fsm.store.lines import Damaged
from tests.store.conftest import Store


class TwoFileSystems(Disk):
    def link(self, target, name):
        raise OSError(errno.EXDEV, "Invalid cross-device link")


either_link = pytest.mark.parametrize("disk", [Disk(), TwoFileSystems()], ids=["hard link", "symlink"])


def git(store, *arguments):
    return subprocess.check_output(["git", "-C", store.root, *arguments], text=True)


def save_as_editors_do(path, data):
    path.unlink()
    path.write_bytes(data)


@either_link
def test_git_clean_loses_nothing(store, disk):
    git(store, "init", "-q")
    journal = store.fill(2, padding=20_000, journal=store.open(disk))
    assert git(store, "status", "--porcelain") == ""

    git(store, "clean", "-fdx")
    assert store.open().exists() and store.steps() == [1, 2]
    assert not (store.root / ".agent").exists()
    with journal.locked():
        git(store, "clean", "-fdx")
        journal.append({}, {"run": {"add": {"steps": [3]}}})
    store.fill(1, journal=journal)

    assert (store.steps(), journal.verify()) == ([1, 2, 3, 4], [])
    assert store.main.samefile(store.spare) and store.snapshot.exists()
    assert store.main.is_symlink() == isinstance(disk, TwoFileSystems)
    assert git(store, "status", "--porcelain") == ""


def test_a_deleted_spare_is_restored(store):
    journal = store.fill(2)
    shutil.rmtree(store.spare.parent)
    store.fill(1, journal=journal)
    assert store.steps() == [1, 2, 3] and store.main.samefile(store.spare)


@either_link
def test_a_copied_repository_goes_its_own_way(store, disk):
    store.fill(2, journal=store.open(disk))
    copy = Store(store.root.with_name("copy"))
    subprocess.run(["cp", "-R", store.root, copy.root], check=True)
    store.fill(2)
    copy.fill(1)
    assert (store.steps(), copy.steps()) == ([1, 2, 3, 4], [1, 2, 3])
    assert copy.main.samefile(copy.spare)


@pytest.mark.parametrize("name", ["main", "spare"])
@pytest.mark.parametrize(
    "edit",
    [
        lambda data: data,
        lambda data: data[:-1],
        lambda data: data[:70_000],
        lambda data: data[:9] + b"x" * 200_000,
    ],
    ids=["same", "no last newline", "shorter", "longer only by a torn tail"],
)
def test_a_name_that_fell_behind_is_linked_again(store, name, edit):
    journal = store.fill(3, padding=40_000)
    save_as_editors_do(getattr(store, name), edit(store.main.read_bytes()))
    assert (store.steps(), journal.verify()) == ([1, 2, 3], [])
    store.fill(1, journal=journal)
    assert store.steps() == [1, 2, 3, 4] and store.main.samefile(store.spare)


@pytest.mark.parametrize("name", ["main", "spare"])
def test_names_that_disagree_are_refused_and_repair_takes_the_sound_one(store, name):
    journal = store.fill(3, padding=40_000)
    whole = store.main.read_bytes()
    edited = whole.replace(b"[2]", b"[7]")
    save_as_editors_do(getattr(store, name), edited)
    with pytest.raises(Damaged, match="line 2: differs from its second name"):
        store.fill(1, journal=journal)
    assert "second name" in journal.verify()[0]
    journal.repair()
    assert store.main.read_bytes() == whole and store.main.samefile(store.spare)
    assert edited in store.aside("damaged")
