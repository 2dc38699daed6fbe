"""The commits of a range, each with all that git and this clone's journal know of it."""

from collections.abc import Mapping
from typing import NamedTuple

from attrs import evolve

from fsm.errors import InputError
from fsm.git.history import History
from fsm.git.revisions import find_commit, start_of_branch
from fsm.protocol.records import Attempt, Slice, State
from fsm.protocol.states import SliceState
from fsm.store.location import Location
from fsm.store.state import Store
from fsm.store.status import MALFORMED, malformed
from fsm.workflow.commit_range import Checked, check_range
from fsm.workflow.receipts.making import receipt_of
from fsm.workflow.receipts.reading import Filed, commits_in, receipts_in
from fsm.workflow.receipts.record import Note, Receipt
from fsm.workflow.summary.runs import PastRun, past_runs


class Entry(NamedTuple):
    checked: Checked
    receipt: Receipt | None  # in full, if the journal has the slice
    item: Slice | None

    @property
    def attempt(self) -> Attempt | None:
        return self.item.attempts[-1] if self.item else None


class Branch(NamedTuple):
    entries: list[Entry]
    runs: list[PastRun]  # that made any of the commits
    state: State


def _range(where: Location, text: str | None) -> str:
    if text is not None:
        return text.strip().replace("...", "..") + (".." if text.strip() and ".." not in text else "")
    base, head = start_of_branch(where.root), find_commit(where.root, "HEAD")
    if base == head:
        raise InputError("HEAD has no commit that the main branch lacks. Name a range: `fsm summary HEAD~1..HEAD`.")
    return f"{base}..{head}"


def _own_slice(history: History, filed: Filed, slices: Mapping[str, Slice]) -> Slice | None:
    """An id alone does not tell, since a teammate's slice may have the same. The receipt outlasts a rebase."""
    item = slices.get(filed.receipt.slice) if filed.receipt else None
    if not (filed.receipt and item and item.state is SliceState.DONE and item.attempts):
        return None
    if (landed := item.attempts[-1].commit) == filed.commit:
        return item
    own = [one.receipt for one in receipts_in(history, [landed])] if history.has(landed) else []
    theirs = filed.receipt.basis, filed.receipt.change, filed.receipt.criteria
    return item if any(one and (one.basis, one.change, one.criteria) == theirs for one in own) else None


def _in_full(item: Slice, run: PastRun | None) -> Receipt:
    attempt = item.attempts[-1]
    used = {reason.code for reason in attempt.proof.exemptions}
    waivers = (*(one for one in (run.waivers if run else ()) if one.code in used), *item.waivers)
    guards = tuple(Note(code, "waived" if one.waived else "passed") for code, one in item.guards.items())
    return evolve(receipt_of(attempt, waivers), guards=guards)


def gather(where: Location, text: str | None) -> Branch:
    store, text = Store(where), _range(where, text)
    state = store.read()
    try:
        runs = list(past_runs(store.journal))
    except InputError:
        raise
    except MALFORMED as error:
        raise malformed(where, error) from None
    run_of, entries = {id: run for run in runs for id in run.landed}, []
    with History(where.root) as history:
        commits = commits_in(history, text, "range")
        checked = {one.commit: one for one in check_range(where, text)}
        for filed in receipts_in(history, commits):
            item = _own_slice(history, filed, state.slices)
            receipt = _in_full(item, run_of.get(item.id)) if item else filed.receipt
            if receipt or checked[filed.commit].reasons:  # a clean merge has nothing to tell
                entries.append(Entry(checked[filed.commit], receipt, item))
    told = {entry.checked.commit for entry in entries}
    entries += [Entry(one, None, None) for one in checked.values() if one.reasons and one.commit not in told]
    ours = {run_of.get(entry.item.id) for entry in entries if entry.item}
    return Branch(entries, [run for run in runs if run in ours], state)
