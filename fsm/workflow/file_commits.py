"""Checking the commits of an earlier release, which kept receipts in files and made commits of its own."""

from collections.abc import Iterator

from fsm.errors import InputError, Reason
from fsm.git.history import Difference
from fsm.proof.red_check import NOT_RED
from fsm.proof.results import empty_runs, failures, unsteady
from fsm.proof.scope import path_findings
from fsm.protocol import events
from fsm.protocol.effects.work import RED_CHECK
from fsm.protocol.findings import Finding, Weight
from fsm.protocol.guards import landing, proof
from fsm.protocol.guards.sets import RECEIPT
from fsm.protocol.guards.verdicts import verdicts_allow_acceptance
from fsm.protocol.observations import Diff, Judgement, Outcome, Result
from fsm.protocol.paths import CONTROL_DIRECTORY, is_set_up_file
from fsm.protocol.records import Attempt, AttemptOutcome
from fsm.protocol.tasks import digest_of
from fsm.protocol.wording import listed
from fsm.workflow.commit_proof import CHECK_IT, RESTORE, Claim, Prover
from fsm.workflow.receipts import files, late_verdicts
from fsm.workflow.receipts.files import LEDGER, ReceiptFile
from fsm.workflow.receipts.reading import receipts_of_message

PURPOSES = ("set-up", "receipt", late_verdicts.PURPOSE)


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


def _is_refiled(item: Difference) -> bool:
    return bool(item.old and item.new) and item.path.rpartition("/")[0] == files.RECEIPTS


