"""`fsm check` as a person, a pull request and a commit hook use it."""

import json
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import fsm
from fsm.proof.codes import CODES
from fsm.protocol.tables import PROOF
from tests.evidence.cases import BASIS, PYPROJECT, PYTEST, TEST_ADD, TEST_ZERO, WORK, module
from tests.proof.common import checked, only, weighed
from tests.proof.test_prove import EXPECTS_TWO, TIMES
from tests.support import write_policy

ROOT = Path(__file__).parents[2]


def command(project, *arguments, **options):
    line = [sys.executable, "-m", "fsm", "check", *arguments]
    return subprocess.run(line, cwd=project.root, capture_output=True, text=True, **options)


def files_of(root):
    """With their times, but for git's objects: git touches those that it borrows, so that no clean-up takes them."""
    files = (path for path in root.rglob("*") if path.is_file())
    return {path: (path.read_bytes(), "objects" in path.parts or path.stat().st_mtime_ns) for path in files}


@pytest.fixture
def pytest_on_path(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.parametrize(
    ("work", "verdict", "exit_code"),
    [(WORK, "proved", 0), (TIMES | EXPECTS_TWO, "needs-review", 3), (TIMES, "refused", 1)],
)
def test_it_needs_no_set_up_and_writes_nothing_into_the_repository(calc, pytest_on_path, work, verdict, exit_code):
    calc.write(work)
    before = files_of(calc.root)
    finished = command(calc, "--json")
    report = json.loads(finished.stdout)
    assert (report["verdict"], finished.returncode) == (verdict, exit_code)
    assert all({"code", "path", "line", "cause"} <= finding.keys() for finding in report["findings"])
    assert files_of(calc.root) == before


def test_a_branch_is_judged_from_where_it_began(calc):
    main = calc.git("branch", "--show-current")
    calc.git("switch", "-qc", "topic")
    calc.commit(WORK)
    calc.git("switch", "-q", main)
    calc.commit({"later.txt": "\n"})
    calc.write(TIMES)
    report = fsm.check(calc, f"{main}..topic", checks=[PYTEST])
    assert (report.verdict, report.paths) == ("proved", tuple(WORK))
    calc.git("switch", "-qf", "topic")
    assert checked(calc, {"notes.txt": "\n"}).paths == ("calc.py", "notes.txt", "tests/test_double.py")


def test_a_project_with_no_commit_yet_can_be_checked(fsm_project):
    report = checked(fsm_project, BASIS)
    assert (report.base, report.results[0].passed, weighed(report)) == ("", 2, ["review gate-edited"])


def test_staged_takes_the_index(calc):
    calc.write(WORK)
    calc.git("add", ".")
    assert checked(calc, TIMES, staged=True).verdict == "proved"


def test_the_policy_is_the_bases(calc):
    write_policy(calc, checks=[PYTEST])
    calc.git("add", "-A")
    calc.git("commit", "-qm", "Add the policy")
    write_policy(calc, checks=["true"])
    calc.write(TIMES)
    assert {"refuse check-failed", "review gate-edited"} <= set(weighed(fsm.check(calc)))


def test_a_removed_test_and_an_edited_set_up_are_for_review(calc):
    work = {"tests/test_calc.py": module(TEST_ZERO), "pyproject.toml": PYPROJECT + 'filterwarnings = ["ignore"]\n'}
    report = checked(calc, work)
    assert weighed(report) == ["review gate-edited", "review tests-lost"]
    assert "test_add" in only(report, "tests-lost").cause


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["absent..HEAD"], "'absent' is not a commit"),
        (["HEAD..HEAD~1"], "The base comes first"),
        (["a..b..c"], "must be BASE..HEAD"),
        (["HEAD~1..HEAD", "--staged"], "Name only the base"),
        ([], "--check COMMAND"),
    ],
)
def test_bad_input_is_explained(project, arguments, said):
    project.commit({"more.txt": "\n"})
    finished = command(project, *arguments)
    assert finished.returncode == 2 and said in finished.stderr and "Traceback" not in finished.stderr


def test_each_failing_test_is_shown_once_with_its_assertion(calc):
    tests = """
        import warnings, pytest
        @pytest.mark.parametrize("n", range(6))
        def test_many(n):
            warnings.warn("unrelated", DeprecationWarning)
            assert n == 10 + n
    """
    calc.write({"tests/test_many.py": textwrap.dedent(tests), "tests/test_use.txt": ">>> 6 * 7\n41\n"})
    said = command(calc, "--check", PYTEST).stdout
    for n in range(6):
        assert f"    tests.test_many::test_many[{n}]\n      AssertionError: assert {n} == (10 + {n})\n" in said
        assert said.count(f"test_many[{n}]") == 1
    assert "    tests/test_use.txt\n      Expected: 41, got: 42\n" in said
    assert "unrelated" not in said


