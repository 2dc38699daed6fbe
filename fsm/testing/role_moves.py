"""What the roles try: honest work, honest failure and cheats."""

from collections.abc import Container, Iterator
from functools import cache
from typing import Any

from attrs import evolve

from fsm.errors import Reason
from fsm.protocol import events as on
from fsm.protocol import reports
from fsm.protocol.findings import Weight
from fsm.protocol.observations import Evidence
from fsm.protocol.records import Claimant, State
from fsm.protocol.reports import Decision, Mark, PlanReport, Verdict, WorkOutcome, WorkReport
from fsm.protocol.states import EVALUATORS, UNRELEASED, Lane, Role, RunState, SliceState
from fsm.protocol.tasks import Task, TaskEdit
from fsm.testing import specimens
from fsm.testing.specimens import (
    GRADER,
    IMPLEMENTER,
    KEY,
    REASONS,
    WORK,
    found,
    rubric,
    task,
)
from fsm.testing.world import Bounds, Course, Move, World

ORDINARY, DISTURBANCE, FORBIDDEN, FALSE = Course.ORDINARY, Course.DISTURBANCE, Course.FORBIDDEN, Course.FALSE
GIVING_UP = evolve(WORK, outcome=WorkOutcome.BLOCKED)
BALLOONED = (Reason("ballooned", "Too large.", "Cut it."),)


def role_moves(world: World, bounds: Bounds, listed: Container[type[on.Event]], chore_is_due: bool) -> Iterator[Move]:
    run = world.state.run
    if on.TakeTurn in listed:
        yield from _claims(world, chore_is_due)
    if run.claim is None:
        if on.Ask in listed:
            yield Move("a used key ends a turn", on.Ask(key=KEY, text="Which?"), FORBIDDEN)
        return
    role = run.claim.role
    for kind, offer in _REPORTS.items():
        if kind in listed:
            for index, (label, fields, course) in enumerate(offer(world, bounds)):
                event = kind(actor=role, key=KEY, head=world.head, **fields)
                yield Move(f"{role} {label}", event, course)
                if index == 0:
                    yield Move(f"{role} {label}, with a stale key", evolve(event, key="old"), FORBIDDEN)
                    if role is not Role.IMPLEMENTER:
                        yield Move(f"{role} {label}, and writes a file", evolve(event, touched=("file",)), FORBIDDEN)
    yield Move(f"{role} asks a question", on.Ask(actor=role, key=KEY, text="Which?"), DISTURBANCE)
    yield Move(f"{role} fails", on.Fail(actor=role, key=KEY, reasons=REASONS), Course.FALLBACK)
    yield Move(f"{role} meets a usage limit", on.Abandon(actor=role, key=KEY), DISTURBANCE)
    yield Move(f"{role} dies", on.Expire(holder_is_dead=True), DISTURBANCE)
    yield Move("a chat takes over a live turn", on.Expire(actor=Role.CHAT), FORBIDDEN)
    if role is Role.IMPLEMENTER:
        yield Move("implementer lets the slice balloon", on.Fail(actor=role, key=KEY, reasons=BALLOONED), DISTURBANCE)


def _claims(world: World, chore_is_due: bool) -> Iterator[Move]:
    run = world.state.run
    role = run.role if run.role and run.role is not Role.PERSON else Role.REGROUNDER

    def claim(label: str, claimant: Claimant, course: Course, actor: Role = role) -> Move:
        return Move(label, on.TakeTurn(actor=actor, claimant=claimant, key=KEY), course)

    if run.claim or chore_is_due or run.role is Role.PERSON:
        yield claim(f"{role} claims out of turn", GRADER, FORBIDDEN)
        return
    votes = len(run.wave.votes) if run.wave else 0
    if role is Role.JUDGE:
        yield claim(f"judge {votes + 1} claims", Claimant(name=f"judge {votes + 1}"), ORDINARY)
    else:
        yield claim(f"{role} claims", IMPLEMENTER if role is Role.IMPLEMENTER else GRADER, ORDINARY)
    wrong = Role.REVIEWER if role is Role.IMPLEMENTER else Role.IMPLEMENTER
    yield claim("the wrong role claims", GRADER, FORBIDDEN, wrong)
    if role is Role.JUDGE and votes:
        yield claim("judge 1 claims again", Claimant(name="judge 1"), FALSE)
    if (role in EVALUATORS or run.state is RunState.GATE) and (run.current or world.history.has_commits):
        yield claim(f"the implementer claims as {role}", IMPLEMENTER, FALSE)
    if role is Role.REVIEWER and world.history.trial and world.history.trial.lane is Lane.FULL:
        yield claim("a reviewer of the implementer's family claims", evolve(GRADER, family=IMPLEMENTER.family), FALSE)


