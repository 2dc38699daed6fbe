"""Small operations on folders where other people's code has run, and may have left anything."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path


def delete(path: Path) -> None:
    """Whatever is there, also without permissions. A link is never followed."""
    if not is_folder(path):
        with suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()
        return
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        path.chmod(stat.S_IRWXU)
        for entry in path.iterdir():
            delete(entry)
        path.rmdir()


def is_folder(path: Path) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def is_direct(path: Path) -> bool:
    """Whether no link is on the way, through which a write would land somewhere else."""
    return os.path.realpath(path) == str(path)


def write(path: Path, content: str | bytes, *, executable: bool = False) -> None:
    """All of it or nothing."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.fsm-draft")
    delete(draft)
    draft.write_bytes(os.fsencode(content))
    if executable:
        draft.chmod(0o755)
    if is_folder(path):
        delete(path)
    draft.replace(path)


def read(path: Path) -> str:
    """Empty if it cannot be read."""
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""


def names_in(folder: Path | str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []
