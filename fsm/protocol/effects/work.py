"""One slice's way from selection to acceptance or reopening."""

from attrs import evolve

from fsm.errors import Reason
from fsm.protocol import events
from fsm.protocol.effects.plan import contract_for, free_id, operate, revise
from fsm.protocol.effects.turns import claimant, clear_failures, count_failure, end_turn, finish_turn
from fsm.protocol.fields import MAX_ITEMS, MAX_LINE
from fsm.protocol.findings import Weight
from fsm.protocol.guards.proof import check_commands, contract_commands
from fsm.protocol.observations import Result
from fsm.protocol.operations import Add
from fsm.protocol.records import Approval, Assessment, Attempt, Baseline, Bench, Proof
from fsm.protocol.reports import Mark, Verdict
from fsm.protocol.schedule import SENT_BACK, lane_for_paths, review_is_required
from fsm.protocol.states import Kind, Role, RunState, highest
from fsm.protocol.step import Step
from fsm.protocol.tasks import Task

BRIEF_CHANGED = "A person changed the brief. Bring the plan in line with it."
CARRIED_OVER = "carried over"
RED_GATE = {
    Kind.CHANGE: "red",
    Kind.FIX: "red",
    Kind.PRESERVE: "green",
    Kind.TESTS: "more tests",
    Kind.SETUP: "none",
}


def note_plan(step: Step, event: events.Plan) -> None:
    finish_turn(step, event)
    revise(step, event)
    step.update(preferred=event.report.next)
    if step.before.run.state is RunState.REGROUND:
        # The turn answers only what it was shown, and the brief may have changed since it began.
        outdated = step.claim.epoch != step.before.run.epoch and BRIEF_CHANGED in step.run.findings
        step.update(findings=(BRIEF_CHANGED,) if outdated else ())
        step.spend(replans=step.run.spent.replans + 1)


def pick(step: Step, event: events.Select) -> None:
    step.subject_id = event.slice


def freeze_contract(step: Step, event: events.Select) -> None:
    seen = event.seen
    contract = contract_for(step, seen.head)
    bench = Bench(
        contract=contract,
        digest=contract.digest(),
        branch=seen.branch,
        untracked=seen.untracked,
        hidden=seen.hidden,
        worker_head=seen.head,
    )
    step.update(current=event.slice, preferred="", bench=bench)


def put_down(step: Step, trigger: str) -> None:
    step.move(trigger)
    step.update(leftover=step.bench, bench=None, current="")


def send_back(step: Step, event: events.SendBack | events.Fail | events.GiveUp) -> None:
    if isinstance(event, events.GiveUp):
        why = f"{event.report.outcome}: {event.report.summary}"
    else:
        why = "\n".join(map(str, event.reasons))
    end_turn(step, event)
    clear_failures(step, event)
    # In `scope` it would be invisible, and the mission could end on a commit that nobody accepted.
    owes_rework = step.run.mission and bool(step.subject.attempts)
    place = "todo" if owes_rework else "scope"
    step.comment(step.actor, f"{SENT_BACK} {place}. {why}")
    if step.run.mission:
        step.update(findings=(*step.run.findings, f"{step.subject_id} returned to {place}. {why}"))
    put_down(step, "put_back" if owes_rework else "send_back")


def note_shelf(step: Step, event: events.Tidy) -> None:
    if event.shelf and step.run.leftover:
        step.subject_id = step.run.leftover.contract.slice
        step.update_slice(shelf=event.shelf)
        step.comment("controller", f"Unfinished edits are saved as {event.shelf.ref}.")
    step.update(leftover=None)


