"""What the driver has going: workers' turns and the controller's slow steps."""

import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context

from fsm.proof.repository import Interrupted
from fsm.protocol.step import Due


class Tasks:
    """With one job a task runs in the caller's own thread, as a worker function may expect."""

    def __init__(self) -> None:
        self.running: list[Due] = []
        self.error: BaseException | None = None  # the first
        self._ended: queue.SimpleQueue[tuple[Due, BaseException | None]] = queue.SimpleQueue()

    @property
    def turns(self) -> list[Due]:
        return [due for due in self.running if due.report]

    def start(self, due: Due, action: Callable[[Due], object], *, here: bool) -> None:
        def work() -> None:
            try:
                with suppress(Interrupted):  # the run was stopped or the slice dropped, which the loop will see
                    action(due)
            except BaseException as error:
                self._ended.put((due, error))
            else:
                self._ended.put((due, None))

        self.running.append(due)
        if here:
            work()
            self.collect(0)
        else:
            threading.Thread(target=copy_context().run, args=(work,), name=f"fsm {due.slice}", daemon=True).start()

    def collect(self, seconds: float) -> bool:
        """Wait that long for a task to end, and take in all that have. Returns whether any had."""
        count = len(self.running)
        with suppress(queue.Empty):
            while True:
                due, error = self._ended.get(timeout=seconds if len(self.running) == count else 0)
                self.running.remove(due)
                self.error = self.error or error
        return len(self.running) < count
