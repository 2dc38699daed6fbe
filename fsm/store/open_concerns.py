"""The open concerns, read straight from the saved documents for the status."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from fsm.protocol.states import NOTE_PREFIX, UNRELEASED, Role
from fsm.store.documents import Documents
from fsm.store.going_on import SLICE_PREFIX


class OpenConcern(NamedTuple):
    id: str
    source: str  # who raised it, and about what
    text: str


def source_of(role: str, slice: str) -> str:
    return f"{role} of {slice}" if slice else role


def read_open_concerns(documents: Documents, run: dict[str, Any]) -> Iterator[OpenConcern]:
    """Oldest first, so those that earlier releases filed as slices lead."""
    for item in (item for key, item in documents.items() if key.startswith(SLICE_PREFIX + NOTE_PREFIX)):
        if item["author"] == Role.CONTROLLER and not item["depth"] and item["state"] in UNRELEASED:
            yield OpenConcern(item["task"]["id"], item["task"]["title"], item["task"]["spec"].removeprefix("- "))
    for one in run.get("concerns", ()):
        if not one["closed"]:
            yield OpenConcern(one["id"], source_of(one["role"], one["slice"]), one["text"])
