"""A guard on an event cannot be got around by any row of that event."""

import random
from itertools import chain

import pytest

import fsm
from fsm.protocol import events as on
from fsm.protocol.policy import Lanes, Policy, StageSettings
from fsm.protocol.reports import ClearanceReport, StageReport
from fsm.protocol.stages import stages_of
from fsm.testing.explore import Bounds
from fsm.testing.player import Player
from fsm.testing.scenario import Scenario
from fsm.testing.specimens import outcome
from fsm.testing.world import Course, World
from tests.protocol.desk import Desk, board
from tests.protocol.test_one_off import ask, contract

KINDS = {"scan": {"run": "true"}, "security": {"prompt": "Look."}, "legal": {"person": True}}
STAGES = stages_of(Policy(stages=[StageSettings(name=name, **kind) for name, kind in KINDS.items()]))
PLAIN = fsm.Machines(stages=STAGES)
ROWS = {id(row): (name, row) for name, rows in (("run", PLAIN.workflow), ("slice", PLAIN.slices)) for row in rows}
EVENTS = {(machine, row.trigger) for machine, row in ROWS.values()}
WEIGHTS = {Course.ORDINARY: 200, Course.DISTURBANCE: 1, Course.FALLBACK: 1, Course.CANCEL: 0.2}


@fsm.guard("never", "There is none.")
def never(step, event):
    return "No."


def walked():
    """The steps of seeded random walks. A kind of move that has not been made yet goes first."""
    chance, made = random.Random(0), set()
    for walk in range(200):
        player, world = Player(PLAIN, Scenario(Bounds(slices=3, reopenings=walk % 2, disturbances=99))), World()
        for _ in range(100):
            moves = [move for move in player.alphabet.moves(world) if move.course in WEIGHTS]
            place = world.state.run.state
            moves.sort(key=lambda move: ((place, move.label) in made, chance.expovariate(WEIGHTS[move.course])))
            for move in moves:
                made.add((place, move.label))
                if result := player.play(world, move):
                    yield from [result.step] if result.step else ()
                    world = result.world
                    break


def scripted():
    """What the walks do not try."""
    steps = []

    class Recording(fsm.Machines):
        def decide(self, *arguments, **options):
            steps.append(PLAIN.decide(*arguments, **options))
            return steps[-1]

    contract(ask(Desk(Recording(stages=STAGES))).settle())
    desk = board(on.Begin, machines=Recording(stages=STAGES), lanes=Lanes(unattended=(fsm.Lane.APPROVE,)))
    desk.until(on.RunStage).do(outcome=outcome("true")).until("security")
    desk.submit(
        on.Assess,
        report=StageReport(version=1, summary="Seen.", commit=desk["a"].attempts[-1].commit, verdict="accept"),
    )
    desk.settle().decide().settle()
    desk.submit(on.Clear, report=ClearanceReport(version=1, summary="Seen.", verdict="accept", reasoning="Small."))
    desk.until(on.Land).fire(on.Requeue(slice="a"))
    board(on.Prove, machines=Recording(stages=STAGES)).adopt(checks=()).do("").do("").do("")
    return steps


def test_every_row_of_an_event_has_its_guards():
    for machine, trigger in EVENTS:
        machines = fsm.Machines({f"{machine}.{trigger}": [never]}, stages=STAGES)
        rows = machines.workflow if machine == "run" else machines.slices
        assert all(never in row.guards for row in rows if row.trigger == trigger)


def test_a_refusing_guard_fires_on_every_event_of_both_machines():
    witnesses, unseen = {}, set(EVENTS)
    for step in chain(scripted(), walked()):
        witnesses |= {id(row): step for row in step.rows}
        unseen -= {(ROWS[id(row)][0], row.trigger) for row in step.rows}
        if not unseen:
            break
    assert not unseen
    for key, step in witnesses.items():
        machine, row = ROWS[key]
        is_the_runs_name = (machine, row.trigger) == ("slice", "cancel")
        for name in (f"{machine}.{row.trigger}", *[row.trigger] * (not is_the_runs_name)):
            with pytest.raises(fsm.Refused) as caught:
                fsm.Machines({name: [never]}, stages=STAGES).decide(step.before, step.event)
            assert "never" in caught.value.codes, name
