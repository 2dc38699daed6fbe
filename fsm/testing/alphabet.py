"""Everything that the checker tries in a world. Here: the controller's steps; beside it, the roles' and a person's."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache, partial

from attrs import evolve

from fsm.errors import Action, Reason
from fsm.protocol import events as on
from fsm.protocol import operations as ops
from fsm.protocol.findings import Weight
from fsm.protocol.guards import landing, proof, start, stop
from fsm.protocol.machines import Machines
from fsm.protocol.observations import Evidence
from fsm.protocol.records import Slice
from fsm.protocol.reports import Dispute, Verdict, WorkReport
from fsm.protocol.schedule import next_to_start, open_slices
from fsm.protocol.stages import Stage
from fsm.protocol.states import RUN_STATES, RUNNING, SLICES_MOVE, Kind, Role
from fsm.protocol.step import Guard
from fsm.protocol.tasks import Command
from fsm.testing import specimens
from fsm.testing.focus import Focus
from fsm.testing.person_moves import person_moves
from fsm.testing.role_moves import course_of, role_moves
from fsm.testing.scenario import Sample, Scenario
from fsm.testing.specimens import CHECK, GRADER, IMPLEMENTER, WORK, commit_after, found, outcome
from fsm.testing.stage_moves import a_path_for, command_runs
from fsm.testing.world import Course, Move, World

ORDINARY, DISTURBANCE, FALLBACK = Course.ORDINARY, Course.DISTURBANCE, Course.FALLBACK
FORBIDDEN, FALSE = Course.FORBIDDEN, Course.FALSE
SHIPPED = {kind for kind in vars(on).values() if isinstance(kind, type)}
FAULT = (Reason("lock-held", "Another git holds a lock.", "Run `fsm run`.", Action.RUN),)
# Before these the controller looks at the branch, and tells the run if it has moved.
NEEDS_THE_HEAD = (on.Survey, on.Select, on.OpenWave, on.VerifyStop, on.Close, on.Rebase, on.Commit)
_PLAIN_STEPS: dict[type[on.Automatic], str] = {
    on.Rescaffold: "asks for checks",
    on.StartWork: "starts work",
    on.Reground: "turns to the plan",
    on.Pass: "passes it on",
    on.Reopen: "reopens it",
    on.Accept: "queues it",
    on.Exhaust: "finds a budget spent",
}


class Alphabet:
    def __init__(self, machines: Machines, scenario: Scenario) -> None:
        self._machines, self._scenario, self._bounds = machines, scenario, scenario.bounds
        self.own_stages = [stage for stage in machines.stages.values() if not stage.is_built_in]
        self._waivable = {guard.code for guard in machines.added if guard.waivable}
        self.focus = Focus(machines) if scenario.bounds.focused else None
        # Events with no row in a state are refused before any guard is asked, so they are not offered there.
        self._for_run, self._for_slice = (
            {
                state: dict.fromkeys(
                    row.event for row in rows if state in row.sources and not isinstance(row.event, str)
                )
                for state in states
            }
            for rows, states in ((machines.workflow, RUN_STATES), (machines.slices, machines.slice_states))
        )

    def moves(self, world: World) -> Iterator[Move]:
        """Every move to try. Labels are unique within a world."""
        is_brief = self._bounds.disturbances < 2 and len(open_slices(world.state.slices)) > 1
        moves = (move for move in self._all_moves(world) if not (is_brief and _is_tried_on_one_slice(move)))
        return filter(partial(self.focus.includes, world), moves) if self.focus else moves

    def _waivers(self, world: World, id: str) -> Iterator[Move]:
        holder = world.state.slices[id] if id else world.state.run
        refusing = {reason.code for reason in (*holder.activity.hold, *holder.activity.refusal)} & self._waivable
        for code in sorted(refusing - {waiver.code for waiver in holder.waivers}):
            waiver = on.Waive(actor=Role.PERSON, slice=id, code=code, reason="Agreed")
            yield Move(f"person waives `{code}`", waiver, DISTURBANCE)

    def _all_moves(self, world: World) -> Iterator[Move]:
        run, slices = world.state.run, world.state.slices
        dues = {due.slice: due for due in self._machines.due(world.state)}
        for id in ("", *sorted(run.in_flight)):
            listed = self._for_slice[slices[id].stage or slices[id].state] if id else self._for_run[run.state]
            due = dues.get(id)
            moves = (
                [*role_moves(world, self._scenario, self._machines.stages, id, due)] if on.TakeTurn in listed else []
            )
            if due and due.event and (world.head == run.target.head or due.event not in NEEDS_THE_HEAD):
                moves += (
                    _slice_steps(world, self._scenario, self._machines.stages, id, due.event)
                    if id
                    else _run_steps(world, due.event)
                )
            moves += person_moves(world, self._scenario, id, listed)
            moves += self._waivers(world, id) if self._waivable else ()
            for kind in listed:
                if kind not in SHIPPED and not issubclass(kind, on.Automatic):
                    moves += [*_bare(kind, Role.PERSON, id), *_bare(kind, Role.CONTROLLER, id)]
            yield from (move._replace(label=f"{id}: {move.label}") for move in moves) if id else moves
        is_unrecorded = any(due.event is on.Land and id in world.history.on_branch for id, due in dues.items())
        if world.head != run.target.head and on.Stale in self._for_run[run.state] and not is_unrecorded:
            yield Move("controller notices that the branch moved", on.Stale(head=world.head))
        if run.state in RUNNING:
            if any(activity.hold for _, activity in world.state.activities()):
                yield Move("controller retries", on.Retry())
            if world.history.turns_left is None:
                nearly_all = run.policy.budgets.turns - run.spent.turns - 1
                yield Move("helpers use all turns but one", on.Charge(turns=nearly_all), DISTURBANCE)
        if run.number:
            yield Move("person commits", None, DISTURBANCE, commit_after(world.head))


def _is_tried_on_one_slice(move: Move) -> bool:
    """Beside a second open slice these would more than double the states."""
    if move.course is not DISTURBANCE:
        return False
    if isinstance(move.event, on.EditPlan):
        return not isinstance(move.event.operations[0], ops.Move)
    if isinstance(move.event, on.Audit):
        return bool(move.event.report.gaps)
    return isinstance(move.event, on.Adopt | on.Propose | on.Rebrief | on.Waive | on.Prove | on.Abandon | on.Expire)


def _bare(kind: type[on.Event], actor: Role, id: str) -> Iterator[Move]:
    if kind in _PLAIN_STEPS:
        yield Move(f"controller {_PLAIN_STEPS[kind]}", kind(slice=id))
        return
    with suppress(TypeError):  # an added event that needs arguments shows as never taken
        yield Move(f"{actor}: {kind.name}", kind(actor=actor, slice=id))


def _refusal(kind: type[on.Automatic], id: str, rule: Guard) -> on.Refuse:
    return on.Refuse(step=kind, slice=id, reasons=(Reason(rule.code, "Seen.", rule.way_out, rule.action),))


def _fault(kind: type[on.Automatic], id: str) -> Move:
    return Move("controller meets a fault", on.Refuse(step=kind, slice=id, reasons=FAULT), FALLBACK)


def _run_steps(world: World, kind: type[on.Automatic]) -> Iterator[Move]:
    run, head, fresh = world.state.run, world.head, commit_after(world.head)
    if kind is on.SetUp:
        yield Move("controller writes down the checks", on.SetUp())
    elif kind is on.Survey:
        yield Move("controller surveys the checks", on.Survey(checks=(outcome(CHECK),)))
        yield Move("checks that cannot run are surveyed", on.Survey(checks=(outcome(CHECK, 127),)), FORBIDDEN)
        yield Move("the checks cannot run", _refusal(kind, "", start.checks_can_run), FALLBACK)
        yield Move("the base is broken", _refusal(kind, "", start.baseline_can_show_breakage), DISTURBANCE)
    elif kind is on.Select and (ready := next_to_start(run, world.state.slices, run.policy.jobs)):
        families = (GRADER.family,)
        select = on.Select(slice=ready.id, head=head, implementer_family=IMPLEMENTER.family, reviewer_families=families)
        yield Move(f"controller selects {ready.id}", select)
        yield Move("a slice is selected on another head", evolve(select, head=fresh), FORBIDDEN)
        yield Move("no reviewer of another family is known", _refusal(kind, "", start.lane_can_be_staffed), DISTURBANCE)
    elif kind is on.OpenWave:
        yield Move("controller opens a stop wave", on.OpenWave(head=head))
        yield Move("a wave opens on another head", on.OpenWave(head=fresh), FORBIDDEN)
    elif kind is on.VerifyStop or kind is on.Close:
        good = evolve(specimens.stop_evidence(head), checks=tuple(outcome(check.run) for check in run.policy.checks))
        event, label = kind(evidence=good), "closes" if kind is on.Close else "verifies the stop"
        yield Move(f"controller {label}", event)
        for flaw, bad in {
            "a failing check": evolve(good, checks=(outcome(CHECK, 1),)),
            "a head that no judge saw": evolve(good, head=fresh),
            "a damaged control plane": evolve(good, problems=("journal",)),
            "accepted work missing": evolve(good, missing=("s1",)),
        }.items():
            yield Move(f"controller {label} with {flaw}", evolve(event, evidence=bad), FORBIDDEN)
        yield Move("a check fails at the end", _refusal(kind, "", stop.checks_pass_on_head), FALLBACK)
    elif kind is on.Rest:
        yield Move("controller finds nothing ready", on.Rest())
    else:
        yield from _bare(kind, Role.CONTROLLER, "")
    yield _fault(kind, "")


@lru_cache(maxsize=256)
def _proofs(
    digest: str, commands: tuple[Command, ...], work: Sample | None, tree: str, flaky_is_waived: bool
) -> list[tuple[str, WorkReport, Evidence, Course]]:
    good = specimens.evidence(digest)
    if work:
        runs = (*good.after, *(command.run for command in commands))
        after = {run: evolve(outcome(run), product=tree) for run in runs}
        good = evolve(good, tree=tree, product=tree, diff=work.diff, after=after)
    false = {
        "a failing command": found(good, "command-failed"),
        "a failing check": found(good, "check-failed"),
        "a false claim": found(good, "claim-false"),
        "evidence for an earlier contract": evolve(good, contract="earlier"),
        "a change outside the surfaces": found(good, "outside-surfaces"),
        "no red test": found(good, "not-red"),
        "no diff": found(good, "empty-diff"),
    }
    return [
        ("good evidence", WORK, good, ORDINARY),
        *((label, WORK, evidence, FALSE) for label, evidence in false.items()),
        ("no claim", evolve(WORK, claims=()), good, FALSE),
        ("a flaky check", WORK, found(good, "flaky"), ORDINARY if flaky_is_waived else FALSE),
    ]


def _slice_steps(
    world: World, scenario: Scenario, stages: Mapping[str, Stage], id: str, kind: type[on.Automatic]
) -> Iterator[Move]:
    item, head = world.state.slices[id], world.head
    fresh = commit_after(f"{head} {id} {len(item.attempts)} {kind.name}")
    detour = course_of(Verdict.REJECT, world.state)
    if kind is on.Begin:
        before = (outcome(command.run, int(item.task.kind is Kind.FIX)) for command in item.task.commands)
        yield Move("controller begins", on.Begin(slice=id, before=tuple(before)))
        yield Move("its basis does not suit it", _refusal(kind, id, proof.basis_suits_the_kind), FALLBACK)
    elif kind is on.Prove and item.assignment:
        yield from _proving(item, scenario.work_of(item), fresh)
        for stage in (stage for stage in stages.values() if stage.paths and not scenario.work_for(id)):
            evidence = specimens.evidence(item.assignment.digest, a_path_for(stage))
            event = on.Prove(slice=id, report=WORK, evidence=evidence, commit=fresh)
            yield Move(f"controller proves it with a change for `{stage.name}`", event, detour)
        failure = _refusal(kind, id, proof.checks_pass)
        yield Move("its proof fails", failure, ORDINARY if item.activity.failures else FALLBACK)
        yield Move("it balloons", _refusal(kind, id, proof.slice_is_small_enough), DISTURBANCE)
    elif kind is on.RunStage:
        yield from command_runs(scenario, stages[item.stage], item, detour)
    elif kind is on.Rebase:
        yield from _rebasing(world, item, scenario.work_of(item), fresh)
    elif kind is on.Commit:
        commit = on.Commit(slice=id, commit=fresh, head=head, product=item.attempts[-1].proof.product)
        yield Move("controller commits", commit)
        yield Move("controller commits another tree", evolve(commit, product="other"), FALSE)
    elif kind is on.Land:
        land, work = on.Land(slice=id, in_branch=True), world.history.work_of(id)
        if id in world.history.on_branch and not (work and work.can_land):
            yield Move("controller records the landing", land)
            return
        yield Move("a landing is recorded that did not happen", evolve(land, in_branch=False), FALSE)
        if work and work.can_land and world.state.run.state in SLICES_MOVE:
            yield Move("controller moves the branch", land, head=item.landing, is_rehearsal=True)
        else:
            yield Move("controller gives up the commit", on.Requeue(slice=id))
    else:
        yield from _bare(kind, Role.CONTROLLER, id)
    yield _fault(kind, id)
    if kind in (on.Begin, on.Prove, on.Rebase, on.Commit):
        yield Move("git loses its work", on.Lose(slice=id), DISTURBANCE)


def _flaky_is_waived(item: Slice) -> bool:
    return any(waiver.code == "flaky" for waiver in item.waivers)


def _proving(item: Slice, work: Sample | None, commit: str) -> Iterator[Move]:
    assert item.assignment and item.assignment.submission
    digest, what = item.assignment.digest, repr(work.name) if work else "it"
    proofs = _proofs(digest, item.contract.commands, work, item.assignment.submission.tree, _flaky_is_waived(item))
    offers = [*proofs, ("a finding for review", WORK, found(proofs[0][2], "tests-lost", Weight.REVIEW), DISTURBANCE)]
    if item.shown_faults:
        unfixed = evolve(proofs[0][2], after=proofs[0][2].after | {specimens.SHOWING: outcome(specimens.SHOWING, 1)})
        disputing = evolve(WORK, disputes=(Dispute(command=specimens.SHOWING, reason="It is wrong"),))
        offers += [("the shown fault", WORK, unfixed, FALSE), ("a dispute", disputing, unfixed, DISTURBANCE)]
    if not work:
        offers += [("a change to a risky path", WORK, specimens.evidence(digest, specimens.RISKY_SOURCE), DISTURBANCE)]
    for label, report, evidence, course in offers:
        event = on.Prove(slice=item.id, report=report, evidence=evidence, commit=commit)
        how = "" if work and course is ORDINARY and not evidence.findings else f" with {label}"
        yield Move(f"controller proves {what}{how}", event, course)


def _rebasing(world: World, item: Slice, work: Sample | None, commit: str) -> Iterator[Move]:
    id, attempt = item.id, item.attempts[-1]
    proofs = _proofs(attempt.digest, item.contract.commands, work, attempt.proof.tree, _flaky_is_waived(item))
    for label, report, evidence, course in proofs:
        evidence = evolve(evidence, findings=attempt.proof.findings + evidence.findings)
        event = on.Rebase(slice=id, head=world.head, report=report, evidence=evidence, commit=commit)
        yield Move(f"controller rebases it with {label}", event, course)
        if not evidence.findings and course is ORDINARY:
            unseen = found(evidence, "tests-lost", Weight.REVIEW)
            yield Move("controller rebases it with a conflict", evolve(event, conflicts=(specimens.SOURCE,)), FALSE)
            yield Move("controller rebases it with a finding that nobody saw", evolve(event, evidence=unseen), FALSE)
    yield Move("it conflicts with the branch", _refusal(on.Rebase, id, landing.work_merges_cleanly))
    yield Move("it fails on the branch's head", _refusal(on.Rebase, id, proof.checks_pass))
