"""Test runners that other packages add."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import fsm
from fsm.runners.recording import Recording, guess_commands
from tests.support import board, task, worker

EXAMPLE = Path(__file__).parents[2] / "docs/examples/fsm-prove"
MODULE = "package Calc;\nsub add { $_[0] + $_[1] }\n%s\n1;\n"
TESTS = "use Test::More;\nuse Calc;\nis Calc::add(1, 2), 3, 'adds';\n%s\ndone_testing;\n"
ZERO = "is Calc::add(0, 0), 0, 'adds nothing';"
PLUGIN = """
import sys
from fsm.runners.base import *

class Sound(Runner):
    def started(self, setting): return True
    def cases(self, setting): return [Case("one", Ending.PASSED)]

class Odd(Sound):
"""


@pytest.mark.slow
def test_an_installed_package_has_fsm_check_know_perls_tests_by_name(fsm_project, tmp_path, monkeypatch):
    def check(*arguments):
        return json.loads(fsm_project.fsm("check", "HEAD", "--json", *arguments).stdout)

    policy = 'version = 1\n[slices]\ntest_paths = ["t"]\n'
    fsm_project.commit({"lib/Calc.pm": MODULE % "", "t/calc.t": TESTS % ZERO, ".agent/policy.toml": policy}, "Start")
    fsm_project.write({"t/calc.t": TESTS % ""})
    blind = check("--check", "prove -lr t")
    assert blind["results"][0]["read_from"] == "exit code" and "adds nothing" not in str(blind["findings"])

    subprocess.run([sys.executable, "-m", "pip", "install", "-q", "--target", tmp_path / "site", EXAMPLE], check=True)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)
    seen = check()  # the same trees and command, whose saved results no longer count
    assert [(one["command"], one["read_from"], one["passed"]) for one in seen["results"]] == [
        ("prove -lr t", "prove", 1)
    ]
    (lost,) = [finding for finding in seen["findings"] if finding["code"] == "tests-lost"]
    assert "t/calc.t::adds nothing" in lost["cause"] and seen["verdict"] != "proved"

    fsm_project.write({"lib/Calc.pm": MODULE % "sub neg { -$_[0] }"})
    fsm_project.write({"t/calc.t": TESTS % f"{ZERO}\nis Calc::neg(2), 2, 'negates';"})
    assert check()["results"][0]["failed"] == ["t/calc.t::negates"]
    fsm_project.write({"t/calc.t": TESTS % f"{ZERO}\nis Calc::neg(2), -2, 'negates';"})
    assert check("--kind", "change")["verdict"] == "proved"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lays a package out as an installer would."""

    def install(body="pass", entry="odd = odd_runner:Odd", package="odd-runner"):
        info = tmp_path / package / f"{package.replace('-', '_')}-1.0.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[fsm.runners]\n{entry}\n")
        (info.parent / "odd_runner.py").write_text(PLUGIN + textwrap.indent(body, "    "))
        monkeypatch.syspath_prepend(info.parent)

    yield install
    sys.modules.pop("odd_runner", None)


def report_in(folder):
    guess_commands(folder)
    (folder / "scratch").mkdir()
    recording = Recording(folder, folder / "scratch", "true")
    recording.environment({})
    return recording.read("")


@pytest.mark.parametrize(
    ("plugin", "told"),
    [
        ({"entry": "odd = no_such_module:Odd"}, "cannot be loaded: ModuleNotFoundError"),
        ({"entry": "odd = builtins:dict"}, "not a subclass of fsm.runners.base.Runner"),
        ({"entry": "pytest = odd_runner:Odd"}, "has the name of one that fsm ships"),
        ({"entry": "odd = odd_runner:Runner"}, r"failed in started\(\): NotImplementedError"),
        ({"body": "sys.exit(3)"}, "cannot be loaded: SystemExit"),
        ({"body": "def guess(self, root): return ['make']"}, r"guess\(\).*in place of text"),
        ({"body": "def arm(self, setting, env): return {'TO': setting.scratch}"}, r"arm\(\).*in place of text"),
        ({"body": "def arm(self, setting, env): pass"}, r"failed in arm\(\)"),
        ({"body": "def finished(self, setting): 1 / 0"}, r"finished\(\): ZeroDivisionError"),
        ({"body": "def cases(self, setting): yield 'one', 'passed'"}, "in place of a Case"),
        ({"body": "def cases(self, setting): yield Case('one', 'green')"}, "'green' is not a valid Ending"),
    ],
)
def test_a_broken_plugin_is_named_with_its_package(install, tmp_path, plugin, told):
    install(**plugin)
    with pytest.raises(fsm.InputError, match=rf"^the test runner .*{told}.*uninstall the package odd-runner\.$"):
        report_in(tmp_path)


def test_two_packages_may_not_add_one_name(install, tmp_path):
    install()
    install(package="other")
    with pytest.raises(fsm.InputError, match="odd-runner and other each add the test runner 'odd'"):
        report_in(tmp_path)


def test_an_ending_given_as_text_counts_and_any_name_will_do(install, tmp_path):
    install("def cases(self, setting): yield Case('one', 'failed')", entry="../bin = odd_runner:Odd")
    report = report_in(tmp_path)
    assert (report.failing, report.read_from) == (True, "../bin") and not (tmp_path / "bin").exists()


def test_a_damaged_report_is_the_runs_fault_and_not_the_plugins(install, tmp_path):
    install("def cases(self, setting): raise UnreadableReport('It is cut off.')")
    assert report_in(tmp_path).problem == "It is cut off."


def test_a_broken_plugin_stops_check_doctor_and_run_with_a_message(install, project, tmp_path, monkeypatch):
    flow = board(project, task("a", lane="auto"))
    install("import no_such_module")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "odd-runner"), prepend=os.pathsep)
    project.write({"src/base.txt": "base, again\n"})
    for command in (["check", "HEAD", "--check", "true"], ["doctor"]):
        result = project.fsm(*command)
        assert result.returncode and "package odd-runner" in result.stdout + result.stderr
        assert "Traceback" not in result.stderr
    step = flow.status().step
    with pytest.raises(fsm.InputError, match="package odd-runner"):
        fsm.run(flow, worker=worker("a"))
    assert flow.status().step == step


def test_a_plugin_that_fails_in_a_proof_costs_no_attempt_and_loses_no_work(install, project):
    flow = board(project, task("a", lane="auto"))
    install("def started(self, setting): return (setting.checkout / 'src/a.txt').exists() and 1 / 0")
    with pytest.raises(fsm.InputError, match="package odd-runner"):
        fsm.run(flow, worker=worker("a"))
    assert flow.plan["a"].activity.failures == 0
    del sys.path[0]
    fsm.run(flow, worker=worker("a"))
    assert [turn.role for turn in flow.plan["a"].turns].count("implementer") == 1 and project.slice_commits() == ["a"]
