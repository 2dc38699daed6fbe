import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def mutate(*tests):
    command = [sys.executable, "-m", "tests.protocol.mutate_guards", *tests]
    return subprocess.run(command, cwd=HERE.parents[1], capture_output=True, text=True, check=False)


def test_guards_that_no_test_needs_survive_and_fail_the_command():
    result = mutate(f"{HERE}/test_stop.py::test_a_judge_votes_once")
    killed = [line.split()[1] for line in result.stdout.splitlines() if line.startswith("killed")]
    assert (result.returncode, killed) == (1, ["judge_has_not_voted"])
    assert "SURVIVED  plan_has_no_cycle" in result.stdout


def test_a_test_that_fails_anyway_kills_nothing(tmp_path):
    broken = tmp_path / "test_broken.py"
    broken.write_text("def test_broken():\n    assert False\n")
    result = mutate(str(broken))
    assert (result.returncode, result.stdout) == (1, "")
    assert "must pass with every guard on" in result.stderr
