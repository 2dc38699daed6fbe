"""`fsm hook HOST EVENT`. Hosts call it in every chat, so it imports nothing until a run may be active."""

import os
import sys

EVENTS = ("tool", "stop", "remind")


def _may_be_active(folder: str) -> bool:
    """Finds the git directory as `fsm.store.location.locate_run` does, without the cost of importing it."""
    while not os.path.exists(git_dir := os.path.join(folder, ".git")):
        if folder == (folder := os.path.dirname(folder)):
            return False
    if os.path.isfile(os.path.join(folder, "..", "..", ".git")):  # perhaps a workspace's mark
        return True
    if os.path.isfile(git_dir):
        with open(git_dir, "rb") as pointer:
            git_dir = os.path.join(folder, os.fsdecode(pointer.read()).removeprefix("gitdir:").strip())
    return os.path.exists(os.path.join(git_dir, "fsm", "active"))


def project_folder(host: str) -> str:
    return os.path.realpath(os.environ.get(f"{host.upper()}_PROJECT_DIR") or ".")


def hook(host: str, event: str) -> int:
    """Never 2, which a host takes for an order to keep the chat going."""
    if event not in EVENTS:
        print(f"fsm hook: {event!r} is not one of {', '.join(EVENTS)}, shell", file=sys.stderr)
        return 1
    try:
        payload = sys.stdin.buffer.read()  # even if unused: a host may report a broken pipe
        folder = project_folder(host)
        if os.environ.get("FSM_TURN") or not _may_be_active(folder):
            return 0
        from fsm.hosts.chat import respond

        return respond(host, event, payload, folder)
    except OSError as error:
        print(f"fsm hook: {error}", file=sys.stderr)
        return 1
