"""Tell the formats apart and hand the text to the right reader."""

import re
from pathlib import Path, PurePath

from fsm.errors import InputError
from fsm.imports import _beads, _checklist, _ralph, _spec_kit, _task_master
from fsm.imports._drafts import Drafts
from fsm.imports._outline import read_outline
from fsm.imports._plan import ImportedPlan, finish
from fsm.imports._records import Record
from fsm.reading import parse_json, read_text, within_limit

FORMATS: tuple[str, ...] = ("spec-kit", "task-master", "ralph", "beads", "checklist")
MAX_CHARACTERS = 20_000_000
_OPENS_LIKE_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*\{)')


def read_plan(path: Path, format: str | None = None) -> ImportedPlan:
    """Read a plan file. Without `format`, its content decides."""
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
    if format is not None and format not in FORMATS:
        raise drafts.error(f"{format!r} is not a format. Choose from {', '.join(FORMATS)}.")
    is_json = _OPENS_LIKE_JSON.match(text) or place.suffix.lower() in (".json", ".jsonl")
    if format == "beads" or (format is None and is_json and _is_json_lines(text, place)):
        format = "beads"
        _beads.read(text, drafts)
    elif format in ("task-master", "ralph") or (format is None and is_json):
        value = parse_json(text, name)
        # Some Ralph loops keep a bare list of stories, which their `passes` gives away.
        root = Record({"tasks": value} if isinstance(value, list) else value, "", drafts)
        format = format or _json_format(root, isinstance(value, list), drafts)
        (_ralph.read if format == "ralph" else _task_master.read)(root, drafts)
    else:
        outline = read_outline(text, drafts)
        format = format or ("spec-kit" if _spec_kit.recognises(outline) else "checklist")
        (_spec_kit.read if format == "spec-kit" else _checklist.read)(outline, place, drafts)
    return finish(format, drafts)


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
