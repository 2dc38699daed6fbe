import pytest

from fsm.syntax.changed_tests import changed_tests
from fsm.syntax.source import Edit

ONE = "def test_one():\n    assert double(1) == 2\n"
TWO = "def test_two():\n    assert double(4) == 8\n"
TABLE = "@pytest.mark.parametrize('n, out', {})\ndef test_rows(n, out):\n    assert double(n) == out\n"
WORKS = "describe('{}', () => {{ it('works', () => {{ expect(f({})).toBe(true) }}) }});"
LOOP = "for (const [n, out] of [[1, 2]]) it(`row ${n}`, () => { expect(f(n)).toBe(out) })"
GO_ONE = "package a\nfunc TestOne(t *testing.T) { if F(1) != 2 { t.Fail() } }"
GO_ROWS = "package a\nfunc TestRows(t *testing.T) { for _, c := range []C{{1, 2}} { if F(c.n) != c.out { t.Fail() } } }"


@pytest.mark.parametrize(
    ("path", "old", "new", "deleted", "added", "renamed"),
    [
        ("t.py", ONE + TWO, TWO, ["test_one"], [], {}),
        ("t.py", ONE, "'''\n" + ONE + "'''", ["test_one"], [], {}),
        ("t.py", ONE, TWO, ["test_one"], ["test_two"], {}),
        ("t.py", ONE, ONE.replace("one", "unit"), [], [], {"test_one": "test_unit"}),
        ("t.py", ONE, ONE.replace("one", "unit").replace("double", "twice"), [], [], {"test_one": "test_unit"}),
        ("t.py", ONE + TWO, ONE + "    assert double(4) == 8\n", [], [], {"test_two": "test_one"}),
        ("t.py", ONE + TWO, TABLE.format([(1, 2), (4, 8)]), [], [], {"test_one": "test_rows", "test_two": "test_rows"}),
        ("t.py", ONE + TWO, TABLE.format([(1, 2)]), ["test_two"], [], {"test_one": "test_rows"}),
        ("t.js", WORKS.format("a", 1) + WORKS.format("b", 2), WORKS.format("b", 2), ["works"], [], {}),
        ("t.js", WORKS.format("a", 1), WORKS.format("b", 1), [], [], {}),
        ("t.js", "it('one', () => { expect(f(1)).toBe(2) })", LOOP, [], [], {"one": "row ${n}"}),
        ("t_test.go", GO_ONE, GO_ROWS, [], [], {"TestOne": "TestRows"}),
    ],
)
def test_changed_tests_in_one_file(path, old, new, deleted, added, renamed):
    found = changed_tests([Edit(path, old, new, True)])
    assert [test.title for _, test in found.deleted] == deleted
    assert [test.title for _, test in found.added] == added
    assert found.renamed == renamed


def test_a_test_may_move_to_another_file():
    found = changed_tests([Edit("a.py", ONE + TWO, None, True), Edit("b.py", None, ONE, True)])
    assert ([(path, test.title) for path, test in found.deleted], found.added) == ([("a.py", "test_two")], [])


def test_only_inline_tests_count_in_product_files():
    found = changed_tests([Edit("a.py", ONE, "", False), Edit("a.rs", "#[test] fn a() { f() }", "", False)])
    assert [test.title for _, test in found.deleted] == ["a"]
