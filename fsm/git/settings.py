"""Facts of a repository's own config file, asked of git once for as long as that file stays as it is."""

from functools import lru_cache
from pathlib import Path

from fsm.errors import InputError
from fsm.git.program import finish, start
from fsm.store.location import locate


@lru_cache(maxsize=64)
def _answer(root: Path, arguments: tuple[str, ...], _stamp: tuple[int, int, int]) -> str:
    return finish(start(root, *arguments), fine=(0, 1))


def common_dir(root: Path) -> Path:
    """Of a working tree's root, or of a bare repository."""
    found = locate(root).common_dir if (root / ".git").exists() else root.absolute()
    if not (found / "config").is_file():
        raise InputError(f"{root}: is not a git repository")
    return found


def stable_answer(root: Path, *arguments: str) -> str:
    """Empty if git finds nothing."""
    config = (common_dir(root) / "config").stat()
    return _answer(root, arguments, (config.st_ino, config.st_size, config.st_ctime_ns))


def object_format(root: Path) -> str:
    return stable_answer(root, "rev-parse", "--show-object-format").strip()
