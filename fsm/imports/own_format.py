"""Reading what `fsm plan export` writes: one TOML file, or a folder with a file for each slice."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import attrs
from attrs import Factory, evolve, frozen

from fsm.errors import InputError
from fsm.imports.entries import OWN_FORMAT, Entry, PlanFile, Progress
from fsm.protocol.fields import MAX_PROSE, SLICE_ID, choice, text_problem, version
from fsm.protocol.guards.plan import MAX_SLICES
from fsm.protocol.tasks import Brief, Task
from fsm.reading import MAX_EXPORT, parse_toml, read_text
from fsm.store.codec import load

VERSION = 1
HEAD_FILE = "brief.toml"
SLICES_FOLDER = "slices"
_MARK = re.compile(r"(?:[ \t]*(?:#.*)?\n)*+[ \t]*fsm_plan[ \t]*=")
_CONFLICT = re.compile(r"^<{7} ", re.MULTILINE)


@frozen(kw_only=True)
class SliceTable(Task):
    state: Progress = choice("How far it is.", Progress, Progress.OPEN)
    order: int | None = None  # in a folder; those without one come last
    comments: tuple[str, ...] = ()

    def __attrs_post_init__(self) -> None:
        if problem := next(filter(None, (text_problem(text, MAX_PROSE) for text in self.comments)), None):
            raise InputError(f"comments: {problem}")


@frozen(kw_only=True)
class _Head:
    fsm_plan: int = version(VERSION)
    brief: Brief | None = None
    slices: dict[str, SliceTable] = Factory(dict)


class Place(NamedTuple):
    """Where a slice stands in an export."""

    path: Path
    key: str  # as its table spells it; empty if the file is its own
    table: SliceTable


class Export(NamedTuple):
    plan: PlanFile
    places: dict[str, Place]


def recognises(text: str) -> bool:
    return bool(_MARK.match(text))


def _read(path: Path, text: str = "") -> tuple[dict[str, object], int]:
    text = text or read_text(path, MAX_EXPORT)
    try:
        return parse_toml(text, str(path)), len(text)
    except InputError:
        if _CONFLICT.search(text):
            raise InputError(f"{path}: holds a merge conflict. Resolve it first.") from None
        raise


def read_export(path: Path, file: str, text: str = "") -> Export:
    """`text` is the file's, if it was read already. `needs` may name what is not there."""
    head_file = path / HEAD_FILE if path.is_dir() else path
    if path.is_dir() and not head_file.exists():
        raise InputError(f"{path}: is a folder with no {HEAD_FILE}, so it is no exported plan. Name a plan's file.")
    fields, size = _read(head_file, text)
    if "fsm_plan" not in fields:
        raise InputError(f"{head_file}: is no exported plan: it lacks the line `fsm_plan = {VERSION}`")
    head = load(_Head, fields, str(head_file))
    found = [(key, Place(head_file, key, table)) for key, table in head.slices.items()]
    others = sorted((path / SLICES_FOLDER).glob("[!.]*")) if path.is_dir() else []
    if len(found) + len(others) > MAX_SLICES:
        raise InputError(f"{path}: has more than the limit of {MAX_SLICES:,} slices")
    for other in others:
        if other.suffix.lower() == ".toml":
            fields, length = _read(other)
            if (size := size + length) > MAX_EXPORT:
                raise InputError(f"{path}: is longer than the limit of {MAX_EXPORT:,} characters")
            found.append((other.stem, Place(other, "", load(SliceTable, fields, str(other)))))
    places = _by_name(sorted(found, key=lambda one: (one[1].table.order is None, one[1].table.order)))
    notes = tuple(f"{other}: left out, as it is no .toml file" for other in others if other.suffix.lower() != ".toml")
    plan = PlanFile(
        format=OWN_FORMAT, file=file, entries=_entries(places), brief=head.brief, brief_file=str(head_file), notes=notes
    )
    return Export(plan, places)


def _by_name(found: list[tuple[str, Place]]) -> dict[str, Place]:
    places: dict[str, Place] = {}
    for spelt, place in found:
        if not SLICE_ID.fullmatch(name := spelt.lower()):
            raise InputError(f"{place.path}: the name {spelt[:80]!r} must be up to 64 letters, digits, '.', '_' or '-'")
        if name in places:
            raise InputError(f"{place.path}: the name {name} is used twice, also in {places[name].path}. Rename one.")
        places[name] = place
    return places


def _entries(places: dict[str, Place]) -> tuple[Entry, ...]:
    uses = Counter(place.table.id for place in places.values())
    # People write the id that they see in `fsm plan list`.
    names = {it.table.id: name for name, it in places.items() if uses[it.table.id] == 1 and it.table.id not in places}
    entries = []
    for name, (_, _, table) in places.items():
        task = Task(**{field.name: getattr(table, field.name) for field in attrs.fields(Task)})
        task = evolve(task, id=task.id or name, needs=tuple(names.get(need, need) for need in task.needs))
        entries.append(entry_of(name, task, table.state, table.comments))
    return tuple(entries)


def entry_of(name: str, task: Task, progress: Progress, comments: tuple[str, ...]) -> Entry:
    return Entry(name=name, origin=name, task=task, progress=progress, comments=comments, description=task.spec)


def require_whole(export: Export) -> PlanFile:
    for entry in export.plan.entries:
        for need in entry.task.needs:
            if need not in export.places:
                raise InputError(
                    f"{export.places[entry.name].path}: {entry.name} needs {need!r}, but no one slice there has that "
                    "name. Correct it, or take it out of `needs`."
                )
    return export.plan
