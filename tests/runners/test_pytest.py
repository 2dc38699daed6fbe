"""pytest's results, from the real tool."""

import sys
from pathlib import Path

import pytest

from fsm.runners.junit import junit_cases
from tests.runners.harness import endings, record, write
from tests.runners.tools import first_on_path, python_packages

PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q"
PASSES = "def test_one():\n    pass\n"
MIXED = {
    "calc.py": '''
        def double(n):
            """
            >>> double(2)
            4
            """
            return n * 2
    ''',
    "tests/test_broken.py": "from calc import absent\n",
    "tests/test_empty.py": "",
    "tests/test_elsewhere.py": "import pytest\npytest.importorskip('absent')\n",
    "tests/test_calc.py": """
        import pytest

        @pytest.fixture
        def leaky():
            yield
            raise OSError("teardown")

        @pytest.mark.parametrize("a, b", [(1, 2), ("x::y", "z")])
        def test_add(a, b):
            pass

        class TestGroup:
            def test_wrong(self):
                assert 1 == 2

        def test_leaks(leaky):
            pass

        @pytest.mark.xfail(reason="known")
        def test_known():
            assert False

        @pytest.mark.skip(reason="later")
        def test_later():
            pass
    """,
}
MIXED_ENDINGS = {
    "calc::calc.double": "passed",
    "::tests.test_broken": "unloaded",
    "::tests.test_elsewhere": "skipped",
    "tests.test_calc::test_add[1-2]": "passed",
    "tests.test_calc::test_add[x::y-z]": "passed",
    "tests.test_calc.TestGroup::test_wrong": "failed",
    "tests.test_calc::test_leaks": "failed",
    "tests.test_calc::test_known": "skipped",
    "tests.test_calc::test_later": "skipped",
}


@pytest.fixture(scope="session")
def plugins():
    return python_packages("pytest==9.2.0", "pytest-xdist==3.9.0", "pytest-rerunfailures==16.7", "coverage==7.18.1")


def assert_mixed(report):
    assert endings(report) == MIXED_ENDINGS
    facts = {name: case[2:5] for name, case in report.cases.items()}
    assert facts["calc::calc.double"] == ("calc.py", "double", "")
    assert facts["::tests.test_broken"] == ("tests/test_broken.py", "", "ImportError")
    assert facts["tests.test_calc::test_add[1-2]"] == ("tests/test_calc.py", "test_add", "")
    assert facts["tests.test_calc.TestGroup::test_wrong"] == ("tests/test_calc.py", "test_wrong", "AssertionError")
    assert "assert 1 == 2" in report.cases["tests.test_calc.TestGroup::test_wrong"].message
    assert (report.read_from, report.expected, report.reported, report.cut_short) == ("junit", True, True, False)


def test_names_are_those_of_the_projects_own_report_which_is_still_written(tmp_path):
    write(tmp_path, {**MIXED, "pytest.ini": "[pytest]\naddopts = --doctest-modules --junitxml=own.xml\n"})
    code, _, report = record(tmp_path, PYTEST, report_globs=("own.xml",))
    assert code == 1
    assert_mixed(report)
    assert {case.name for case in junit_cases(tmp_path / "own.xml")} == MIXED_ENDINGS.keys()


def test_results_come_without_the_start_up_hook(tmp_path):
    report = record(write(tmp_path, MIXED), f"PYTHONPATH= {PYTEST} --doctest-modules", selection=("calc.py",)).report
    assert endings(report).items() >= MIXED_ENDINGS.items()
    assert report.cases["::tests.test_broken"].path == "tests/test_broken.py"


def test_a_file_that_does_not_load_stops_no_other_even_with_exitfirst(tmp_path):
    code, _, report = record(write(tmp_path, {"test_a.py": "import absent", "test_b.py": PASSES}), f"{PYTEST} -x")
    assert (code, endings(report)) == (1, {"::test_a": "unloaded", "test_b::test_one": "passed"})


def test_a_failed_subtest_beats_a_skipped_one(tmp_path):
    source = """
        import pytest, unittest

        def test_table(subtests):
            with subtests.test("wrong"):
                assert False
            with subtests.test("huge"):
                pytest.skip()

        def test_sound(subtests):
            with subtests.test("huge"):
                pytest.skip()

        class Old(unittest.TestCase):
            def test_table(self):
                with self.subTest("wrong"):
                    self.assertEqual(1, 2)
    """
    assert endings(record(write(tmp_path, {"test_a.py": source}), PYTEST).report) == {
        "test_a::test_table": "failed",
        "test_a::test_sound": "passed",
        "test_a.Old::test_table": "failed",
    }


