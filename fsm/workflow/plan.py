"""The plan, as a person or a tool changes it. Each call is one durable step, taken whole or refused whole."""

from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from fsm.errors import InputError
from fsm.protocol.events import EditPlan
from fsm.protocol.operations import Add, Edit, Link, Move, Note, Operation
from fsm.protocol.records import Slice
from fsm.protocol.step import Step
from fsm.protocol.tasks import Task, TaskEdit
from fsm.store.codec import dump, load
from fsm.workflow.session import Session

IMPORTED_AS = {"open": ("scope",), "done": ("import_done",), "cancelled": ("cancel",)}


class Imported(NamedTuple):
    format: str
    added: tuple[str, ...]
    known: tuple[str, ...]  # slices that an earlier import brought in
    notes: tuple[str, ...]  # what was left out or changed


class Plan(Mapping[str, Slice]):
    """Also a read-only mapping from id to slice, oldest first."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def __getitem__(self, id: str) -> Slice:
        return self._session.store.read_slices()[id]

    def __iter__(self) -> Iterator[str]:
        return iter(self._session.store.read().slices)

    def __len__(self) -> int:
        return len(self._session.store.read_slices())

    def _apply(self, *operations: Operation) -> Step:
        return self._session.fire(EditPlan(actor=self._session.actor, operations=operations))

    def add(self, *tasks: Task, release: bool = False, backlog: bool = False) -> tuple[str, ...]:
        """Add tasks to `scope`, to `todo` with `release`, or to `backlog`. Returns their ids."""
        if release and backlog:
            raise InputError("A slice is either released or in the backlog.")
        onward = () if backlog else ("scope", "release") if release else ("scope",)
        checked = (load(Task, dump(task), "task") for task in tasks)  # what is saved must load again
        return tuple(self._apply(*(Add(task, onward) for task in checked)).changed)

    def edit(self, id: str, *, amend: bool = False, **changes: Any) -> None:
        """Set fields of `Task`. With `amend`, change the frozen contract of the slice being implemented."""
        self._apply(Edit(load(TaskEdit, dump({"id": id, **changes}), "edit"), amend))

    def link(self, id: str, *needs: str, remove: bool = False) -> None:
        """Make `id` wait for `needs`, or no longer."""
        self._apply(Link(id, needs, remove))

    def release(self, *ids: str) -> None:
        self._apply(*(Move(id, "release") for id in ids))

    def withdraw(self, *ids: str) -> None:
        self._apply(*(Move(id, "withdraw") for id in ids))

    def cancel(self, *ids: str) -> None:
        self._apply(*(Move(id, "cancel") for id in ids))

    def comment(self, id: str, text: str) -> None:
        self._apply(Note(id, text))

    def import_file(self, path: str | PathLike[str], format: str | None = None) -> Imported:
        """Bring in another tool's plan as drafts. What was imported before is left as it is."""
        from fsm.imports import read_plan

        found, slices = read_plan(Path(path), format), self._session.store.read().slices
        ids_by_origin = {item.origin: item.id for item in slices.values() if item.origin}
        ids = {task.id: ids_by_origin[task.origin] for task in found.tasks if task.origin in ids_by_origin}
        fresh = [task for task in found.tasks if task.id not in ids]
        known, notes = tuple(ids.values()), list(found.notes)
        taken = {*slices, *(task.id for task in fresh)}
        for task in fresh:
            ids[task.id], number = task.id, 2
            if task.id in slices:
                while (renamed := f"{task.id[:56]}-{number}") in taken:
                    number += 1
                ids[task.id] = renamed
                taken.add(renamed)
                notes.append(f"{task.id}: renamed to {renamed}, as the plan has that id already")
        additions = [
            Add(
                load(
                    Task,
                    {name: getattr(task, name) for name in ("title", "spec", "criteria", "priority")}
                    | {"id": ids[task.id], "needs": [ids[need] for need in task.needs]},
                    f"{path}: {task.id}",
                ),
                IMPORTED_AS[task.status],
                task.origin,
            )
            for task in fresh
        ]
        added = tuple(self._apply(*additions).changed) if additions else ()
        return Imported(found.format, added, known, tuple(notes))
