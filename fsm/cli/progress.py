"""Live progress on stderr."""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from fsm.cli.output import tell
from fsm.cli.words import plain
from fsm.errors import FsmError
from fsm.protocol import events
from fsm.protocol.wording import shortened
from fsm.store.status import Status
from fsm.workflow.facade import Workflow
from fsm.workflow.transition import NOTE_LENGTH, Transition

HEARTBEAT_SECONDS = 30
SLICE_WIDTH = 14
NOTE_WIDTH = 100
QUIET_EVENTS = {
    event.name
    for event in (
        events.Begin,
        events.Pass,
        events.Accept,
        events.Commit,
        events.StartWork,
        events.Charge,
        events.Survey,
    )
}
WITH_A_COMMIT = {event.name for event in (events.Prove, events.Rebase, events.Commit, events.Land, events.Stale)}
WITH_REASONS = {event.name for event in (events.Fail, events.Refuse, events.Exhaust)}
WORDING = {
    events.TakeTurn.name: "starts",
    events.Abandon.name: "gives the turn back",
    events.HandIn.name: "hands in",
    events.Fail.name: "REFUSED",
    events.Refuse.name: "REFUSED",
    events.Expire.name: "lost its turn",
}


def _say(text: str) -> None:
    """A closed terminal, or a `tee` that Ctrl-C ended, must not keep the run from stopping cleanly."""
    try:
        tell(text)
    except OSError:
        with suppress(OSError), open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), sys.stderr.fileno())


def _line(at: float, slice: str, text: str) -> str:
    return f"{time.strftime('%H:%M:%S', time.localtime(at))}  {slice or '-':<{SLICE_WIDTH}} {text}"


def describe(step: Transition) -> str:
    """Every line names its slice, or `-` for the run, so that slices side by side can be told apart."""
    moved = list(dict.fromkeys(move.slice for move in step.moves))
    own = step.slice or (moved[0] if len(moved) == 1 else "")
    words = [WORDING.get(step.event, plain(step.event).replace("_", " ")), *[id for id in moved if id != own][:8]]
    words += [f"-> {move.target}" for move in step.moves if move.slice == own and move.target != move.source][-1:]
    if step.target != step.source:
        words.append(f"(run -> {plain(step.target)})" if own else f"-> {plain(step.target)}")
    head, notes = f"{plain(step.actor):<12} {' '.join(words)}", step.note.splitlines()
    if step.event in WITH_REASONS:
        reasons = (f"  {shortened(note, NOTE_LENGTH)}" for note in notes)  # a longer one was cut when it was recorded
        return "\n".join(_line(step.at, own, text) for text in (head, *reasons))
    note = step.note[:10] if step.event in WITH_A_COMMIT else shortened(step.note, NOTE_WIDTH)
    return _line(step.at, own, f"{head}: {note}" if note else head)


def heartbeat(status: Status, quiet: float) -> str:
    lines = [("", f"still going, {quiet / 60:.1f} min since the last step. `fsm log --follow ID` shows a worker.")]
    lines += [("", f"  {plain(status.state)}: {status.holder}")] if status.holder and not status.slice else []
    lines += [(item.slice, f"  {item.state}: {item.holder or plain(item.role or '')}") for item in status.in_flight]
    return "\n".join(_line(time.time(), *line) for line in lines)


def open_flow() -> Workflow:
    flow = Workflow.open(".")
    flow.controller.configure(progress=lambda text: _say(f"{'':10}{text}"))
    return flow


def stop_on_signals() -> threading.Event:
    """Set by Ctrl-C, a closed terminal or a request to end."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda *_: stop.set())
    return stop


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
                with suppress(FsmError, OSError):  # the run meets the same fault, and tells of it
                    _say(heartbeat(flow.status(), quiet))

    threading.Thread(target=beat, daemon=True).start()
    try:
        with flow.controller.listening(show):
            yield
    finally:
        done.set()
