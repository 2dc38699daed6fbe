"""Checking commits against their receipts. It reads git alone, so a fresh clone will do."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from attrs import asdict, evolve

from fsm.errors import InputError, Reason
from fsm.git.history import Difference, History
from fsm.git.partial import fetch_missing
from fsm.git.program import GitFailed, finish, git, start
from fsm.git.revisions import FETCH, commit_named
from fsm.inputs.policy import policy_in, read_policy
from fsm.proof.prove import prove
from fsm.proof.red_check import NOT_RED
from fsm.proof.repository import Repository
from fsm.proof.results import empty_runs, failures, unsteady
from fsm.proof.scope import path_findings
from fsm.proof.terms import ProofTerms, Rework
from fsm.protocol import events
from fsm.protocol.effects.work import CARRIED_OVER
from fsm.protocol.findings import Finding, Weight
from fsm.protocol.guards import landing, proof
from fsm.protocol.guards.sets import RECEIPT
from fsm.protocol.guards.verdicts import verdicts_allow_acceptance
from fsm.protocol.machines import Machines
from fsm.protocol.observations import Diff, Evidence, Judgement, Outcome, Result
from fsm.protocol.paths import CONTROL_DIRECTORY, is_set_up_file
from fsm.protocol.policy import Check, Policy
from fsm.protocol.records import Attempt, AttemptOutcome, Run, Slice, State, Waiver
from fsm.protocol.states import Kind, SliceState
from fsm.protocol.step import Guard, Moment
from fsm.protocol.tasks import Task, digest_of
from fsm.protocol.wording import listed
from fsm.store.location import Location, locate
from fsm.workflow import receipts
from fsm.workflow.receipts import CONTRACT_TRAILER, LEDGER, OWN_TRAILER, SLICE_TRAILER, Receipt

REDO = "Bring back the commit as fsm made it, do the work again as a slice, or review it by hand."


class Checked(NamedTuple):
    commit: str
    subject: str
    kind: str  # "slice", "set-up", "receipt", "merge" or "other"
    reasons: tuple[Reason, ...]
    slice: str = ""
    outcome: str = ""  # as the end of the range knows it
    exemptions: tuple[str, ...] = ()


def _commits_in(history: History, text: str) -> list[str]:
    names = text.strip().split("..")
    if len(names) > 2 or "..." in text or not any(names):
        raise InputError(f"--range: {text!r} must be A..B, or one commit for all that leads up to it")
    ids = [commit_named(history.root, name or "HEAD", "--range") for name in names]
    commits = git(history.root, "rev-list", "--topo-order", "--reverse", "..".join(ids), "--").split()
    if not commits:
        raise InputError(f"--range: {text!r} holds no commits. The older one comes first, as in origin/main..HEAD.")
    if cut := [commit for commit in history.shallow().intersection(commits) if history.parents(commit)]:
        raise InputError(f"--range: this shallow clone ends at {min(cut)[:10]}, inside the range. {FETCH}")
    return commits


def _as_outcomes(results: tuple[Result, ...], product: str) -> dict[str, Outcome]:
    return {
        result.command: Outcome(
            command=result.command,
            product=product,
            exit_code=result.exit_code,
            read_from=result.read_from,
            passed=frozenset([f"some on {product}"] if result.passed > 0 else []),  # a receipt only counts them
            failed=frozenset(result.failed),
            flaky=result.flaky,
        )
        for result in results
    }


class _Checker:
    def __init__(self, history: History, end: str, scratch: Path | None, progress: Callable[[str], None]) -> None:
        self.history, self.scratch, self.progress = history, scratch, progress
        self.last_tree = history.tree_of(end)
        self.machines = Machines()

    def check(self, commit: str) -> Checked:
        history = self.history
        parents, trailers = history.parents(commit), history.trailers(commit)
        found = Checked(commit, history.subject(commit), "other", ())
        try:
            if len(parents) > 1:
                return found._replace(kind="merge", reasons=tuple(self._merge(commit, parents)))
            parent = parents[0] if parents else ""
            held = history.differences(history.tree_of(parent), history.tree_of(commit))
            if SLICE_TRAILER in trailers:
                found = found._replace(kind="slice", slice=trailers[SLICE_TRAILER])
                return self._slice(found, parent, trailers.get(CONTRACT_TRAILER, ""), held)
            if (purpose := trailers.get(OWN_TRAILER)) in ("set-up", "receipt"):
                found = found._replace(kind=purpose)
                return found._replace(reasons=tuple(self._own(purpose, parent, held)))
        except InputError as error:
            way_out = f"If a newer fsm wrote it, upgrade. Otherwise: {REDO}"
            return found._replace(reasons=(Reason("receipt-unreadable", str(error), way_out),))
        cause = f"fsm did not make this commit. It changes: {listed(item.path for item in held) or 'nothing'}"
        way_out = "Review it by hand, or start the range after it."
        return found._replace(reasons=(Reason("no-proof", cause, way_out),))

    def _merge(self, commit: str, parents: tuple[str, ...]) -> Iterator[Reason]:
        """A merge needs no proof of its own if git, left alone, makes the same tree."""
        history, tree = self.history, self.history.tree_of(commit)
        way_out = "Review the merge by hand: `git show --remerge-diff`."
        try:
            merging = start(history.root, "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", *parents)
            automatic, *conflicts = finish(merging, fine=(0, 1)).split("\0")[:-1]
        except (GitFailed, ValueError):
            cause = "The merge cannot be redone. That takes two parents with a common ancestor, and git 2.38 or later."
            yield Reason("merge-unchecked", cause, way_out)
            return
        by_hand = {*conflicts, *(item.path for item in history.differences(automatic, tree))}
        rows = [receipts.ledger_lines(history, history.tree_of(id)) for id in (commit, *parents)]
        if sorted(rows[0]) == sorted({*rows[1], *rows[2]}):
            by_hand.discard(LEDGER)  # both sides added rows, and all were kept
        if by_hand:
            yield Reason("merge-changed", f"The merge has changes made by hand: {listed(sorted(by_hand))}", way_out)

    def _refiled(self, held: list[Difference]) -> Iterator[Reason]:
        """An earlier receipt may gain verdicts, and nothing else."""
        for item in held:
            old, new = (receipts.read_receipt(self.history, item.path, side) for side in (item.old, item.new))
            if changed := new.rewrites(old):
                yield Reason("receipt-rewritten", f"{item.path}: changes what was recorded: {listed(changed)}", REDO)
            yield from self._verdicts(new)

    def _verdicts(self, receipt: Receipt) -> list[Reason]:
        attempt = receipt.attempt
        is_accepted = attempt.outcome is AttemptOutcome.ACCEPTED
        return self._ask([verdicts_allow_acceptance], attempt, events.Accept()) if is_accepted else []

    def _own(self, purpose: str, parent: str, held: list[Difference]) -> Iterator[Reason]:
        foreign = []
        for item in held:
            if purpose == "set-up":
                foreign += [] if is_set_up_file(item.path) else [item.path]
            elif _is_refiled(item):
                yield from self._refiled([item])
            elif item.old is None and item.path == receipts.mission_path(parent):
                receipts.read_versioned(receipts.stored_bytes(self.history, item.path, item.new), item.path)
            else:
                foreign.append(item.path)
        if foreign:
            yield Reason("own-commit-holds-more", f"A {purpose} commit also changes: {listed(foreign)}", REDO)

    def _slice(self, found: Checked, parent: str, digest: str, held: list[Difference]) -> Checked:
        history, tree = self.history, self.history.tree_of(found.commit)
        path = receipts.receipt_path(found.slice, digest)
        own = next((item for item in held if item.path == path and item.old is None), None)
        if own is None:
            cause = f"The commit names the slice {found.slice}, and does not add its receipt, {path}."
            return found._replace(reasons=(Reason("receipt-missing", cause, REDO),))
        receipt = receipts.read_receipt(history, path, own.new)
        attempt = receipt.attempt
        reasons = self._verdicts(receipt)
        if {digest_of(receipt.stored["contract"]), attempt.digest} != {digest} or attempt.contract.slice != found.slice:
            reasons.append(Reason("contract-differs", f"{path}: the contract is not the one the trailers name.", REDO))
        landed = events.Commit(commit=found.commit, head=parent, product=history.product(tree))
        if moved := self._ask([landing.commit_is_on_its_basis], attempt, landed):
            way_out = "It was rebased, cherry-picked or squashed. Merge commits as fsm made them, or fast-forward."
            return found._replace(reasons=(*reasons, moved[0]._replace(way_out=way_out)))
        reasons += self._ask([landing.commit_is_what_was_proved], attempt, landed)
        if problem := receipts.ledger_problem(history, history.tree_of(parent), tree, attempt):
            reasons.append(Reason("ledger-differs", problem, REDO))
        reasons += self._refiled([item for item in held if _is_refiled(item)])
        work = [item for item in held if item.path not in (path, LEDGER) and not _is_refiled(item)]
        reasons += self._objections(attempt, self._recorded(attempt, work), "")
        if self.scratch and not reasons:
            self.progress(f"{found.commit[:10]} {found.subject}")
            reasons += self._objections(attempt, self._rerun(self.scratch, attempt, tree), "Run again: ")
        outcome = self._latest(path, receipt).outcome
        if outcome is not AttemptOutcome.ACCEPTED and not self._was_reworked(found.slice):
            cause = f"Its receipt says {outcome}, and no later commit for {found.slice} was accepted."
            reasons.append(Reason("not-accepted", cause, "Finish the slice with `fsm run`, or take the commit out."))
        return found._replace(
            reasons=tuple(reasons),
            outcome=outcome,
            exemptions=tuple(reason.code for reason in attempt.proof.exemptions),
        )

    def _was_reworked(self, slice: str) -> bool:
        """Accepting a slice's last commit accepts the earlier ones that it stands on."""
        history, tree = self.history, self.last_tree
        rows = (receipts.read_versioned(line, LEDGER) for line in reversed(receipts.ledger_lines(history, tree)))
        path = next(
            (receipts.receipt_path(slice, str(row.get("contract"))) for row in rows if row.get("slice") == slice), ""
        )
        if not (path and (entry := history.entry(tree, path))):
            return False
        last = receipts.read_receipt(history, path, entry)
        return last.outcome is AttemptOutcome.ACCEPTED and not self._verdicts(last)

    def _latest(self, path: str, first: Receipt) -> Receipt:
        try:
            last = receipts.read_receipt(self.history, path, self.history.entry(self.last_tree, path))
        except InputError:  # the commit that broke it is named for that
            return first
        return first if last.rewrites(first) or any(self._verdicts(last)) else last

    def _recorded(self, attempt: Attempt, work: list[Difference]) -> Judgement:
        """What `prove` would have found, had the commands ended as the receipt says."""
        said, contract = attempt.proof, attempt.contract
        worst_last = sorted(said.checks + said.commands + said.claims, key=lambda r: bool(r.exit_code or r.failed))
        after, known = _as_outcomes(tuple(worst_last), said.product), frozenset(said.tolerated)
        before, commands = _as_outcomes(said.before, ""), [command.run for command in contract.commands]
        checks = [result.command for result in said.checks if result.failed or result.command not in known]
        asked = {"claim-false": [r.command for r in said.claims], "command-failed": commands, "check-failed": checks}
        findings = [*path_findings(self.history, work, contract), *empty_runs(after, {}, known), *unsteady(after)]
        for code, names in asked.items():
            findings += failures(code, (after[name] for name in names if name in after), known)
        went_red = any(outcome.red for outcome in before.values())
        if contract.kind in (Kind.CHANGE, Kind.FIX) and not went_red:
            findings.append(Finding(code="not-red", weight=Weight.REFUSE, cause=NOT_RED))
        return Judgement(product=said.product, diff=Diff(), findings=tuple(findings), after=after)

    def _rerun(self, scratch: Path, attempt: Attempt, tree: str) -> Judgement:
        history, said, contract = self.history, attempt.proof, attempt.contract
        policy = policy_in(history, tree) or read_policy(locate(history.root))
        known = {check.run: check for check in policy.checks}
        policy = evolve(policy, checks=tuple(known.get(r.command, Check(r.command)) for r in said.checks))
        control = history.entry(history.tree_of(contract.basis), CONTROL_DIRECTORY)
        terms = ProofTerms(
            kind=contract.kind,
            contract=contract,
            claims=tuple(result.command for result in said.claims),
            rework=Rework(was_red=True) if said.red_gate == CARRIED_OVER else None,
        )
        fetch_missing(history.root, history.tree_of(contract.basis), tree)
        folder, saved = scratch / "checkout", scratch / "outcomes"
        with Repository(
            history.root, policy, base=contract.basis, folder=folder, saved=saved, progress=self.progress
        ) as repository:
            work = repository.history.overlay(tree, {CONTROL_DIRECTORY: control})
            return prove(repository, work, terms, worth_running=lambda _: True)

    def _objections(self, attempt: Attempt, judgement: Judgement, prefix: str) -> list[Reason]:
        said = attempt.proof
        waived = [reason.code for reason in said.exemptions]
        if set(judgement.tolerated) <= set(said.tolerated):  # the receipt owns up to all that was broken before
            waived.append(proof.checks_can_show_breakage.code)
        evidence = Evidence(**asdict(judgement, recurse=False), contract=attempt.digest, tree=said.tree)
        reasons = self._ask(
            RECEIPT, attempt, events.Prove(evidence=evidence, report=receipts.report_of(attempt)), waived
        )
        return [reason._replace(cause=prefix + reason.cause) for reason in reasons]

    def _ask(
        self, guards: Iterable[Guard], attempt: Attempt, event: events.Event, waived: Iterable[str] = ()
    ) -> list[Reason]:
        """Put the slice where it stood in the merge queue, and ask the guards that judged it there."""
        id = attempt.contract.slice
        run = Run(
            policy=Policy(checks=tuple(Check(result.command) for result in attempt.proof.checks)),
            waivers=tuple(Waiver(code=code, reason="", at=0) for code in waived),
        )
        item = Slice(task=Task(id=id, **attempt.contract.terms()), state=SliceState.QUEUED, attempts=(attempt,))
        step = self.machines.draft(State(run, {id: item}), evolve(event, slice=id), Moment())
        step.consult(guards, event)
        return [Reason(reason.code, reason.cause, REDO) for reason in step.reasons]


def _is_refiled(item: Difference) -> bool:
    return bool(item.old and item.new) and item.path.rpartition("/")[0] == receipts.RECEIPTS


def check_range(
    where: Location, text: str, *, rerun: bool = False, progress: Callable[[str], None] = lambda _: None
) -> list[Checked]:
    """Each commit of the range, oldest first, with whatever keeps it from counting as proved."""
    with History(where.root) as history, tempfile.TemporaryDirectory(prefix="fsm-verify-") as folder:
        commits = _commits_in(history, text)
        # A folder of its own: a rerun believes no saved outcome and disturbs no run.
        checker = _Checker(history, commits[-1], Path(folder).resolve() if rerun else None, progress)
        return [checker.check(commit) for commit in commits]
