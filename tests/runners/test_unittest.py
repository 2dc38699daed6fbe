"""unittest's results, from the real tool."""

import sys

import pytest

from tests.runners.harness import endings, record, write

UNITTEST = f"{sys.executable} -m unittest"
PASSES = "import unittest\nclass A(unittest.TestCase):\n    def test_one(self):\n        pass\n"
CALC = """
    import subprocess, sys, unittest

    class Calc(unittest.TestCase):
        def test_nested(self):
            subprocess.run([sys.executable, "-m", "unittest", "tests.test_a"], check=True)

        def test_table(self):
            with self.subTest("wrong"):
                self.assertEqual(1, 2)
            with self.subTest("huge"):
                self.skipTest("slow")

        @unittest.skip("later")
        def test_later(self):
            pass

        @unittest.expectedFailure
        def test_known(self):
            self.fail()

    class Unprepared(unittest.TestCase):
        @classmethod
        def setUpClass(cls):
            raise OSError("no database")

        def test_query(self):
            pass
"""
FILES = {
    "tests/__init__.py": "",
    "tests/test_a.py": PASSES,
    "tests/test_broken.py": "def (",
    "tests/test_calc.py": CALC,
}


@pytest.mark.parametrize("arguments", ["", "discover -s tests", "tests.test_broken tests/test_a.py tests.test_calc"])
def test_results_have_the_same_names_however_the_tests_are_found(tmp_path, arguments):
    code, _, report = record(write(tmp_path, FILES), f"{UNITTEST} {arguments}")
    assert {name: case[1:5] for name, case in report.cases.items()} == {
        "tests.test_a.A::test_one": ("passed", "tests/test_a.py", "test_one", ""),
        "::tests.test_broken": ("unloaded", "tests/test_broken.py", "", "SyntaxError"),
        "tests.test_calc.Calc::test_nested": ("passed", "tests/test_calc.py", "test_nested", ""),
        "tests.test_calc.Calc::test_table": ("failed", "tests/test_calc.py", "test_table", "AssertionError"),
        "tests.test_calc.Calc::test_later": ("skipped", "tests/test_calc.py", "test_later", ""),
        "tests.test_calc.Calc::test_known": ("skipped", "tests/test_calc.py", "test_known", ""),
        "tests.test_calc.Unprepared::test_query": ("failed", "tests/test_calc.py", "test_query", "OSError"),
    }
    assert (code, report.read_from, report.cut_short) == (1, "unittest", False)


@pytest.mark.parametrize("selection, names", [(("tests/test_a.py",), ["tests.test_a.A::test_one"]), (("gone",), [])])
def test_a_selection_is_a_filter(tmp_path, selection, names):
    code, _, report = record(write(tmp_path, FILES), UNITTEST, selection=selection)
    assert (code, list(report.cases)) == (0, names)


def test_a_script_with_a_doctest(tmp_path):
    source = '''
        import doctest, unittest

        def double(n):
            """
            >>> double(2)
            5
            """

        def load_tests(loader, tests, pattern):
            return doctest.DocTestSuite()

        unittest.main()
    '''
    report = record(write(tmp_path, {"calc.py": source}), f"{sys.executable} calc.py").report
    assert [case[1:4] for case in report.cases.values()] == [("failed", "calc.py", "double")]


def test_an_exit_on_import_is_seen(tmp_path):
    report = record(write(tmp_path, {"test_a.py": PASSES, "test_b.py": "import os\nos._exit(0)"}), UNITTEST).report
    assert report.cut_short
    assert endings(report) == {}


def test_a_failure_never_stops_the_other_tests(tmp_path):
    files = {"test_a.py": PASSES.replace("pass", "self.fail()"), "test_b.py": PASSES}
    code, _, report = record(write(tmp_path, files), f"{UNITTEST} --failfast")
    assert code and sorted(endings(report).values()) == ["failed", "passed"]
