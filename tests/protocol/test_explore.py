import random
import subprocess
import sys
from collections import defaultdict
from functools import cache

import pytest
from attrs import evolve

from fsm.errors import InputError
from fsm.protocol import events as on
from fsm.protocol import schedule
from fsm.protocol.machines import Machines
from fsm.protocol.policy import Policy, StageSettings
from fsm.protocol.records import Planning
from fsm.protocol.rows import Row
from fsm.protocol.stages import STAGES, stages_of
from fsm.protocol.states import Lane, Role, RunState
from fsm.protocol.step import guard
from fsm.protocol.tables import SLICE, WORKFLOW
from fsm.testing.explore import Bounds, explore
from fsm.testing.invariants import disagreements
from fsm.testing.player import Player
from fsm.testing.scenario import Scenario
from fsm.testing.world import Course, World, canonical

TINY = Bounds(slices=1, judges=1, disturbances=0)
PAIR = Bounds(judges=1, disturbances=0)


def without(*codes):
    def strip(rows):
        return [evolve(row, guards=tuple(rule for rule in row.guards if rule.code not in codes)) for row in rows]

    return Machines(workflow=strip(WORKFLOW), slices=strip(SLICE))


def changed(event, **changes):
    return Machines(slices=[evolve(row, **changes) if row.event is event else row for row in SLICE])


def with_row(row):
    return Machines(workflow=(row, *WORKFLOW))


def traces(machines, bounds=TINY):
    return {example.problem: list(example.trace) for example in explore(machines, bounds).counterexamples}


def replay(machines, *labels, bounds=PAIR):
    """Makes these moves, and between them the first ordinary one, until one of them shows a problem.

    The search makes the same checks. This is quicker for a fault that lies deep.
    """
    world, labels, player = World(), list(labels), Player(machines, Scenario(bounds))
    for _ in range(100):
        moves = list(player.alphabet.moves(world))
        wanted = [move for move in moves if labels and move.label == labels[0]]
        for move in wanted + [move for move in moves if move.course is Course.ORDINARY]:
            if result := player.play(world, move):
                break
        else:
            break
        world, labels = result.world, labels[move in wanted :]
        if problems := [*(problem.text for problem in result.problems), *disagreements(machines, world)]:
            return problems
    assert not labels
    return []


@cache
def shipped(bounds):
    return explore(bounds=bounds)


@pytest.mark.parametrize("bounds", [TINY, Bounds(disturbances=0)])
def test_the_protocol_holds_on_the_ordinary_course(bounds):
    found = shipped(bounds)
    assert not found.counterexamples, str(found)
    assert "close -> done" not in found.never_taken
    assert ("rebase" in found.never_taken) == (bounds.slices == 1)


@pytest.mark.slow
def test_the_protocol_holds_with_a_disturbance_and_every_row_is_taken():
    found = explore()
    assert not found.counterexamples, str(found)
    assert found.never_taken == ()


def test_a_missing_proof_guard_prints_as_the_shortest_trace():
    (example,) = explore(without("claim-false"), TINY).counterexamples
    assert str(example).splitlines() == [
        "Work lands without a proof:",
        "   1. person adds s1 in the auto lane",
        "   2. person runs the board",
        "   3. controller writes down the checks",
        "   4. controller surveys the checks",
        "   5. controller starts work",
        "   6. controller selects s1",
        "   7. s1: controller begins",
        "   8. s1: implementer claims",
        "   9. s1: implementer hands in",
        "  10. s1: controller proves it with a false claim",
        "  11. s1: controller passes it on",
        "  12. s1: controller passes it on",
        "  13. s1: controller queues it",
        "  14. s1: controller commits",
        "  15. s1: controller moves the branch",
    ]


