"""A person's repository, a checkout of it, and ways to tell that theirs stayed as it was."""

import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from fsm import process
from fsm.checkout.checkout import Checkout
from fsm.git.program import clean_environment
from fsm.protocol.policy import CheckoutSettings

needs_bubblewrap = pytest.mark.skipif(not process.can_confine(), reason="needs bubblewrap")
either_way = pytest.mark.parametrize(
    "confine", [False, pytest.param(True, marks=needs_bubblewrap)], ids=["plain", "confined"]
)
NEW_VENV = f"{sys.executable} -m venv --without-pip"
COMMIT = "git add -A; git commit -qm Commit"


def sh(directory, script):
    ran = subprocess.run(
        ["bash", "-ec", script], cwd=directory, env=clean_environment(), capture_output=True, text=True
    )
    assert ran.returncode == 0, f"{script}\n{ran.stdout}{ran.stderr}"
    return ran.stdout.strip()


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def contents(root):
    found = {}
    for folder, folders, files in os.walk(root):
        for path in (root / folder / name for name in (*folders, *files)):
            data = os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
            found[str(path.relative_to(root))] = (path.lstat().st_mode, data)
    return found


@contextmanager
def unchanged(*roots):
    before = [contents(root) for root in roots]
    yield
    assert [contents(root) for root in roots] == before


def checkout_of(home, folder="private", *, confine=False, **settings):
    return Checkout(home, home.parent / folder, CheckoutSettings(**settings), confine=confine)


def load(checkout, changes=None):
    """As a proof does: HEAD's tree, with some files changed."""
    history = checkout.history
    head = history.head()
    entries = {name: text and history.blob(text.encode()) for name, text in (changes or {}).items()}
    fingerprint = checkout.prepare(head)
    checkout.load(history.overlay(history.tree_of(head), entries), head)
    return fingerprint


def came_along(checkout):
    return tuple(sh(checkout.path, "git ls-files --others").splitlines())


def run(checkout, script, *, writes=True):
    """In a checkout or a workspace."""
    finished = process.run(
        ["bash", "-ec", script],
        cwd=checkout.path,
        env=checkout.environment(),
        timeout=120,
        sandbox=checkout.sandbox(writes=writes),
        merge_stderr=True,
    )
    assert finished.exit_code == 0, f"{script}\n{finished.stdout}"
    return finished.stdout.rstrip()
