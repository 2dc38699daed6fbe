"""`fsm hook HOST shell`: a host asks before its model runs a command. Most never name fsm, and cost no import."""

import json
import os
import sys

REFUSED = 2  # every host takes this exit code for a refusal, and gives the model what is on stderr


def _would_wake(host: str) -> bool:
    from fsm.errors import FsmError
    from fsm.hosts.hook import project_folder
    from fsm.workflow.facade import Workflow

    try:
        return Workflow.open(project_folder(host), as_chat=True).has_work_at_rest()
    except (FsmError, OSError):
        return True


def _persons_command(host: str, script: str) -> str:
    from fsm.cli.parser import build_parser
    from fsm.hosts.acts import command_of, is_a_persons
    from fsm.hosts.shell import fsm_calls

    known = {
        name for job in build_parser().jobs.values() for name in job
    }  # in `uv run pytest fsm tests`, fsm is a folder
    calls = (call for call in fsm_calls(script) if command_of(call).partition(" ")[0] in known)
    return next((command_of(call) for call in calls if is_a_persons(call, lambda: _would_wake(host))), "")


def shell_hook(host: str) -> int:
    try:
        said = json.loads(sys.stdin.buffer.read().decode("utf-8-sig", errors="replace"))
        script = (said if host == "cursor" else said["tool_input"]).get("command", "").encode(errors="replace").decode()
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        print("fsm hook: the hook's input: must be a JSON object with the command", file=sys.stderr)
        return 1
    # Inside a worker's turn, fsm itself refuses.
    name = _persons_command(host, script) if "fsm" in script and not os.environ.get("FSM_TURN") else ""
    text = (
        f"Refused: this use of `fsm {name}` is the person's alone, so nothing was run. Do not try another way. "
        "Call the fsm server's `ask_person` tool, or tell the person the command, to run in their own terminal."
    )
    if host == "cursor":
        print(json.dumps({"permission": "deny", "user_message": text, "agent_message": text} if name else {}))
    if name:
        print(text, file=sys.stderr)
    return REFUSED if name else 0