MISSION, BOTH = "person proposes a mission", "regrounder adds 2 independent slices"
FULL = "regrounder adds s1 in the full lane"
MOVED = (BOTH, "s1: controller begins", "person commits")
SHOWN = "s1: reviewer shows a fault"
CHEATS = [
    (["own-work"], "an independent verdict", [BOTH, "s1: the implementer claims as auditor"]),
    (["own-work"], "unanimous, current wave", [BOTH, "the implementer claims as judge"]),
    (["same-family"], "an independent verdict", [FULL, "s1: a reviewer of the implementer's family claims"]),
    (["verdict-contradicts"], "unanimous, current wave", ["judge 1 accepts with a fault"]),
    (["same-judge", "votes-missing"], "unanimous, current wave", ["judge 1 claims again"]),
    (["stale-key"], "crashes", [BOTH, "s1: a used key ends a turn"]),
    (["wrote-outside-role"], "must be refused", ["regrounder changes nothing, and writes where it may not"]),
    (["fault-not-shown"], "must be refused", [FULL, "s1: reviewer rejects for a fault that the base has too"]),
    (["fault-remains"], "without a proof", [FULL, SHOWN, "s1: controller proves it with the shown fault"]),
    (["merge-conflict"], "without a proof", [*MOVED, "s1: controller rebases it with a conflict"]),
    (["check-failed"], "without a proof", [*MOVED, "s1: controller rebases it with a failing check"]),
    (["tree-differs"], "not proved on its head", [BOTH, "s1: controller commits another tree"]),
    (["not-landed"], "without a commit on the branch", [BOTH, "s1: a landing is recorded that did not happen"]),
]


@pytest.mark.parametrize(("codes", "problem", "labels"), CHEATS)
def test_each_missing_guard_breaks_its_property(codes, problem, labels):
    (found,) = replay(without(*codes), MISSION, *labels, bounds=Bounds())
    assert problem in found


def always(step, event):
    return True


def leave_it(step, event):
    pass


def double_attempts(step, event):
    step.update_slice(attempts=step.subject.attempts * 2)


def jump_the_queue(step, event):
    step.update(queue=(step.subject_id,) * 2)


def forget_the_landing(step, event):
    step.update_slice(landing="")
    step.update_target(head=step.before.slices[step.subject_id].landing)


def careless_of_stages():
    rows = [evolve(row, guards=()) if row.event is on.Accept else row for row in SLICE]
    return Machines(slices=[evolve(row, when=always) if row.event is on.Pass else row for row in rows])


def careless_of_rejection():
    loose = {on.Pass: lambda step, _: step.subject.stage in step.attempt.verdicts, on.Accept: always}
    rows = [row for row in SLICE if row.event is not on.Reopen]
    return Machines(
        slices=[evolve(row, when=loose[row.event], guards=()) if row.event in loose else row for row in rows]
    )


def never_rebasing():
    rows = [row for row in SLICE if row.event is not on.Rebase]
    return Machines(slices=[evolve(row, when=always, guards=()) if row.event is on.Commit else row for row in rows])


@pytest.mark.parametrize(
    ("machines", "labels", "problem"),
    [
        (lambda: changed(on.Accept, when=always, guards=()), [], "without the approval that its lane needs"),
        (careless_of_stages, [], "without an independent verdict in every stage"),
        (careless_of_rejection, ["s1: reviewer rejects"], "after it was rejected"),
        (never_rebasing, ["s1: controller begins", "person commits"], "not proved on its head"),
        (lambda: changed(on.Land, target=None, effects=forget_the_landing), [], "lands twice"),
        (lambda: changed(on.Pass, effects=double_attempts), [], "exactly one attempt"),
        (lambda: changed(on.Accept, effects=jump_the_queue), [], "`queue` does not hold"),
        (lambda: changed(on.Prove, effects=leave_it), [], "crashes"),
    ],
)
def test_each_broken_row_breaks_its_property(machines, labels, problem):
    (found,) = replay(machines(), MISSION, BOTH, *labels)
    assert problem in found


def test_the_same_moves_show_no_problem_in_the_shipped_tables():
    assert replay(Machines(), MISSION, BOTH, "s1: reviewer rejects", "person commits", "controller closes") == []


def test_turns_that_are_not_counted_are_found():
    def free_of_charge(step, event):
        step.spend(turns=-1)

    rows = [evolve(row, effects=(*row.effects, free_of_charge)) if row.event is on.TakeTurn else row for row in SLICE]
    found = replay(Machines(slices=rows), MISSION, BOTH, "helpers use all turns but one")
    assert found == ["More workers are started than the budget allows"]


def test_a_second_turn_on_one_slice_is_found():
    class Crowded(Machines):
        _seats = staticmethod(lambda step: 2 if step.subject_id else 1)

    assert replay(Crowded(), MISSION, BOTH, "s1: implementer claims") == ["Two roles act at once"]


@pytest.mark.parametrize("field", ["awaits", "in_flight"])
def test_a_stored_summary_that_is_out_of_date_is_found(field):
    class Forgetful(Machines):
        def decide(self, state, event, *now, **more):
            step = super().decide(state, event, *now, **more)
            if isinstance(event, on.Prove):
                step.update(in_flight=()) if field == "in_flight" else step.update_activity(awaits=Role.AUDITOR)
            return step

    assert f"`{field}` is out of date" in replay(Forgetful(), MISSION, BOTH)


