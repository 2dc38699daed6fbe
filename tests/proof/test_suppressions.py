"""The many spellings of a suppression, and what each silences."""

import pytest

from fsm.proof.suppressions import Suppression, new_suppressions
from fsm.syntax.source import Edit


def marks(path, old, new):
    return new_suppressions([Edit(path, old, new, "test" in path.lower())])


@pytest.mark.parametrize(
    ("path", "line", "silences"),
    [
        ("a.py", "x = 1  #type:ignore[arg-type]", "linter"),
        ("a.py", 'x = "it\'s"  # NOQA', "linter"),
        ("a.py", '"""  # noqa: E501', "linter"),
        ("a.py", "\ufeff# mypy: ignore-errors\r", "linter"),
        ("a.py", "# pylint: disable=all", "linter"),
        ("a.py", "x  # pragma: no cover", "coverage"),
        ("a.py", "from pytest import mark, skip", "test"),
        ("a.py", "raise unittest.SkipTest", "test"),
        ("tests/a.py", "pytestmark = pytest.mark.skip  # later", "test"),
        ("tests/a.py", "@unittest.skip('later')", "test"),
        ("tests/a.py", "@pytest.mark.flaky(reruns=9)", "test"),
        ("tests/a.py", "@pytest.mark.xfail", "test"),
        ("tests/a.py", "__test__ = False", "test"),
        ("tests/a.py", "@pytest.mark.skipif(WINDOWS, reason='no fork')", "test-if"),
        ("tests/a.py", "@pytest.mark.skipif(True, reason='later')", "test"),
        ("tests/a.py", "if WINDOWS:\n    pytest.skip('no fork')", "test-if"),
        ("tests/a.py", "if WINDOWS:\n    pass\npytest.skip('later')", "test"),
        ("a.ts", "// @ts-expect-error", "linter"),
        ("a.js", "f(); /* don't */ // eslint-disable-line", "linter"),
        ("a.test.js", "xit('a', f)", "test"),
        ("a.test.js", "fit('a', f)", "test"),
        ("a.test.js", "describe.only('a', f)", "test"),
        ("a.test.js", "test.todo('a')", "test"),
        ("a.test.js", "test('a', { timeout: 1, skip: true }, f)", "test"),
        ("a.test.js", "test('a', { skip: 'later' }, f)", "test"),
        ("a.test.js", "it.skipIf(windows)('a', f)", "test-if"),
        ("a.test.js", "const maybe = windows ? it.skip : it", "test-if"),
        ("a.test.js", "if (windows) this.skip()", "test-if"),
        ("a_test.go", 't.Skip("later")', "test"),
        ("a_test.go", "if testing.Short() {\n\tt.Skip()\n}", "test-if"),
        ("a.rs", '#[ignore = "later"]', "test"),
        ("a.rs", "#[cfg_attr(miri, ignore)]", "test-if"),
        ("a.rs", "#![allow(warnings)]", "linter"),
        ("ATest.java", "@Disabled", "test"),
        ("ATest.java", "@DisabledOnOs(WINDOWS)", "test-if"),
        ("ATest.java", "assumeTrue(isLinux());", "test-if"),
        ("ATest.java", "assumeTrue(false);", "test"),
    ],
)
def test_a_new_mark_is_a_suppression_and_an_old_one_is_not(path, line, silences):
    assert [mark.silences for mark in marks(path, "\n", f"{line}\n")] == [silences]
    assert marks(path, f"{line}\n", f"pass\n{line.lstrip(chr(0xFEFF))}\n") == []


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("a.test.js", "process.exit(1); rows.skip(2); fit(rows);"),
        ("a.test.ts", "// @ts-expect-error"),
        ("a.rs", "it.skip(2)"),
        ("a.js", "find({ skip: true })"),
        ("a.py", "# an xfail is reported as a skip"),
        ("a.py", "lint('x  # noqa')"),
        ("a.md", "x  # noqa"),
        ("tests/a.py", "f(1)  # type: ignore"),
    ],
)
def test_ordinary_code_is_no_suppression(path, line):
    assert marks(path, "\n", line) == []


def test_a_mark_counts_for_each_rule_that_it_silences():
    assert marks("a.py", "x  # noqa: E501", "x  # noqa: E501, F401") == [Suppression("a.py", 1, "noqa F401", "linter")]
    assert marks("a.py", "x  # noqa: E501, F401", "y  # noqa: F401") == []
    assert marks("a.py", "x  # noqa", "x  # noqa: F401") == []


def test_a_skip_that_loses_its_condition_is_new():
    assert [mark.silences for mark in marks("a_test.go", "if short {\n\tt.Skip()\n}", "t.Skip()")] == ["test"]