class FileCommits:
    def __init__(self, prover: Prover, commits: list[str]) -> None:
        self.prover, self.history = prover, prover.history
        self.last_tree = self.history.tree_of(commits[-1])
        messages = [self.history.message(commit) for commit in commits]
        self.late = late_verdicts.verdicts_in(messages)
        self.reworked = {receipt.slice for text in messages for receipt in receipts_of_message(text)}

    def _refiled(self, held: list[Difference]) -> Iterator[Reason]:
        """An earlier receipt may gain verdicts, and nothing else."""
        for item in held:
            old, new = (files.read_receipt(self.history, item.path, side) for side in (item.old, item.new))
            if changed := new.rewrites(old):
                yield Reason("receipt-rewritten", f"{item.path}: changes what was recorded: {listed(changed)}", RESTORE)
            yield from self._verdicts(new)

    def _verdicts(self, receipt: ReceiptFile) -> list[Reason]:
        attempt = receipt.attempt
        is_accepted = attempt.outcome is AttemptOutcome.ACCEPTED
        return self.prover.ask_in_queue([verdicts_allow_acceptance], attempt, events.Accept()) if is_accepted else []

    def own(self, purpose: str, parent: str, held: list[Difference]) -> Iterator[Reason]:
        foreign = []
        for item in held:
            if purpose == "set-up":
                foreign += [] if is_set_up_file(item.path) else [item.path]
            elif _is_refiled(item):
                yield from self._refiled([item])
            elif item.old is None and item.path == files.mission_path(parent):
                files.read_versioned(files.stored_bytes(self.history, item.path, item.new), item.path)
            else:
                foreign.append(item.path)
        if foreign:
            yield Reason("own-commit-holds-more", f"A {purpose} commit also changes: {listed(foreign)}", RESTORE)

    def slice(
        self, commit: str, parent: str, id: str, digest: str, held: list[Difference]
    ) -> tuple[list[Reason], str, tuple[str, ...]]:
        """The objections, the outcome as the end of the range knows it, and the exemptions."""
        history, tree, ask = self.history, self.history.tree_of(commit), self.prover.ask_in_queue
        path = files.receipt_path(id, digest)
        own = next((item for item in held if item.path == path and item.old is None), None)
        if own is None:
            cause = f"The commit names the slice {id}, and does not add its receipt, {path}."
            return [Reason("receipt-missing", cause, RESTORE)], "", ()
        receipt = files.read_receipt(history, path, own.new)
        attempt = receipt.attempt
        reasons = self._verdicts(receipt)
        if {digest_of(receipt.stored["contract"]), attempt.digest} != {digest} or attempt.contract.slice != id:
            cause = f"{path}: the contract is not the one the trailers name."
            reasons.append(Reason("contract-differs", cause, RESTORE))
        landed = events.Commit(commit=commit, head=parent, product=history.product(tree))
        if moved := ask([landing.commit_is_on_its_basis], attempt, landed):
            way_out = f"A receipt file holds on its own parent only. {CHECK_IT}"
            return [*reasons, moved[0]._replace(way_out=way_out)], "", ()
        reasons += ask([landing.commit_is_what_was_proved], attempt, landed)
        if problem := files.ledger_problem(history, history.tree_of(parent), tree, attempt):
            reasons.append(Reason("ledger-differs", problem, RESTORE))
        reasons += self._refiled([item for item in held if _is_refiled(item)])
        work = [item for item in held if item.path not in (path, LEDGER) and not _is_refiled(item)]
        reasons += self._objections(attempt, self._recorded(attempt, work), "")
        if self.prover.scratch and not reasons:
            self.prover.progress(f"{commit[:10]} {history.subject(commit)}")
            again = self.prover.rerun(_claim(attempt), tree, without=[CONTROL_DIRECTORY])
            reasons += self._objections(attempt, again, "Run again: ")
        outcome = self._outcome(path, self._latest(path, receipt))
        if outcome is not AttemptOutcome.ACCEPTED and not self._was_reworked(id):
            cause = f"Its receipt says {outcome}, and no later commit for {id} was accepted."
            reasons.append(Reason("not-accepted", cause, "Finish the slice with `fsm run`, or take the commit out."))
        return reasons, outcome, _claim(attempt).waived

    def _outcome(self, path: str, receipt: ReceiptFile) -> AttemptOutcome:
        return self.late.get(path, receipt.outcome) if receipt.outcome is AttemptOutcome.PENDING else receipt.outcome

    def _was_reworked(self, slice: str) -> bool:
        """Accepting a slice's last commit accepts the earlier ones that it stands on."""
        if slice in self.reworked:
            return True
        history, tree = self.history, self.last_tree
        rows = (files.read_versioned(line, LEDGER) for line in reversed(files.ledger_lines(history, tree)))
        path = next(
            (files.receipt_path(slice, str(row.get("contract"))) for row in rows if row.get("slice") == slice), ""
        )
        if not (path and (entry := history.entry(tree, path))):
            return False
        last = files.read_receipt(history, path, entry)
        return self._outcome(path, last) is AttemptOutcome.ACCEPTED and not self._verdicts(last)

    def _latest(self, path: str, first: ReceiptFile) -> ReceiptFile:
        try:
            last = files.read_receipt(self.history, path, self.history.entry(self.last_tree, path))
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
        if RED_CHECK[contract.kind] == "red" and not went_red:
            findings.append(Finding(code="not-red", weight=Weight.REFUSE, cause=NOT_RED))
        return Judgement(product=said.product, diff=Diff(), findings=tuple(findings), after=after)

    def _objections(self, attempt: Attempt, judgement: Judgement, prefix: str) -> list[Reason]:
        claim = _claim(attempt)
        if set(judgement.tolerated) <= set(attempt.proof.tolerated):  # it owns up to all that was broken before
            claim = claim._replace(waived=(*claim.waived, proof.checks_can_show_breakage.code))
        return self.prover.objections(RECEIPT, claim, judgement, prefix)


def _claim(attempt: Attempt) -> Claim:
    said = attempt.proof
    checks, claims = (tuple(result.command for result in results) for results in (said.checks, said.claims))
    return Claim(attempt.contract, checks, claims, said.red_gate, tuple(reason.code for reason in said.exemptions))
