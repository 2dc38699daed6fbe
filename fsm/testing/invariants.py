"""The safety properties. They read a history of what really happened, and never ask a guard."""

from collections.abc import Iterator

from attrs import evolve

from fsm.protocol import events as on
from fsm.protocol.findings import Weight
from fsm.protocol.machines import Machines
from fsm.protocol.paths import covered
from fsm.protocol.records import Slice, State, replaced
from fsm.protocol.reports import Verdict
from fsm.protocol.schedule import lane_for_paths
from fsm.protocol.stages import Stage
from fsm.protocol.states import AT_REST, IN_FLIGHT, OPEN, RUNNING, Lane, Role, RunState, SliceState, highest
from fsm.protocol.step import Moment, Step
from fsm.testing.specimens import IMPLEMENTER
from fsm.testing.world import Bounds, Course, History, Move, Work, World

# The history


def remember(world: World, move: Move, step: Step | None) -> History:
    """The history once the move has happened. It has no step if it only moves the branch."""
    past = world.history
    if move.head:
        outdated = (work._replace(on_head=False, can_land=False, commit_is_proved=False) for work in past.work)
        past = past._replace(work=frozenset(outdated))
    if step is None:
        return _changed(past)._replace(on_branch=past.on_branch | ({move.subject} - {""}))
    counts = move.course is not Course.FALSE
    past = _remember_slices(_remember_run(past, move.event, step, counts), move, step, world.head)
    is_stopped = step.run.activity.is_stopped and (past.run_is_stopped or not move.subject)
    # Forgetting what can no longer count makes the properties stricter, never weaker, and keeps the search small.
    past = past._replace(
        run_is_stopped=is_stopped,
        votes=past.votes if step.run.wave else frozenset(),
        planner_knows_brief=past.planner_knows_brief and bool(step.run.activity.leases),
    )
    return _after_the_run(past) if step.run.state in AT_REST else past


def _after_the_run(past: History) -> History:
    return History(past.work, past.queue, past.on_branch, past.once_rejected)


def _changed(past: History) -> History:
    """The project, the plan or the brief is not what the judges saw."""
    return past._replace(votes=frozenset(), objection=False)


def _remember_run(past: History, event: on.Event | None, step: Step, counts: bool) -> History:
    match event:
        case on.Propose():
            return _after_the_run(past)._replace(mission=True)
        case on.Adopt():
            lanes, confirms = event.policy.lanes, isinstance(event, on.Confirm) and event.actor is Role.PERSON
            return past._replace(
                one_off=past.one_off or isinstance(event, on.Do),
                confirmed=past.confirmed or confirms,
                reviews_auto=lanes.review_auto,
                unattended=lanes.unattended,
                brief_unplanned=past.brief_unplanned or (past.mission and confirms and not past.confirmed),
                votes=frozenset(),
            )
        case on.DraftContract():
            return past._replace(own_slice=past.own_slice or event.report.id)
        case on.Rebrief() if step.before.run.state in AT_REST:
            return _after_the_run(past)._replace(mission=True, has_landed=bool(step.run.landed))
        case on.Rebrief():
            past = past._replace(amendment_unplanned=past.confirmed)
            return _changed(past)._replace(brief_unplanned=past.confirmed, planner_knows_brief=False)
        case on.Waive(slice="") | on.Stale():
            return _changed(past)
        case on.Land():
            return _changed(past)._replace(has_landed=True)
        case on.Charge():
            return past._replace(turns_left=1)
        case on.Resume() if past.turns_left == 0:
            return past._replace(turns_left=None)
        case on.TakeTurn():
            knows = past.planner_knows_brief if event.slice else past.brief_unplanned
            return past._replace(planner_knows_brief=knows, turns_left=past.turns_left and past.turns_left - 1)
        case on.Plan() if past.planner_knows_brief:
            return past._replace(brief_unplanned=False, amendment_unplanned=False)
        case on.Vote() if event.report.verdict is Verdict.REJECT:
            return past._replace(votes=frozenset(), objection=True)
        case on.Vote() if counts and step.lease and step.lease.claimant.name != IMPLEMENTER.name:
            return past._replace(votes=past.votes | {step.lease.claimant.name})
    return past


def _stated_lane(past: History, item: Slice) -> Lane:
    return item.task.lane or (Lane.AUTO if past.mission else Lane.APPROVE)


