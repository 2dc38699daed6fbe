"""An extension's text: in the working tree, or as a person confirmed it."""

import hashlib
from pathlib import Path

from fsm.errors import InputError
from fsm.inputs.policy import read_policy
from fsm.reading import read_text
from fsm.store.location import Location

MAX_EXTENSION = 1_000_000


def digest_of_source(source: str) -> str:
    return hashlib.sha256(source.encode()).hexdigest()


def current_source(where: Location, path: str) -> str:
    if not (where.root / path).is_file():
        raise InputError(f"{where.policy}: extensions: there is no file {path}. Create it, or take it off the list.")
    return read_text(where.root / path, MAX_EXTENSION)


def current_digests(where: Location) -> dict[str, str]:
    return {path: digest_of_source(current_source(where, path)) for path in read_policy(where).extensions}


def _copy(where: Location, digest: str) -> Path:
    return where.private / "extensions" / digest


def keep_copy(where: Location, path: str) -> str:
    """Keep the file as it is now, out of the workers' reach. Returns its digest."""
    source = current_source(where, path)
    copy = _copy(where, digest := digest_of_source(source))
    copy.parent.mkdir(parents=True, exist_ok=True)
    copy.with_suffix(".new").write_text(source, encoding="utf-8")
    copy.with_suffix(".new").replace(copy)
    return digest


def source_with_digest(where: Location, path: str, digest: str) -> str:
    for file in (_copy(where, digest), where.root / path):
        if file.is_file() and digest_of_source(source := read_text(file, MAX_EXTENSION)) == digest:
            return source
    raise InputError(f"{path}: has changed, and the confirmed version is lost. Read it, then run `fsm confirm`.")


def changed_extensions(where: Location, confirmed: dict[str, str]) -> list[str]:
    def is_as_confirmed(path: str) -> bool:
        try:
            return digest_of_source(current_source(where, path)) == confirmed[path]
        except InputError:
            return False

    return [path for path in confirmed if not is_as_confirmed(path)]
