"""Checking commits against their receipts. It reads git alone, so a fresh clone will do."""

import shlex
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from fsm.errors import InputError, Reason
from fsm.git.history import Difference, History
from fsm.git.program import GitFailed, finish, start
from fsm.protocol.guards.sets import RERUN
from fsm.protocol.tasks import Command, Contract
from fsm.protocol.wording import listed
from fsm.store.location import Location
from fsm.workflow.commit_proof import CHECK_IT, RESTORE, Claim, Prover
from fsm.workflow.file_commits import PURPOSES, FileCommits
from fsm.workflow.receipts import files, message
from fsm.workflow.receipts.files import LEDGER
from fsm.workflow.receipts.reading import commits_in
from fsm.workflow.receipts.record import Receipt


class Checked(NamedTuple):
    commit: str
    subject: str
    kind: str  # "slice", "merge", "squash" or "other", or the purpose of one of fsm's own
    reasons: tuple[Reason, ...]
    slice: str = ""
    outcome: str = ""  # as the end of the range knows it
    exemptions: tuple[str, ...] = ()
    new_parent: bool = False  # it is the change that was proved, on another commit
    omitted: tuple[str, ...] = ()  # what a rerun needs, or a reviewer, and the receipt had no room for


class _Checker:
    def __init__(self, prover: Prover, commits: list[str]) -> None:
        self.prover, self.history, self.older = prover, prover.history, FileCommits(prover, commits)

    def check(self, commit: str) -> Checked:
        found = Checked(commit, self.history.subject(commit), "other", ())
        try:
            return self._checked(found)
        except InputError as error:
            way_out = f"If a newer fsm wrote it, upgrade. {RESTORE}"
            return found._replace(reasons=(Reason("receipt-unreadable", str(error), way_out),))

    def _checked(self, found: Checked) -> Checked:
        history, commit = self.history, found.commit
        parents, trailers, text = history.parents(commit), history.trailers(commit), history.message(commit)
        if len(parents) > 1:
            return found._replace(kind="merge", reasons=tuple(self._merge(commit, parents)))
        parent, blocks = "".join(parents), list(message.blocks(text))
        held = history.differences(history.tree_of(parent), history.tree_of(commit))
        if len(slices := message.slices_named(text)) > 1 or (slices and not blocks and message.FIRST not in trailers):
            cause = f"It is a squash of {listed(slices)}, and a receipt is for one commit."
            return found._replace(kind="squash", reasons=(Reason("squashed", cause, CHECK_IT),))
        if blocks:
            return self._slice(found, parent, message.read(blocks[-1]), held)
        if slices:
            id, digest = slices[0], trailers.get(files.CONTRACT_TRAILER)
            found = found._replace(kind="slice", slice=id)
            if digest is None:
                cause = f"The message names the slice {id}, and has no {message.LAST} line."
                return found._replace(reasons=(Reason("receipt-missing", cause, RESTORE),))
            reasons, outcome, exemptions = self.older.slice(commit, parent, id, digest, held)
            return found._replace(reasons=tuple(reasons), outcome=outcome, exemptions=exemptions)
        if (purpose := trailers.get(files.OWN_TRAILER, "")) in PURPOSES:
            return found._replace(kind=purpose, reasons=tuple(self.older.own(purpose, parent, held)))
        return found._replace(reasons=(Reason("no-proof", f"It has no receipt. {_changes(held)}", CHECK_IT),))

    def _slice(self, found: Checked, parent: str, receipt: Receipt, held: list[Difference]) -> Checked:
        assert receipt.change, "a message always has one"
        found = found._replace(
            kind="slice",
            slice=receipt.slice,
            outcome=receipt.outcome,
            exemptions=tuple(waiver.name for waiver in receipt.waivers),
            omitted=tuple(name for name in ("commands", "checks", "waivers") if name in receipt.omitted),
        )
        if not receipt.change.matches(self.history, held):
            cause = f"Its change is not the one that was proved for {receipt.slice}. {_changes(held)}"
            return found._replace(reasons=(Reason("change-differs", cause, RESTORE),))
        found = found._replace(new_parent=parent[:12] != receipt.basis)
        return found._replace(reasons=tuple(self._rerun(found, parent, receipt))) if self.prover.scratch else found

    def _rerun(self, found: Checked, parent: str, receipt: Receipt) -> list[Reason]:
        self.prover.progress(f"{found.commit[:10]} {found.subject}")
        tree = self.history.tree_of(found.commit)
        commands, checks = (tuple(ran.command for ran in runs) for runs in (receipt.commands, receipt.checks))
        if "checks" in receipt.omitted:
            checks = tuple(dict.fromkeys((*checks, *(check.run for check in self.prover.policy_for(tree).checks))))
        if not commands:
            return [Reason("rerun-impossible", "Its commands were too long for its receipt.", CHECK_IT)]
        contract = Contract(
            slice=receipt.slice,
            title=receipt.slice,
            basis=parent,
            kind=receipt.kind,
            lane=receipt.lane,
            surfaces=("**",),
            test_paths=receipt.test_paths,
            commands=tuple(map(Command, commands)),
        )
        claim = Claim(contract, checks, commands, receipt.red_check, found.exemptions)
        reasons = self.prover.objections(RERUN, claim, self.prover.rerun(claim, tree), "Run again: ")
        way_out = "Install what the tests need, or fix the change and prove it with `fsm check {range}`."
        return [reason._replace(way_out=way_out) for reason in reasons]

    def _merge(self, commit: str, parents: tuple[str, ...]) -> Iterator[Reason]:
        """A merge needs no proof of its own if git, left alone, makes the same tree."""
        history, tree = self.history, self.history.tree_of(commit)
        way_out = f"Read it with `git show --remerge-diff`. {CHECK_IT}"
        try:
            merging = start(history.root, "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", *parents)
            automatic, *conflicts = finish(merging, fine=(0, 1)).split("\0")[:-1]
        except (GitFailed, ValueError):
            cause = "The merge cannot be redone. That takes two parents with a common ancestor, and git 2.38 or later."
            yield Reason("merge-unchecked", cause, way_out)
            return
        by_hand = {*conflicts, *(item.path for item in history.differences(automatic, tree))}
        rows = [files.ledger_lines(history, history.tree_of(id)) for id in (commit, *parents)]
        if sorted(rows[0]) == sorted({*rows[1], *rows[2]}):
            by_hand.discard(LEDGER)  # both sides added rows, and all were kept
        if by_hand:
            yield Reason("merge-changed", f"The merge has changes made by hand: {listed(sorted(by_hand))}", way_out)


def _changes(held: list[Difference]) -> str:
    return f"It changes: {listed(item.path for item in held) or 'nothing'}"


def _for_range(item: Checked, text: str) -> Checked:
    given = shlex.quote(text.strip()) if ".." in text else "BASE..HEAD"
    return item._replace(
        reasons=tuple(one._replace(way_out=one.way_out.replace("{range}", given)) for one in item.reasons)
    )


def check_range(
    where: Location, text: str, *, rerun: bool = False, progress: Callable[[str], None] = lambda _: None
) -> list[Checked]:
    """Each commit of the range, oldest first, with whatever keeps it from counting as proved."""
    with History(where.root) as history, tempfile.TemporaryDirectory(prefix="fsm-verify-") as folder:
        commits = commits_in(history, text)
        # A folder of its own: a rerun believes no saved outcome and disturbs no run.
        checker = _Checker(Prover(history, Path(folder).resolve() if rerun else None, progress), commits)
        return [_for_range(checker.check(commit), text) for commit in commits]
