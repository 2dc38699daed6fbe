import random
import subprocess
import sys
from collections import defaultdict

import pytest
from attrs import evolve

from fsm.errors import InputError
from fsm.protocol import events as on
from fsm.protocol.machines import Machines
from fsm.protocol.rows import Row
from fsm.protocol.states import Role, RunState
from fsm.protocol.step import guard
from fsm.protocol.tables import SLICE, WORKFLOW
from fsm.testing.alphabet import Alphabet
from fsm.testing.explore import Bounds, explore, play
from fsm.testing.world import Course, World, canonical

TINY = Bounds(slices=1, reopenings=0, disturbances=0)
TO_THE_PROOF = [
    "person adds s1 in the {lane} lane",
    "person runs the board",
    "controller commits the set-up files",
    "controller surveys the checks",
    "controller selects s1",
    "controller opens the red gate",
    "implementer claims",
]


def without(*codes):
    def strip(rows):
        return [evolve(row, guards=tuple(rule for rule in row.guards if rule.code not in codes)) for row in rows]

    return Machines(workflow=strip(WORKFLOW), slices=strip(SLICE))


def traces(machines, bounds=TINY):
    return {example.problem: list(example.trace) for example in explore(machines, bounds).counterexamples}


def on_a_board(lane, *rest):
    return [step.format(lane=lane) for step in TO_THE_PROOF] + list(rest)


@pytest.mark.parametrize("bounds", [Bounds(disturbances=0), Bounds(slices=1, reopenings=0, disturbances=1)])
def test_the_protocol_holds_within_small_bounds(bounds):
    found = explore(bounds=bounds)
    assert not found.counterexamples, str(found)
    assert "close -> done" not in found.never_taken


@pytest.mark.slow
def test_the_protocol_holds_within_the_full_bounds():
    found = explore()
    assert not found.counterexamples, str(found)


@pytest.mark.slow
def test_the_protocol_holds_with_two_disturbances_and_every_row_is_taken():
    found = explore(bounds=Bounds(slices=1, reopenings=1, disturbances=2))
    assert not found.counterexamples, str(found)
    assert found.never_taken == ("wait", "import_done -> done", "edit")


def test_a_missing_proof_guard_prints_as_the_shortest_trace():
    (example,) = explore(without("claim-false"), TINY).counterexamples
    assert str(example).splitlines() == [
        "A slice is done without a proved commit:",
        "   1. person adds s1 in the auto lane",
        "   2. person runs the board",
        "   3. controller commits the set-up files",
        "   4. controller surveys the checks",
        "   5. controller selects s1",
        "   6. controller opens the red gate",
        "   7. implementer claims",
        "   8. implementer reports done with a false claim",
        "   9. controller commits",
        "  10. controller skips review and audit",
        "  11. controller accepts the slice",
    ]


@pytest.mark.parametrize(
    ("codes", "problem", "telltale"),
    [
        (["was-rejected"], "done after its attempt was rejected", "regrounder accepts the slice"),
        (["own-work"], "without an independent review", "the implementer claims as"),
        (["own-work"], "without a unanimous, current wave", "the implementer claims as judge"),
        (["same-family"], "without an independent review", "a reviewer of the implementer's family claims"),
        (["verdict-contradicts"], "without a unanimous, current wave", "judge accepts with a failed dimension"),
        (["same-judge", "votes-missing"], "without a unanimous, current wave", "judge 1 claims again"),
        (["turn-held"], "Two roles act at once", "claims out of turn"),
        (["stale-key"], "refused: reviewer accepts, with a stale key", "reviewer claims"),
    ],
)
def test_each_missing_guard_breaks_its_property(codes, problem, telltale):
    (trace, *_) = (trace for text, trace in traces(without(*codes)).items() if problem in text)
    assert any(telltale in step for step in trace)


def with_row(row):
    return Machines(workflow=(row, *WORKFLOW))


def test_a_row_that_goes_round_the_gate_is_found():
    row = evolve(next(row for row in WORKFLOW if row.event is on.Accept), sources=RunState.GATE)
    assert traces(with_row(row)) == {
        "A slice is done without the approval that its lane needs": on_a_board(
            "approve",
            "implementer reports done with good evidence",
            "controller commits",
            "reviewer claims",
            "reviewer accepts",
            "auditor claims",
            "auditor accepts",
            "controller accepts the slice",
        )
    }


class Hurry(on.Event):
    name = "hurry"