def _remember_slices(past: History, move: Move, step: Step, head: str) -> History:
    event, id = move.event, move.subject
    works, once_rejected = {work.slice: work for work in past.work}, past.once_rejected
    if isinstance(event, on.Select):
        works[event.slice] = Work(event.slice, _stated_lane(past, step.slices[event.slice]), event.head == head)
    elif id in works:
        works[id] = _remember_work(works[id], past, move, step, head)
        once_rejected |= {id} if works[id].rejected and _is_a_judgement(event) else set()
    for moved in step.moves:
        if moved.event == "amend":
            works[moved.slice] = works[moved.slice]._replace(lane=_stated_lane(past, step.slices[moved.slice]))
        is_edit = isinstance(event, on.EditPlan) and moved.event != "comment"
        if is_edit and not {moved.source, moved.target}.isdisjoint((*OPEN, *step.machines.stages)):
            past = _changed(past)
    if step.run.policy.checks != step.before.run.policy.checks:
        works = {id: work._replace(on_checks=False) for id, work in works.items()}
    works = {id: work for id, work in works.items() if step.slices[id].state in IN_FLIGHT}
    queue = (*past.queue, id) if isinstance(event, on.Accept) else past.queue
    return past._replace(
        work=frozenset(works.values()),
        queue=tuple(id for id in queue if id in works),
        once_rejected=frozenset(id for id in once_rejected if step.slices[id].state is not SliceState.DONE),
    )


def _surfaces(step: Step, id: str) -> tuple[str, ...]:
    return step.slices[id].task.surfaces + step.slices[id].task.test_paths


def _is_a_judgement(event: on.Event | None) -> bool:
    """What only a command rejected needs no reviewer on that account."""
    return isinstance(event, on.Review | on.Audit | on.Assess | on.Clear | on.Decide)


def _stages_owed(step: Step, paths: list[str], lane: Lane, *, may_skip_review: bool) -> frozenset[str]:
    def is_owed(stage: Stage) -> bool:
        if stage.is_built_in:
            return not may_skip_review
        return lane in stage.lanes or any(covered(path, stage.paths) for path in paths) or not stage.paths + stage.lanes

    return frozenset(name for name, stage in step.machines.stages.items() if is_owed(stage))


def _remember_work(work: Work, past: History, move: Move, step: Step, head: str) -> Work:
    counts, grader = move.course is not Course.FALSE, step.lease.claimant if step.lease else IMPLEMENTER
    independent = counts and grader.name != IMPLEMENTER.name
    stage = step.before.slices[work.slice].stage
    match event := move.event:
        case on.Rebase():
            return work._replace(proved=work.proved and counts, on_head=event.head == head, on_checks=True)
        case on.Prove():
            paths = [change.path for change in event.evidence.diff.changes]
            lane = highest(work.lane, lane_for_paths(step.run.policy.lanes, (*paths, *_surfaces(step, work.slice))))
            reviews_auto = past.mission if past.reviews_auto is None else past.reviews_auto
            flagged = any(finding.weight is Weight.REVIEW for finding in event.evidence.findings)
            may_skip = lane is Lane.AUTO and not (reviews_auto or flagged or work.slice in past.once_rejected)
            owes = _stages_owed(step, paths, lane, may_skip_review=may_skip)
            return Work(work.slice, lane, work.on_head, proved=counts, on_checks=True, owes=owes)
        case on.Review() | on.Audit() | on.Assess() | on.Clear() if event.report.verdict is Verdict.REJECT:
            return work._replace(rejected=True)
        case on.Review() | on.Audit() | on.Assess():
            needs_other_family = work.lane is Lane.FULL and event.actor is Role.REVIEWER
            if independent and not (needs_other_family and grader.family == IMPLEMENTER.family):
                return work._replace(passed=work.passed | {stage})
        case on.Decide(commit=str(seen)) if not step.slices[event.slice].attempts[-1].commit.startswith(seen):
            pass  # the person saw other work
        case on.RunStage() | on.Decide() if stage:
            is_clean = (
                event.outcome.exit_code == 0 if isinstance(event, on.RunStage) else event.verdict is Verdict.ACCEPT
            )
            counts = counts and (isinstance(event, on.RunStage) or event.actor is Role.PERSON)
            return work._replace(
                passed=work.passed | {stage} if counts else work.passed, rejected=work.rejected or not is_clean
            )
        case on.Clear():
            return work._replace(approved=independent and work.lane in past.unattended)
        case on.Decide():
            rejected = work.rejected or event.verdict is Verdict.REJECT
            return work._replace(approved=event.actor is Role.PERSON, rejected=rejected)
        case on.Commit():
            is_proved = counts and work.on_head and work.on_checks
            return work._replace(can_land=event.head == head, commit_is_proved=is_proved)
        case on.Requeue():
            return work._replace(can_land=False, commit_is_proved=False)
    return work


