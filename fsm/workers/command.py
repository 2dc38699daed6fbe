"""Any shell command as a worker: the prompt on stdin, the report on stdout."""

import json
import math
import os
from contextlib import suppress

from fsm.process import Finished
from fsm.protocol.tokens import Tokens
from fsm.workers.base import Adapter, Answer, Call, Fault, Job, Probe, WorkerFailed
from fsm.workers.output import count, dig, seconds_until_reset, tail

_NOT_FOUND = 127
_USAGE = "usage.json"


def _usage(job: Job) -> object:
    """What cannot be read counts as not reported, which leaves an estimate."""
    with suppress(OSError, ValueError, RecursionError):
        return json.loads((job.scratch / _USAGE).read_bytes())
    return None


class CommandAdapter(Adapter):
    """Its environment tells the command of its turn, and where it may say what it used."""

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
            "FSM_RUNS_CODE": str(int(job.runs_code)),
            "FSM_SCHEMA": str(schema),
            "FSM_USAGE": str(job.scratch / _USAGE),
        }
        return Call(["-c", self.command], job.prompt, env)

    def read(self, job: Job, finished: Finished) -> Answer:
        cost = dig(_usage(job), "cost")
        cost = cost if type(cost) in (int, float) and 0 <= cost < math.inf else None
        if finished.exit_code == 0:
            return Answer(finished.stdout, cost)
        detail = tail(finished)
        if finished.exit_code == os.EX_TEMPFAIL:
            raise WorkerFailed(Fault.USAGE_LIMIT, detail, retry_after=seconds_until_reset(detail), cost=cost)
        raise WorkerFailed(Fault.MISSING if finished.exit_code == _NOT_FOUND else Fault.API_ERROR, detail, cost=cost)

    def tokens(self, job: Job, finished: Finished) -> Tokens:
        usage = _usage(job)
        return Tokens(input=count(usage, "input"), cached=count(usage, "cached"), output=count(usage, "output"))

    def probe(self) -> Probe:
        """Nothing is run: only the shell can tell what a command line needs."""
        return Probe(self.name, self.installed(), "", self.tried, "")
