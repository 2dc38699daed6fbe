"""What a guard may know of the work, beside the step: its added lines, and evidence of its own."""

import asyncio
import json
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from inspect import iscoroutine
from typing import Any

from fsm.git.history import History
from fsm.git.patch import file_patches
from fsm.masking import mask_json
from fsm.protocol.observations import OUTPUT_SHOWN, Line, Outcome
from fsm.protocol.step import Gather, Step


def _added(patch: Iterator[str]) -> Iterator[Line]:
    number = 0
    for line in patch:
        if line.startswith("@@"):
            number = int(line.split()[2].partition(",")[0])
        elif line[0] in "+ ":
            if line[0] == "+":
                yield Line(number, line[1:].removesuffix("\r"))
            number += 1


def added_lines(history: History, base: str, work: str) -> dict[str, tuple[Line, ...]]:
    """Between two commits or trees."""
    return {patch.path: tuple(_added(patch.lines)) for patch in file_patches(history, base, work)}


def gathered(gather: Gather, step: Step, event: object, run_command: Callable[[str], Outcome]) -> Any:
    """As it is recorded: plain JSON, with no secret in it."""
    if isinstance(gather, str):
        outcome = run_command(gather)
        if not outcome.ran:
            raise RuntimeError(outcome.failure())
        return {"exit_code": outcome.exit_code, "output": outcome.output[-2 * OUTPUT_SHOWN :]}
    value = gather(step, event)
    if iscoroutine(value):
        with ThreadPoolExecutor(1) as thread:  # the caller's own thread may be running a loop
            value = thread.submit(asyncio.run, value).result()
    return mask_json(json.loads(json.dumps(value)))
