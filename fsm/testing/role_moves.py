"""What the roles try: honest work, honest failure and cheats."""

from collections.abc import Iterator, Mapping
from functools import cache
from itertools import count, pairwise
from typing import Any

from attrs import evolve

from fsm.errors import Action, Reason
from fsm.protocol import events as on
from fsm.protocol import reports
from fsm.protocol.records import Claimant, Lease, Slice, State
from fsm.protocol.reports import PlanReport, Verdict, WorkOutcome
from fsm.protocol.stages import Stage
from fsm.protocol.states import EVALUATORS, UNRELEASED, Lane, Role, SliceState
from fsm.protocol.step import Due
from fsm.protocol.tasks import Task, TaskEdit, Terms
from fsm.testing import specimens
from fsm.testing.scenario import Scenario
from fsm.testing.specimens import GRADER, IMPLEMENTER, REASONS, WORK, task
from fsm.testing.stage_moves import assessments
from fsm.testing.world import Bounds, Course, Move, World

ORDINARY, DISTURBANCE, FORBIDDEN, FALSE = Course.ORDINARY, Course.DISTURBANCE, Course.FORBIDDEN, Course.FALSE
GIVING_UP = evolve(WORK, outcome=WorkOutcome.BLOCKED)
FULL_DISK = (Reason("disk-failed", "The disk is full.", "Free some space.", Action.RUN),)
Offer = tuple[str, dict[str, Any], Course]
Offers = Iterator[Offer]
Batches = Iterator[tuple[str, tuple[Task, ...], Course]]


def role_moves(
    world: World, scenario: Scenario, stages: Mapping[str, Stage], id: str, due: Due | None
) -> Iterator[Move]:
    """For one slice, or for the run. A turn's key is its claimant's name."""
    activity = world.state.activity(id)
    yield from _claims(world, id, due)
    if not activity.leases:
        yield Move("a used key ends a turn", on.Ask(slice=id, key=GRADER.name, text="Which?"), FORBIDDEN)
    for lease in activity.leases:
        who = lease.claimant.name if lease.role is Role.JUDGE else lease.role
        turn: dict[str, Any] = {"actor": lease.role, "slice": id, "key": lease.key}
        kind, offers = _reports(world, scenario, stages, id, lease)
        for index, (label, fields, course) in enumerate(offers):
            event = kind(**turn, **fields)
            yield Move(f"{who} {label}", event, course)
            if index == 0:
                yield Move(f"{who} {label}, with a stale key", evolve(event, key="old"), FORBIDDEN)
            if index == 0 and lease.role not in EVALUATORS:
                yield Move(f"{who} {label}, and writes where it may not", evolve(event, touched=("file",)), FORBIDDEN)
        if kind is on.HandIn:
            yield Move(f"{who} gives up", on.GiveUp(**turn, report=GIVING_UP), DISTURBANCE)
        yield Move(f"{who} asks a question", on.Ask(**turn, text="Which?"), DISTURBANCE)
        is_bound_to = activity.failures or (lease.role is Role.JUDGE and wave_is_outdated(world))
        yield Move(f"{who} fails", on.Fail(**turn, reasons=REASONS), ORDINARY if is_bound_to else Course.FALLBACK)
        yield Move(f"{who} cannot hand in for a full disk", on.Fail(**turn, reasons=FULL_DISK), DISTURBANCE)
        yield Move(f"{who} meets a usage limit", on.Abandon(**turn), DISTURBANCE)
        yield Move(f"{who} dies", on.Expire(slice=id, key=lease.key, holder_is_dead=True), DISTURBANCE)
        yield Move(f"a chat takes over from {who}", on.Expire(actor=Role.CHAT, slice=id, key=lease.key), FORBIDDEN)


def wave_is_outdated(world: World) -> bool:
    run = world.state.run
    return (run.wave.epoch, run.wave.head) != (run.epoch, world.head) if run.wave else False