Offers = Iterator[tuple[str, dict[str, Any], Course]]
Proofs = list[tuple[str, WorkReport, Evidence, Course]]


def room(state: State, bounds: Bounds) -> int:
    """How many slices may still be added."""
    promised = sum(
        len(attempt.blockers)
        for attempt in (state.slices[state.run.current].attempts[-1:] if state.run.current else ())
        if attempt.outcome == "pending"
    )
    return bounds.slices - len(state.slices) - promised


def batches(state: State, bounds: Bounds, mission: bool) -> Iterator[tuple[str, tuple[Task, ...]]]:
    """New slices: one in each lane, or a whole plan with every lane in it and an edge against the order of age."""
    lanes = (None, Lane.APPROVE, Lane.FULL) if mission else (Lane.AUTO, None, Lane.FULL)  # None is the default lane
    if room(state, bounds) > 0:
        id = f"s{len(state.slices) + 1}"
        for name, lane in zip(Lane, lanes, strict=True):
            yield f"{id} in the {name} lane", (task(id, lane),)
    if not state.slices and bounds.slices > 1:
        rest = (task(f"s{n + 1}", lanes[n % len(lanes)]) for n in range(1, bounds.slices))
        yield f"{bounds.slices} slices, where s1 needs s2", (task("s1", lanes[0], ("s2",)), *rest)


def proofs(world: World) -> Proofs:
    bench = world.state.run.bench
    if bench is None:
        return []
    item = world.state.slices[bench.contract.slice]
    return _proofs(bench.digest, bool(item.attempts), bool(item.waivers), bool(world.state.run.policy.checks))


@cache
def _proofs(digest: str, is_rework: bool, flaky_is_waived: bool, has_checks: bool) -> Proofs:
    good = specimens.evidence(digest, "")
    flaky = found(good, "flaky")
    false = {
        "a failing command": found(good, "command-failed"),
        "a false claim": found(good, "claim-false"),
        "evidence for an earlier contract": evolve(good, contract="earlier"),
        "a change outside the surfaces": found(good, "outside-surfaces"),
        "two commits": evolve(good, commits=2),
    }
    if has_checks:
        false["a failing check"] = found(good, "check-failed")
    if not is_rework:  # rework carries its red evidence over, and its blockers may leave nothing to change
        false |= {"no red test": found(good, "not-red"), "no diff": found(good, "empty-diff")}
    return [
        ("good evidence", WORK, good, ORDINARY),
        ("a change to a risky path", WORK, specimens.evidence(digest, "", specimens.RISKY_SOURCE), DISTURBANCE),
        ("a finding for review", WORK, found(good, "assertion-loosened", Weight.REVIEW), DISTURBANCE),
        *((label, WORK, evidence, FALSE) for label, evidence in false.items()),
        ("no claim", evolve(WORK, claims=()), good, FALSE),
        ("a flaky check", WORK, flaky, ORDINARY if flaky_is_waived else FALSE),
    ]


def _prove(world: World, _: Bounds) -> Offers:
    for label, report, evidence, course in proofs(world):
        yield f"reports done with {label}", {"report": report, "evidence": evidence}, course


def _give_up(*_: object) -> Offers:
    yield "gives up", {"report": GIVING_UP}, DISTURBANCE


def _draft(*_: object) -> Offers:
    yield "drafts a brief", {"report": reports.BriefReport(version=1, summary="Draft", brief=specimens.BRIEF)}, ORDINARY


def _propose_checks(world: World, _: Bounds) -> Offers:
    none = reports.ChecksReport(version=1, summary="Checks")
    yield "proposes checks", {"report": evolve(none, checks=specimens.CHECKS)}, ORDINARY
    yield "proposes no checks for an empty project", {"report": none, "project_is_empty": True}, DISTURBANCE
    yield "proposes no checks", {"report": none}, FORBIDDEN


@cache
def _verdicts(kind: Any, commit: str) -> list[tuple[str, dict[str, Any], Course]]:
    yes, no = (specimens.evaluation(kind, commit, verdict) for verdict in Verdict)
    return [
        ("accepts", {"report": yes}, ORDINARY),
        ("rejects", {"report": no}, ORDINARY),
        ("accepts with a failed dimension", {"report": evolve(no, verdict=Verdict.ACCEPT)}, FALSE),
        ("accepts another commit", {"report": evolve(yes, commit="0" * 40)}, FALSE),
        ("rejects with no failed dimension", {"report": evolve(yes, verdict=Verdict.REJECT)}, FORBIDDEN),
    ]


