"""One slice's way from selection to a proved commit."""

from attrs import evolve

from fsm.protocol import events
from fsm.protocol.effects.plan import contract_for, tell_planner
from fsm.protocol.effects.turns import clear_failures
from fsm.protocol.effects.verdicts import BY_COMMAND
from fsm.protocol.fields import MAX_ITEMS
from fsm.protocol.findings import DISPUTED, Finding, Weight
from fsm.protocol.guards.proof import check_commands, contract_commands, dispute_of, still_failing
from fsm.protocol.observations import Result
from fsm.protocol.records import Activity, Assignment, Attempt, AttemptOutcome, Proof, Slice, Submission
from fsm.protocol.reports import Dispute, Verdict
from fsm.protocol.schedule import eases_its_own_proof, lane_for_paths, review_is_required
from fsm.protocol.states import Kind, SliceState, highest
from fsm.protocol.step import Step

CARRIED_OVER = "carried over"
RED_CHECK = {
    Kind.CHANGE: "red",
    Kind.FIX: "red",
    Kind.PRESERVE: "green",
    Kind.TESTS: "more tests",
    Kind.SETUP: "none",
}


def freeze_contract(step: Step, event: events.Select) -> None:
    contract = contract_for(step, event.head)
    step.update_slice(assignment=Assignment(contract=contract, digest=contract.digest()))
    step.update_planning(preferred="")


def keep_submission(step: Step, event: events.HandIn) -> None:
    submission = Submission(report=event.report, tree=event.tree, strays=event.strays)
    step.update_slice(assignment=evolve(step.assignment, submission=submission))


def drop_submission(step: Step, event: events.Refuse) -> None:
    step.update_slice(assignment=evolve(step.assignment, submission=None))


def send_back(step: Step, event: events.Refuse | events.GiveUp) -> None:
    if isinstance(event, events.GiveUp):
        why = f"{event.report.outcome}: {event.report.summary}"
    else:
        why = "\n".join(map(str, event.reasons))
    step.update_slice(sent_back=True)
    step.comment(step.actor, f"Returned to scope. {why}")
    if step.run.mission:
        tell_planner(step, f"{step.subject_id} returned to scope. {why}")


def put_down(step: Step, event: object) -> None:
    """The slice is not in flight. Its latest edits stay under its recovery ref."""
    item = step.subject
    if item.assignment or item.landing or (item.sent_back and item.state is not SliceState.SCOPE):
        step.update_slice(assignment=None, landing="", sent_back=item.sent_back and item.state is SliceState.SCOPE)
    if item.attempts and step.attempt.outcome is AttemptOutcome.PENDING:
        step.update_attempt(outcome=AttemptOutcome.REJECTED if step.attempt.rejected else AttemptOutcome.LOST)
    if item.id in step.run.queue:
        step.update(queue=tuple(id for id in step.run.queue if id != item.id))
    if item.guards and item.state is not SliceState.DONE:
        step.update_slice(guards={})
    if item.activity.question:
        step.update_activity(question="")


def forget_activity(step: Step, event: object) -> None:
    if step.activity != Activity():
        step.update_slice(activity=Activity())


def red_before(item: Slice) -> Proof | None:
    """The proof in which the slice's tests failed on a basis that has since gained what makes them pass."""
    changed_basis = any(attempt.blockers or attempt.on_branch for attempt in item.attempts)
    return next((one.proof for one in item.attempts if changed_basis and one.proof.red_gate == "red"), None)


def _disputes(step: Step, event: events.Prove) -> tuple[Dispute, ...]:
    given = {command: dispute_of(event.report, command) for command in still_failing(step, event)}
    return tuple(evolve(dispute, command=command) for command, dispute in given.items() if dispute)


def _to_rule_on(dispute: Dispute, event: events.Prove) -> Finding:
    failure = event.evidence.after[dispute.command].failure()
    cause = f"A command that showed a fault still fails. The implementer disputes it: {dispute.reason}\n{failure}"
    return Finding(code=DISPUTED, weight=Weight.REVIEW, cause=cause)


def proof_of(step: Step, event: events.Prove) -> Proof:
    evidence, red_check = event.evidence, RED_CHECK[step.subject.contract.kind]

    def results(commands: list[str] | tuple[str, ...]) -> tuple[Result, ...]:
        return tuple(evidence.after[command].result() for command in commands)

    carried = red_before(step.subject) if red_check == "red" else None
    disputes, failing = _disputes(step, event), still_failing(step, event)
    findings = (*evidence.findings, *(_to_rule_on(dispute, event) for dispute in disputes))
    passing = (fault.command for fault in step.subject.shown_faults if fault.command not in failing)
    return Proof(
        tree=evidence.tree,
        product=evidence.product,
        summary=event.report.summary,
        subject=event.report.subject,
        paths=tuple(change.path for change in evidence.diff.changes),
        lines=sum(change.lines for change in evidence.diff.changes),
        added=(*evidence.diff.added, *evidence.new_tests[:MAX_ITEMS]),
        red_gate=CARRIED_OVER if carried else red_check,
        before=carried.before if carried else tuple(outcome.result() for outcome in evidence.before.values()),
        checks=results(check_commands(step.run)),
        commands=results(contract_commands(step)),
        claims=results(event.report.claims),
        exemptions=tuple(step.exemptions),
        tolerated=evidence.tolerated,
        findings=tuple(finding for finding in findings if finding.weight is not Weight.REFUSE),
        fixed=results([command for command in passing if command in evidence.after]),
        disputes=disputes,
    )


def _failed_a_command(attempt: Attempt) -> bool:
    """A stage's command is run again on the rework, which needs no reviewer."""
    return any(said.verdict is Verdict.REJECT and said.by == BY_COMMAND for said in attempt.verdicts.values())


def record_attempt(step: Step, event: events.Prove) -> None:
    item, assignment, proof = step.subject, step.assignment, proof_of(step, event)
    proofs = (*(attempt.proof for attempt in item.unaccepted_on_branch), proof)
    paths = [path for each in proofs for path in each.paths]
    lane = highest(assignment.contract.lane, lane_for_paths(step.run.policy.lanes, paths))
    needs_rulings = any(finding.weight is Weight.REVIEW for each in proofs for finding in each.findings)
    needs_rulings |= eases_its_own_proof(step.run, assignment.contract)
    # What a reviewer sent back is not let through unseen because the finding that called it is gone.
    was_rejected = any(one.outcome is AttemptOutcome.REJECTED and not _failed_a_command(one) for one in item.attempts)
    contract, digest = assignment.contract, assignment.digest
    if event.evidence.basis not in (None, contract.basis):
        contract = evolve(contract, basis=event.evidence.basis or "")
        digest = contract.digest()
    attempt = Attempt(
        contract=contract,
        digest=digest,
        lane=lane,
        review_required=review_is_required(step.run, lane) or needs_rulings or was_rejected,
        proof=proof,
        turns=(),
        commit=event.commit,
    )
    step.update_slice(attempts=(*item.attempts, attempt), assignment=None)
    clear_failures(step)
