"""The plan's slices at one step: never changed, cheap to derive from, and structured only when asked for."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

from fsm.protocol.records import Slice
from fsm.store.codec import load

MOST_RECENT = 64


class Stored:
    """One version of a slice."""

    __slots__ = ("document", "record", "row")

    def __init__(self, document: dict[str, Any], record: Slice | None = None) -> None:
        self.document, self.record, self.row = document, record, ""


class Slices(Mapping[str, Slice]):
    """In the order of the plan. Versions share `settled`, and each has its own few `recent` changes."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._settled: dict[str, Stored] = {}
        self._recent: dict[str, Stored] = {}
        self.counts: Counter[str] = Counter()  # by state

    def updated(self, changes: dict[str, Stored]) -> "Slices":
        new = Slices(self._source)
        new._settled, new._recent, new.counts = self._settled, self._recent | changes, self.counts.copy()
        for id, stored in changes.items():
            if old := self._recent.get(id) or self._settled.get(id):
                new.counts[old.document["state"]] -= 1
            new.counts[stored.document["state"]] += 1
        if len(new._recent) > MOST_RECENT:
            new._settled, new._recent = new._settled | new._recent, {}
        return new

    def document(self, id: str) -> dict[str, Any]:
        return (self._recent.get(id) or self._settled[id]).document

    def rows(self) -> Iterator[str]:
        """Each task with its state, as JSON. Only what has changed is encoded again."""
        for stored in (self._settled | self._recent).values():
            stored.row = stored.row or json.dumps(stored.document["task"] | {"state": stored.document["state"]})
            yield stored.row

    def __getitem__(self, id: str) -> Slice:
        stored = self._recent.get(id) or self._settled[id]
        if stored.record is None:
            stored.record = load(Slice, stored.document, self._source + id)
        return stored.record

    def __contains__(self, id: object) -> bool:
        return id in self._recent or id in self._settled

    def __iter__(self) -> Iterator[str]:
        return chain(self._settled, [id for id in self._recent if id not in self._settled])

    def __len__(self) -> int:
        return self.counts.total()

    def __repr__(self) -> str:
        return repr(dict(self))
