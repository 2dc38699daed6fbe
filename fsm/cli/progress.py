"""Live progress on stderr."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from fsm.cli.output import tell
from fsm.workflow.facade import Workflow
from fsm.workflow.session import Transition

HEARTBEAT_SECONDS = 30
QUIET_EVENTS = ("begin", "prove", "survey", "tidy", "wait")
WORDING = {
    "claim": "starts",
    "abandon": "gives the turn back",
    "fail": "REFUSED",
    "expire": "lost its turn",
    "commit_failed": "REFUSED",
}


def _say(text: str) -> None:
    """A closed terminal, or a `tee` that Ctrl-C ended, must not keep the run from stopping cleanly."""
    try:
        tell(text)
    except OSError:
        with suppress(OSError), open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), sys.stderr.fileno())


def describe(step: Transition) -> str:
    what = WORDING.get(step.event, step.event.replace("_", " "))
    onward = f" -> {step.target}" if step.target != step.source else ""
    subjects = step.slice or " ".join(list(dict.fromkeys(move.slice for move in step.moves))[:8])
    lines = step.note.splitlines() if step.event != "commit" else [step.note[:10]]
    note = (
        "".join(f"\n{'':10}{line}" for line in lines)
        if step.note.startswith("[")
        else f": {lines[0][:100]}"
        if lines
        else ""
    )
    when = time.strftime("%H:%M:%S", time.localtime(step.at))
    return f"{when}  {step.actor:<12} {' '.join(filter(None, (what, subjects)))}{onward}{note}"


def open_flow() -> Workflow:
    flow = Workflow.open(".")
    flow._session.progress = lambda text: _say(f"{'':23}{text}")
    return flow


@contextmanager
def followed(flow: Workflow) -> Iterator[None]:
    """Print each step as it is recorded, and a sign of life while nothing is."""
    done, latest = threading.Event(), [time.monotonic()]

    def show(step: Transition) -> None:
        latest[0] = time.monotonic()
        if step.event not in QUIET_EVENTS:
            _say(describe(step))

    def beat() -> None:
        while not done.wait(HEARTBEAT_SECONDS):
            if (quiet := time.monotonic() - latest[0]) >= HEARTBEAT_SECONDS:
                _say(f"{'':23}still going, {quiet / 60:.1f} min into this step (workers write to .agent/current/logs)")

    flow._session.listeners.append(show)
    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        done.set()
        flow._session.listeners.remove(show)
