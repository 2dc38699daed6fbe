"""Hypothesis strategies for what goes into fsm: valid, and nearly so."""

import copy
from collections.abc import Iterator
from typing import Any

from attrs import evolve
from hypothesis import strategies as st
from hypothesis.strategies import DrawFn, SearchStrategy

from fsm.protocol.reports import REPORT_VERSION, REPORTS
from fsm.protocol.states import Kind, Lane
from fsm.protocol.tasks import Brief, Command, Task
from fsm.store.schema import schema_of

__all__ = ["briefs", "damaged", "json_values", "plans", "reports", "tasks", "texts"]

HOSTILE = (
    "<script>alert(1)</script>",
    "a --> b : c",
    "\x1b[2Jcleared",
    "x\n\nFsm-Slice: fake",
    "$(touch x) `id`",
    "naïve 日本",
)
_NAMES = st.from_regex(r"[a-z][a-z0-9]{0,5}", fullmatch=True)
_PATHS = st.lists(_NAMES, min_size=1, max_size=3).map("/".join)


def texts() -> SearchStrategy[str]:
    """Text that any title or comment may hold, among it markup, escapes and fake trailers."""
    plain = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=40)
    return plain.filter(str.strip) | st.sampled_from(HOSTILE)


def _some(items: SearchStrategy[Any]) -> SearchStrategy[tuple[Any, ...]]:
    return st.lists(items, min_size=1, max_size=3).map(tuple)


def briefs() -> SearchStrategy[Brief]:
    """Briefs that are complete enough to be confirmed."""
    statements = texts().map("Make it so: {}".format)
    return st.builds(Brief, mission=statements, acceptance=_some(statements), risks=_some(texts()))


def tasks() -> SearchStrategy[Task]:
    """Tasks with a whole contract and no edges. Their commands are text, not meant to be run."""
    return st.builds(
        Task,
        id=_NAMES,
        title=texts(),
        spec=texts(),
        kind=st.sampled_from(Kind),
        criteria=_some(texts()),
        surfaces=_some(_PATHS),
        commands=_some(_NAMES.map(lambda name: Command(f"true {name}"))),
        priority=st.integers(-3, 3),
        lane=st.none() | st.sampled_from(Lane),
    )


@st.composite
def plans(draw: DrawFn, max_size: int = 8) -> list[Task]:
    """Tasks with unique ids, whose edges all lead to earlier ones."""
    plan: list[Task] = []
    for task in draw(st.lists(tasks(), min_size=1, max_size=max_size, unique_by=lambda task: task.id)):
        needs = draw(st.lists(st.sampled_from([earlier.id for earlier in plan]), max_size=3)) if plan else []
        plan.append(evolve(task, needs=tuple(needs)))
    return plan


def _fitting(schema: dict[str, Any], name: str = "") -> SearchStrategy[Any]:
    if "anyOf" in schema:
        return st.one_of([_fitting(choice, name) for choice in schema["anyOf"]])
    if "enum" in schema:
        return st.sampled_from(schema["enum"])
    match schema["type"]:
        case "object":
            fields = {key: _fitting(value, key) for key, value in schema["properties"].items()}
            required = {key: fields.pop(key) for key in schema["required"]}
            return st.fixed_dictionaries(required, optional=fields)
        case "array":
            return st.lists(_fitting(schema["items"], name), max_size=2)
        case "integer":
            return st.just(REPORT_VERSION) if name == "version" else st.integers(1, 3)
        case "string":
            return texts() if name in ("summary", "title", "reason", "spec") else _NAMES
    return st.none()


def reports(name: str) -> SearchStrategy[dict[str, Any]]:
    """Well-formed reports of one kind, as `Turn.report` names it. The guards may still refuse them."""
    return _fitting(schema_of(REPORTS[name]))


def json_values() -> SearchStrategy[Any]:
    leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=8)
    return st.recursive(
        leaves, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_NAMES, inner, max_size=3), max_leaves=5
    )


def _places(value: Any) -> Iterator[tuple[Any, Any]]:
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from _places(value[key])


@st.composite
def damaged(draw: DrawFn, valid: SearchStrategy[Any]) -> Any:
    """A JSON value from `valid` with one part replaced or taken out."""
    holder = [copy.deepcopy(draw(valid))]
    places = list(_places(holder))
    parent, key = places[draw(st.integers(0, len(places) - 1))]
    if parent is holder or draw(st.booleans()):
        parent[key] = draw(json_values())
    else:
        del parent[key]
    return holder[0]
