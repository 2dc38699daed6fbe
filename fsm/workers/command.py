"""Any shell command as a worker: the prompt on stdin, the report on stdout."""

import json
import os

from fsm.process import Finished
from fsm.workers.base import Adapter, Answer, Call, Fault, Job, Probe, WorkerFailed
from fsm.workers.output import seconds_until_reset, tail

_NOT_FOUND = 127


class CommandAdapter(Adapter):
    """The command also finds FSM_ROLE, FSM_MODEL, FSM_WRITES and the file FSM_SCHEMA in its environment."""

    name = "command"
    program = "/bin/sh"
    tried = True

    def __init__(self, command: str) -> None:
        self.command = command

    def call(self, job: Job) -> Call:
        schema = job.scratch / "schema.json"
        schema.write_text(json.dumps(job.schema), encoding="utf-8")
        env = {
            "FSM_ROLE": job.role,
            "FSM_MODEL": job.model,
            "FSM_WRITES": str(int(job.writes)),
            "FSM_SCHEMA": str(schema),
        }
        return Call(["-c", self.command], job.prompt, env)

    def read(self, job: Job, finished: Finished) -> Answer:
        if finished.exit_code == 0:
            return Answer(finished.stdout)
        detail = tail(finished)
        if finished.exit_code == os.EX_TEMPFAIL:
            raise WorkerFailed(Fault.USAGE_LIMIT, detail, retry_after=seconds_until_reset(detail))
        raise WorkerFailed(Fault.MISSING if finished.exit_code == _NOT_FOUND else Fault.API_ERROR, detail)

    def probe(self) -> Probe:
        """Nothing is run: only the shell can tell what a command line needs."""
        return Probe(self.name, self.installed(), "", self.tried, "")
