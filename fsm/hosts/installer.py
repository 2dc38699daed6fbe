"""Installing a host's kit, and undoing it. Every file is worked out before the first is written."""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path, PurePosixPath

from attrs import Factory, define
from cattrs import BaseValidationError, structure, unstructure

from fsm.errors import InputError
from fsm.hosts import settings
from fsm.hosts.catalog import Kit
from fsm.hosts.settings import Traces
from fsm.reading import within_limit
from fsm.store.location import Location

MAX_SETTINGS = 1_000_000
Changes = dict[str, list[str]]


@define
class Record:
    """Kept under the git directory, so that `uninstall` can tell what was there before."""

    files: dict[str, Traces] = Factory(dict)
    folders: list[str] = Factory(list)


def _record_path(where: Location, kit: Kit) -> Path:
    return where.private / f"installed-{kit.host}.json"


def _read_record(path: Path) -> Record | None:
    try:
        return structure(json.loads(path.read_text()), Record)
    except (FileNotFoundError, ValueError, TypeError, BaseValidationError):
        return None


def _presumed(kit: Kit) -> Record:
    """For a clone that came with the files: what matches the kit exactly is taken to be fsm's."""
    files = {name: Traces(created=True, text=text) for name, text in kit.files.items()}
    for name, entries in kit.settings.items():
        paths = [entry.path[:depth] for entry in entries for depth in range(1, len(entry.path) + 1)]
        boxes = [".".join(path) for path in paths]
        files[name] = Traces(True, kit.seed(name), list(entries), boxes, {"": "\n"})
    return Record(files, sorted({str(folder) for name in files for folder in PurePosixPath(name).parents[:-1]}))


class _Files:
    """Texts with their BOM and line ends, which must come back as they were."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._was: dict[str, str | None] = {}
        self.now: dict[str, str | None] = {}

    def __getitem__(self, name: str) -> str | None:
        if name not in self._was:
            self._was[name] = self.now[name] = self._read(name)
        return self.now[name]

    def _read(self, name: str) -> str | None:
        if not Path(os.path.realpath(self._root / name)).is_relative_to(self._root):
            raise InputError(f"{name}: a link leads from there out of the project. Put a copy in the link's place.")
        try:
            with (self._root / name).open(encoding="utf-8", newline="") as file:
                return within_limit(file.read(MAX_SETTINGS + 1), name, MAX_SETTINGS)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise InputError(f"{name}: cannot be read: {error.strerror}") from None
        except UnicodeDecodeError:
            raise InputError(f"{name}: is not UTF-8 text. Save it as UTF-8.") from None

    def changes(self, kept: list[str]) -> Changes:
        done: Changes = {"added": [], "changed": [], "removed": [], "kept": kept}
        for name, text in self.now.items():
            if text != self._was[name]:
                done["removed" if text is None else "added" if self._was[name] is None else "changed"].append(name)
        return done

    def write(self) -> None:
        for name, text in self.now.items():
            if text is None and self._was[name] is not None:
                (self._root / name).resolve().unlink()
            elif text is not None and text != self._was[name]:
                _replace(self._root / name, text)


def _replace(path: Path, text: str) -> None:
    path = path.resolve()  # a link stays a link
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.fsm")
    try:
        draft.touch()
        with suppress(FileNotFoundError):
            shutil.copymode(path, draft)
        draft.write_bytes(text.encode())
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def _is_own(text: str | None, own: str) -> bool:
    return text is not None and text.replace("\r\n", "\n") == own  # git may have changed the line ends


def _take_out(files: _Files, record: Record, wanted: Kit | None) -> list[str]:
    """Take out all that `wanted` no longer has. Returns what was edited, and so is kept."""
    kept = []
    for name, traces in list(record.files.items()):
        text = files[name]
        if not traces.entries:
            if wanted and wanted.files.get(name) == traces.text:
                continue
            del record.files[name]
            if _is_own(text, traces.text):
                files.now[name] = None
            elif text is not None:
                kept.append(name)
            continue
        for entry in traces.entries[::-1]:
            if text is None or (wanted and entry in wanted.settings.get(name, ())):
                continue
            traces.entries.remove(entry)
            if entry.value in (there := settings.found(text, name, entry)):
                text = settings.remove(text, name, entry, traces)
                files.now[name] = None if traces.created and not text else text
            elif there:
                kept.append(f"{name}: {'.'.join(entry.path)}")
        if not traces.entries:
            del record.files[name]
    return kept


def install(where: Location, kit: Kit) -> Changes:
    path, files, kept = _record_path(where, kit), _Files(where.root), []
    record = _read_record(path) or Record()
    _take_out(files, record, kit)  # what an earlier version put in
    for name, own in kit.files.items():
        if files[name] is None:
            files.now[name], record.files[name] = own, Traces(created=True, text=own)
        elif not _is_own(files[name], own):
            kept.append(name)
    for name, entries in kit.settings.items():
        for entry in entries:
            text = files[name]
            if not (there := settings.found(text or "", name, entry)):
                traces = record.files.setdefault(name, Traces())
                traces.created |= text is None
                files.now[name] = settings.add(text or "", name, entry, traces, kit.seed(name))
            elif entry.value not in there:
                kept.append(f"{name}: {'.'.join(entry.path)}")
    done = files.changes(kept)
    if done["added"] or done["changed"] or done["removed"]:
        folders = {str(folder) for name in done["added"] for folder in PurePosixPath(name).parents}
        record.folders = sorted({*record.folders, *(name for name in folders if not (where.root / name).exists())})
        _replace(path, json.dumps(unstructure(record)))  # first, so that an interrupted install can be undone
        files.write()
    return done


def uninstall(where: Location, kit: Kit) -> Changes:
    path, files = _record_path(where, kit), _Files(where.root)
    record = _read_record(path) or _presumed(kit)
    done = files.changes(_take_out(files, record, None))
    files.write()
    for folder in reversed(record.folders if done["removed"] else []):
        with suppress(OSError):  # it holds something of the user's
            (where.root / folder).rmdir()
    path.unlink(missing_ok=True)
    return done
