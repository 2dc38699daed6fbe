"""Everything that the checker tries in a world. Here: the controller's steps; beside it, the roles' and a person's."""

from collections.abc import Iterator
from contextlib import suppress

from attrs import evolve

from fsm.protocol import events as on
from fsm.protocol.machines import Machines
from fsm.protocol.observations import Tree
from fsm.protocol.schedule import next_ready
from fsm.protocol.states import UNDER_REVIEW, WORKING, Role, RunState
from fsm.testing import specimens
from fsm.testing.person_moves import person_moves
from fsm.testing.role_moves import proofs, role_moves
from fsm.testing.specimens import CHECK, GRADER, IMPLEMENTER, PRODUCT, REASONS, commit_after, outcome
from fsm.testing.world import Bounds, Course, Move, World

SHIPPED = {kind for kind in vars(on).values() if isinstance(kind, type)}
_PLAIN_CHORES: dict[type[on.Chore], str] = {
    on.Tidy: "puts unfinished edits aside",
    on.Outdate: "drops what a change outdated",
    on.Recall: "recalls what the slice is owed",
    on.Rescaffold: "asks for checks",
    on.Skip: "skips review and audit",
    on.Accept: "accepts the slice",
    on.Exhaust: "finds a budget spent",
}


class Alphabet:
    def __init__(self, machines: Machines, bounds: Bounds) -> None:
        self._machines = machines
        self._bounds = bounds
        # Events with no row in a state are refused before any guard is asked, so they are not offered there.
        self._listed = {
            state: dict.fromkeys(
                row.event for row in machines.workflow if state in row.sources and not isinstance(row.event, str)
            )
            for state in RunState
        }

    def moves(self, world: World) -> Iterator[Move]:
        """Every move to try. Labels are unique within a world."""
        run = world.state.run
        listed = self._listed[run.state]
        chore = self._machines.chore_due(world.state)
        committing = run.bench is not None and run.bench.intent is not None
        if world.head != run.head and on.Stale in listed and not (run.claim or committing):
            yield Move("controller notices that HEAD moved", on.Stale(head=world.head, commit_lost=world.commit_lost))
        else:
            if chore:
                yield from _chore_moves(world, chore)
            yield from role_moves(world, self._bounds, listed, chore is not None)
        if run.state in WORKING and not run.claim:
            yield Move("controller meets a fault", on.Block(reasons=REASONS), Course.FALLBACK)
        yield from person_moves(world, self._bounds, listed)
        if run.number and not committing:
            yield from _commits_by_a_person(world)
        for kind in listed:
            if kind not in SHIPPED and not issubclass(kind, on.Chore):
                for actor in (Role.PERSON, Role.CONTROLLER):
                    yield from _bare(kind, actor)


def _bare(kind: type[on.Event], actor: Role) -> Iterator[Move]:
    with suppress(TypeError):  # an added event that needs arguments shows as never taken
        yield Move(f"{actor}: {kind.name}", kind(actor=actor))


def _commits_by_a_person(world: World) -> Iterator[Move]:
    run, head = world.state.run, commit_after(world.head)
    yield Move("person commits", None, Course.DISTURBANCE, head)
    if run.current and not run.claim and world.state.slices[run.current].state in UNDER_REVIEW:
        yield Move("person drops the slice's commit from history", None, Course.DISTURBANCE, head, loses_commit=True)


def _chore_moves(world: World, chore: type[on.Chore]) -> Iterator[Move]:
    run, head = world.state.run, world.head
    seen, dirty, fresh = Tree(head=head), Tree(head=head, dirty=(specimens.SOURCE,)), commit_after(head)
    if chore is on.SetUp:
        yield Move("controller commits the set-up files", on.SetUp(head=fresh), head=fresh)
    elif chore is on.Survey:
        yield Move("controller surveys the checks", on.Survey(checks=(outcome(CHECK),)))
        yield Move("checks that cannot run are surveyed", on.Survey(checks=(outcome(CHECK, 127),)), Course.FORBIDDEN)
        yield Move("controller finds the checks broken", on.ChecksBroken(reasons=REASONS), Course.FALLBACK)
    elif chore is on.Select and (ready := next_ready(run, world.state.slices)):
        families = (GRADER.family,)
        select = on.Select(slice=ready.id, seen=seen, implementer_family=IMPLEMENTER.family, reviewer_families=families)
        yield Move(f"controller selects {ready.id}", select)
        yield Move("a slice is selected in a dirty tree", evolve(select, seen=dirty), Course.FORBIDDEN)
        yield Move("a slice is selected on another HEAD", evolve(select, seen=Tree(head=fresh)), Course.FORBIDDEN)
    elif chore is on.Begin:
        yield Move("controller opens the red gate", on.Begin())
        yield Move("controller sends the slice back", on.SendBack(reasons=REASONS), Course.FALLBACK)
    elif chore is on.Commit and run.bench:
        commit = on.Commit(commit=fresh, parents=(run.bench.contract.basis,), product=PRODUCT)
        yield Move("controller commits", commit, head=fresh)
        yield Move("controller commits another tree", evolve(commit, product="other"), Course.FALSE, fresh)
        yield Move("the commit fails", on.CommitFailed(reasons=REASONS), Course.FALLBACK)
        for label, report, evidence, course in proofs(world)[:3]:
            course = Course.DISTURBANCE if course is Course.ORDINARY else course
            yield Move(f"a hook changes files, leaving {label}", on.Reprove(report=report, evidence=evidence), course)
    elif chore is on.OpenWave:
        yield Move("controller opens a stop wave", on.OpenWave(seen=seen))
        yield Move("a wave opens in a dirty tree", on.OpenWave(seen=dirty), Course.FORBIDDEN)
    elif chore is on.VerifyStop or chore is on.Close:
        good = specimens.stop_evidence(head)
        event = on.Close(evidence=good, receipt=fresh) if chore is on.Close else on.VerifyStop(evidence=good)
        label, moved = ("closes", fresh) if chore is on.Close else ("verifies the stop", "")
        yield Move(f"controller {label}", event, head=moved)
        for flaw, bad in {
            "a dirty tree": evolve(good, seen=dirty),
            "a failing check": evolve(good, checks=(outcome(CHECK, 1),)),
            "a HEAD that no judge saw": evolve(good, seen=Tree(head=fresh)),
            "a damaged control plane": evolve(good, problems=("journal",)),
            "accepted work missing": evolve(good, missing=("s1",)),
        }.items():
            yield Move(f"controller {label} with {flaw}", evolve(event, evidence=bad), Course.FORBIDDEN)
        yield Move("the stop verifier refuses", on.StopRefused(reasons=REASONS), Course.FALLBACK)
    elif chore is on.Rest:
        yield Move("controller finds nothing ready", on.Rest(head=head))
    elif chore in _PLAIN_CHORES:
        yield Move(f"controller {_PLAIN_CHORES[chore]}", chore())
    else:
        yield from _bare(chore, Role.CONTROLLER)
