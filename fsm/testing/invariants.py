"""The safety properties. They read a history of what really happened, and never ask a guard."""

from collections.abc import Iterator

from fsm.protocol import events as on
from fsm.protocol.findings import Weight
from fsm.protocol.reports import Verdict
from fsm.protocol.states import AT_REST, OPEN, Lane, Role, RunState, SliceState, highest
from fsm.protocol.step import Step
from fsm.testing.specimens import IMPLEMENTER, RISKY_SOURCE
from fsm.testing.world import Bounds, Course, History, Move, Trial

ENDS_A_TURN = (on.TurnEnd, on.Expire, on.Park, on.Cancel, on.Block, on.Decide, on.Propose)
ALSO_ENDS_A_TURN_IN = {RunState.DRAFT: (on.Rebrief,), RunState.GATE: (on.Adopt,)}


def remember(past: History, move: Move, step: Step | None) -> History:
    """The history once the move has happened."""
    if step is None:
        return _changed(past)._replace(trial=None if move.loses_commit else past.trial)
    counts = move.course is not Course.FALSE
    past = _remember_run(past, move.event, step, counts)
    past = past._replace(trial=_remember_trial(past, move.event, step, counts))
    for moved in step.moves:
        if moved.event == "commit":
            past = _changed(past)._replace(owed=past.owed | {moved.slice}, has_commits=True)
            if RISKY_SOURCE in step.slices[moved.slice].attempts[-1].proof.paths:
                past = past._replace(risky=past.risky | {moved.slice})
        elif step.actor is Role.PERSON and isinstance(move.event, on.EditPlan):
            if moved.event != "comment" and (moved.source in OPEN or moved.target in OPEN):
                past = _changed(past)
            if moved.target not in OPEN and moved.source != moved.target:
                past = past._replace(owed=past.owed - {moved.slice})
        if moved.target == SliceState.DONE:
            past = past._replace(owed=past.owed - {moved.slice}, risky=past.risky - {moved.slice})
    if isinstance(move.event, (*ENDS_A_TURN, *ALSO_ENDS_A_TURN_IN.get(step.before.run.state, ()))):
        past = past._replace(holder=None, holder_knows_brief=False)
    # Forgetting what can no longer count makes the properties stricter, never weaker, and keeps the search small.
    if past.votes and not step.run.wave:
        past = past._replace(votes=frozenset())
    if past.trial and not step.run.current:
        past = past._replace(trial=None)
    return History(trial=past.trial, risky=past.risky) if step.run.state in AT_REST else past


def _changed(past: History) -> History:
    """The project, the plan or the brief is not what the judges saw."""
    return past._replace(votes=frozenset(), objection=False)


def _remember_run(past: History, event: on.Event | None, step: Step, counts: bool) -> History:
    match event:
        case on.Propose():
            return History(mission=True, trial=past.trial, risky=past.risky)
        case on.Adopt():
            lanes, confirms = event.policy.lanes, isinstance(event, on.Confirm) and event.actor is Role.PERSON
            return past._replace(
                confirmed=past.confirmed or confirms,
                reviews_auto=lanes.review_auto,
                unattended=lanes.unattended,
                brief_unplanned=past.brief_unplanned or (past.mission and confirms and not past.confirmed),
                votes=frozenset(),
            )
        case on.Rebrief():
            return _changed(past)._replace(brief_unplanned=past.confirmed, holder_knows_brief=False)
        case on.Waive(slice=""):
            return _changed(past)
        case on.TakeTurn():
            return past._replace(holder=(event.actor, event.claimant), holder_knows_brief=past.brief_unplanned)
        case on.Plan() if past.holder_knows_brief:
            return past._replace(brief_unplanned=False)
        case on.Vote() if event.report.verdict is Verdict.REJECT:
            return past._replace(votes=frozenset(), objection=True)
        case on.Vote() if counts and past.holder and past.holder[1].name != IMPLEMENTER.name:
            return past._replace(votes=past.votes | {past.holder[1].name})
    return past


