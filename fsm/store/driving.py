"""How this person drives runs, and what last stopped them. These notes shape advice only, so one may be lost."""

import json
import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from enum import StrEnum
from typing import Any, NamedTuple

from fsm.errors import Action, Reason
from fsm.masking import mask, mask_json
from fsm.store.location import Location

DRIVING, REFUSAL = "driving.json", "refusal.json"
SHELL = "shell"  # who takes a turn by hand without giving a name
IN_THE_CHAT = "/fsm-resume in your chat"
UNREADABLE = (OSError, ValueError, TypeError, LookupError)


class Driver(StrEnum):
    UNKNOWN = ""
    RUN = "run"
    HAND = "hand"  # `fsm next` and `fsm submit`
    CHAT = "chat"


class Driving(NamedTuple):
    driver: Driver = Driver.UNKNOWN
    names: tuple[str, ...] = ()  # the workers given to `fsm run`, or the one name given to `fsm next`

    @property
    def command(self) -> str:
        if self.driver is Driver.CHAT:
            return IN_THE_CHAT
        command, flag = ("fsm next", "--as") if self.driver is Driver.HAND else ("fsm run", "--worker")
        return " ".join([command, *(f"{flag} {shlex.quote(name)}" for name in self.names)])


def _write(where: Location, name: str, value: Any) -> None:
    with suppress(OSError):
        (draft := where.private / f"{name}.{os.getpid()}").write_text(json.dumps(value))
        draft.replace(where.private / name)


def read_driving(where: Location) -> Driving:
    try:
        driver, names = json.loads((where.private / DRIVING).read_bytes())
        return Driving(Driver(driver), tuple(map(str, names)))
    except UNREADABLE:
        return Driving()


def note_driving(where: Location, driver: Driver, names: Sequence[str] | None = None) -> None:
    """Without `names`, those that were noted for this driver stay."""
    old = read_driving(where)
    if names is None:
        names = old.names if old.driver is driver else ()
    new = Driving(driver, tuple(name if mask(name) == name else "WORKER" for name in names))
    if new != old:
        _write(where, DRIVING, new)


def last_refusal(where: Location, step: int) -> tuple[Reason, ...]:
    """Of a command that was to move the run and recorded nothing. Any later step outdates it."""
    try:
        note = json.loads((where.private / REFUSAL).read_bytes())
        return tuple(map(Reason.from_json, note["reasons"])) if note["step"] == step else ()
    except UNREADABLE:
        return ()


def note_refusal(where: Location, reasons: Sequence[Reason]) -> None:
    """With no reasons, the last one is forgotten."""
    if not reasons:
        with suppress(OSError):
            (where.private / REFUSAL).unlink()
        return
    (journal := where.journal()).refresh()
    _write(where, REFUSAL, mask_json({"step": journal.seq, "reasons": [reason._asdict() for reason in reasons]}))


def for_driver(reason: Reason, driver: Driver) -> Reason:
    """Guards say `fsm run` for "go on", which is another command for some."""
    if driver not in (Driver.HAND, Driver.CHAT) or reason.action is Action.DELEGATE:
        return reason
    command = "`/fsm-resume` in your chat" if driver is Driver.CHAT else "`fsm next`"
    return reason._replace(way_out=reason.way_out.replace("`fsm run`", command))
