"""What a format's reader collects, in the source's own terms, before it becomes a plan."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Literal

from attrs import Factory, define

from fsm.errors import InputError

MAX_TASKS = 10_000
MAX_STATED_EDGES = 100_000
# Two groups are joined pair by pair while that costs at most this many edges a task.
EDGES_PER_TASK = 8

Status = Literal["open", "done", "cancelled"]
Key = tuple[str, str]  # the feature, tag or branch, and the task's id within it

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text)


def one_line(text: str, limit: int = 80) -> str:
    line = printable(" ".join(text.split()))
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


@define(eq=False, repr=False, kw_only=True)
class Draft:
    key: Key
    name: str  # what messages call it, and what its id is made from
    where: str  # its line or field
    title: str
    status: Status
    distinction: str = ""  # joins the key in the origin, where the key may recur in another file
    priority: int = 0
    spec: list[str] = Factory(list)
    criteria: list[str] = Factory(list)
    parent: Key | None = None
    stated: list[Key] = Factory(list)  # blockers that the source names
    inferred: list[Key] = Factory(list)  # blockers that follow from order or nesting


@define
class Drafts:
    source: str
    by_key: dict[Key, Draft] = Factory(dict)
    unused_fields: set[str] = Factory(set)
    _subjects_by_note: dict[str, list[str]] = Factory(dict)
    _stated_edges: int = 0

    def error(self, problem: str, where: str = "") -> InputError:
        return InputError(printable(": ".join(filter(None, (self.source, where, problem)))))

    def note(self, subject: str, text: str) -> None:
        self._subjects_by_note.setdefault(text, []).append(one_line(subject))

    def notes(self) -> tuple[str, ...]:
        """Each note once, after the names of all that it concerns."""
        return tuple(
            f"{', '.join(dict.fromkeys(subjects))}: {text}" for text, subjects in self._subjects_by_note.items()
        )

    def add(self, draft: Draft) -> Draft:
        if first := self.by_key.get(draft.key):
            raise self.error(
                f"the id {one_line(draft.name)} is used twice, at {first.where} and at {draft.where}. "
                "Renumber or remove one."
            )
        if len(self.by_key) == MAX_TASKS:
            raise self.error(f"has more than the limit of {MAX_TASKS:,} tasks")
        self.by_key[draft.key] = draft
        return draft

    def state(self, draft: Draft, blockers: Iterable[str]) -> None:
        """Record blockers that the source names, by their ids beside `draft`."""
        for blocker in blockers:
            self._stated_edges += 1
            if self._stated_edges > MAX_STATED_EDGES:
                raise self.error(f"states more than the limit of {MAX_STATED_EDGES:,} dependencies")
            draft.stated.append((draft.key[0], blocker))

    def all_wait(self, waiting: Sequence[Draft], blockers: Sequence[Draft]) -> None:
        """Infer that each of `waiting` comes after each of `blockers`, in a linear number of edges."""
        if len(waiting) * len(blockers) > EDGES_PER_TASK * (len(waiting) + len(blockers)):
            gate = next((draft for draft in waiting if draft.status == "open"), waiting[0])
            self.note(
                gate.name,
                f"it and {len(waiting) - 1} others wait for the same {len(blockers)} tasks; "
                "to keep the edges few, the others wait for it instead",
            )
            self.all_wait([draft for draft in waiting if draft is not gate], [gate])
            waiting = [gate]
        for draft in waiting:
            draft.inferred.extend(blocker.key for blocker in blockers)

    def in_order(self, groups: Sequence[Sequence[Draft]]) -> None:
        """Infer that each group waits for the one before it."""
        for before, after in pairwise(groups):
            self.all_wait(after, before)
        # A group that was finished out of turn must not release those behind it.
        unfinished = [
            (place, remaining)
            for place, group in enumerate(groups)
            if (remaining := [draft for draft in group if draft.status == "open"])
        ]
        for (earlier, before), (later, after) in pairwise(unfinished):
            if later > earlier + 1:
                self.all_wait(after, before)
