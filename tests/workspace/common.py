"""Turns in a pool's workspaces, with a shell script for the worker."""

from contextlib import contextmanager

from fsm import process
from fsm.protocol.policy import Policy
from fsm.protocol.states import Lane
from fsm.protocol.tasks import Contract
from fsm.store.location import locate
from fsm.workspace.checks import open_repository
from fsm.workspace.pool import Pool
from tests.checkout.common import sh

RECOVERY = "refs/fsm/recovery/main"


def pool_of(home, **policy):
    return Pool(locate(home), Policy(**({"confine": False} | policy)))


def head(home):
    return sh(home, "git rev-parse -q --verify HEAD || :")


def contract(home, slice="s", **terms):
    return Contract(
        **({"title": "T", "slice": slice, "basis": head(home), "lane": Lane.AUTO, "surfaces": ("**",)} | terms)
    )


@contextmanager
def working(home, slice="s", *, inside=False, leased=(), extras=None, confine=False, **terms):
    with pool_of(home, confine=confine).reserve(slice, inside=inside, leased=lambda: leased) as workspace:
        workspace.conflicts = workspace.load_for_work(contract(home, slice, **terms), "main", extras or {})
        yield workspace


@contextmanager
def reading(home, slice="", *, extras=None, confine=False):
    with pool_of(home, confine=confine).reserve(slice, inside=False, leased=tuple) as workspace:
        workspace.load_for_reading(head(home), extras or {})
        yield workspace


def proving(home, slice="", *, cancelled=process.never, **policy):
    policy = Policy(**({"confine": False} | policy))
    return open_repository(locate(home), policy, head(home), slice=slice, cancelled=cancelled)


def difference(home, tree):
    """From the person's HEAD, as their own git sees it."""
    return sh(home, f"git diff --no-renames --name-status HEAD {tree}").replace("\t", " ").splitlines()


def refs(home):
    """Those that hold edits."""
    return sh(home, "git for-each-ref --format='%(refname)' refs/fsm/recovery refs/fsm/set-aside").split()