def intend_commit(step: Step, event: events.Prove | events.Reprove) -> None:
    end_turn(step, event)
    bench, evidence, item = step.bench, event.evidence, step.subject

    def results(commands: list[str] | tuple[str, ...]) -> tuple[Result, ...]:
        return tuple(evidence.after[command].result() for command in commands)

    paths = tuple(change.path for change in evidence.diff.changes)
    # Earlier attempts stay in history, and accepting this one accepts them too.
    all_paths = (*paths, *(path for attempt in item.attempts for path in attempt.proof.paths))
    red_gate = RED_GATE[bench.contract.kind]
    carried = item.was_red and red_gate == "red"
    proof = Proof(
        tree=evidence.tree,
        product=evidence.product,
        summary=event.report.summary,
        subject=event.report.subject,
        paths=paths,
        lines=sum(change.lines for change in evidence.diff.changes),
        added=(*evidence.diff.added, *evidence.new_tests[:MAX_ITEMS]),
        red_gate=CARRIED_OVER if carried else red_gate,
        before=item.attempts[-1].proof.before if carried else tuple(o.result() for o in evidence.before.values()),
        checks=results(check_commands(step.run)),
        commands=results(contract_commands(step)),
        claims=results(event.report.claims),
        exemptions=tuple(step.exemptions),
        tolerated=evidence.tolerated,
        findings=tuple(finding for finding in evidence.findings if finding.weight is not Weight.REFUSE),
    )
    lane = highest(bench.contract.lane, lane_for_paths(step.run.policy.lanes, all_paths))
    needs_rulings = bool(item.findings_to_rule_on) or any(one.weight is Weight.REVIEW for one in proof.findings)
    intent = Attempt(
        contract=bench.contract,
        digest=bench.digest,
        lane=lane,
        review_required=review_is_required(step.run, lane) or needs_rulings,
        proof=proof,
        turns=item.turns[sum(len(attempt.turns) for attempt in item.attempts) :],
    )
    step.update(bench=evolve(bench, intent=intent, proved_twice=isinstance(event, events.Reprove)))


def drop_intent(step: Step, event: events.CommitFailed) -> None:
    count_failure(step, event)
    step.update(bench=evolve(step.bench, intent=None, proved_twice=False))


def note_commit(step: Step, event: events.Commit) -> None:
    intent, known = step.bench.intent, step.run.baseline
    assert intent, "the row's condition"
    step.update_slice(attempts=(*step.subject.attempts, evolve(intent, commit=event.commit)), shelf=None)
    step.update(bench=None, head=event.commit, epoch=step.run.epoch + 1, objection="", unfiled=())
    if known:
        still = set(intent.proof.tolerated)
        tests, commands = (tuple(name for name in names if name in still) for names in (known.tests, known.commands))
        step.update(baseline=Baseline(tests=tests, commands=commands))
    clear_failures(step, event)
    step.spend(replans=0)


def findings_of(assessment: Assessment | None) -> list[str]:
    failed = assessment.rubric.marked(Mark.FAIL).values() if assessment else ()
    return [f"({grade.criterion}) {grade.reason}" for grade in failed]


def file_concerns(step: Step, assessment: Assessment, about: str) -> None:
    if concerns := assessment.rubric.marked(Mark.CONCERN):
        spec = "\n".join(f"- {dimension}: {grade.reason}" for dimension, grade in concerns.items())
        note = Task(
            id=free_id(step, f"note-{step.next_order + 1}"), title=f"{step.actor}'s concerns on {about}", spec=spec
        )
        operate(step, [Add(note, then=())], Role.CONTROLLER)


def _assess(step: Step, event: events.Review | events.Audit) -> Assessment:
    finish_turn(step, event)
    assessment = Assessment.of(event.report, claimant(step, event), step.attempt.commit)
    file_concerns(step, assessment, step.subject_id)
    return assessment


def note_review(step: Step, event: events.Review) -> None:
    step.update_attempt(review=_assess(step, event), blockers=event.report.blockers, rulings=event.report.rulings)


def note_audit(step: Step, event: events.Audit) -> None:
    step.update_attempt(audit=_assess(step, event), gaps=event.report.gaps)


def note_skip(step: Step, event: events.Skip) -> None:
    step.update_attempt(review_skipped=True)


