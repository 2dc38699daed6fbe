"""The tables' shape, and that `transitions` is what runs them."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import fsm.protocol
from fsm.errors import InputError
from fsm.protocol import events as on
from fsm.protocol.machines import Machines
from fsm.protocol.reports import AuditReport, Verdict
from fsm.protocol.stages import STAGES, Stage
from fsm.protocol.states import Lane, Role
from fsm.protocol.step import guard
from fsm.testing.specimens import task
from tests.protocol.desk import board, codes, mission, refused

SECURITY = Stage("security", Role.AUDITOR, AuditReport, on.Audit)


@guard("never", "There is none.")
def never(step, event):
    return "No."


def test_a_third_stage_is_only_data():
    desk = mission("security", machines=Machines(stages=(*STAGES, SECURITY)))
    assert (desk["a"].state, desk.due) == ("committed", {"a": "auditor"})
    desk.grade(Verdict.REJECT).until("done")
    assert [one.outcome for one in desk["a"].attempts] == ["rejected", "accepted"]
    assert list(desk["a"].attempts[1].verdicts) == ["review", "audit", "security"]


@pytest.mark.parametrize("name", ["review", "gate", ""])
def test_a_stage_needs_a_name_of_its_own(name):
    with pytest.raises(InputError, match="stages:"):
        Machines(stages=(*STAGES, Stage(name, Role.AUDITOR, AuditReport, on.Audit)))


@pytest.mark.parametrize("stages", [(), STAGES, (SECURITY, *STAGES)])
def test_each_forward_state_has_one_way_in(stages):
    rows = [row for row in Machines(stages=stages).slices if row.trigger != "import_done"]
    way = ["todo", "selected", "in_progress", *(stage.name for stage in stages), "gate", "queued", "done"]
    assert [[row.sources for row in rows if row.target == state] for state in way[1:]] == [[(it,)] for it in way[:-1]]


@pytest.mark.parametrize("start", [mission, board])
@pytest.mark.parametrize("lane", Lane)
def test_a_guard_on_accept_stops_the_work_of_every_lane(start, lane):
    desk = start(on.Accept, task("a", lane), machines=Machines(guards={"accept": [never]})).fail()
    assert (desk["a"].state, codes(desk["a"].activity.hold), desk.due) == ("gate", ["never"], {})
    assert desk.person(on.Park).person(on.Resume).until(on.Accept).fail("a")["a"].state == "gate"


def test_the_protocol_has_no_import_circle():
    root = Path(fsm.protocol.__file__).parent
    files = {".".join(path.relative_to(root.parents[1]).with_suffix("").parts): path for path in root.rglob("*.py")}

    def imported(path):
        for node in ast.walk(ast.parse(path.read_text())):  # also in functions and under TYPE_CHECKING
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level
                yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))

    graph = {module: set(imported(path)) for module, path in files.items()}
    TopologicalSorter(graph).prepare()
    assert "fsm.protocol.tables" in graph["fsm.protocol.machines"]
    ours = {name.split(".")[1] for names in graph.values() for name in names if name.startswith("fsm.")}
    assert ours == {"protocol", "errors"}


def test_the_draft_is_the_model_that_transitions_moves():
    desk, seen = mission(on.Begin, machines=Machines()), []
    desk.machines.slice_machine.after_state_change = lambda trial: seen.append(trial.step.subject.state)
    desk.machines.slice_machine.set_state = lambda state, model: setattr(model, "slice_state", "scope")
    step = desk.machines.decide(desk.state, desk.event())
    assert (seen, step.slices["a"].state, desk["a"].state) == (["scope"], "scope", "selected")


def test_a_transition_added_to_the_machine_is_due_and_is_taken():
    desk = mission("review", machines=Machines())
    desk.machines.slice_machine.add_transition("accept", "review", "gate")
    assert desk.due == {"a": on.Accept}
    assert desk.do()["a"].state == "gate"


def test_a_transition_removed_from_the_machine_is_neither_due_nor_taken():
    desk = mission(on.Begin, machines=Machines())
    desk.machines.slice_machine.events["begin"].transitions.clear()
    assert desk.due == {}
    with refused("wrong-state"):
        desk.fire(on.Begin(slice="a"))


def test_guards_are_the_transitions_conditions():
    desk = mission(on.Land, machines=Machines())
    desk.machines.slice_machine.get_transitions("land")[0].conditions.clear()
    assert desk.do(in_branch=False)["a"].state == "done"


@pytest.mark.parametrize(
    ("machine", "event", "code"),
    [
        ("run_machine", on.Park(actor=Role.PERSON), "wrong-state"),
        ("slice_machine", on.Lose(slice="a"), "wrong-slice-state"),
    ],
)
def test_a_condition_added_to_a_transition_refuses_the_step(machine, event, code):
    desk = mission("review", machines=Machines())
    for transition in getattr(desk.machines, machine).get_transitions(event.name):
        transition.conditions.append(transition.condition_cls(lambda trial: False))
    with refused(code):
        desk.fire(event)


def test_effects_are_the_transitions_callbacks():
    desk = mission(on.Accept, machines=Machines())
    (transition,) = desk.machines.slice_machine.get_transitions("accept")
    transition.add_callback("after", lambda trial: trial.step.comment("me", trial.step.slice_state))
    assert (desk.do().run.queue, desk["a"].comments[-1].text) == (("a",), "queued")
    desk = mission(on.Commit, machines=desk.machines)
    desk.machines.slice_machine.get_transitions("commit")[0].before.clear()
    assert desk.do()["a"].landing == ""


@pytest.mark.parametrize("cleared", [False, True])
def test_entering_and_leaving_are_the_states_callbacks(cleared):
    desk = mission("stop_wave", machines=Machines()).claim()
    if cleared:
        desk.machines.run_machine.get_state("stop_wave").on_exit.clear()
        desk.machines.run_machine.get_state("reground").on_enter.clear()
    desk.commit_elsewhere()
    assert (bool(desk.run.activity.leases), bool(desk.run.wave)) == (cleared, cleared)
