"""What the stages and the gate say of an attempt, and what follows from a rejection."""

from attrs import evolve

from fsm.protocol import events
from fsm.protocol.effects import concerns
from fsm.protocol.effects.holds import hold_if_reworked_too_often
from fsm.protocol.effects.plan import free_id, operate, tell_planner
from fsm.protocol.effects.turns import claimant, clear_failures, end_all
from fsm.protocol.faults import Evaluated, rejected_findings, weigh
from fsm.protocol.fields import MAX_ITEMS, MAX_LINE
from fsm.protocol.findings import DISPUTED
from fsm.protocol.operations import Add
from fsm.protocol.policy import BUILT_IN_STAGES
from fsm.protocol.records import Approval, Assessment, AttemptOutcome, Claimant
from fsm.protocol.reports import Verdict
from fsm.protocol.states import Role, SliceState, highest
from fsm.protocol.step import Moved, Step

BY_COMMAND = Claimant(name=Role.CONTROLLER.value)


def assess(step: Step, event: Evaluated, commit: str) -> Assessment:
    """A fault that does not count is kept as a concern, unless only its command kept it from being tested."""
    report, faults = event.report, weigh(step, event)
    to_fix = [one for one in faults if one.counts or one.is_untested]
    others = (one for one in faults if one not in to_fix)
    doubted = (f"{one.text} (Not shown, as {one.doubt})" if one.doubt else one.text for one in others)
    said = evolve(
        Assessment.of(report, claimant(step, event), commit),
        faults=tuple(one.text for one in to_fix),
        shown=tuple(one.shown for one in faults if one.shown),
        concerns=tuple(dict.fromkeys((*report.all_concerns, *doubted))),
    )
    concerns.keep(step, said.by, said.concerns)
    concerns.close_shown_again(step, said.shown)
    return said


def _dismiss(step: Step, event: events.Review) -> None:
    """Each dispute has one finding, in the same order. The fault may still be real, so it stays as a concern."""
    rejected = {id.strip().upper() for id in rejected_findings(event)}
    ids = [id for id, finding in step.subject.findings_to_rule_on.items() if finding.code == DISPUTED]
    upheld = {it.command: it for id, it in zip(ids, step.attempt.proof.disputes, strict=False) if id not in rejected}
    for fault in (fault for fault in step.subject.shown_faults if fault.command in upheld):
        text = f"{fault.what} (Its command still fails, and was disputed: {upheld[fault.command].reason})"
        concerns.keep(step, claimant(step, event), [text], fault.command)
    step.update_attempt(dismissed=tuple(upheld))


def record(step: Step, event: events.Review | events.Audit | events.Assess) -> None:
    attempt = step.attempt
    step.update_attempt(verdicts=attempt.verdicts | {step.subject.stage: assess(step, event, attempt.commit)})
    if isinstance(event, events.Review):
        step.update_attempt(blockers=event.report.blockers, rulings=attempt.rulings + event.report.rulings)
        _dismiss(step, event)
    elif isinstance(event, events.Audit):
        step.update_attempt(gaps=attempt.gaps + event.report.gaps)


def _keep(step: Step, by: Claimant, verdict: Verdict, summary: str, faults: tuple[str, ...]) -> None:
    faults = faults if verdict is Verdict.REJECT else ()
    said = Assessment(by=by, commit=step.attempt.commit, verdict=verdict, summary=summary, faults=faults)
    step.update_attempt(verdicts=step.attempt.verdicts | {step.subject.stage: said})


def record_command(step: Step, event: events.RunStage) -> None:
    outcome = event.outcome
    verdict = Verdict.ACCEPT if outcome.clean else Verdict.REJECT
    _keep(step, BY_COMMAND, verdict, f"`{outcome.command}` exited {outcome.exit_code}", (outcome.failure(),))


def record_sign_off(step: Step, event: events.Decide) -> None:
    step.update_activity(hold=())
    _keep(step, Claimant(name=str(step.actor)), event.verdict, event.note, (event.note,))


def note_pass(step: Step, event: events.Pass) -> None:
    stage = step.machines.stages[step.subject.stage]
    if stage.is_built_in and stage.name not in step.attempt.verdicts:
        step.update_attempt(review_skipped=True)


