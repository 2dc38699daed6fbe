"""`fsm.arun`: the loop of `fsm.run` in a thread, with async workers and listeners on the caller's event loop."""

import asyncio
import logging
import math
import threading
import time
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import Future
from contextvars import copy_context
from functools import partial

import anyio

from fsm.driver.bridge import Bridge, GivenUp
from fsm.driver.loop import drive
from fsm.driver.relay import Relay
from fsm.driver.workers import Function, Workers, with_functions
from fsm.protocol.states import Role
from fsm.store.location import Repo
from fsm.store.status import Status
from fsm.workers.base import Fault, WorkerFailed
from fsm.workflow.callbacks import name_of, refuse_generator
from fsm.workflow.controller import Controller
from fsm.workflow.facade import Workflow
from fsm.workflow.transition import Listener
from fsm.workflow.turns import Turn

LISTENERS_SECONDS = 5  # to hear the last steps of a cancelled run: one that hangs must not defeat a timeout


class _Cancellation:
    def __init__(self) -> None:
        self.requested = self.repeated = False
        self.requested_at = self.driver_ended_at = math.inf

    def request(self) -> None:
        self.requested, self.requested_at = True, time.monotonic()

    def listeners_are_late(self) -> bool:
        return self.repeated or time.monotonic() > max(self.requested_at, self.driver_ended_at) + LISTENERS_SECONDS


class _Awaited:
    """A worker as the driver knows them: a function that blocks until it has the report."""

    def __init__(self, controller: Controller, bridge: Bridge, cancellation: _Cancellation, worker: Function) -> None:
        refuse_generator("worker", worker)
        self._controller, self._bridge, self._cancellation, self._worker = controller, bridge, cancellation, worker
        self.__name__ = name_of(worker)
        self.model, self.family = getattr(worker, "model", ""), getattr(worker, "family", "")

    def __call__(self, turn: Turn) -> object:
        controller, minutes = self._controller, self._controller.run().policy.budgets.turn_minutes
        deadline = time.monotonic() + minutes * 60

        def is_unwanted() -> bool:
            return controller.options.stop_requested() or not controller.is_held(turn.key)

        try:
            return self._bridge.wait(self._worker(turn), lambda: time.monotonic() > deadline or is_unwanted())
        except GivenUp:
            if time.monotonic() > deadline and not is_unwanted():
                raise WorkerFailed(Fault.TIMEOUT, f"no report within {minutes:g} minutes") from None
        except asyncio.CancelledError:  # by someone else, which reaches our caller as if it had awaited the worker
            self._cancellation.request()
        raise WorkerFailed(Fault.CANCELLED, "the turn was cut short")


async def arun(
    repo: Repo | Workflow = ".",
    *,
    worker: Workers | None = None,
    listeners: Iterable[Listener] = (),
    jobs: int | None = None,
    once: bool = False,
    stash: bool = False,
    isolate: bool = False,
    roles: Collection[Role] | None = None,
    progress: Callable[[str], object] | None = None,
    stop: asyncio.Event | threading.Event | None = None,
) -> Status:
    """`fsm.run` for asyncio. Async workers run on this event loop, and plain ones in threads.

    `listeners` and `progress`, async or not, are called on this loop, one at a time and in the journal's order.
    Cancelling it cancels the workers and parks the run, and only then raises `CancelledError`.
    """
    listeners = tuple(listeners)
    for listener in listeners:
        refuse_generator("listeners", listener)
    for_workers, for_listeners, cancellation = Bridge(), Bridge(), _Cancellation()
    outcome, ended = Future[Status](), asyncio.Event()

    def is_stopped() -> bool:
        return cancellation.requested or for_workers.is_closed() or (stop is not None and stop.is_set())

    def run() -> Status:
        flow = repo if isinstance(repo, Workflow) else Workflow.open(repo)
        relay = Relay(flow, listeners, for_listeners, cancellation.listeners_are_late)
        with relay.running():
            try:
                drive(
                    flow,
                    with_functions(worker, partial(_Awaited, flow.controller, for_workers, cancellation)),
                    jobs=jobs,
                    once=once,
                    stash=stash,
                    isolate=isolate,
                    roles=roles,
                    progress=progress and partial(relay.later, progress),
                    stop_requested=is_stopped,
                    catch_up=relay.catch_up,
                )
            finally:
                cancellation.driver_ended_at = time.monotonic()
        return flow.status()

    def work() -> None:
        try:
            outcome.set_result(run())
        except BaseException as error:
            outcome.set_exception(error)
        for_workers.soon(ended.set)

    # A cancelled scope of anyio's would cancel every wait anew. Made now, as it imports, which a second Ctrl-C can hit.
    shield = anyio.CancelScope(shield=True)
    # Not the loop's executor: a run would hold one of its few threads for hours, while workers wait for them.
    threading.Thread(target=copy_context().run, args=(work,), name="fsm run", daemon=True).start()
    try:
        await ended.wait()
    except asyncio.CancelledError:
        cancellation.request()
        with shield:
            while not ended.is_set():
                for_workers.cancel_all()
                try:
                    await ended.wait()
                except asyncio.CancelledError:
                    cancellation.repeated = True
        if error := outcome.exception():
            logging.getLogger("fsm").error("The run failed while it was being cancelled", exc_info=error)
        raise
    status = outcome.result()
    if cancellation.requested:
        raise asyncio.CancelledError
    return status
