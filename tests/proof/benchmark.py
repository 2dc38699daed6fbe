"""`python -m tests.proof.benchmark`: what `fsm check` takes beside the tests, in a large repository.

The peer is the plainest way to the same stand-in: a new `git worktree` with a copy of the dependencies.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from fsm.testing.project import Project
from tests.evidence.cases import BASIS, CALC, PYTEST, TEST_ADD, TEST_ZERO, isolated, module

# The whole command in a new process, which also prints how long it waited for the project's own commands.
TIMED = """
import sys
from fsm import process
from fsm.cli.main import main

run, waited = process.run, []
process.run = lambda *a, **k: (finished := run(*a, **k), waited.append(finished.seconds))[0]
status = main(sys.argv[1:])
print(len(waited), sum(waited))
sys.exit(status)
"""


def large_project(root, files):
    sources = {f"lib/p{n // 100}/m{n}.py": f"VALUE = {n}\n" * 40 for n in range(files)}
    project = Project.create(root, BASIS | {".gitignore": "node_modules\n"})
    project.write(sources)
    project.git("add", ".")
    project.git("commit", "-qm", "Grow")
    project.git("gc", "-q")
    project.write({f"node_modules/p{n // 20}/m{n}.js": f"exports.value = {n};\n" * 40 for n in range(files)})
    return project


def own_seconds(project, number):
    """For a change to the code and to an old test file, so that all four cells run."""
    test = f"def test_times():\n    assert calc.times{number}(2) == 4\n"
    code = f"{CALC}\n\ndef times{number}(a):\n    return a * 2\n"
    project.write({"calc.py": code, "tests/test_calc.py": module(TEST_ADD, TEST_ZERO, test)})
    started = time.perf_counter()
    line = [sys.executable, "-c", TIMED, "-C", project.root, "check", "--check", PYTEST]
    commands, waited = subprocess.run(line, capture_output=True, text=True, check=True).stdout.split()[-2:]
    seconds = time.perf_counter() - started - float(waited)
    assert commands in ("3", "4"), "the base, unless it is known, the new tree and both mixed ones"
    return seconds


def peer_seconds(project, folder):
    started = time.perf_counter()
    project.git("worktree", "add", "-q", "--detach", str(folder))
    subprocess.run(["cp", "-a", project.root / "node_modules", folder], check=True)
    return time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=20_000, help="tracked, and as many again in node_modules")
    files = parser.parse_args().files
    with tempfile.TemporaryDirectory(prefix="fsm-bench-") as name, isolated(folder := Path(name)):
        project = large_project(folder / "project", files)
        cold = own_seconds(project, 0)
        warm = [own_seconds(project, number) for number in range(1, 8)]
        peer = [peer_seconds(project, folder / f"peer{number}") for number in range(3)]
    print("| Beside the tests | Seconds |\n|---|---|")
    print(f"| `fsm check`, warm: median of {len(warm)} (slowest) | {statistics.median(warm):.2f} ({max(warm):.2f}) |")
    print(f"| `fsm check`, cold: one run | {cold:.2f} |")
    print(f"| One new `git worktree` and `cp -a node_modules`: median of {len(peer)} | {statistics.median(peer):.2f} |")


if __name__ == "__main__":
    main()
