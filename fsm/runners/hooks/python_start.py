"""Run at the start of every Python, so it only waits for a test runner to be imported."""

import os
import sys

TYPE_CHECKING = False  # importing typing would cost more than all the rest
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

PACKAGE = "_fsm_hooks"
HOOK_FOR = {"_pytest.config": "pytest_plugin", "unittest": "unittest_results"}


def attach(module: "ModuleType") -> None:
    from importlib import import_module

    if PACKAGE not in sys.modules:  # this Python need not have fsm installed
        package = sys.modules[PACKAGE] = type(sys)(PACKAGE)
        package.__path__ = [os.path.dirname(__file__)]
    import_module(PACKAGE + "." + HOOK_FOR[module.__name__]).attach(module)


class Watcher:
    def find_spec(self, name: str, path: "Sequence[str] | None" = None, target: object = None) -> "ModuleSpec | None":
        if name not in HOOK_FOR:
            return None
        from importlib.machinery import PathFinder, SourceFileLoader

        class Loader(SourceFileLoader):
            def exec_module(self, module: "ModuleType") -> None:
                super().exec_module(module)
                attach(module)

        spec = PathFinder.find_spec(name, path)
        if spec is None or not isinstance(spec.loader, SourceFileLoader):
            return None
        spec.loader = Loader(name, spec.loader.path)
        return spec


sys.meta_path.insert(0, Watcher())
for imported in HOOK_FOR.keys() & sys.modules.keys():
    attach(sys.modules[imported])
