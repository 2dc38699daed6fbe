"""Changes to the plan. A batch of them is applied whole or not at all."""

from attrs import frozen

from fsm.protocol.fields import MAX_PROSE, slice_id, slice_ids, text
from fsm.protocol.records import SharedBrief, Source
from fsm.protocol.tasks import Task, TaskEdit


@frozen
class Add:
    task: Task
    then: tuple[str, ...] = ("scope",)  # slice events that take it on from `backlog`
    origin: str = ""
    depth: int = 0


@frozen
class Edit:
    changes: TaskEdit
    amend: bool = False  # change the frozen contract of the slice being implemented
    clear_lane: bool = False  # in `changes`, no lane means the same lane


@frozen
class Link:
    id: str = slice_id("The slice that waits.")
    needs: tuple[str, ...] = slice_ids("The slices that it waits for.")
    remove: bool = False


@frozen
class Move:
    id: str = slice_id("The slice to move.")
    event: str = text("release, withdraw or cancel")
    note: str = text("Posted as a comment.", "", MAX_PROSE)


@frozen
class Note:
    id: str = slice_id("The slice to comment on.")
    text: str = text("The comment.", limit=MAX_PROSE)


@frozen
class Update:
    """What an import changes in a slice. One that was released has to be released again."""

    id: str
    origin: str
    edit: Edit | None = None
    comments: tuple[str, ...] = ()
    then: tuple[str, ...] = ()  # slice events


@frozen
class Track:
    """Remember what plan files say of a slice."""

    id: str
    sources: tuple[Source, ...]


Operation = Add | Edit | Link | Move | Note | Update | Track | SharedBrief
