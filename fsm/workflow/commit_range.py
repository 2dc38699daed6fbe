"""Checking commits against their receipts. It reads git alone, so a fresh clone will do."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from attrs import asdict, evolve

from fsm.errors import InputError, Reason
from fsm.git.history import Difference, History
from fsm.git.program import GitFailed, finish, git, start
from fsm.git.revisions import FETCH, commit_named
from fsm.inputs.policy import policy_in, read_policy
from fsm.proof.prove import prove
from fsm.proof.red_gate import NOT_RED
from fsm.proof.repository import Repository
from fsm.proof.results import empty_runs, failures, unsteady
from fsm.proof.scope import path_findings
from fsm.proof.terms import ProofTerms, Rework
from fsm.protocol import events
from fsm.protocol.effects.work import CARRIED_OVER
from fsm.protocol.findings import Finding, Weight
from fsm.protocol.guards import proof
from fsm.protocol.machines import Machines
from fsm.protocol.observations import Diff, Evidence, Judgement, Outcome, Result, Tree
from fsm.protocol.paths import CONTROL_DIRECTORY, is_set_up_file
from fsm.protocol.policy import Check, Policy
from fsm.protocol.records import Attempt, Bench, Run, Slice, State, Waiver
from fsm.protocol.reports import WorkOutcome, WorkReport
from fsm.protocol.states import Kind, Role
from fsm.protocol.step import Step
from fsm.protocol.tasks import Task, digest_of
from fsm.protocol.wording import listed
from fsm.store.location import Location, locate
from fsm.workflow import receipts
from fsm.workflow.receipts import CONTRACT_TRAILER, LEDGER, OWN_TRAILER, SLICE_TRAILER, Receipt

# The proof's guards that need nothing but a commit and its receipt.
GUARDS = (
    proof.diff_is_inside_surfaces,
    proof.locks_are_kept,
    proof.work_is_claimed,
    proof.evidence_is_current,
    proof.claims_reproduce,
    proof.commands_pass,
    proof.checks_pass,
    proof.checks_can_show_breakage,
    proof.tests_really_ran,
    proof.results_are_steady,
    proof.red_came_before_green,
)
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


def _bench(attempt: Attempt) -> Bench:
    return Bench(contract=attempt.contract, digest=attempt.digest, branch="", untracked={}, hidden={}, worker_head="")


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

    def _verdicts(self, receipt: Receipt) -> Iterator[Reason]:
        attempt = receipt.attempt
        unreviewed = not attempt.review_skipped and not (attempt.review and attempt.audit)
        if attempt.outcome == "accepted" and (attempt.rejected or attempt.needs_gate or unreviewed):
            cause = f"{attempt.contract.slice} is marked as accepted, and its verdicts do not bear that out."
            yield Reason("verdicts-contradict", cause, REDO)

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
        basis, reasons = attempt.contract.basis, list(self._verdicts(receipt))
        if {digest_of(receipt.stored["contract"]), attempt.digest} != {digest} or attempt.contract.slice != found.slice:
            reasons.append(Reason("contract-differs", f"{path}: the contract is not the one the trailers name.", REDO))
        if basis != parent:
            cause = (
                f"It was proved on {basis[:10] or 'no commit'}, and its parent is {parent[:10] or 'none'}: "
                "it was rebased, cherry-picked or squashed."
            )
            way_out = "Merge the commits as fsm made them, with a merge commit or a fast-forward."
            return found._replace(reasons=(*reasons, Reason("basis-differs", cause, way_out)))
        if history.product(tree) != attempt.proof.product:
            reasons.append(Reason("tree-differs", "Its files are not those that were proved: it was amended.", REDO))
        if problem := receipts.ledger_problem(history, history.tree_of(parent), tree, attempt):
            reasons.append(Reason("ledger-differs", problem, REDO))
        reasons += self._refiled([item for item in held if _is_refiled(item)])
        work = [item for item in held if item.path not in (path, LEDGER) and not _is_refiled(item)]
        reasons += self._objections(attempt, self._recorded(attempt, work), "")
        if self.scratch and not reasons:
            self.progress(f"{found.commit[:10]} {found.subject}")
            reasons += self._objections(attempt, self._rerun(self.scratch, attempt, tree), "Run again: ")
        return found._replace(
            reasons=tuple(reasons),
            outcome=self._latest(path, receipt).outcome,
            exemptions=tuple(reason.code for reason in attempt.proof.exemptions),
        )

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
        folder, saved = scratch / "checkout", scratch / "outcomes"
        with Repository(
            history.root, policy, base=contract.basis, folder=folder, saved=saved, progress=self.progress
        ) as repository:
            work = repository.history.overlay(tree, {CONTROL_DIRECTORY: control})
            return prove(repository, work, terms, worth_running=lambda _: True)

    def _objections(self, attempt: Attempt, judgement: Judgement, prefix: str) -> list[Reason]:
        """Put the machine where it stood at the proof, and ask the same guards."""
        said, id = attempt.proof, attempt.contract.slice
        waived = [reason.code for reason in said.exemptions]
        if set(judgement.tolerated) <= set(said.tolerated):  # the receipt owns up to all that was broken before
            waived.append(proof.checks_can_show_breakage.code)
        run = Run(
            current=id,
            bench=_bench(attempt),
            policy=Policy(checks=tuple(Check(result.command) for result in said.checks)),
            waivers=tuple(Waiver(code=code, reason="", at=0) for code in waived),
        )
        item = Slice(task=Task(id=id, **attempt.contract.terms()))
        claims = tuple(result.command for result in said.claims)
        report = WorkReport(version=1, summary=said.summary, outcome=WorkOutcome.DONE, claims=claims)
        evidence = Evidence(**asdict(judgement, recurse=False), contract=attempt.digest, tree=said.tree, seen=Tree())
        step = Step(self.machines, State(run, {id: item}), Role.CONTROLLER, 0)
        step.consult(GUARDS, events.Reprove(evidence=evidence, report=report))
        return [Reason(reason.code, prefix + reason.cause, REDO) for reason in step.reasons]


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