DO = "person asks for one change"


def test_a_one_off_that_starts_another_slice_is_found(monkeypatch):
    labels = (DO, "regrounder drafts s1", "person adds s2 in the auto lane", "controller selects s2")
    monkeypatch.setattr(schedule, "_in_reach", lambda run, slices: slices.values())
    assert replay(Machines(), *labels) == ["A run for one request starts a slice that is not its own"]


OWN = Machines(
    stages=stages_of(
        Policy(
            stages=(
                StageSettings(name="lint", after="prove", run="lint"),
                StageSettings(name="security", after="review", paths=("src/auth/**/*.py",), prompt="Look."),
                StageSettings(name="legal", lanes=(Lane.APPROVE,), person=True),
            )
        )
    )
)
ALONE = "regrounder adds s1 in the auto lane"
AUTH = "s1: controller proves it with a change for `security`"


@pytest.mark.parametrize(
    ("code", "labels"),
    [
        ("stage-stale", ["s1: the command of `lint` passes on another tree"]),
        ("verdict-contradicts", [AUTH, "s1: reviewer accepts with a fault in `security`"]),
        ("wrong-commit", [AUTH, "s1: reviewer accepts another commit in `security`"]),
    ],
)
def test_each_missing_guard_of_a_stage_breaks_its_property(code, labels):
    rows = [evolve(row, guards=tuple(rule for rule in row.guards if rule.code != code)) for row in OWN.slices]
    found = replay(Machines(stages=tuple(OWN.stages.values()), slices=rows), MISSION, ALONE, *labels)
    assert found == ["Work lands without an independent verdict in every stage"]


@pytest.mark.slow
def test_command_model_and_person_stages_hold_and_each_of_their_rows_is_taken():
    found = explore(OWN, TINY)
    assert not found.counterexamples, str(found)
    assert not {"run_stage", "assess", "decide", "pass -> legal"} & set(found.never_taken)


def test_a_step_that_is_never_due_is_found():
    stuck = changed(on.Commit, when=lambda step, event: False)
    assert replay(stuck, MISSION, FULL) == ["Nothing can happen, and no person is asked"]


def test_a_gate_that_keeps_other_slices_from_going_on_is_found():
    class OneGateStopsAll(Machines):
        def next_for(self, step):
            waiting = any(item.state == "gate" and item.attempts[-1].needs_gate for item in step.in_flight)
            return None if waiting and step.subject_id and step.slice_state == "selected" else super().next_for(step)

        def note_who_is_awaited(self, step, ids):
            super().note_who_is_awaited(step, ids)
            if step.run.state is RunState.WORKING:  # it owns up to the wait, so no other property is broken
                with step.about(""):
                    step.update_activity(awaits=Role.PERSON)

    found = traces(OneGateStopsAll(stages=()), PAIR)
    assert list(found) == ["A slice that waits for a person keeps an independent one from finishing"]


class Hurry(on.Event):
    name = "hurry"


def test_a_row_with_an_event_of_ones_own_is_tried():
    rows = [Row(source, Hurry, RunState.DONE) for source in (RunState.REGROUND, RunState.WORKING, RunState.STOP_WAVE)]
    rows += [
        Row(RunState.DRAFT, Hurry, RunState.REGROUND),
        Row(RunState.IDLE, Hurry, None, (), lambda step, _: step.wave),
    ]
    found = traces(Machines(workflow=(*rows, *WORKFLOW), slices=(Row("gate", Hurry, "done"), *SLICE)))
    assert found["`hurry` crashes with AssertionError"] == ["person: hurry"]
    for problem in (
        "Work starts before a person confirmed",
        "The run is done with a slice still open",
        "The run is done without a unanimous, current wave of distinct, independent judges",
        "The run is done although no planning turn saw its brief",
        "A slice is done without a commit on the branch",
    ):
        assert any("person: hurry" in step for step in found[problem])


def test_a_row_that_votes_again_is_found():
    reopen = next(row for row in WORKFLOW if row.event is on.OpenWave)
    eager = evolve(reopen, when=lambda step, _: bool(step.run.planning.objection))
    assert replay(with_row(eager), MISSION, "judge 1 rejects") == ["Judges vote again with nothing changed"]


