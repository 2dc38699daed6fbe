"""Child processes that end when they should, in bounded memory, optionally confined."""

from fsm.process.runner import Finished, never, run
from fsm.process.sandbox import Sandbox, can_confine

__all__ = ["Finished", "Sandbox", "can_confine", "never", "run"]
