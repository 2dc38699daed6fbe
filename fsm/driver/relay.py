"""Telling listeners on the event loop, in order, without holding up a step or its lock."""

import asyncio
import logging
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial
from typing import TypeVar

from fsm.driver.bridge import Bridge, GivenUp
from fsm.driver.scheduler import POLL_SECONDS
from fsm.workflow.callbacks import name_of
from fsm.workflow.facade import Workflow
from fsm.workflow.transition import Listener, Transition

T = TypeVar("T")
_log = logging.getLogger("fsm")


class Relay:
    """One call at a time. After `give_up`, the call under way is cancelled and the rest are dropped."""

    def __init__(
        self, flow: Workflow, listeners: Sequence[Listener], bridge: Bridge, give_up: Callable[[], bool]
    ) -> None:
        self._flow, self._listeners, self._bridge, self._give_up = flow, listeners, bridge, give_up
        self._told = flow.controller.seq()
        self._jobs: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Ends once all is told, even the steps that listeners take meanwhile."""
        thread = threading.Thread(target=copy_context().run, args=(self._work,), name="fsm listeners", daemon=True)
        thread.start()
        try:
            with self._flow.controller.listening(lambda step: self._jobs.put(partial(self._tell_step, step))):
                yield
        finally:
            self._jobs.put(self._tell_the_rest)
            self._jobs.put(None)
            thread.join()

    def later(self, function: Callable[[T], object], argument: T) -> None:
        self._jobs.put(partial(self._call, function, argument))

    def catch_up(self) -> None:
        """Wait for listeners, who may yet give the approval or the answer that the run is about to stop for."""
        done = threading.Event()
        self._jobs.put(self._tell_the_rest)
        self._jobs.put(done.set)
        while not (done.wait(POLL_SECONDS) or self._flow.controller.options.stop_requested()):
            pass

    def _work(self) -> None:
        while job := self._jobs.get():
            try:
                job()
            except Exception:
                _log.exception("Listeners could not be told of the steps after %d", self._told)

    def _tell_step(self, step: Transition) -> None:
        if step.seq == self._told + 1:
            self._tell(step)
        elif step.seq > self._told:  # someone else took steps in between
            self._tell_the_rest()

    def _tell_the_rest(self) -> None:
        while self._listeners and self._told < self._flow.controller.seq():
            for step in list(self._flow.log(self._told)):
                self._tell(step)

    def _tell(self, step: Transition) -> None:
        self._told = step.seq
        for listener in self._listeners:
            self._call(listener, step)

    def _call(self, function: Callable[[T], object], argument: T) -> None:
        async def on_the_loop() -> object:
            return function(argument)

        try:
            if not (self._give_up() or self._bridge.is_closed()):
                self._bridge.wait(on_the_loop(), self._give_up)
        except GivenUp:
            _log.warning("%s was cancelled with the run, and is told nothing after %.200r", name_of(function), argument)
        except (Exception, asyncio.CancelledError, SystemExit, KeyboardInterrupt):  # the loop raises the last two
            _log.exception("%s failed on %.200r", name_of(function), argument)
