"""How the driver's threads wait for what runs on the caller's event loop."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress

from fsm.driver.scheduler import POLL_SECONDS


class GivenUp(Exception):
    """We cancelled it and it has ended, or its loop is closed."""


class Bridge:
    """Made on the loop."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._tasks: set[asyncio.Future[object]] = set()
        self._cancelled: set[asyncio.Future[object]] = set()

    def is_closed(self) -> bool:
        return self._loop.is_closed()

    def cancel_all(self) -> None:
        """On the loop."""
        for task in self._tasks:
            self._cancel(task)

    def _cancel(self, task: "asyncio.Future[object]") -> None:
        if task.cancel():
            self._cancelled.add(task)

    def wait(self, result: object, give_up: Callable[[], bool]) -> object:
        """In a thread: the result, awaited in that thread's context if it is awaitable.

        After `give_up` it is cancelled, and still waited for: it may be writing to a workspace.
        """
        while inspect.isawaitable(result):
            result = self._await(result, give_up)
        return result

    def _await(self, awaitable: Awaitable[object], give_up: Callable[[], bool]) -> object:
        loop, ended, started = self._loop, threading.Event(), list[asyncio.Future[object]]()

        def start() -> None:
            task = loop.create_task(awaitable if inspect.iscoroutine(awaitable) else _awaited(awaitable))
            started.append(task)
            self._tasks.add(task)
            task.add_done_callback(self._tasks.remove)
            task.add_done_callback(lambda _: ended.set())

        def cancel_once() -> None:
            if started[0] not in self._cancelled:
                self._cancel(started[0])

        def goes_on() -> bool:
            if started and started[0].done():  # a second Ctrl-C can break off the callback
                ended.set()
            return not (ended.wait(POLL_SECONDS) or loop.is_closed())

        self.soon(start)
        try:
            while goes_on() and not give_up():
                pass
        finally:
            if not ended.is_set():
                self.soon(cancel_once)
            while goes_on():
                pass
        if not ended.is_set():
            raise GivenUp
        (task,) = started
        if task in self._cancelled:  # whatever it made of that, even a result, is not its answer
            self._cancelled.remove(task)
            raise GivenUp from None if task.cancelled() else task.exception()
        return task.result()

    def soon(self, function: Callable[[], object]) -> None:
        with suppress(RuntimeError):  # the loop was closed under us, and the run must still be parked
            self._loop.call_soon_threadsafe(function)


async def _awaited(awaitable: Awaitable[object]) -> object:
    return await awaitable
