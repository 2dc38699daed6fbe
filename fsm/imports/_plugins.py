"""The interface for other packages' importers, and what fsm makes of their tasks."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from itertools import islice
from pathlib import PurePath
from typing import Any

from attrs import field, frozen
from attrs.validators import deep_iterable, ge, in_, instance_of, le, max_len, min_len, optional

from fsm.errors import InputError
from fsm.imports._drafts import MAX_TASKS, Draft, Drafts, Status, one_line
from fsm.plugins import Plugins

_TEXT: Any = instance_of(str)
_TEXTS: Any = deep_iterable(_TEXT, instance_of((tuple, list)))


@frozen(kw_only=True)
class SourceTask:
    """One task in its own tool's terms."""

    id: str = field(validator=[_TEXT, min_len(1), max_len(200)])
    title: str = field(validator=_TEXT)
    spec: str = field(default="", validator=_TEXT)
    criteria: tuple[str, ...] = field(default=(), validator=_TEXTS)
    needs: tuple[str, ...] = field(default=(), validator=_TEXTS)  # ids within the group
    parent: str | None = field(default=None, validator=optional(_TEXT))  # which then waits for this part
    priority: int = field(default=0, validator=[instance_of(int), ge(-1_000_000), le(1_000_000)])
    status: Status = field(default="open", validator=in_(("open", "done", "cancelled")))
    group: str = field(default="", validator=[_TEXT, max_len(200)])  # the project within which `id` is unique


class Importer(ABC):
    """Reads one format. Name a subclass in the entry point group `fsm.importers`."""

    def recognises(self, text: str, path: PurePath) -> bool:
        """Whether to read this file when no format is named."""
        return False

    @abstractmethod
    def read(self, text: str, path: PurePath) -> Iterable[SourceTask]:
        """`text` has no BOM, and LF line ends. Raise `fsm.InputError` for a fault in it."""


def recognising(plugins: Plugins[Importer], text: str, place: PurePath, drafts: Drafts) -> str | None:
    """A broken importer gets a note, and keeps no other format from being read."""
    names = []
    for name in plugins.names():
        try:
            importer = plugins.load(name)
            try:
                names += [name] if importer.recognises(text, place) else []
            except (Exception, SystemExit) as error:
                raise plugins.fault(name, f"failed: {type(error).__name__}: {error}") from error
        except InputError as error:
            drafts.note("Not asked", one_line(str(error), 500))
    if len(names) > 1:
        raise drafts.error(f"the importers {' and '.join(names)} each recognise it. Choose one with --format.")
    return next(iter(names), None)


def read(plugins: Plugins[Importer], name: str, text: str, place: PurePath, drafts: Drafts) -> None:
    importer = plugins.load(name)
    try:
        tasks = list(islice(importer.read(text, place), MAX_TASKS + 1))
    except InputError as error:
        raise drafts.error(str(error)) from None
    except (Exception, SystemExit) as error:
        raise plugins.fault(name, f"failed on {drafts.source}: {type(error).__name__}: {error}") from error
    for number, task in enumerate(tasks, 1):
        if not isinstance(task, SourceTask):
            raise plugins.fault(name, f"gave a {type(task).__name__}, not an fsm.imports.SourceTask")
        draft = Draft(
            key=(task.group, task.id),
            name=task.id,
            where=f"task {number}",
            title=task.title,
            status=task.status,
            priority=int(task.priority),
            spec=[task.spec],
            criteria=list(task.criteria),
            parent=(task.group, task.parent) if task.parent and task.parent != task.id else None,
        )
        drafts.state(drafts.add(draft), task.needs)
