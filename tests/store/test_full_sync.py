"""The sync that macOS gets, with its one system call played."""

import errno
import fcntl
import os
import sys

import pytest

from fsm.store.disk import REAL_DISK


@pytest.fixture
def sync(monkeypatch):
    def sync_with(error):
        calls = []

        def full_sync(*_):
            calls.append("full")
            if error:
                raise OSError(error, os.strerror(error))

        with monkeypatch.context() as patch:
            patch.setattr(sys, "platform", "darwin")
            patch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
            patch.setattr(fcntl, "fcntl", full_sync)
            patch.setattr(os, "fsync", lambda _: calls.append("plain"))
            REAL_DISK.sync(0)
        return calls

    return sync_with


def test_only_a_volume_without_a_full_sync_gets_a_plain_one(sync):
    assert (sync(0), sync(errno.ENOTSUP)) == (["full"], ["full", "plain"])


def test_a_failing_disk_is_not_passed_over(sync):
    with pytest.raises(OSError, match="Input/output"):
        sync(errno.EIO)
