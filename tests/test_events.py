"""`fsm.events` has all that a typed guard needs."""

import typing

import fsm
import fsm.events
from fsm.protocol import events
from tests.test_library import loaded_by


def types_in(hint, found):
    """Ours, with their bases and the types of their fields."""
    for argument in typing.get_args(hint):
        types_in(argument, found)
    if isinstance(hint, type) and hint.__module__.startswith("fsm.") and hint not in found:
        found.add(hint)
        for other in (*hint.__bases__, *typing.get_type_hints(hint).values()):
            types_in(other, found)
    return found


def kinds_of(base):
    ours = [kind for kind in base.__subclasses__() if kind.__module__.startswith("fsm.protocol")]
    # attrs replaces a class to give it slots, and the first lives on until it is collected.
    ours = [getattr(__import__(kind.__module__, fromlist=["_"]), kind.__name__) for kind in ours]
    return {base}.union(*map(kinds_of, ours))


def test_every_event_and_the_types_of_its_fields_are_exported():
    needed = set()
    for kind in kinds_of(events.Event):
        types_in(kind, needed)
    exported = [getattr(fsm.events, name) for name in fsm.events.__all__]
    assert {events.Prove, fsm.Finding, fsm.events.Change} <= needed
    assert sorted(kind.__name__ for kind in needed if kind not in exported) == []


def test_the_events_load_on_first_use_and_bring_neither_git_nor_asyncio():
    modules = loaded_by("import fsm; assert fsm.events.Prove.name == 'prove'")
    assert "fsm.events" in modules and not modules & {"dulwich", "asyncio", "fsm.workflow"}
    assert "asyncio" not in loaded_by("from fsm import run")