# What must hold of a step


def violations(past: History, move: Move, step: Step, bounds: Bounds) -> Iterator[str]:
    """What is wrong with a step that the machines allowed, given the history before it."""
    event = move.event
    if move.course is Course.FORBIDDEN:
        yield f"Allowed what must be refused: {move.label}"
    if not past.confirmed and _is_work(event, step):
        yield "Work starts before a person confirmed"
    if isinstance(event, on.TakeTurn):
        seats = min(bounds.jobs, bounds.judges) if event.actor is Role.JUDGE else 1
        if len(step.before.activity(event.slice).leases) >= seats:
            yield "Two roles act at once"
        if past.turns_left == 0:
            yield "More workers are started than the budget allows"
    if isinstance(event, on.Select) and past.one_off and event.slice != past.own_slice:
        yield "A run for one request starts a slice that is not its own"
    if isinstance(event, on.Commit) and past.amendment_unplanned:
        yield "Work lands although no planning turn saw the changed brief"
    if isinstance(event, on.Vote) and past.objection:
        yield "Judges vote again with nothing changed"
    if step.run.activity.leases and step.run.state is not step.before.run.state:
        yield "A turn outlives the state that it was claimed in"
    if move.is_rehearsal:
        yield from _undeserved(past, move.subject, step)
        return
    for id, item in step.changed.items():
        old = step.before.slices.get(id) or Slice(task=item.task)
        if item.activity.leases and (item.state, item.stage) != (old.state, old.stage):
            yield "A turn outlives the state that it was claimed in"
        if len(item.attempts) - len(old.attempts) != (type(event) is on.Prove and id == move.subject):
            yield "A proof does not make exactly one attempt"
        if item.state is SliceState.DONE and not item.origin and id not in past.on_branch:
            yield "A slice is done without a commit on the branch"
    if step.run.state is RunState.DONE and step.before.run.state is not RunState.DONE:
        yield from _unfinished(past, step, bounds)


def _is_work(event: on.Event | None, step: Step) -> bool:
    if isinstance(event, on.TakeTurn):
        return bool(event.slice) or step.run.state is not RunState.DRAFT
    return isinstance(event, on.Automatic) and not isinstance(event, on.Land | on.Exhaust)


def _undeserved(past: History, id: str, step: Step) -> Iterator[str]:
    work = past.work_of(id)
    if id in past.on_branch:
        yield "A slice lands twice"
    elif not (work and work.proved):
        yield "Work lands without a proof"
    elif work.rejected:
        yield "Work lands after it was rejected"
    elif not work.commit_is_proved:
        yield "A commit lands that was not proved on its head, with the checks in force"
    elif not work.passed >= work.owes:
        yield "Work lands without an independent verdict in every stage"
    elif work.lane is not Lane.AUTO and not work.approved:
        yield "Work lands without the approval that its lane needs"


def _unfinished(past: History, step: Step, bounds: Bounds) -> Iterator[str]:
    if any(item.state in OPEN for item in step.slices.values()):
        yield "The run is done with a slice still open"
    if len(past.votes) < bounds.judges:
        yield "The run is done without a unanimous, current wave of distinct, independent judges"
    if past.brief_unplanned:
        yield "The run is done although no planning turn saw its brief"


# What must hold of a state


def disagreements(machines: Machines, world: World) -> Iterator[str]:
    """Where what is stored for quick reading differs from a fresh computation."""
    run, slices = world.state.run, world.state.slices
    flying = sorted(id for id, item in slices.items() if item.state in IN_FLIGHT or item.activity.hold)
    queued = sorted(id for id, item in slices.items() if item.state is SliceState.QUEUED)
    if sorted(run.in_flight) != flying:
        yield "`in_flight` is out of date"
    if run.queue != world.history.queue or sorted(run.queue) != queued:
        yield "`queue` does not hold the accepted slices in their order"
    blank = {id: replaced(item, {"activity": evolve(item.activity, awaits=None)}) for id, item in slices.items()}
    fresh = Step(machines, State(run, blank), Role.CONTROLLER, Moment())
    fresh.update_activity(awaits=None if run.state in RUNNING else run.activity.awaits)
    machines.note_who_is_awaited(fresh, slices)
    if fresh.run.activity != run.activity or any(fresh.slices[id].activity != slices[id].activity for id in slices):
        yield "`awaits` is out of date"
    is_awaited = run.state not in RUNNING or run.activity.awaits is Role.PERSON or world.state.leases()
    if not (is_awaited or machines.due(world.state)):
        yield "Nothing can happen, and no person is asked"
