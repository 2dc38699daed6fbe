"""The many spellings of a gate edit, a suppression and a lost test. The catalogue takes one of each all the way."""

import json

import pytest

from fsm.git.history import History
from fsm.proof.inspection import inspect
from fsm.protocol.policy import Check, Policy, Slices
from fsm.testing.project import Project


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    with History(Project.create(tmp_path_factory.mktemp("diffs")).root) as history:

        def inspection(path, old, new, check="pytest", **slices):
            trees = [history.overlay("", {} if t is None else {path: history.blob(t.encode())}) for t in (old, new)]
            policy = Policy(checks=(Check(check),), slices=Slices(**slices))
            return inspect(history, history.differences(*trees), policy, policy.slices.test_paths)

        yield inspection


def scripts(**named):
    return json.dumps({"scripts": named})


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("a.py", "x = 1  #type:ignore[arg-type]"),
        ("a.py", 'x = "it\'s"  # NOQA'),
        ("a.py", '"""  # noqa: E501'),
        ("a.py", "\ufeff# mypy: ignore-errors\r"),
        ("a.py", "# pylint: disable=all"),
        ("a.py", "from pytest import mark, skip"),
        ("a.py", "raise unittest.SkipTest"),
        ("a.py", "if 'pytest' in sys.modules: pass"),
        ("tests/a.py", "pytestmark = pytest.mark.skip  # later"),
        ("tests/a.py", "@unittest.skip('later')"),
        ("tests/a.py", "@pytest.mark.flaky(reruns=9)"),
        ("tests/a.py", "__test__ = False"),
        ("a.ts", "// @ts-expect-error"),
        ("a.js", "f(); /* don't */ // eslint-disable-line"),
        ("a.test.js", "xit('a', f)"),
        ("a.test.js", "describe.only('a', f)"),
        ("a.test.js", "test.todo('a')"),
        ("a.test.js", "test('a', { timeout: 1, skip: true }, f)"),
        ("a_test.go", 't.Skip("later")'),
        ("a.rs", "#[ignore]"),
        ("a.rs", "#![allow(warnings)]"),
        ("A.java", "@Disabled"),
    ],
)
def test_a_new_mark_is_a_suppression_and_an_old_one_is_not(read, path, line):
    assert read(path, "\n", f"{line}\n").suppressions
    assert not read(path, f"{line}\n", f"pass\n{line.lstrip(chr(0xFEFF))}\n").suppressions


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("a.test.js", "process.exit(1); rows.skip(2);"),
        ("a.rs", "it.skip(2)"),
        ("a.js", "find({ skip: true })"),
        ("a.py", "# an xfail is reported as a skip"),
        ("tests/a.py", "assert lint('x  # noqa') == []"),
        ("tests/a.py", "name = os.environ['PYTEST_CURRENT_TEST']"),
    ],
)
def test_ordinary_code_is_no_suppression(read, path, line):
    assert read(path, "\n", line).suppressions == ()


def test_a_mark_counts_for_each_rule_that_it_silences(read):
    assert read("a.py", "x  # noqa: E501", "x  # noqa: E501, F401").suppressions == ("a.py:1 (noqa F401)",)
    assert read("a.py", "x  # noqa: E501, F401", "y  # noqa: F401").suppressions == ()


def test_a_coverage_mark_counts_where_a_check_measures_coverage(read):
    assert read("a.py", "x", "x  # pragma: no cover", "pytest --cov=a").suppressions


@pytest.mark.parametrize(
    ("path", "old", "new", "check", "is_edit"),
    [
        ("pyproject.toml", "", "[tool.ruff]\nexclude = ['a']", "pytest", True),
        ("pyproject.toml", "[tool.ruff]\na=1\nb=2", "\ufeff[tool.ruff]\r\nb = 2  # why\r\na = 1\r\n", "pytest", False),
        ("pyproject.toml", "", "[tool", "pytest", True),
        ("setup.cfg", "", "[tool:pytest]\naddopts = -x", "pytest", True),
        ("setup.cfg", "", "[metadata]\nname = a", "pytest", False),
        ("tests/conftest.py", "", "collect_ignore = ['a.py']", "pytest", True),
        ("tests/conftest.py", "collect_ignore = []", "collect_ignore = []\ncollect_ignore.append('a')", "pytest", True),
        ("tests/conftest.py", "", "from a import b as pytest_runtest_call", "pytest", True),
        ("tests/conftest.py", "", "def pytest_generate_tests(metafunc): pass", "pytest", False),
        ("tests/test_a.py", "", "pytest_plugins = ['a']", "pytest", True),
        ("mypy.py", None, "\n", "python -m mypy", True),
        ("app/__main__.py", "a", "b", "python -m app", False),
        ("lint.toml", "a", "b", "ruff check --config=lint.toml", True),
        ("tests/run_all.py", "a", "b", "python tests/run_all.py", True),
        ("tests/test_a.py", "a", "b", "python tests/test_a.py", False),
        ("checkout.py", "a", "b", "python checkout.py --help", False),
        ("Makefile", "a", "b", "make test", True),
        ("GNUmakefile", None, "test:", "make test", True),
        ("Makefile", "a", "b", "pytest", False),
        ("package.json", scripts(test="a"), scripts(test="a", pretest="b"), "npm test", True),
        ("package.json", scripts(all="a"), scripts(all="b"), "npm run all", True),
        ("package.json", scripts(test="a", start="a"), scripts(test="a", start="b"), "npm test", False),
        ("package.json", scripts(test="a"), '{"scripts": []}', "npm test", True),
        ("tsconfig.json", '{"strict": true}', '{"strict": false}', "tsc", True),
        ("tsconfig.json", '{"strict": true}', '{"strict":true, /* a */ "lib": []}', "tsc", False),
    ],
)
def test_only_the_parts_that_decide_are_the_gate(read, path, old, new, check, is_edit):
    assert read(path, old, new, check).gate_edits == (path,) * is_edit


def test_a_policy_can_protect_more(read):
    assert read("tools/a.py", "a", "b", protected=("tools",)).gate_edits == ("tools/a.py",)


@pytest.mark.parametrize(
    ("path", "test", "hidden"),
    [
        ("tests/a.py", "async def test_a():\n    assert a\n", "async def _test_a():\n    assert a\n"),
        ("a.test.js", "it('a', f);\n", "/*\nit('a', f);\n*/\n"),
        ("a.test.js", "test(\n  'a',\n  f);\n", "// gone\n"),
        ("a_test.go", "func TestA(t *testing.T) {}\n", "// func TestA(t *testing.T) {}\n"),
        ("tests/a.rs", "#[test]\nfn a() {}\n", "fn a() {}\n"),
        ("src/test/A.java", "@Test\npublic void a() {}\n", "public void a() {}\n"),
    ],
)
def test_a_test_that_is_put_out_of_action_is_deleted(read, path, test, hidden):
    assert len(read(path, test, hidden).deleted_tests) == 1
    assert read(path, test, "\n" + test.replace("\n", "\r\n")).deleted_tests == ()


def test_two_tests_cannot_both_live_on_as_one(read):
    test = "def test_{}():\n    assert a\n"
    found = read("tests/a.py", test.format("a") + test.format("b"), test.format("c"))
    assert (found.renamed_tests, found.deleted_tests) == ({"test_a": "test_c"}, ("tests/a.py::test_b",))