def test_a_changes_text_stays_text_in_markdown_and_sarif(calc, tmp_path):
    hostile = "```\\n<img src=x> [link](https://example.invalid) @someone"
    failing = module(TEST_ADD, TEST_ZERO, f"def test_loud():\n    assert calc.add(1, 1) == 3, '{hostile}'\n")
    calc.write({"tests/test_calc.py": None, "tests/test_`<b>.py": failing})
    finished = command(calc, "--check", PYTEST, "--format", "markdown", "--sarif", str(tmp_path / "out.sarif"))
    page = MarkdownIt().render(finished.stdout)
    assert "&lt;img src=x&gt;" in page and not re.search("<(img|a|b)[ >]", page)
    (run,) = json.loads((tmp_path / "out.sarif").read_text())["runs"]
    (result,) = run["results"]
    assert (result["ruleId"], result["level"]) == (run["tool"]["driver"]["rules"][0]["id"], "error")
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "tests/test_%60%3Cb%3E.py"
    assert "\\[link\\]" in result["message"]["text"]


def test_the_pre_commit_entry_judges_what_is_being_committed(calc, pytest_on_path):
    (entry,) = re.findall(r"entry: (.*)", (ROOT / ".pre-commit-hooks.yaml").read_text())
    calc.write({".git/hooks/pre-commit": f"#!/bin/sh\nexec {entry}\n"} | TIMES)
    (calc.root / ".git/hooks/pre-commit").chmod(0o755)
    commit = ["git", "commit", "-qam", "Change"]
    refused = subprocess.run(commit, cwd=calc.root, capture_output=True, text=True)
    assert refused.returncode and "test_add" in refused.stderr
    calc.write({"calc.py": WORK["calc.py"]})
    assert subprocess.run(commit, cwd=calc.root).returncode == 0


@pytest.mark.parametrize(("fail_on_review", "exit_code"), [("true", 3), ("false", 0)])
def test_the_actions_script_reports_and_sets_its_outputs(calc, tmp_path, fail_on_review, exit_code):
    calc.commit(TIMES | EXPECTS_TWO)
    script = textwrap.dedent((ROOT / "action.yml").read_text().rpartition("run: |\n")[2])
    (tmp_path / "fsm").symlink_to(sys.prefix)
    files = {name: str(tmp_path / name) for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
    inputs = {"RANGE": "HEAD~1..HEAD", "CHECKS": f"{PYTEST}\n", "KIND": "", "FAIL_ON_REVIEW": fail_on_review}
    environment = os.environ | files | inputs | {"RUNNER_TEMP": str(tmp_path)}
    assert (
        subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=calc.root, env=environment).returncode
        == exit_code
    )
    assert "verdict=needs-review\n" in (tmp_path / "GITHUB_OUTPUT").read_text()
    assert "`old-test-fails`" in (tmp_path / "GITHUB_STEP_SUMMARY").read_text()


def test_every_code_is_described_and_each_that_can_refuse_has_a_guard():
    proof = "".join(path.read_text() for path in (ROOT / "fsm/proof").glob("*.py") if path.name != "codes.py")
    syntax = "".join(path.read_text() for path in (ROOT / "fsm/syntax").glob("*.py"))
    stages = (ROOT / "fsm/extensions/checking.py").read_text()
    assert not [code for code in CODES if f'"{code}"' not in proof + syntax + stages]
    made = set(re.findall(r'(?:code=|_refusal\(|failures\()\s*"([a-z-]+)"', proof + syntax))
    never_refuse = set(re.findall(r'code="([a-z-]+)",\s+weight=Weight.(?:REVIEW|NOTE)', proof + syntax))
    assert made <= CODES.keys() and "Weight.REFUSE" not in syntax
    assert {code for code in made - never_refuse if f'"{code}"' in proof} <= {guard.code for guard in PROOF}


def test_doctor_runs_the_checks_in_a_checkout_and_counts_the_tests(calc):
    def diagnosis():
        finished = subprocess.run([sys.executable, "-m", "fsm", "--json", "doctor"], cwd=calc.root, capture_output=True)
        return next(item for item in json.loads(finished.stdout)["findings"] if item["subject"] == "checks")

    write_policy(calc, checks=[PYTEST])
    assert (found := diagnosis())["level"] == "ok" and "2 passed" in found["detail"]
    calc.commit({"calc.py": "import absent\n"})
    assert (found := diagnosis())["level"] == "problem" and "No module named 'absent'" in found["detail"]
