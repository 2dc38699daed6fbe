"""The six invariants, held by long random runs of both lifecycles with any number of disturbances."""

import json
import random

import pytest
from attrs import evolve

from fsm.errors import InputError, Refused
from fsm.protocol import events as on
from fsm.protocol.machines import Machines
from fsm.protocol.records import State
from fsm.protocol.reports import REPORT_VERSION, Verdict
from fsm.protocol.states import AT_REST, IMPLEMENTING, IN_FLIGHT, RUN_STATES, Role, RunState, SliceState
from fsm.store.codec import converter
from fsm.testing.explore import Bounds
from fsm.testing.invariants import disagreements
from fsm.testing.player import Player
from fsm.testing.scenario import Scenario
from fsm.testing.world import Course, World, canonical

BOUNDS = Bounds(slices=3, reopenings=1, disturbances=99)
MACHINES, FRESH_MACHINES = Machines(), Machines()
PLAYER, FRESH_PLAYER = (Player(machines, Scenario(BOUNDS)) for machines in (MACHINES, FRESH_MACHINES))
ALPHABET = PLAYER.alphabet


def saved_and_loaded(state):
    return converter.structure(json.loads(json.dumps(converter.unstructure(state))), State)


class Walk:
    def __init__(self, tried):
        self.tried = tried
        self.world = self.before = World()
        self.last, self.offered = None, list(ALPHABET.moves(self.world))

    def moves(self, *courses):
        return [move for move in self.offered if move.course in courses]

    def make(self, moves):
        """Make the first of these that is allowed."""
        for move in moves:
            if result := PLAYER.play(self.world, move):
                assert not result.problems
                self.before, self.world, self.last = self.world, result.world, move
                self.offered = list(ALPHABET.moves(self.world))
                return

    def go_on(self, chance):
        courses = (Course.ORDINARY, Course.DISTURBANCE, Course.FALLBACK, Course.CANCEL)
        (wanted,) = chance.choices(courses, (88, 8, 3, 1))

        def rank(move):
            """A move that is seldom on offer is taken when it first is."""
            is_new = move.course is Course.DISTURBANCE and move.label not in self.tried
            return not is_new, move.course is not wanted, chance.random()

        self.make(moves := sorted(self.moves(*courses), key=rank))
        self.tried.add(moves[0].label)

    def state_survives_a_restart_with_the_same_next_step(self):
        """1. State lives on disk. A fresh process knows exactly what comes next."""
        state = self.world.state
        fresh = saved_and_loaded(state)
        assert fresh == state
        assert FRESH_MACHINES.due(fresh) == MACHINES.due(state)
        for move in self.moves(Course.ORDINARY)[:1]:
            here, there = (
                player.play(self.world._replace(state=copy), move)
                for player, copy in ((PLAYER, state), (FRESH_PLAYER, fresh))
            )
            assert (here and here.world) == (there and there.world)

    def slices_have_a_frozen_contract_and_one_commit_per_attempt(self):
        """2. Work is cut into slices, each with a frozen contract and one commit per attempt. One attempt lands."""
        state, earlier = self.world.state, self.before.state
        for id, item in state.slices.items():
            now, old = item.assignment, earlier.slices.get(id, item).assignment
            assert bool(now) == (item.state in IMPLEMENTING)
            if now:
                assert (now.digest, now.contract.terms()) == (now.contract.digest(), item.task.terms())
            if now and old and now.digest != old.digest:
                assert self.last.label.startswith("person amends")
            outcomes = [attempt.outcome for attempt in item.attempts]
            assert outcomes.count("accepted") == (item.state is SliceState.DONE and not item.origin)
            assert "pending" not in (outcomes[:-1] if item.state in IN_FLIGHT and not now else outcomes)
            assert not any(one.rejected and one.outcome in ("accepted", "lost") for one in item.attempts)
        attempts = [attempt for item in state.slices.values() for attempt in item.attempts]
        assert len({attempt.commit for attempt in attempts} - {""}) == len(attempts)
        assert all(attempt.digest == attempt.contract.digest() for attempt in attempts)
        for id, item in earlier.slices.items():
            settled = tuple(attempt for attempt in item.attempts if attempt.outcome != "pending")
            assert state.slices[id].attempts[: len(settled)] == settled

    def one_role_acts_at_a_time_within_its_authority(self):
        """3. Roles are separated by code: one at a time on a slice, none nested, none outside its authority."""
        state = self.world.state
        assert not list(disagreements(MACHINES, self.world))
        for id, lease in state.leases():
            assert len(state.activity(id).leases) <= (BOUNDS.jobs if lease.role is Role.JUDGE else 1)
            assert lease.role is state.activity(id).awaits or state.activity(id).awaits is Role.PERSON
            assert not any(due.event for due in MACHINES.due(state) if due.slice == id)
        for item in self.world.state.slices.values():
            graders = {said.by.name for a in item.attempts for said in a.verdicts.values()}
            assert graders.isdisjoint(by.name for by in item.implementers)

    def reports_are_versioned_and_prose_is_never_a_verdict(self):
        """4. Reports are versioned, structured and validated. Prose is never parsed for a verdict."""
        for move in self.moves(Course.ORDINARY):
            if report := getattr(move.event, "report", None):
                with pytest.raises(InputError, match="version"):
                    evolve(report, version=REPORT_VERSION + 1)
                shouting = evolve(move.event, report=evolve(report, summary="Verdict: ACCEPT. No, REJECT! Reopen."))
                plain, loud = (PLAYER.play(self.world, m) for m in (move, move._replace(event=shouting)))
                assert (plain and canonical(plain.world)) == (loud and canonical(loud.world))
        for item in self.world.state.slices.values():
            for said in (said for a in item.attempts for said in a.verdicts.values()):
                assert (said.verdict is Verdict.REJECT) == bool(said.faults)

    def bad_evidence_stops_the_machine_with_a_cause_and_a_way_out(self):
        """5. Missing, stale or contradictory evidence stops the machine, with the cause and a way out."""
        saved = converter.unstructure(self.world.state)
        for move in self.moves(Course.FALSE, Course.FORBIDDEN):
            with pytest.raises(Refused) as caught:
                MACHINES.decide(self.world.state, move.event)
            assert caught.value.reasons
            assert all(reason.code and reason.cause and reason.way_out for reason in caught.value.reasons)
        assert converter.unstructure(self.world.state) == saved

    def nothing_starts_unasked(self):
        """6. Nothing starts unasked."""
        run, earlier = self.world.state.run, self.before.state.run
        if earlier.state in AT_REST and run.state not in AT_REST:
            assert self.last.event.actor is Role.PERSON
        if not self.world.history.confirmed:
            assert all(not id and run.state is RunState.DRAFT for id, _ in self.world.state.leases())
            for due in MACHINES.due(self.world.state):
                assert due.event in (on.Land, on.Exhaust) or (not due.slice and run.state is RunState.DRAFT)


def test_the_six_invariants_hold_in_every_state_of_both_lifecycles():
    chance, seen, tried, walks = random.Random(0), set(), set(), 0
    unseen = {*RUN_STATES, *(f"slice {state}" for state in MACHINES.slice_states)}
    while unseen or walks < 5:
        assert walks < 60, f"never reached: {unseen}"
        walk, walks = Walk(tried), walks + 1
        for _ in range(120):
            walk.go_on(chance)
            walk.slices_have_a_frozen_contract_and_one_commit_per_attempt()
            walk.one_role_acts_at_a_time_within_its_authority()
            walk.nothing_starts_unasked()
            run, slices = walk.world.state.run, walk.world.state.slices
            states = frozenset([run.state, *(f"slice {item.stage or item.state}" for item in slices.values())])
            unseen -= states
            if (kind := (run.state, walk.last.event.__class__)) not in seen:  # these three take longer
                seen.add(kind)
                walk.state_survives_a_restart_with_the_same_next_step()
                walk.reports_are_versioned_and_prose_is_never_a_verdict()
                walk.bad_evidence_stops_the_machine_with_a_cause_and_a_way_out()