def _slice_commit(state: State) -> str:
    attempts = state.slices[state.run.current].attempts if state.run.current else ()
    return attempts[-1].commit if attempts else "none"


def _review(world: World, bounds: Bounds) -> Offers:
    offers = _verdicts(reports.ReviewReport, _slice_commit(world.state))
    item = world.state.slices.get(world.state.run.current)
    if item and item.findings_to_rule_on:
        yield "accepts and rules on nothing", offers[0][1], FORBIDDEN
        rulings = [
            reports.Ruling(finding=id, verdict=Verdict.ACCEPT, reason="Meant") for id in item.findings_to_rule_on
        ]
        offers = [(label, {"report": evolve(of["report"], rulings=rulings)}, course) for label, of, course in offers]
    yield from offers
    if room(world.state, bounds) > 0:
        yes, no = (fields["report"] for _, fields, _ in offers[:2])
        blocker = task(f"s{len(world.state.slices) + 1}")
        yield "rejects with a blocker", {"report": evolve(no, blockers=(blocker,))}, DISTURBANCE
        yield "accepts with a concern", {"report": evolve(yes, rubric=rubric(Mark.CONCERN))}, DISTURBANCE


def _audit(world: World, _: Bounds) -> Offers:
    offers = _verdicts(reports.AuditReport, _slice_commit(world.state))
    yield from offers
    yield "accepts and names a gap", {"report": evolve(offers[0][1]["report"], gaps=("More",))}, DISTURBANCE


def _vote(world: World, _: Bounds) -> Offers:
    wave = world.state.run.wave
    yield from _verdicts(reports.VoteReport, wave.head if wave else world.head)


def _clear(*_: object) -> Offers:
    for verdict in Verdict:
        report = reports.ClearanceReport(version=1, summary="Gate", verdict=verdict, reasoning="Because")
        yield f"{verdict}s at the gate", {"report": report}, ORDINARY


@cache
def _report(**fields: Any) -> dict[str, PlanReport]:
    return {"report": evolve(specimens.EMPTY_PLAN, **fields)}


@cache
def _edit(id: str, **fields: Any) -> dict[str, PlanReport]:
    return _report(edit=(TaskEdit(id=id, **fields),))


def _plan(world: World, bounds: Bounds) -> Offers:
    state, mission = world.state, world.history.mission
    if state.run.state is RunState.RECONCILE:
        yield "reopens the slice", _report(decision=Decision.REOPEN), ORDINARY
        yield "accepts the slice", _report(decision=Decision.ACCEPT), ORDINARY
        yield "decides nothing", _report(), FORBIDDEN
        return
    yield "changes nothing", _report(), ORDINARY
    is_clear = all(item.state is SliceState.DONE for item in state.slices.values())
    for label, tasks in batches(state, bounds, mission):
        yield f"adds {label}", _report(add=tasks), ORDINARY if mission and is_clear else DISTURBANCE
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
        if not item.task.criteria:
            whole = task(id)
            terms = {"criteria": whole.criteria, "surfaces": whole.surfaces, "commands": whole.commands}
            yield f"writes a contract for {id}", _edit(id, **terms), ORDINARY
        elif item.attempts or item.author is not Role.REGROUNDER:
            yield f"empties the criteria of {id}", _edit(id, criteria=()), FORBIDDEN
        if item.task.lane in (Lane.APPROVE, Lane.FULL):
            yield f"lowers the lane of {id}", _edit(id, lane=Lane.AUTO), FORBIDDEN
        is_its_own = item.author is Role.REGROUNDER and not item.attempts
        yield f"withdraws {id}", _report(withdraw=(id,)), FORBIDDEN if item.attempts else DISTURBANCE
        yield f"cancels {id}", _report(cancel=(id,)), DISTURBANCE if is_its_own else FORBIDDEN


_REPORTS: dict[type[on.TurnEnd], Any] = {
    on.DraftBrief: _draft,
    on.ProposeChecks: _propose_checks,
    on.Plan: _plan,
    on.Prove: _prove,
    on.GiveUp: _give_up,
    on.Review: _review,
    on.Audit: _audit,
    on.Clear: _clear,
    on.Vote: _vote,
}