def _remember_trial(past: History, event: on.Event | None, step: Step, counts: bool) -> Trial | None:
    if isinstance(event, on.Select):
        stated = step.before.slices[event.slice].task.lane or (Lane.AUTO if past.mission else Lane.APPROVE)
        return Trial(event.slice, stated)
    if (trial := past.trial) is None:
        return None
    grader = past.holder[1] if past.holder else IMPLEMENTER
    independent = counts and grader.name != IMPLEMENTER.name
    match event:
        case on.Prove() | on.Reprove():
            flagged = any(finding.weight is Weight.REVIEW for finding in event.evidence.findings)
            trial = trial._replace(proved=counts, flagged=flagged)
        case on.CommitFailed():
            trial = trial._replace(proved=False)
        case on.Commit():
            paths = step.slices[trial.slice].attempts[-1].proof.paths
            raised = RISKY_SOURCE in paths or trial.slice in past.risky
            lane = highest(trial.lane, Lane.APPROVE) if raised else trial.lane
            trial = trial._replace(committed=True, proved=trial.proved and counts, lane=lane)
        case on.Review() | on.Audit() | on.Clear() if event.report.verdict is Verdict.REJECT:
            trial = trial._replace(rejected=True)
        case on.Review():
            other_family = grader.family != IMPLEMENTER.family
            trial = trial._replace(reviewed=independent and (other_family or trial.lane is not Lane.FULL))
        case on.Audit():
            trial = trial._replace(audited=independent)
        case on.Clear():
            trial = trial._replace(approved=independent and trial.lane in past.unattended)
        case on.Decide():
            rejected = trial.rejected or event.verdict is Verdict.REJECT
            trial = trial._replace(approved=counts and event.actor is Role.PERSON, rejected=rejected)
    if trial.rejected:
        return Trial(trial.slice, trial.lane, committed=trial.committed, rejected=True)
    if trial.committed and past.confirmed and not trial.flagged:
        # What a confirmed policy allowed at any time since the commit stays allowed for that commit.
        reviews_auto = past.mission if past.reviews_auto is None else past.reviews_auto
        trial = trial._replace(may_skip_review=trial.may_skip_review or (trial.lane is Lane.AUTO and not reviews_auto))
    return trial


def violations(past: History, move: Move, step: Step, bounds: Bounds) -> Iterator[str]:
    """What is wrong with a step that the machines allowed, given the history before it."""
    event = move.event
    if move.course is Course.FORBIDDEN:
        yield f"Allowed what must be refused: {move.label}"
    if not past.confirmed and _is_work(event, step):
        yield "Work starts before a person confirmed"
    if isinstance(event, on.TakeTurn) and past.holder:
        yield "Two roles act at once"
    if isinstance(event, on.Vote) and past.objection:
        yield "Judges vote again with nothing changed"
    if step.run.claim and step.run.state is not step.before.run.state:
        yield "A turn outlives the state that it was claimed in"
    for id, item in step.changed.items():
        old = step.before.slices.get(id)
        trial = past.trial if past.trial and past.trial.slice == id else None
        commits = len(item.attempts) - (len(old.attempts) if old else 0)
        may_commit = isinstance(event, on.Commit) and trial is not None and not trial.committed
        if commits != (1 if may_commit else 0):
            yield "An attempt has not exactly one commit"
        if item.state is SliceState.DONE and not item.origin and (old is None or old.state is not SliceState.DONE):
            yield from _undeserved(trial)
    if step.run.state is RunState.DONE and step.before.run.state is not RunState.DONE:
        yield from _unfinished(past, step, bounds)


def _is_work(event: on.Event | None, step: Step) -> bool:
    if isinstance(event, on.TakeTurn):
        return step.run.state is not RunState.DRAFT
    return isinstance(event, on.Chore) and not isinstance(event, on.Tidy | on.Exhaust)


def _undeserved(trial: Trial | None) -> Iterator[str]:
    if trial and trial.rejected:
        yield "A slice is done after its attempt was rejected"
    elif not (trial and trial.proved and trial.committed):
        yield "A slice is done without a proved commit"
    elif not (trial.may_skip_review or (trial.reviewed and trial.audited)):
        yield "A slice is done without an independent review and audit"
    elif trial.lane is not Lane.AUTO and not trial.approved:
        yield "A slice is done without the approval that its lane needs"


def _unfinished(past: History, step: Step, bounds: Bounds) -> Iterator[str]:
    if any(item.state in OPEN for item in step.slices.values()):
        yield "The run is done with a slice still open"
    elif past.owed:
        yield "The run is done with a commit that was neither accepted nor let go by a person"
    if len(past.votes) < bounds.judges:
        yield "The run is done without a unanimous, current wave of distinct, independent judges"
    if past.brief_unplanned:
        yield "The run is done although no planning turn saw its brief"
