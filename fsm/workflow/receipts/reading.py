"""The receipts of a range of commits, old and new alike. It reads git alone, so a fresh clone will do."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from attrs import evolve

from fsm.errors import InputError
from fsm.git.history import History
from fsm.git.program import git
from fsm.git.revisions import FETCH, commit_named
from fsm.protocol.records import AttemptOutcome
from fsm.workflow.receipts import files, message
from fsm.workflow.receipts.late_verdicts import verdicts_in
from fsm.workflow.receipts.record import Receipt


class Filed(NamedTuple):
    commit: str
    subject: str
    receipt: Receipt | None  # None for a commit with none that can be read


def commits_in(history: History, text: str, source: str = "--range") -> list[str]:
    """Of `A..B`, oldest first."""
    names = text.strip().split("..")
    if len(names) > 2 or "..." in text or not any(names):
        raise InputError(f"{source}: {text!r} must be A..B, or one commit for all that leads up to it")
    ids = [commit_named(history.root, name or "HEAD", source) for name in names]
    commits = git(history.root, "rev-list", "--topo-order", "--reverse", "..".join(ids), "--").split()
    if not commits:
        raise InputError(f"{source}: {text!r} holds no commits. The older one comes first, as in origin/main..HEAD.")
    if cut := [commit for commit in history.shallow().intersection(commits) if history.parents(commit)]:
        raise InputError(f"{source}: this shallow clone ends at {min(cut)[:10]}, inside the range. {FETCH}")
    return commits


def receipts_of_message(text: str) -> Iterator[Receipt]:
    """Those that can be read. A squash may hold several."""
    blocks = list(message.blocks(text))
    for block in blocks:
        with suppress(InputError):
            yield message.read(block, text if len(blocks) == 1 else "")


def receipt_in_file(history: History, tree: str, path: str, late: Mapping[str, AttemptOutcome]) -> Receipt | None:
    if not (entry := history.entry(tree, path)):
        return None
    receipt = files.read_receipt(history, path, entry).as_receipt(path)
    return evolve(receipt, outcome=late.get(path, receipt.outcome)) if receipt.outcome == "pending" else receipt


def receipts_in(history: History, commits: list[str]) -> list[Filed]:
    """What the commits say, which only `fsm verify --range` checks. Give them oldest first, as `commits_in` does.

    A commit has one entry, or one for each receipt that a squash kept. fsm's own older commits have none.
    """
    late, found = verdicts_in(map(history.message, commits)), list[Filed]()
    for commit in commits:
        receipts: list[Receipt | None] = [*receipts_of_message(history.message(commit))]
        trailers = history.trailers(commit)
        if not receipts and files.CONTRACT_TRAILER in trailers:
            path = files.receipt_path(trailers.get(message.FIRST, ""), trailers[files.CONTRACT_TRAILER])
            with suppress(InputError):
                # A later commit filed its verdicts.
                last = receipt_in_file(history, history.tree_of(commits[-1]), path, late)
                receipts = [last or receipt_in_file(history, history.tree_of(commit), path, late)]
        if receipts or files.OWN_TRAILER not in trailers:
            found += [Filed(commit, history.subject(commit), receipt) for receipt in receipts or [None]]
    return found