@pytest.mark.parametrize(
    ("source", "target", "problem"),
    [
        (RunState.DRAFT, RunState.REGROUND, "Work starts before a person confirmed"),
        (RunState.GATE, RunState.DONE, "The run is done with a slice still open"),
        (RunState.STOP_WAVE, RunState.DONE, "The run is done without a unanimous, current wave"),
        (RunState.REGROUND, RunState.DONE, "The run is done although no planning turn saw its brief"),
        (RunState.REGROUND, RunState.IMPLEMENT, "Finding the next step crashes with AssertionError"),
    ],
)
def test_a_row_with_an_event_of_ones_own_is_tried(source, target, problem):
    (trace,) = (trace for text, trace in traces(with_row(Row(source, Hurry, target))).items() if problem in text)
    assert "person: hurry" in trace


def test_a_row_that_votes_again_is_found():
    reopen = next(row for row in WORKFLOW if row.event is on.OpenWave)
    eager = evolve(reopen, when=lambda step, _: bool(step.run.objection))
    assert "Judges vote again with nothing changed" in traces(with_row(eager))


def test_a_slice_row_that_adds_a_second_commit_is_found():
    rows = [evolve(row, effects=double_attempts) if row.event == "review" else row for row in SLICE]
    found = traces(Machines(slices=rows))
    assert found["An attempt has not exactly one commit"][-1] == "reviewer accepts"


def double_attempts(step, event):
    step.update_slice(attempts=step.subject.attempts * 2)


def test_an_effect_that_crashes_is_a_counterexample():
    row = Row(RunState.DRAFT, Hurry, None, (), lambda step, event: step.bench)
    assert traces(with_row(row)) == {
        "`hurry` crashes with AssertionError": ["person proposes a mission", "person: hurry"]
    }


@guard("never", "There is none.")
def never(step, event):
    return "No."


def test_a_guard_that_lets_no_work_through_is_found():
    found = traces(Machines(guards={"prove": [never]}))
    assert found["The open slices cannot be finished from here"] == [
        "person adds s1 in the auto lane",
    ]


def test_a_guard_that_makes_done_unreachable_is_found():
    assert traces(Machines(guards={"close": [never]})) == {
        "Neither `done` nor `idle` can be reached from here without cancelling": ["person proposes a mission"]
    }


def test_a_state_with_no_way_out_is_found():
    @guard("keep-drafts", "There is none.")
    def not_a_draft(step, event):
        return "No." if step.run.state is RunState.DRAFT else None

    found = traces(Machines(guards=dict.fromkeys(("cancel", "confirm", "block"), (not_a_draft,))))
    assert found["No final state can be reached from here"] == ["person proposes a mission"]


def test_a_harmless_guard_passes():
    @guard("no-judge-3", "Use another judge.")
    def no_third_judge(step, event):
        return "Not this one." if step.actor is Role.JUDGE and event.claimant.name == "judge 3" else None

    assert explore(Machines(guards={"claim": [no_third_judge]}), TINY) == explore(bounds=TINY)


def test_states_can_be_told_apart_by_what_an_added_guard_reads():
    finer = explore(bounds=TINY, distinguish=lambda state: min(state.run.spent.turns, 6))
    assert finer.states > explore(bounds=TINY).states


def test_a_search_that_outgrows_its_limit_says_so():
    with pytest.raises(InputError, match="states: there are more than 10"):
        explore(bounds=Bounds(states=10))


def test_the_checker_needs_no_test_library():
    script = "import sys, fsm.testing.explore; sys.exit('hypothesis' in sys.modules or 'pytest' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def incongruent_pairs(key, walks, seed=0):
    """Among random walks with any number of disturbances: worlds with one key whose moves lead to different keys."""
    machines, bounds, chance = Machines(), Bounds(), random.Random(seed)
    alphabet = Alphabet(machines, bounds)
    seen, pairs, different = defaultdict(list), 0, []
    for _ in range(walks):
        world, calm = World(), chance.choice((0.7, 0.9, 0.97))
        for _ in range(80):
            moves = list(alphabet.moves(world))
            assert len({move.label for move in moves}) == len(moves)
            results = [(move, result) for move in moves if (result := play(machines, bounds, world, move))]
            future = {move.label: (move.course, key(result.world), result.problems) for move, result in results}
            for other, its_future in seen[key(world)][:1]:
                pairs += other != world
                if future != its_future:
                    different.append((world, other, set(future.items()) ^ set(its_future.items())))
            seen[key(world)].append((world, future))
            ordinary = [result for move, result in results if move.course is Course.ORDINARY]
            others = [result for move, result in results if move.course is not Course.CANCEL or chance.random() < 0.3]
            world = chance.choice(ordinary if ordinary and chance.random() < calm else others).world
    return pairs, different


def test_worlds_with_one_key_have_the_same_futures():
    pairs, different = incongruent_pairs(canonical, walks=25)
    assert pairs > 200
    assert not different


def test_a_key_that_forgets_too_much_is_noticed():
    def forgetful(world):
        run = evolve(world.state.run, findings=())
        return canonical(world._replace(state=evolve(world.state, run=run)))

    assert incongruent_pairs(forgetful, walks=10)[1]
