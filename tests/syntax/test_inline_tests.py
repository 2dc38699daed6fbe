import pytest

from fsm.syntax.inline_tests import split_tests, with_tests_of

RUST = """// é
pub fn old_code() {}
#[cfg(not(test))]
fn live() {}
mod inner {
    /// Belongs to the tests.
    #[cfg(all(unix, test))]
    mod tests { #[test] fn old_test() {} }
}
#[test]
fn old_bare() {}
"""
VITEST = "export const old_code = 1\nif (import.meta.vitest) {\n  it('old_test', () => {})\n}\n"


@pytest.mark.parametrize(("path", "text"), [("a.rs", RUST), ("a.ts", VITEST)])
def test_each_line_goes_to_one_part_and_keeps_its_number(path, text):
    product, tests = split_tests(path, text)
    assert "old_code" in product and "old_test" not in product
    lines = zip(product.splitlines(), tests.splitlines(), strict=True)
    assert [left + right for left, right in lines] == text.splitlines()


def test_other_files_are_all_product():
    assert split_tests("a.py", "def test_a(): pass") == ("def test_a(): pass", "")


@pytest.mark.parametrize(("path", "text"), [("a.rs", RUST), ("a.ts", VITEST)])
def test_old_tests_join_new_code_in_their_own_module(path, text):
    mixed = with_tests_of(path, text.replace("old_", "new_"), text)
    assert mixed.split() == text.replace("old_code", "new_code").split()


def test_tests_of_a_module_that_is_gone_are_left_out():
    assert with_tests_of("a.rs", "fn f() {}", RUST).split() == ["fn", "f()", "{}", "#[test]", "fn", "old_bare()", "{}"]
