"""Results that proofs have saved, for a reader that runs nothing."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from fsm.checkout.files import names_in
from fsm.errors import InputError
from fsm.protocol.observations import Outcome
from fsm.store.codec import load


def saved_outcomes(saved: Path, product: str, commands: Sequence[str]) -> tuple[Outcome, ...]:
    """Of each command that has run on that product, the run with the most tests: others may be of a selection."""
    found: list[Outcome] = []
    for name in sorted(names_in(saved / product)):
        with suppress(OSError, ValueError, InputError):  # being written, or being forgotten
            if (fields := json.loads((saved / product / name).read_text()))["command"] in commands:
                found.append(load(Outcome, fields, name))
    fullest = {one.command: one for one in sorted(found, key=lambda one: len(one.passed) + len(one.failed))}
    return tuple(fullest[command] for command in dict.fromkeys(commands) if command in fullest)