@pytest.mark.parametrize("folder", ["tests", "deep/down"])
def test_a_conftest_that_does_not_load_stands_for_its_folder(tmp_path, folder):
    write(tmp_path, {f"{folder}/conftest.py": "import absent\n", f"{folder}/test_a.py": PASSES})
    report = record(tmp_path, PYTEST).report
    assert [(case.ending, case.path, case.error) for case in report.cases.values()] == [
        ("unloaded", folder, "ModuleNotFoundError")
    ]
    assert not report.cut_short


@pytest.mark.parametrize(
    "files",
    [
        {"conftest.py": "import os\nos._exit(0)\n"},
        {"conftest.py": "raise SystemExit(0)\n"},
        {"test_b.py": "raise SystemExit(0)\n"},
        {"test_b.py": "import pytest\ndef test_b():\n    pytest.exit('enough', 0)\n"},
    ],
)
def test_an_early_exit_is_seen(tmp_path, files):
    assert record(write(tmp_path, {"test_a.py": PASSES, **files}), PYTEST).report.cut_short


def test_a_selection_filters_what_each_run_would_run(tmp_path):
    write(
        tmp_path, {"a/test_a.py": PASSES, "a/test_ab.py": "import absent", "b/test_b.py": PASSES, "test_c.py": PASSES}
    )
    command = f"{PYTEST} a && {PYTEST} b && {PYTEST} test_c.py"
    code, output, report = record(tmp_path, command, selection=("a/test_a.py", "b", "gone.py"))
    assert code == 0, output
    assert endings(report) == {"a.test_a::test_one": "passed", "b.test_b::test_one": "passed"}


def test_a_pytest_that_a_test_starts_is_left_alone(tmp_path):
    outer = """
        import subprocess, sys, pytest

        def test_outer():
            assert subprocess.run([sys.executable, "-m", "pytest", "inner"]).returncode == 1
            assert pytest.main(["inner"]) == 1
    """
    write(tmp_path, {"test_outer.py": outer, "inner/test_inner.py": "def test_inner():\n    assert False\n"})
    report = record(tmp_path, PYTEST, selection=("test_outer.py",)).report
    assert endings(report) == {"test_outer::test_outer": "passed"}


def test_a_recording_inside_a_recorded_test_is_its_own(tmp_path):
    outer = f"""
        import sys
        sys.path.insert(0, {str(Path(__file__).parents[2])!r})
        from pathlib import Path
        from tests.runners.harness import endings, record

        def test_outer():
            assert endings(record(Path("inner").resolve(), {PYTEST!r}).report) == {{"test_inner::test_one": "passed"}}
    """
    write(tmp_path, {"test_outer.py": outer, "inner/test_inner.py": PASSES})
    _, output, report = record(tmp_path, PYTEST, selection=("test_outer.py",))
    assert endings(report) == {"test_outer::test_outer": "passed"}, output


@pytest.mark.runners
def test_xdist_and_reruns_give_one_result_for_each_test(tmp_path, plugins):
    write(tmp_path, MIXED)
    assert_mixed(record(tmp_path, f"{plugins}/pytest -n 2 --reruns 2 --doctest-modules --junitxml=$FSM_REPORT").report)


@pytest.mark.runners
def test_xdist_workers_apply_the_selection_and_a_crash_is_a_failure(tmp_path, plugins):
    write(tmp_path, {**MIXED, "test_a.py": f"import os\ndef test_dies():\n    os._exit(0)\n{PASSES}"})
    report = record(tmp_path, f"{plugins}/pytest -n 1", selection=("test_a.py",)).report
    assert endings(report) == {"test_a::test_dies": "failed", "test_a::test_one": "passed"}


@pytest.mark.runners
def test_an_old_pytest(tmp_path):
    python = python_packages("pytest==7.0.1") / "python"
    assert_mixed(record(write(tmp_path, MIXED), f"{python} -m pytest --doctest-modules").report)


@pytest.mark.runners
@pytest.mark.parametrize("command", ["make test", "coverage run -m pytest", "uv run pytest", "poetry run pytest"])
def test_pytest_is_reached_behind_other_tools(tmp_path, plugins, command):
    project = "[tool.poetry]\npackage-mode = false\n"
    write(tmp_path, {"test_a.py": PASSES, "Makefile": "test:\n\tpytest\n", "pyproject.toml": project})
    env = first_on_path(plugins, python_packages("uv==0.13.15", "poetry==2.5.3")) | {"VIRTUAL_ENV": str(plugins.parent)}
    code, output, report = record(tmp_path, command, env=env)
    assert (code, endings(report)) == (0, {"test_a::test_one": "passed"}), output
