import json
import re
from graphlib import TopologicalSorter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fsm.errors import InputError
from fsm.imports import FORMATS, parse_plan, read_plan
from tests.imports.common import SAMPLES, beads, issue, needs, sample

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def assert_sound(plan):
    edges = needs(plan)
    assert len(edges) == len({task.origin for task in plan.tasks}) == len(plan.tasks)
    for task in plan.tasks:
        assert re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,63}", task.id)
        assert 1 <= len(task.title) <= 200 and task.title.strip().splitlines() == [task.title]
        assert len(task.spec) <= 20_000 and len(task.criteria) <= 50
        assert all(0 < len(criterion) <= 2_000 for criterion in task.criteria)
        assert set(task.needs) <= edges.keys() - {task.id}
        text = "".join([task.title, task.spec, task.origin, *task.criteria, *plan.notes])
        assert not re.search("[\0\x1b\ud800-\udfff]", text)
    TopologicalSorter(edges).prepare()


def assert_sound_or_refused(text, format):
    try:
        plan = parse_plan(text, "plan", format)
    except InputError as error:
        assert str(error).startswith("plan: ")
    else:
        assert_sound(plan)


@pytest.mark.parametrize("format", FORMATS)
def test_the_content_decides_the_format_however_it_was_saved(format, tmp_path):
    saved = "\ufeff" + sample(format).replace("\n", "\r\n") + "\r\n"
    path = tmp_path / "plan.txt"
    path.write_bytes(saved.encode())
    plan = parse_plan(sample(format), "plan.txt", format)
    assert_sound(plan)
    assert parse_plan(saved, "plan.txt") == read_plan(path) == plan


def test_a_wrong_or_unknown_format_is_refused():
    with pytest.raises(InputError, match="userStories: is missing"):
        read_plan(SAMPLES["task-master"], "ralph")
    with pytest.raises(InputError, match="Choose from spec-kit"):
        read_plan(SAMPLES["ralph"], "jira")


@seeded
@given(st.sampled_from(FORMATS), st.none() | st.sampled_from(FORMATS), st.data())
def test_damaged_text(format, forced, data):
    text = sample(format)
    pieces = st.text(max_size=4) | st.sampled_from(["\n", "\n  - [ ] ", "\n# ", "T002", "> ", "\x1b", "\ud800"])
    for _ in range(data.draw(st.integers(1, 5))):
        start = data.draw(st.integers(0, len(text)))
        text = text[:start] + data.draw(pieces) + text[start + data.draw(st.integers(0, 12)) :]
    assert_sound_or_refused(text, forced)


FIELDS = st.sampled_from(
    [
        *("id", "title", "status", "priority", "passes", "dependencies", "subtasks", "description"),
        *("acceptanceCriteria", "comments", "depends_on_id", "type", "_type", "other"),
    ]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 3) | st.floats() | st.text(max_size=3) | st.just("\ud800\0"),
    lambda values: st.lists(values, max_size=2) | st.dictionaries(FIELDS, values, max_size=3),
    max_leaves=4,
)


@seeded
@given(st.lists(st.dictionaries(FIELDS, VALUES, max_size=3), max_size=3))
def test_any_value_in_any_field(records):
    records = [{"id": place, **record} for place, record in enumerate(records)]
    assert_sound_or_refused(json.dumps({"tasks": records}), "task-master")
    assert_sound_or_refused(json.dumps({"userStories": records}), "ralph")
    assert_sound_or_refused("\n".join(map(json.dumps, records)), "beads")


NODES = st.integers(0, 6)


@seeded
@given(st.sets(st.tuples(NODES, NODES)), st.dictionaries(NODES, NODES), st.permutations(range(7)))
def test_parents_neither_make_a_cycle_nor_cost_a_stated_edge(pairs, parents, order):
    links = {n: [("blocks", f"i{b}") for a, b in sorted(pairs) if a == n and b < a] for n in order}
    plan = beads(*(issue(f"i{n}", *links[n], ("parent-child", f"i{parents.get(n, 9)}")) for n in order))
    assert_sound(plan)
    assert all({target for _, target in links[n]} <= needs(plan)[f"i{n}"] for n in order)
