"""Runs a command in a folder as a proof would, and reads its results."""

import os
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

import fsm
from fsm.runners.recording import Recording, Report

STARTUP = Path(fsm.__file__).parent / "checkout" / "startup"


class Run(NamedTuple):
    exit_code: int
    output: str
    report: Report


def write(folder: Path, files: Mapping[str, str]) -> Path:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(dedent(text))
    return folder


def record(
    folder: Path,
    command: str,
    *,
    selection: tuple[str, ...] | None = None,
    report_globs: tuple[str, ...] = (),
    env: Mapping[str, str] | None = None,
    timeout: float = 300,
) -> Run:
    """`env` is added to this process's own."""
    base = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    with tempfile.TemporaryDirectory(prefix="fsm-recording-") as scratch:
        recording = Recording(folder, Path(scratch), command, selection, report_globs)
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command],
            cwd=folder,
            env=recording.environment({**base, "PYTHONPATH": str(STARTUP), "PWD": str(folder), **(env or {})}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=timeout,
        )
        return Run(done.returncode, done.stdout, recording.read(done.stdout))


def endings(report: Report) -> dict[str, str]:
    return {name: case.ending.value for name, case in report.cases.items()}
