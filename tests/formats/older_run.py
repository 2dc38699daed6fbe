"""Runs an older release, in a process of its own, up to a SIGKILL: python older_run.py RELEASE PROJECT SCRIPT_AS_JSON

The script has the `worker`'s fields, `board`, `isolate` and `stash`, and:
`kill`, the number of a step or "EVENT N" for the Nth such event, right after which the process dies;
`during`, by "ROLE SLICE", a shell command that runs after the worker's own edits;
`reports`, by "ROLE SLICE", fields for that turn's first report; `then`, a verb to call once the run has stopped.
"""

import json
import os
import signal
import subprocess
import sys
from collections import Counter


def main(release, project, script):
    sys.path.insert(0, release)
    import fsm
    from fsm.store.codec import load
    from fsm.testing.scripted import ScriptedWorker

    assert fsm.__file__.startswith(release)
    os.environ["OLDER_FSM"] = str(os.getpid())
    scripted, seen = ScriptedWorker(**script["worker"]), Counter()

    def listen(step):
        seen[step.event] += 1
        if script.get("kill") in (step.seq, f"{step.event} {seen[step.event]}"):
            os.kill(os.getpid(), signal.SIGKILL)

    def worker(turn):
        report, name = scripted(turn), f"{turn.role} {turn.slice}".strip()
        if command := script.get("during", {}).get(name):
            subprocess.run(command, shell=True, cwd=turn.directory, check=True)
        return report | script.get("reports", {}).pop(name, {})

    flow = fsm.Workflow.open(project, listeners=[listen])
    isolate, stash = script.get("isolate", False), script.get("stash", False)
    if script.get("board"):
        flow.plan.add(*(load(fsm.Task, task, "task") for task in scripted.plan), release=True)
        flow.wake(isolate=isolate, stash=stash)
    else:
        flow.propose("Add some files.", isolate=isolate)
    while (status := fsm.run(flow, worker=worker)).state in ("draft", "bootstrap", "gate"):
        flow.approve(status.slice) if status.state == "gate" else flow.confirm(stash=stash)
    if verb := script.get("then"):
        getattr(flow, verb)()


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], json.loads(sys.argv[3]))
