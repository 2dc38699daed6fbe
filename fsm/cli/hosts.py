"""`fsm mcp`, `install` and `uninstall`."""

import os
from argparse import Namespace
from pathlib import Path

from fsm.cli.output import Output
from fsm.errors import InputError
from fsm.store.location import locate_run

PATIENCE_VARIABLE = "FSM_MCP_WAIT"


def _worker_for(client: str) -> str:
    """The chat's own CLI if it is installed, since the person is surely logged in to that one."""
    from fsm.workers.registry import adapters

    installed = [name for name, adapter in adapters().items() if adapter.tried and adapter.installed()]
    return min(installed, key=lambda name: not client.lower().startswith(name), default="")


def mcp(_: Namespace) -> Output:
    root = locate_run(".").root
    from fsm.mcp.server import PATIENCE_SECONDS, serve

    try:
        patience = float(os.environ.get(PATIENCE_VARIABLE) or PATIENCE_SECONDS)
    except ValueError:
        raise InputError(f"{PATIENCE_VARIABLE}: must be a number of seconds") from None
    serve(root, _worker_for, patience)
    return Output(None, "")


def _listing(done: dict[str, list[str]]) -> list[str]:
    return [f"{what.capitalize():<8} {path}" for what, paths in done.items() for path in paths]


def _tracked_note(root: Path, paths: list[str]) -> list[str]:
    from fsm.git.program import git

    dirty = git(root, "ls-files", "--modified", "--", *paths).splitlines() if paths else []
    if not dirty:
        return []
    return [f"Git tracks {', '.join(dirty)}. Commit the change, so that others get it too."]


def install(arguments: Namespace) -> Output:
    from fsm.hosts import catalog, installer

    where = locate_run(".")
    kit = catalog.kit_for(arguments.host, where.root)
    done = installer.install(where, kit)
    notes = _tracked_note(where.root, done["changed"])
    if done["kept"]:
        notes.append("What was kept has fsm's name but other contents. For fsm's own, remove it and install again.")
    if not catalog.is_on_path():
        notes.append("`fsm` is not on PATH, so the files name this Python by its full path, for this machine only.")
    notes += (*kit.notes, catalog.SHELL_NOTE)
    return Output(done | {"notes": notes}, "\n".join([*(_listing(done) or ["Installed already."]), *notes]))


def uninstall(arguments: Namespace) -> Output:
    from fsm.hosts import catalog, installer

    where = locate_run(".")
    done = installer.uninstall(where, catalog.kit_for(arguments.host, where.root))
    notes = _tracked_note(where.root, done["changed"] + done["removed"])
    if done["kept"]:
        notes.append("What was kept has been edited since fsm added it. Remove it by hand if you no longer want it.")
    return Output(done | {"notes": notes}, "\n".join([*(_listing(done) or ["Nothing of fsm's was found."]), *notes]))