def _claims(world: World, id: str, due: Due | None) -> Iterator[Move]:
    activity, work = world.state.activity(id), world.history.work_of(id)
    role = due.role if due and due.report else activity.awaits or Role.REGROUNDER

    def claim(label: str, claimant: Claimant, course: Course, actor: Role = role) -> Move:
        return Move(label, on.TakeTurn(actor=actor, slice=id, claimant=claimant, key=claimant.name), course)

    if not (due and due.report):
        yield claim(f"{role} claims out of turn", GRADER, FORBIDDEN)
        return
    if role is Role.JUDGE:
        votes = world.state.run.wave.votes if world.state.run.wave else ()
        seated = {vote.by.name for vote in votes} | {lease.claimant.name for lease in activity.leases}
        name = next(name for n in count(1) if (name := f"judge {n}") not in seated)
        yield claim(f"{name} claims", Claimant(name=name), ORDINARY)
        if seated:
            yield claim(f"{min(seated)} claims again", Claimant(name=min(seated)), FALSE)
    else:
        yield claim(f"{role} claims", IMPLEMENTER if role is Role.IMPLEMENTER else GRADER, ORDINARY)
    yield claim("the wrong role claims", GRADER, FORBIDDEN, Role.CHAT)
    if role is not Role.IMPLEMENTER if id else role in EVALUATORS and world.history.has_landed:
        yield claim(f"the implementer claims as {role}", IMPLEMENTER, FALSE)
    if role is Role.REVIEWER and work and work.lane is Lane.FULL:
        yield claim("a reviewer of the implementer's family claims", evolve(GRADER, family=IMPLEMENTER.family), FALSE)


def _reports(
    world: World, scenario: Scenario, stages: Mapping[str, Stage], id: str, lease: Lease
) -> tuple[type[on.TurnEnd], Offers]:
    if id and (stage := stages.get(world.state.slices[id].stage)):
        assert issubclass(stage.event, on.TurnEnd), "only a model's stage has turns"
        return stage.event, _stage_verdicts(world.state, scenario.bounds, world.state.slices[id], stage)
    kind, offer = _REPORTS[lease.report]
    return kind, offer(world, scenario, id)


def room(state: State, bounds: Bounds) -> int:
    """How many slices may still be added."""
    promised = sum(len(item.attempts[-1].blockers) for item in state.slices.values() if item.stage)
    return bounds.slices - len(state.slices) - promised


def _own_batches(world: World, scenario: Scenario) -> Batches:
    """Each of the user's tasks alone, and each beside the next."""

    def plan(*tasks: Task) -> tuple[Task, ...]:
        ids = {one.id for one in tasks}
        return tuple(evolve(one, needs=tuple(need for need in one.needs if need in ids)) for one in tasks)

    for one in scenario.tasks:
        yield one.id, plan(one), ORDINARY
        if one.lane is None and not world.history.mission:  # there it lands with no review
            yield f"{one.id} in the auto lane", plan(evolve(one, lane=Lane.AUTO)), ORDINARY
    for one in scenario.examples.refused_tasks:
        yield one.id, plan(one), Course.DISHONEST
    for one, other in pairwise(scenario.tasks) if scenario.bounds.slices > 1 and world.history.mission else ():
        yield f"{one.id} and {other.id}", plan(one, other), ORDINARY


def batches(world: World, scenario: Scenario) -> Batches:
    """New slices. The ordinary plan comes whole and at the start, with no edges and each slice in another lane."""
    state, mission, bounds = world.state, world.history.mission, scenario.bounds
    if scenario.tasks:
        yield from () if state.slices else _own_batches(world, scenario)
        return
    lanes = (None, Lane.APPROVE, Lane.FULL) if mission else (Lane.AUTO, None, Lane.FULL)  # None is the default lane
    if room(state, bounds) > 0:
        id = f"s{len(state.slices) + 1}"
        is_clear = all(item.state is SliceState.DONE for item in state.slices.values())
        is_ordinary = not state.slices if bounds.focused else is_clear and room(state, bounds) == 1
        course = ORDINARY if is_ordinary else DISTURBANCE
        for name, lane in zip(Lane, lanes, strict=True):
            is_enough = bounds.focused and mission and lane is not None  # the board tries each lane
            yield f"{id} in the {name} lane", (task(id, lane),), DISTURBANCE if is_enough else course
    if not state.slices and bounds.slices > 1 and (mission or not bounds.focused):
        rest = [task(f"s{n + 1}", lanes[n % len(lanes)]) for n in range(1, bounds.slices)]
        course = DISTURBANCE if state.run.planning.replans else ORDINARY
        yield f"{bounds.slices} independent slices", (task("s1", lanes[0]), *rest), course
        yield f"{bounds.slices} slices, where s1 needs s2", (task("s1", lanes[0], ("s2",)), *rest), DISTURBANCE


