import os
import tempfile
from pathlib import Path

import pytest

from fsm.workers.base import Job, WorkerFailed

SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "properties": {
        "version": {"const": 1, "default": 1},
        "status": {"enum": ["done", "blocked"], "description": "How it went."},
        "note": {"anyOf": [{"type": "string", "maxLength": 80}, {"type": "null"}], "default": None},
        "claims": {
            "type": "array",
            "items": {"type": "object", "properties": {"pattern": {"type": "string", "pattern": "^a"}}},
        },
    },
    "required": ["status"],
    "additionalProperties": False,
}


def make_job(tmp_path, **changes):
    (tmp_path / "repo").mkdir(exist_ok=True)
    defaults = {
        "role": "reviewer",
        "prompt": "Do the work.",
        "schema": SCHEMA,
        "directory": tmp_path / "repo",
        "writes": False,
        "env": dict(os.environ),
        "scratch": Path(tempfile.mkdtemp(prefix="scratch", dir=tmp_path)),
        "log": tmp_path / "turn.log",
        "timeout": 120,
    }
    return Job(**defaults | changes)


def failure_of(adapter, job):
    with pytest.raises(WorkerFailed) as caught:
        adapter.run(job)
    return caught.value