def fit_to_stages(step: Step) -> None:
    """The policy's stages have changed. Work that is not yet accepted goes to the first that it still owes."""
    stages = list(step.machines.stages.values())
    changed = {one.name for one in set(step.before.run.policy.stages) - set(step.run.policy.stages)}
    for item in step.in_flight:
        if item.state not in (SliceState.COMMITTED, SliceState.GATE):
            continue
        with step.about(item.id):
            if not step.attempt.rejected:  # what a stage passed, it passed as it was then
                void = changed & step.machines.stages.keys()
                step.update_attempt(
                    verdicts={name: it for name, it in step.attempt.verdicts.items() if name not in void}
                )
            owed = next((stage.name for stage in stages if stage.is_owed(step.run, step.subject)), "")
            if owed == item.stage and item.stage not in changed:
                continue
            source, target = step.slice_state, owed or stages[-1].name
            end_all(step, None)
            step.update_activity(question="", hold=(), failures=0, refusal=())
            step.slice_state = target
            step.moves.append(Moved(item.id, "restage", source, target))
            step.comment(Role.CONTROLLER, f"The policy's stages changed while it was in `{source}`.")


def record_decision(step: Step, event: events.Decide | events.Clear) -> None:
    if isinstance(event, events.Clear):
        report, by = event.report, claimant(step, event).name
        approval = Approval(by=by, verdict=report.verdict, note=report.reasoning, unattended=True)
    else:
        approval = Approval(by=str(step.actor), verdict=event.verdict, note=event.note)
    end_all(step, event)
    clear_failures(step)
    step.update_activity(question="", hold=())
    step.update_attempt(approval=approval)
    said = "Approved" if approval.verdict is Verdict.ACCEPT else "Rejected"
    step.comment(approval.by, f"{said}. {approval.note}".strip())


def report_gaps(step: Step) -> None:
    """Once it has landed, so that a rejection costs no planning turn."""
    if gaps := dict.fromkeys(gap for attempt in step.subject.attempts for gap in attempt.gaps):
        tell_planner(step, f"The audit of {step.subject_id} found work that no slice covers: {'; '.join(gaps)}")


def note_dropped(step: Step, event: object) -> None:
    if not step.subject.assignment:
        step.update_attempt(outcome=AttemptOutcome.REJECTED)


def reopen(step: Step, event: events.Reopen) -> None:
    _add_blockers(step)
    _add_criteria(step)
    step.update_attempt(outcome=AttemptOutcome.REJECTED)
    hold_if_reworked_too_often(step)


def _as_criteria(reason: str) -> list[str]:
    """A person's reason is never cut: one that is too long for a criterion becomes several."""
    room = MAX_LINE - len("Finding, part 99: ")
    parts = [reason[start : start + room] for start in range(0, len(reason), room)]
    return [f"Finding{f', part {n}' * (len(parts) > 1)}: {part}" for n, part in enumerate(parts, 1)]


def _add_criteria(step: Step) -> None:
    """What was found wrong must be shown right by the rework."""
    attempt, item = step.attempt, step.subject
    findings: list[str] = []
    persons: list[str] = []
    for stage, said in attempt.verdicts.items():
        faults = (fault if stage in BUILT_IN_STAGES else f"({stage}) {fault}" for fault in said.all_faults)
        (persons if said.by.name == Role.PERSON else findings).extend(faults)
    due = item.findings_to_rule_on
    findings += [
        f"({due[ruling.finding.strip().upper()].place or ruling.finding}) {ruling.reason}"
        for ruling in attempt.rulings
        if ruling.verdict is Verdict.REJECT
    ]
    if attempt.approval and attempt.approval.verdict is Verdict.REJECT and attempt.approval.note:
        persons.append(attempt.approval.note)
    added = [f"Finding: {finding}"[:MAX_LINE] for finding in findings]
    added += [part for reason in persons for part in _as_criteria(reason)]
    criteria = tuple(dict.fromkeys((*item.task.criteria, *added)))[:MAX_ITEMS]
    new = tuple(range(len(item.task.criteria) + 1, len(criteria) + 1))
    commands = tuple(evolve(c, covers=(c.covers + new)[:MAX_ITEMS]) if c.covers else c for c in item.task.commands)
    step.update_slice(task=evolve(item.task, criteria=criteria, commands=commands))


def _add_blockers(step: Step) -> None:
    """The review's blockers become slices that this one waits for."""
    attempt, item = step.attempt, step.subject
    renamed: dict[str, str] = {}
    needs = item.task.needs
    for blocker in attempt.blockers:
        id = free_id(step, blocker.id or f"{item.id[:56]}-fix")
        # Edges lead only to earlier blockers, so no reviewer can hand in a cycle.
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
