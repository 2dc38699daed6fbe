"""What each workspace holds. It is noted in the person's git directory, out of every worker's reach."""

import json
import re
from pathlib import Path

from attrs import Factory, asdict, frozen

from fsm.checkout.files import names_in, read, write
from fsm.errors import InputError
from fsm.store.location import Location

_NAME = re.compile(r"(inside|outside)-([1-9]\d*)")


@frozen(kw_only=True)
class Record:
    slice: str = ""  # that it was last used for
    loaded: bool = False
    has_work: bool = False  # the files are that slice's latest edits; true of one workspace at most
    commit: str = ""
    terms: str = ""  # a digest of the contract, apart from its basis
    surfaces: list[str] = Factory(list)
    conflicts: list[str] = Factory(list)
    prompt: int = 0  # how many characters its latest turn was given
    copied: list[str] = Factory(list)
    extras: dict[str, str] = Factory(dict)  # digests of files that are nobody's work while they stay as they are


def name_of(number: int, *, inside: bool) -> str:
    return f"{'inside' if inside else 'outside'}-{number}"


def is_inside(name: str) -> bool:
    return name.startswith("inside-")


def pool_folder(where: Location, *, inside: bool) -> Path:
    return (where.agent if inside else where.outside) / "workspaces"


def folder_of(where: Location, name: str) -> Path:
    return pool_folder(where, inside=is_inside(name)) / name.partition("-")[2]


def file_of(where: Location, name: str, kind: str) -> Path:
    """`json` is the record, `lock` is held by whoever uses the workspace, and `busy` while the record may change."""
    if not _NAME.fullmatch(name):
        raise InputError(f"{name!r} is not the name of a workspace")
    return where.private / f"workspace.{name}.{kind}"


def all_names(where: Location) -> list[str]:
    found = {name.split(".")[1] for name in names_in(where.private) if name.startswith("workspace.")}
    for inside, side in ((True, "inside"), (False, "outside")):
        found |= {f"{side}-{number}" for number in names_in(pool_folder(where, inside=inside))}
    return sorted(filter(_NAME.fullmatch, found), key=lambda name: (len(name), name))


def read_record(where: Location, name: str) -> Record:
    try:
        return Record(**json.loads(read(file_of(where, name, "json"))))
    except (json.JSONDecodeError, TypeError):
        return Record()


def write_record(where: Location, name: str, record: Record) -> None:
    write(file_of(where, name, "json"), json.dumps(asdict(record)))
