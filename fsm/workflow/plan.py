"""The plan, as a person or a tool changes it. Each call is one durable step, taken whole or refused whole."""

from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fsm.errors import InputError
from fsm.protocol.events import EditPlan
from fsm.protocol.guards.authority import not_from_inside_a_turn
from fsm.protocol.operations import Add, Edit, Link, Move, Note, Operation
from fsm.protocol.records import Slice
from fsm.protocol.states import Role
from fsm.protocol.step import Step
from fsm.protocol.tasks import Task, TaskEdit
from fsm.store.codec import dump, load
from fsm.workflow.session import Session

if TYPE_CHECKING:
    from fsm.exports.export import Exported
    from fsm.imports.update import Imported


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

    def import_file(self, path: str | PathLike[str], format: str | None = None, *, force: bool = False) -> "Imported":
        """Bring in an export or another tool's plan as drafts, or update the slices that came from it.

        A field that was changed both there and here keeps its value, unless `force` takes the file's.
        """
        from fsm.imports import read_any
        from fsm.imports.update import plan_import

        root = self._session.where.root
        found = read_any(Path(path), format, root)
        operations, account = plan_import(found, self._session.store.read(), root, force=force)
        if operations:
            self._apply(*operations)
        return account

    def export(
        self, path: str | PathLike[str] | None = None, *, part: tuple[int, int] | None = None, force: bool = False
    ) -> "Exported":
        """Write the brief and the slices to a folder, to one `.toml` file or, with no path, to the result's `text`.

        `part=(2, 3)` is the second of three independent parts. Edits in the files stay, unless `force` is set.
        """
        from fsm.exports.export import export

        session, target = self._session, None if path is None else Path(path)
        if target:
            session.require([not_from_inside_a_turn])
        operations, account = export(session.store.read(), session.where.root, target, part, force=force)
        if operations and session.actor is not Role.NESTED:
            self._apply(*operations)
        return account
