"""`fsm log --follow`."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fsm.cli.output import Output, printable, tell
from fsm.errors import InputError
from fsm.protocol.states import OPEN, Role
from fsm.store.locks import is_held
from fsm.workers.transcript import readable
from fsm.workflow.facade import Workflow

POLL_SECONDS = 0.2


def _why_no_more_comes(flow: Workflow, id: str) -> str:
    """A slice in `todo` is still followed: one that was rejected passes through it."""
    is_driven, item = is_held(flow.controller.where.driver_lock), flow.plan[id]
    if item.state not in OPEN:
        return f"{id} is not in flight: it is in `{item.state}`."
    if item.activity.awaits is Role.PERSON:
        return f"{id} waits for a person. See `fsm status`."
    return "" if is_driven else "No `fsm run` is going."


def _lines(flow: Workflow, id: str, log: Path) -> Iterator[bytes]:
    """Whole lines, since half of a secret would not be masked. Ends once the next worker has started, or none will."""
    with suppress(FileNotFoundError), log.open("rb") as file:  # old logs are deleted, and all when a mission ends
        line, is_complete = b"", False
        while not is_complete:
            is_complete = bool(_later(flow, id, log) or _why_no_more_comes(flow, id))
            while (line := line + file.readline()).endswith(b"\n"):
                yield line
                line = b""
            time.sleep(0 if is_complete else POLL_SECONDS)
        if line:
            yield line


def _later(flow: Workflow, id: str, log: Path | None) -> list[Path]:
    return [other for other in flow.controller.logs(id) if log is None or other > log]


def follow(flow: Workflow, id: str) -> Output:
    if id not in flow.plan:
        raise InputError(f"There is no slice {id!r}. See `fsm plan list`.")
    shown = next(iter(flow.controller.logs(id)[-2:-1]), None)  # so that the latest comes first
    while True:
        ending = _why_no_more_comes(flow, id)
        for log in _later(flow, id, shown):
            tell(f"==> {log} <==")
            for text in readable(line.decode(errors="replace").rstrip("\r\n") for line in _lines(flow, id, log)):
                print(printable(text), flush=True)
            shown = log
        if ending:
            tell(ending)
            return Output(None, "")
        time.sleep(POLL_SECONDS)