def open_gate(step: Step, event: object) -> None:
    step.update(unattended_gate=step.attempt.lane in step.run.policy.lanes.unattended)


def note_approval(step: Step, event: events.Decide | events.Clear) -> None:
    if isinstance(event, events.Clear):
        report = event.report
        approval = Approval(by=step.claim.claimant.name, verdict=report.verdict, note=report.reasoning, unattended=True)
    else:
        approval = Approval(by=str(step.actor), verdict=event.verdict, note=event.note)
    end_turn(step, event)
    clear_failures(step, event)
    step.update_attempt(approval=approval)
    step.comment(
        approval.by, f"{'Approved' if approval.verdict is Verdict.ACCEPT else 'Rejected'}. {approval.note}".strip()
    )
    step.update(unattended_gate=False)


def _settle(step: Step, outcome: str) -> None:
    step.update_attempt(outcome=outcome)
    step.update(current="", unfiled=(*step.run.unfiled, step.subject_id))


def note_accepted(step: Step, event: object) -> None:
    _settle(step, "accepted")
    step.update(accepted=(*step.run.accepted, step.subject_id), checks_deferred=False)


def note_dropped(step: Step, event: object) -> None:
    step.update_attempt(outcome="rejected")
    step.update(unfiled=(*step.run.unfiled, step.subject_id))


def note_reopened(step: Step, event: events.Plan) -> None:
    _settle(step, "rejected")


def add_findings(step: Step, event: events.Plan) -> None:
    """They become criteria. This comes after the regrounder's edits, which could not have known to keep them."""
    attempt, item = step.attempt, step.subject
    findings = findings_of(attempt.review) + findings_of(attempt.audit)
    due = item.findings_to_rule_on
    findings += [
        f"({due[ruling.finding.strip().upper()].place or ruling.finding}) {ruling.reason}"
        for ruling in attempt.rulings
        if ruling.verdict is Verdict.REJECT
    ]
    if attempt.approval and attempt.approval.verdict is Verdict.REJECT and attempt.approval.note:
        findings.append(attempt.approval.note)
    added = [f"Finding: {finding}"[:MAX_LINE] for finding in findings or [event.report.summary]]
    criteria = tuple(dict.fromkeys((*item.task.criteria, *added)))[:MAX_ITEMS]
    new = tuple(range(len(item.task.criteria) + 1, len(criteria) + 1))
    commands = tuple(evolve(c, covers=(c.covers + new)[:MAX_ITEMS]) if c.covers else c for c in item.task.commands)
    step.update_slice(task=evolve(item.task, criteria=criteria, commands=commands))


def add_blockers(step: Step, event: events.Plan) -> None:
    """The review's blockers become slices that this one waits for."""
    attempt, item = step.attempt, step.subject
    renamed: dict[str, str] = {}
    needs = item.task.needs
    for blocker in attempt.blockers:
        id = free_id(step, blocker.id or f"{item.id[:56]}-fix")
        # Edges lead only to earlier blockers, so no reviewer can hand in a cycle that the regrounder cannot mend.
        task = evolve(
            blocker,
            id=id,
            needs=tuple(renamed[need] for need in blocker.needs if need in renamed),
            lane=highest(attempt.lane, blocker.lane or attempt.lane),
            priority=max(blocker.priority, item.task.priority),
            allow=item.task.allow,
        )
        operate(step, [Add(task, ("scope", "release"), depth=item.depth + 1)], Role.CONTROLLER)
        renamed[blocker.id], needs = id, (*needs, id)
    step.update_slice(task=evolve(item.task, needs=needs))


def block_reopenings(step: Step, event: events.Plan) -> None:
    cause = f"{step.subject_id} has been reopened {len(step.subject.attempts)} times."
    way_out = f"Read `fsm plan show {step.subject_id}`, edit or cancel it, then run `fsm resume`."
    step.update(refusal=(Reason("reopened-too-often", cause, way_out),))
