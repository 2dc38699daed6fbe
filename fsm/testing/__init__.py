"""A test kit for tools that build on fsm.

`fsm.testing.strategies` and `fsm.testing.machine` need Hypothesis, and `fsm.testing.plugin` needs pytest. They come
with the `testing` extra, and are not imported here.
"""

from fsm.testing.project import Project
from fsm.testing.scripted import ScriptedWorker, evaluation, read_block

__all__ = ["Project", "ScriptedWorker", "evaluation", "read_block"]
