"""Tell the formats apart and hand the text to the right reader."""

import re
from pathlib import Path, PurePath

from fsm.errors import InputError
from fsm.imports import _beads, _checklist, _plugins, _ralph, _spec_kit, _task_master, own_format
from fsm.imports._drafts import Drafts
from fsm.imports._outline import read_outline
from fsm.imports._plan import ImportedPlan, finish
from fsm.imports._records import Record
from fsm.imports.entries import OWN_FORMAT, Entry, PlanFile, Progress, place_of
from fsm.plugins import Plugins
from fsm.protocol.tasks import Task
from fsm.reading import MAX_EXPORT, parse_json, read_text, within_limit
from fsm.store.codec import load

FORMATS: tuple[str, ...] = ("spec-kit", "task-master", "ralph", "beads", "checklist")
MAX_CHARACTERS = 20_000_000
_TASK_FIELDS = ("id", "title", "spec", "criteria", "needs", "priority")
_OPENS_LIKE_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*\{)')
_PLUGINS = Plugins("fsm.importers", "importer", _plugins.Importer, (OWN_FORMAT, *FORMATS))  # type: ignore[type-abstract]


def read_any(path: Path, format: str | None, root: Path) -> PlanFile:
    """An export, or another tool's plan."""
    file = place_of(path, root)
    text = "" if path.is_dir() else read_text(path, MAX_EXPORT)  # only once, as it may be a pipe
    if format == OWN_FORMAT or path.is_dir() or (format is None and own_format.recognises(text)):
        return own_format.require_whole(own_format.read_export(path, file, text))
    plan = _parse(within_limit(text, str(path), MAX_CHARACTERS), str(path), _place_in_repository(path), format)
    entries = (
        Entry(
            name=task.id,
            origin=task.origin,
            group=task.group,
            task=load(Task, {name: getattr(task, name) for name in _TASK_FIELDS}, f"{path}: {task.id}"),
            progress=Progress(task.status),
            description=task.description,
        )
        for task in plan.tasks
    )
    return PlanFile(format=plan.format, file=file, entries=tuple(entries), notes=plan.notes)


def read_plan(path: Path, format: str | None = None) -> ImportedPlan:
    """Read another tool's plan. Without `format`, its content decides."""
    return _parse(read_text(path, MAX_CHARACTERS), str(path), _place_in_repository(path), format)


def parse_plan(text: str, name: str, format: str | None = None) -> ImportedPlan:
    """Parse a plan's text, or raise InputError. `name` is the file's path, best given from its repository."""
    text = within_limit(text, name, MAX_CHARACTERS).removeprefix("\ufeff")
    return _parse(re.sub(r"\r\n?", "\n", text), name, PurePath(name), format)


def _place_in_repository(path: Path) -> PurePath:
    path = path.resolve()
    root = next((folder for folder in path.parents if (folder / ".git").exists()), None)
    return path.relative_to(root) if root else path


def _parse(text: str, name: str, place: PurePath, format: str | None) -> ImportedPlan:
    drafts = Drafts(name)
    added = {name.lower(): name for name in _PLUGINS.names()}
    if format is not None and format.lower() not in (*FORMATS, *added):
        choices = ", ".join(dict.fromkeys([*FORMATS, OWN_FORMAT, *added]))
        raise drafts.error(f"{format!r} is not a format. Choose from {choices}.")
    if plugin := added.get(format.lower()) if format else _plugins.recognising(_PLUGINS, text, place, drafts):
        _plugins.read(_PLUGINS, plugin, text, place, drafts)
        return finish(plugin, drafts)
    faults = drafts.notes()  # of importers that might have read it
    try:
        format = _read_built_in(text, place, format and format.lower(), drafts)
    except InputError as error:
        raise InputError("\n  ".join([str(error), *faults])) from None
    return finish(format, drafts)


def _read_built_in(text: str, place: PurePath, format: str | None, drafts: Drafts) -> str:
    is_json = _OPENS_LIKE_JSON.match(text) or place.suffix.lower() in (".json", ".jsonl")
    if format == "beads" or (format is None and is_json and _is_json_lines(text, place)):
        format = "beads"
        _beads.read(text, drafts)
    elif format in ("task-master", "ralph") or (format is None and is_json):
        value = parse_json(text, drafts.source)
        # Some Ralph loops keep a bare list of stories, which their `passes` gives away.
        root = Record({"tasks": value} if isinstance(value, list) else value, "", drafts)
        format = format or _json_format(root, isinstance(value, list), drafts)
        (_ralph.read if format == "ralph" else _task_master.read)(root, drafts)
    else:
        outline = read_outline(text, drafts)
        format = format or ("spec-kit" if _spec_kit.recognises(outline) else "checklist")
        (_spec_kit.read if format == "spec-kit" else _checklist.read)(outline, place, drafts)
    return format


def _is_json_lines(text: str, place: PurePath) -> bool:
    try:
        first = parse_json(text.lstrip().partition("\n")[0], "")
    except InputError:
        return place.suffix.lower() == ".jsonl"
    return _beads.recognises(first) or place.suffix.lower() == ".jsonl"


def _json_format(root: Record, is_list: bool, drafts: Drafts) -> str:
    if _ralph.recognises(root):
        return "ralph"
    if not is_list and _task_master.recognises(root):
        return "task-master"
    raise drafts.error(
        "is JSON, but has no `tasks` (Task Master), no `userStories` with `passes` (Ralph) "
        "and not one issue a line (Beads). Name the format with --format to see what is missing."
    )