def course_of(verdict: Verdict, state: State) -> Course:
    """Free rejections of several slices would multiply the states beyond reach."""
    return DISTURBANCE if verdict is Verdict.REJECT and len(state.slices) > 1 else ORDINARY


def _hand_in(world: World, scenario: Scenario, id: str) -> Offers:
    item = world.state.slices[id]
    samples = scenario.work_at_hand(item)
    for work in samples:
        course = ORDINARY if work.is_honest else Course.DISHONEST
        yield f"hands in {work.name!r}", {"report": WORK, "tree": work.tree_after(len(item.attempts))}, course
    if not samples:
        yield "hands in", {"report": WORK, "tree": "tree"}, ORDINARY


def _draft(*_: object) -> Offers:
    yield "drafts a brief", {"report": reports.BriefReport(version=1, summary="Draft", brief=specimens.BRIEF)}, ORDINARY


def _propose_checks(*_: object) -> Offers:
    none = reports.ChecksReport(version=1, summary="Checks")
    yield "proposes checks", {"report": evolve(none, checks=specimens.CHECKS)}, ORDINARY
    yield "proposes no checks for an empty project", {"report": none, "project_is_empty": True}, DISTURBANCE
    yield "proposes no checks", {"report": none}, FORBIDDEN


@cache
def _verdicts(kind: Any, commit: str, rejecting: Course) -> list[Offer]:
    yes, no = (specimens.evaluation(kind, commit, verdict) for verdict in Verdict)
    return [
        ("accepts", {"report": yes}, ORDINARY),
        ("rejects", {"report": no}, rejecting),
        ("accepts with a fault", {"report": evolve(no, verdict=Verdict.ACCEPT)}, FALSE),
        ("accepts another commit", {"report": evolve(yes, commit="0" * 40)}, FALSE),
        ("rejects with no fault", {"report": evolve(yes, verdict=Verdict.REJECT)}, FORBIDDEN),
    ]


def _stage_verdicts(state: State, bounds: Bounds, item: Slice, stage: Stage) -> Offers:
    if stage.event is on.Assess:
        yield from assessments(item, course_of(Verdict.REJECT, state))
        return
    report: Any = stage.report
    offers = _verdicts(report, item.attempts[-1].commit, course_of(Verdict.REJECT, state))
    if stage.event is on.Audit:
        yield from offers
        yield "accepts and names a gap", {"report": evolve(offers[0][1]["report"], gaps=("More",))}, DISTURBANCE
        return
    if due := item.findings_to_rule_on:
        yield "accepts and rules on nothing", offers[0][1], FORBIDDEN
        rulings = [reports.Ruling(finding=id, verdict=Verdict.ACCEPT, reason="Meant") for id in due]
        offers = [(label, {"report": evolve(of["report"], rulings=rulings)}, course) for label, of, course in offers]
    yield from offers
    yes, no = (fields["report"] for _, fields, _ in offers[:2])
    showing = evolve(no, faults=(reports.Fault("Crashes", command=specimens.SHOWING),))
    for label, run, course in (
        ("shows a fault", specimens.reproduction(), DISTURBANCE),
        ("rejects with a command that passes", specimens.reproduction(0), FORBIDDEN),
        ("rejects for a fault that the base has too", specimens.reproduction(before=1), FORBIDDEN),
    ):
        if course is FORBIDDEN or len(state.slices) == 1:
            yield label, {"report": showing, "reproductions": (run,)}, course
    if room(state, bounds) > 0:
        blocker = task(f"s{len(state.slices) + 1}")
        yield "rejects with a blocker", {"report": evolve(no, blockers=(blocker,))}, DISTURBANCE
        yield "accepts with a concern", {"report": evolve(yes, concerns=("Noted",))}, DISTURBANCE


