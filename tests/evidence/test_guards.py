"""Evidence that the controller never gathers, but that another tool could hand in."""

from attrs import evolve

from fsm.protocol import events
from fsm.testing.specimens import task
from tests.protocol.desk import mission, refused


def test_a_preserve_slice_is_not_green_for_want_of_evidence():
    desk = mission(events.Begin, evolve(task("a"), kind="preserve"))
    with refused("red-gate"):
        desk.do(before=())


def test_evidence_for_an_earlier_contract_is_stale():
    desk = mission(events.Prove, task("a"))
    with refused("evidence-stale"):
        desk.prove(contract="an earlier digest")
