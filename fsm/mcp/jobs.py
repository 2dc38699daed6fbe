"""Slow work goes on in a thread, so that no tool call has to outlast a host's timeout."""

import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import Future

import anyio

from fsm.mcp.chat import Result

POLL_SECONDS = 0.02
HEARTBEAT_SECONDS = 10


class Job:
    def __init__(self, tool: str, work: Callable[[Callable[[str], None], threading.Event], Result]) -> None:
        self.tool = tool
        self.stop = threading.Event()
        self.outcome: Future[Result] = Future()
        self._news: deque[str] = deque(maxlen=100)

        def perform() -> None:
            try:
                self.outcome.set_result(work(self._news.append, self.stop))
            except BaseException as error:
                self.outcome.set_exception(error)

        self._thread = threading.Thread(target=perform)
        self._thread.start()

    async def wait(self, seconds: float, tell: Callable[[str], Awaitable[None]]) -> bool:
        """Whether it ended in time. Cancelling the wait stops the work."""
        told = started = time.monotonic()
        try:
            while True:
                is_done, now = self.outcome.done(), time.monotonic()
                if now - told > HEARTBEAT_SECONDS:
                    self._news.append("still working")
                while self._news:
                    told = now
                    await tell(self._news.popleft())
                if is_done or now - started > seconds:
                    return is_done
                await anyio.sleep(POLL_SECONDS)
        except anyio.get_cancelled_exc_class():
            self.stop.set()
            raise

    def end(self) -> None:
        self.stop.set()
        self._thread.join()
