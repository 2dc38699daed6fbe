"""Putting a commit that has landed to the guards that judged its work."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from attrs import asdict, evolve

from fsm.errors import Reason
from fsm.git.history import History
from fsm.git.partial import fetch_missing
from fsm.inputs.policy import policy_in, read_policy
from fsm.proof.prove import prove
from fsm.proof.repository import Repository
from fsm.proof.terms import ProofTerms, Rework
from fsm.protocol import events
from fsm.protocol.effects.work import CARRIED_OVER
from fsm.protocol.machines import Machines
from fsm.protocol.observations import Evidence, Judgement
from fsm.protocol.policy import Check, Policy
from fsm.protocol.records import Assignment, Attempt, Run, Slice, State, Waiver
from fsm.protocol.reports import REPORT_VERSION, WorkOutcome, WorkReport
from fsm.protocol.states import SliceState
from fsm.protocol.step import Guard, Moment
from fsm.protocol.tasks import Contract, Task
from fsm.store.location import locate

CHECK_IT = "Prove the range as a whole with `fsm check {range}`."
RESTORE = f"Bring back the commit as fsm made it. Or: {CHECK_IT}"


class Claim(NamedTuple):
    """What a receipt says was proved."""

    contract: Contract
    checks: tuple[str, ...]
    claims: tuple[str, ...]
    red_check: str
    waived: tuple[str, ...]


class Prover:
    def __init__(self, history: History, scratch: Path | None, progress: Callable[[str], None]) -> None:
        """With no `scratch` folder, nothing is run again."""
        self.history, self.scratch, self.progress = history, scratch, progress
        self._machines = Machines()

    def policy_for(self, tree: str) -> Policy:
        return policy_in(self.history, tree) or read_policy(locate(self.history.root))

    def rerun(self, claim: Claim, tree: str, without: Iterable[str] = ()) -> Judgement:
        """On the contract's basis, whose files take the place of those named in `without`."""
        assert self.scratch
        history, contract, policy = self.history, claim.contract, self.policy_for(tree)
        known = {check.run: check for check in policy.checks}
        policy = evolve(policy, checks=tuple(known.get(run, Check(run)) for run in claim.checks))
        rework = Rework(was_red=True) if claim.red_check == CARRIED_OVER else None
        terms = ProofTerms(kind=contract.kind, contract=contract, claims=claim.claims, rework=rework)
        basis = history.tree_of(contract.basis)
        fetch_missing(history.root, basis, tree)
        folder, saved = self.scratch / "checkout", self.scratch / "outcomes"
        with Repository(
            history.root, policy, base=contract.basis, folder=folder, saved=saved, progress=self.progress
        ) as repository:
            work = repository.history.overlay(tree, {path: history.entry(basis, path) for path in without})
            return prove(repository, work, terms, worth_running=lambda _: True)

    def objections(self, guards: Iterable[Guard], claim: Claim, judgement: Judgement, prefix: str = "") -> list[Reason]:
        contract = claim.contract
        run = Run(
            policy=Policy(checks=tuple(map(Check, claim.checks))),
            waivers=tuple(Waiver(code=code, reason="", at=0) for code in claim.waived),
        )
        assignment = Assignment(contract=contract, digest="")
        item = Slice(task=_task(contract), state=SliceState.IN_PROGRESS, assignment=assignment)
        report = WorkReport(version=REPORT_VERSION, summary="-", outcome=WorkOutcome.DONE, claims=claim.claims)
        event = events.Prove(evidence=Evidence(**asdict(judgement, recurse=False), contract="", tree=""), report=report)
        return [reason._replace(cause=prefix + reason.cause) for reason in self._ask(guards, run, item, event)]

    def ask_in_queue(self, guards: Iterable[Guard], attempt: Attempt, event: events.Event) -> list[Reason]:
        item = Slice(task=_task(attempt.contract), state=SliceState.QUEUED, attempts=(attempt,))
        return self._ask(guards, Run(), item, event)

    def _ask(self, guards: Iterable[Guard], run: Run, item: Slice, event: events.Event) -> list[Reason]:
        step = self._machines.draft(State(run, {item.id: item}), evolve(event, slice=item.id), Moment())
        step.consult(guards, event)
        return [Reason(reason.code, reason.cause, RESTORE) for reason in step.reasons]


def _task(contract: Contract) -> Task:
    return Task(id=contract.slice, **contract.terms())