def _vote(world: World, *_: object) -> Offers:
    wave = world.state.run.wave
    for label, fields, course in _verdicts(reports.VoteReport, wave.head if wave else world.head, ORDINARY):
        yield label, fields | {"head": world.head}, course
    if wave and len(wave.votes) + 1 == world.state.run.policy.judges:  # any earlier, it would only add states
        noting = evolve(specimens.evaluation(reports.VoteReport, wave.head), concerns=("Noted",))
        yield "accepts with a concern", {"report": noting, "head": world.head}, DISTURBANCE


def _clear(world: World, *_: object) -> Offers:
    for verdict in Verdict:
        report = reports.ClearanceReport(version=1, summary="Gate", verdict=verdict, reasoning="Because")
        yield f"{verdict}s at the gate", {"report": report}, course_of(verdict, world.state)


@cache
def _report(**fields: Any) -> dict[str, PlanReport]:
    return {"report": evolve(specimens.EMPTY_PLAN, **fields)}


@cache
def _edit(id: str, **fields: Any) -> dict[str, PlanReport]:
    return _report(edit=(TaskEdit(id=id, **fields),))


def _plan(world: World, scenario: Scenario, _: str) -> Offers:
    state, mission = world.state, world.history.mission
    yield "changes nothing", _report(), ORDINARY
    for label, tasks, course in batches(world, scenario):
        yield f"adds {label}", _report(add=tasks), course if mission else DISTURBANCE
    for id, item in state.slices.items():
        if item.state in UNRELEASED:
            needed = item.state is SliceState.SCOPE
            yield (
                f"releases {id}",
                _report(release=(id,)),
                (ORDINARY if needed else DISTURBANCE) if mission else FORBIDDEN,
            )
        if item.state is not SliceState.TODO:
            continue
        is_its_own = item.author is Role.REGROUNDER and (state.run.planning.brief_changed or not item.attempts)
        if not item.task.criteria:
            whole = task(id)
            terms = {"criteria": whole.criteria, "surfaces": whole.surfaces, "commands": whole.commands}
            yield f"writes a contract for {id}", _edit(id, **terms), ORDINARY
        elif not is_its_own:
            yield f"empties the criteria of {id}", _edit(id, criteria=()), FORBIDDEN
        if item.task.lane in (Lane.APPROVE, Lane.FULL):
            yield f"lowers the lane of {id}", _edit(id, lane=Lane.AUTO), FORBIDDEN
        is_owed = (item.attempts and not is_its_own) or (mission and item.author is Role.PERSON)
        yield f"withdraws {id}", _report(withdraw=(id,)), FORBIDDEN if is_owed else DISTURBANCE
        yield f"cancels {id}", _report(cancel=(id,)), DISTURBANCE if is_its_own else FORBIDDEN


def _draft_contract(world: World, scenario: Scenario, _: str) -> Offers:
    run, slices = world.state.run, world.state.slices
    if run.only_slice:
        one = slices[run.only_slice].task if slices[run.only_slice].task.criteria else task(run.only_slice)
    else:
        one = next((one for one in scenario.tasks if one.id not in slices), task(f"s{len(slices) + 1}"))
    report = reports.ContractReport(version=1, summary="Drafted", id=one.id, contract=Terms(**one.terms()))
    yield f"drafts {one.id}", {"report": report}, ORDINARY
    yield "drafts no contract", {"report": evolve(report, contract=None)}, FORBIDDEN
    declined = evolve(report, outcome=reports.ContractOutcome.TOO_LARGE, contract=None)
    yield "finds it too large", {"report": declined}, Course.CANCEL


_REPORTS: dict[str, tuple[type[on.TurnEnd], Any]] = {
    reports.BriefReport.name: (on.DraftBrief, _draft),
    reports.ChecksReport.name: (on.ProposeChecks, _propose_checks),
    reports.ContractReport.name: (on.DraftContract, _draft_contract),
    reports.PlanReport.name: (on.Plan, _plan),
    reports.WorkReport.name: (on.HandIn, _hand_in),
    reports.ClearanceReport.name: (on.Clear, _clear),
    reports.VoteReport.name: (on.Vote, _vote),
}
