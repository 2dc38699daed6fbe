"""Finding the workspaces of a repository that was moved. Their folder is named after the place where it was."""

import json
import shutil
from pathlib import Path

from fsm.checkout.checkout import files_of
from fsm.checkout.files import delete, is_folder, read, write
from fsm.errors import InputError
from fsm.store.location import Location, locate
from fsm.store.locks import hold
from fsm.workspace.records import all_names, file_of, folder_of, is_inside

_NOTE = "place.json"


def follow_move(where: Location) -> None:
    """Every step may be repeated, and the note is written last, so a kill loses nothing."""
    note, here = where.private / _NOTE, json.dumps([str(where.root), str(where.outside)])
    if read(note) == here:
        return
    with hold(where.private / "place.lock", wait=None):
        if (noted := read(note)) not in ("", here):
            root, outside = map(Path, json.loads(noted))
            is_copy = root != where.root and _is_still_at(root, noted)
            for name in all_names(where):
                folder = folder_of(where, name)
                if is_copy and not is_inside(name):
                    delete(file_of(where, name, "json"))
                    continue
                if not is_inside(name):
                    _move(outside / "workspaces" / folder.name, folder)
                if root.name != where.root.name:
                    _move(files_of(folder, root), files_of(folder, where.root))
                    delete(folder / "git/indexes")
            if not is_copy and outside != where.outside and outside.parent.name == "fsm":
                delete(outside)
        write(note, here)


def _is_still_at(root: Path, noted: str) -> bool:
    try:
        return read(locate(root).private / _NOTE) == noted
    except InputError:
        return False


def _move(old: Path, new: Path) -> None:
    if is_folder(old) and not new.exists():
        new.parent.mkdir(parents=True, exist_ok=True)
        try:
            old.rename(new)
        except OSError:  # to another file system, where half a copy must not be taken for the whole
            delete(draft := new.with_name(f"{new.name}.draft"))
            shutil.copytree(old, draft, symlinks=True)
            draft.rename(new)