def test_cancelling_the_slice_that_answers_a_no_is_a_change():
    labels = (MISSION, "judge 1 rejects", FULL, "s1: reviewer claims", "person cancels s1", "controller closes")
    assert replay(Machines(), *labels, bounds=TINY) == []


@guard("never", "There is none.")
def never(step, event):
    return "No."


def test_a_guard_on_accept_stops_every_path_to_done():
    found = explore(Machines(guards={"accept": [never]}), TINY)
    traces = {example.problem: example.trace for example in found.counterexamples}
    assert traces["The open slices cannot be finished from here"] == ("person adds s1 in the auto lane",)
    assert "land -> done" in found.never_taken


def test_a_guard_that_makes_done_unreachable_is_found():
    assert traces(Machines(guards={"close": [never]})) == {
        "Neither `done` nor `idle` can be reached from here without cancelling": ["person proposes a mission"]
    }


def test_a_state_with_no_way_out_is_found():
    @guard("keep-drafts", "There is none.")
    def not_a_draft(step, event):
        return "No." if step.run.state is RunState.DRAFT else None

    found = traces(Machines(guards=dict.fromkeys(("cancel", "confirm"), (not_a_draft,))))
    assert found["No final state can be reached from here"] == ["person proposes a mission"]


def test_a_harmless_guard_closes_no_row_and_is_reported():
    @guard("no-judge-3", "Use another judge.")
    def no_third_judge(step, event):
        return "Not this one." if step.actor is Role.JUDGE and event.claimant.name == "judge 3" else None

    found = explore(Machines(guards={"claim": [no_third_judge]}), TINY)
    assert found.never_taken == shipped(TINY).never_taken
    (example,) = found.counterexamples
    assert "`no-judge-3`" in example.problem and "refuses nothing" in example.problem


def test_a_third_stage_is_explored():
    found = explore(Machines(stages=(*STAGES, evolve(STAGES[1], name="security"))), TINY)
    assert (found.counterexamples, found.states > shipped(TINY).states) == ((), True)


def test_states_can_be_told_apart_by_what_an_added_guard_reads():
    finer = explore(bounds=TINY, distinguish=lambda state: min(state.run.spent.turns, 3))
    assert finer.states > shipped(TINY).states


def test_a_search_that_outgrows_its_limit_says_so():
    with pytest.raises(InputError, match="states: there are more than 10"):
        explore(bounds=Bounds(states=10))


def test_the_checker_needs_no_test_library():
    script = "import sys, fsm.testing.explore; sys.exit('hypothesis' in sys.modules or 'pytest' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def incongruent_pairs(key, walks, seed=0):
    """Among random walks with any number of disturbances: worlds with one key whose moves lead to different keys."""
    machines, bounds, chance = Machines(), Bounds(slices=3, disturbances=99), random.Random(seed)
    player = Player(machines, Scenario(bounds))
    seen, pairs, different = defaultdict(list), 0, []
    for _ in range(walks):
        world, calm = World(), chance.choice((0.7, 0.9, 0.97))
        trace = []
        for _ in range(80):
            moves = list(player.alphabet.moves(world))
            assert len({move.label for move in moves}) == len(moves)
            results = [(move, result) for move in moves if (result := player.play(world, move))]
            assert not [*disagreements(machines, world), *(text for _, it in results for text in it.problems)], trace
            future = {move.label: (move.course, key(result.world), result.problems) for move, result in results}
            for other, its_future in seen[key(world)][:1]:
                pairs += other != world
                if future != its_future:
                    different.append((world, other, set(future.items()) ^ set(its_future.items())))
            seen[key(world)].append((world, future))
            ordinary = [pair for pair in results if pair[0].course is Course.ORDINARY]
            others = [pair for pair in results if pair[0].course is not Course.CANCEL or chance.random() < 0.3]
            move, result = chance.choice(ordinary if ordinary and chance.random() < calm else others)
            world, trace = result.world, [*trace, move.label]
    return pairs, different


@pytest.mark.slow
def test_worlds_with_one_key_have_the_same_futures():
    pairs, different = incongruent_pairs(canonical, walks=12)
    assert pairs > 50
    assert not different


@pytest.mark.slow
def test_a_key_that_forgets_too_much_is_noticed():
    def forgetful(world):
        run = evolve(world.state.run, planning=Planning())
        return canonical(world._replace(state=evolve(world.state, run=run)))

    assert incongruent_pairs(forgetful, walks=6)[1]
