"""Loaded by every Python that a check starts: points editable installs at the checkout, not the live tree.

It runs in the project's own interpreter, so it keeps to old syntax and the standard library.
"""

import os
import sys
import time
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

HOME = os.environ.get("FSM_HOME", "")
CHECKOUT = os.environ.get("FSM_CHECKOUT", "")
HERE = os.path.dirname(__file__)


def redirected(path: str) -> str:
    real = os.path.realpath(path) if os.path.isabs(path) else ""
    installed = (
        path == HERE
        or "site-packages" in real.split(os.sep)
        or any(real.startswith(os.path.realpath(prefix) + os.sep + "lib") for prefix in (sys.prefix, sys.base_prefix))
    )
    in_live_tree = (real + os.sep).startswith(HOME + os.sep) and not (real + os.sep).startswith(CHECKOUT + os.sep)
    return CHECKOUT + real[len(HOME) :] if in_live_tree and not installed else path


def redirect_imports() -> None:
    sys.path[:] = [redirected(path) for path in sys.path]
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):  # setuptools finds flat layouts through a table of its own
            mapping = getattr(module, "MAPPING", {})
            mapping.update({package: redirected(path) for package, path in mapping.items()})
            for paths in getattr(module, "NAMESPACES", {}).values():
                paths[:] = [redirected(path) for path in paths]


def run_shadowed_sitecustomize() -> None:
    later = sys.path[sys.path.index(HERE) + 1 :] if HERE in sys.path else []
    spec = PathFinder.find_spec("sitecustomize", [path for path in later if path != HERE])
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


if HOME and CHECKOUT:
    redirect_imports()
    # Names this process's pytest report. A pytest that a test starts inherits the name, and is overwritten.
    os.environ.setdefault("FSM_PROCESS", "-".join(map(str, (os.getpid(), time.time()))))
for hook in filter(None, os.environ.get("FSM_PYTHON_HOOKS", "").split(os.pathsep)):
    with open(hook) as source:
        exec(compile(source.read(), hook, "exec"), {"__name__": "fsm_hook", "__file__": hook})
run_shadowed_sitecustomize()
