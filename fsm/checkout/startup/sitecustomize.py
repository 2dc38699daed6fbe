"""Loaded by every Python that a check starts: points editable installs at the checkout, not the live tree.

It runs in the project's own interpreter, so it keeps to old syntax and the standard library.
"""

import os
import sys
import time
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

HERE = os.path.dirname(__file__)
# Pairs of a work tree and its checkout. Where one fsm runs another, the outer one's come first.
PLACES = os.environ.get("FSM_MOVES", "").split(os.pathsep)
MOVES = [(PLACES[at], PLACES[at + 1]) for at in range(0, len(PLACES) - 1, 2)]


def is_within(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


def redirected(path: str) -> str:
    real = os.path.realpath(path) if os.path.isabs(path) else ""
    installed = (
        path == HERE
        or "site-packages" in real.split(os.sep)
        or any(real.startswith(os.path.realpath(prefix) + os.sep + "lib") for prefix in (sys.prefix, sys.base_prefix))
    )
    if installed:
        return path
    for checkout in dict.fromkeys(new for _, new in MOVES):
        homes = [old for old, new in MOVES if new == checkout and is_within(real, old)]
        if homes and not is_within(real, checkout):
            path = real = checkout + real[len(max(homes)) :]
    return path


def redirect_imports() -> None:
    sys.path[:] = [redirected(path) for path in sys.path]
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):  # setuptools finds flat layouts through a table of its own
            mapping = getattr(module, "MAPPING", {})
            mapping.update({package: redirected(path) for package, path in mapping.items()})
            for paths in getattr(module, "NAMESPACES", {}).values():
                paths[:] = [redirected(path) for path in paths]
        elif name == "editables.redirector":  # as do hatchling and pdm
            table = module.RedirectingFinder._redirections
            table.update({package: redirected(path) for package, path in table.items()})


def run_shadowed_sitecustomize() -> None:
    ours = os.path.join("fsm", "checkout", "startup")  # also that of an fsm that runs this one
    spec = PathFinder.find_spec("sitecustomize", [path for path in sys.path if not path.endswith(ours)])
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


def start() -> None:
    redirect_imports()
    if os.environ.get("FSM_CHECKOUT"):
        # Names this process's pytest report. A pytest that a test starts inherits the name, and is overwritten.
        os.environ.setdefault("FSM_PROCESS", "-".join(map(str, (os.getpid(), time.time()))))
    for hook in filter(None, os.environ.get("FSM_PYTHON_HOOKS", "").split(os.pathsep)):
        with open(hook) as source:
            exec(compile(source.read(), hook, "exec"), {"__name__": "fsm_hook", "__file__": hook})
    run_shadowed_sitecustomize()


if not vars(sys).get("_fsm_started"):  # a project's own sitecustomize may call the next one, as we do
    vars(sys)["_fsm_started"] = True
    start()
