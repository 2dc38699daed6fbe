"""A test kit for tools that build on fsm.

`fsm.testing.strategies` and `fsm.testing.machine` need Hypothesis, and `fsm.testing.plugin` needs pytest. They come
with the `testing` extra, and are not imported here.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from fsm.testing.project import Project
from fsm.testing.scripted import ScriptedWorker, evaluation, read_block

__all__ = ["Examples", "Project", "RulesFailed", "ScriptedWorker", "Work", "check_rules", "evaluation", "read_block"]

if TYPE_CHECKING:
    from fsm.testing.examples import Examples, Work
    from fsm.testing.rules import RulesFailed, check_rules
else:
    _HOMES = {"Examples": "examples", "Work": "examples", "RulesFailed": "rules", "check_rules": "rules"}

    def __getattr__(name: str) -> object:  # a scripted worker's process need not load the machines
        if name not in _HOMES:
            raise AttributeError(f"module 'fsm.testing' has no attribute {name!r}")
        return getattr(import_module(f"fsm.testing.{_HOMES[name]}"), name)
