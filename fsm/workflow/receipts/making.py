"""From what the journal holds of an attempt to its receipt and its commit's message."""

from collections.abc import Iterator, Sequence

from attrs import evolve

from fsm.git.change import ChangeId
from fsm.git.history import History
from fsm.protocol.findings import Weight
from fsm.protocol.observations import BY_EXIT_CODE, Result
from fsm.protocol.paths import covered
from fsm.protocol.policy import Policy
from fsm.protocol.records import Attempt, AttemptOutcome, Run, Slice, Waiver
from fsm.protocol.reports import REPORT_VERSION, WorkOutcome, WorkReport
from fsm.protocol.states import Kind, Role
from fsm.protocol.tasks import Contract
from fsm.protocol.tokens import sums
from fsm.workflow.receipts import message
from fsm.workflow.receipts.record import UNVERIFIED, Note, Ran, Receipt
from fsm.workflow.receipts.subject import convention_at, subject_for


def report_of(attempt: Attempt) -> WorkReport:
    """What its implementer handed in."""
    said = attempt.proof
    claims = tuple(result.command for result in said.claims)
    return WorkReport(
        version=REPORT_VERSION, summary=said.summary, subject=said.subject, outcome=WorkOutcome.DONE, claims=claims
    )


def _runs(results: Sequence[Result], attempt: Attempt) -> tuple[Ran, ...]:
    """Those that failed before come first, since a rerun needs one of them."""
    shows_red = attempt.contract.kind in (Kind.CHANGE, Kind.FIX)
    red = {one.command for one in attempt.proof.before if shows_red and (one.exit_code or one.failed)}

    def ran(result: Result) -> Ran:
        now = f"exit {result.exit_code}" if result.read_from == BY_EXIT_CODE else result.tally
        return Ran(result.command, f"failed before; {now}" if result.command in red else now)

    return tuple(dict.fromkeys(map(ran, sorted(results, key=lambda result: result.command not in red))))


def _stages(attempt: Attempt) -> Iterator[Note]:
    for name, said in attempt.verdicts.items():
        is_model = any(turn.claimant == said.by for turn in attempt.turns)
        if not is_model and said.by.name == Role.CONTROLLER:
            yield Note(name, said.summary)
        elif not is_model and said.by.name == Role.PERSON:
            yield Note(name, f"{said.verdict}ed by a person" + (f": {said.summary}" if said.summary else ""))
        else:
            who = (said.by.worker or said.by.name) + (f" ({said.by.model})" if said.by.model else "")
            yield Note(name, f"{said.verdict}ed by {who[:50]}" + ("" if said.by.spawned else f", {UNVERIFIED}"))
    if gate := attempt.approval:
        who = f"{gate.by[:60]}, unattended" if gate.unattended else f"a {gate.by}"
        yield Note("gate", f"{gate.verdict}ed by {who}" + (f": {gate.note}" if gate.note else ""))


def _waivers(attempt: Attempt, waivers: Sequence[Waiver]) -> tuple[Note, ...]:
    """Those that a guard needed come first."""
    used = {reason.code: "allowed by the contract" for reason in attempt.proof.exemptions}
    return tuple(Note(*pair) for pair in (used | {waiver.code: waiver.reason for waiver in waivers}).items())


def _findings(attempt: Attempt) -> Iterator[Note]:
    def weighing(weight: Weight) -> Iterator[Note]:
        for one in attempt.proof.findings:
            if one.weight is weight:
                yield Note(one.code, " ".join(filter(None, (one.place, one.cause.partition("\n")[0]))))

    yield from weighing(Weight.REVIEW)
    for said in attempt.verdicts.values():
        yield from (Note("concern", text) for text in said.all_concerns)
    yield from weighing(Weight.NOTE)


def receipt_of(attempt: Attempt, waivers: Sequence[Waiver]) -> Receipt:
    """As far as the attempt alone tells."""
    contract, said = attempt.contract, attempt.proof
    implementers = [turn.claimant for turn in attempt.turns if turn.role is Role.IMPLEMENTER]
    costs = [turn.cost for turn in attempt.turns if turn.cost is not None]
    return Receipt(
        slice=contract.slice,
        kind=contract.kind,
        lane=attempt.lane,
        red_check=said.red_gate,
        basis=contract.basis[:12],
        change=None,
        summary=said.summary,
        criteria=contract.criteria,
        commands=_runs(said.commands, attempt),
        checks=_runs(said.checks, attempt),
        stages=tuple(_stages(attempt)),
        waivers=_waivers(attempt, waivers),
        findings=tuple(_findings(attempt)),
        worker=implementers[-1].worker if implementers else "",
        model=implementers[-1].model if implementers else "",
        attempts=len(implementers),
        seconds=sum(turn.seconds for turn in attempt.turns),
        cost=sum(costs) if costs else None,
        tokens=sums((turn.role, turn.tokens) for turn in attempt.turns),
        outcome=attempt.outcome,
    )


def _unusual_test_paths(policy: Policy, attempt: Attempt) -> tuple[str, ...]:
    """A rerun may not have the policy."""
    ours, usual = policy.slices.test_paths, Policy().slices.test_paths
    unknown = [path for path in attempt.proof.paths if not (covered(path, usual) and covered(path, ours))]
    patterns = dict.fromkeys(attempt.contract.test_paths + ours)
    return tuple(pattern for pattern in patterns if any(covered(path, [pattern]) for path in unknown))


def _subject(history: History, contract: Contract, own: str) -> str:
    return subject_for(own or contract.title, contract.slice, contract.kind, convention_at(history, contract.basis))


def attempt_message(history: History, contract: Contract, report: WorkReport) -> str:
    return message.draft(_subject(history, contract, report.subject), report.summary, contract.slice)


def landing_message(history: History, run: Run, item: Slice, attempt: Attempt, tree: str) -> str:
    held = history.differences(history.tree_of(attempt.contract.basis), tree)
    receipt = evolve(
        receipt_of(attempt, run.waivers + item.waivers),
        change=ChangeId.of(history, held),
        guards=tuple(Note(code, "waived. " * said.waived + said.description) for code, said in item.guards.items()),
        test_paths=_unusual_test_paths(run.policy, attempt),
        rejections=sum(one.outcome is AttemptOutcome.REJECTED and not one.on_branch for one in item.attempts),
    )
    return message.write(_subject(history, attempt.contract, attempt.proof.subject), receipt)
