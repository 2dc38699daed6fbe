import random

import pytest
from attrs import evolve

from fsm.protocol import events as on
from fsm.protocol.paths import matches, may_overlap
from fsm.protocol.step import Due
from fsm.testing.specimens import task
from tests.protocol.desk import board, mission, refused, side_by_side


@pytest.mark.parametrize(("jobs", "started"), [(1, "a"), (2, "ab"), (8, "abc")])
def test_as_many_slices_start_as_there_are_jobs(jobs, started):
    desk = mission("implement", *map(task, "abc"), jobs=jobs)
    assert desk.due == dict.fromkeys(started, "implementer")
    assert desk.until("done").run.spent.turns == 12


def test_the_callers_jobs_take_the_place_of_the_policys():
    desk = mission("implement", task("a"), task("b"))
    select = on.Select(slice="b", head=desk.head)
    with refused("wrong-state"):
        desk.fire(select)
    assert desk.machines.due(desk.state, 2)[0] == Due("", "controller", on.Select)
    assert desk.machines.decide(desk.state, select, jobs=2).run.in_flight == ("a", "b")


@pytest.mark.parametrize(
    ("mine", "theirs", "started"),
    [
        ({}, {"needs": ("a",)}, "ac"),
        ({}, {"surfaces": ("src/a/deep.py",)}, "ac"),
        ({}, {"surfaces": ("**/*.md",)}, "ac"),
        ({"test_paths": ("tests/test_x.py",)}, {"test_paths": ("tests/test_x.py",)}, "ac"),
        ({"test_paths": ("tests",)}, {"test_paths": ("tests",)}, "ab"),
        ({}, {"surfaces": ("src/ab",)}, "ab"),
    ],
)
def test_a_slice_that_needs_or_overlaps_one_in_flight_is_passed_over(mine, theirs, started):
    desk = mission("implement", evolve(task("a"), **mine), evolve(task("b"), **theirs), task("c"), jobs=2)
    assert desk.run.in_flight == tuple(started)
    assert sorted(desk.until("done").run.landed) == ["a", "b", "c"]


def test_a_gate_stops_only_its_slice_and_those_that_need_it():
    same_files = evolve(task("c", "auto"), surfaces=task("a").surfaces)
    desk = board("implement", task("a"), task("b", "auto", ("a",)), same_files).until("gate", "a").until("done", "c")
    assert (desk["b"].state, desk.due, desk.run.activity.awaits) == ("todo", {}, "person")
    assert desk.decide().run.activity.awaits == "controller"
    assert desk.until("idle").run.landed == ("c", "a", "b")


def test_slices_go_on_while_the_planner_works():
    desk = side_by_side().commit_elsewhere().do().claim(id="")
    assert (desk.run.state, desk.due) == ("reground", {"a": "implementer", "b": "implementer"})
    assert desk.prove(id="b").due == {"a": "implementer", "b": "reviewer"}


def test_patterns_that_match_one_path_may_overlap():
    chance = random.Random(0)
    names = ["a", "b", "a.py", "b.py", "[a].py", "*"]
    parts = [*names, "**", "*.py", "a*", "?", "[ab]", "[!a].py", "."]

    def draw(among, count):
        return {"/".join(chance.choices(among, k=chance.randint(1, 3))) for _ in range(count)}

    paths = [f"{a}/{b}/{c}" for a in names for b in names for c in names]
    matched = {pattern: {path for path in paths if matches(path, pattern)} for pattern in draw(parts, 300)}
    pairs = [(one, other) for one in matched for other in matched]
    apart = [pair for pair in pairs if not may_overlap(*pair)]
    assert [(one, other) for one, other in apart if matched[one] & matched[other]] == []
    assert set(apart) == {(other, one) for one, other in apart}
    assert len(apart) > len(pairs) / 4
