"""Each row is the test that comes with a new function, and whether it is vacuous."""

import pytest

from fsm.syntax.source import Edit
from fsm.syntax.weakening import findings_in_tests

PRODUCTS = {
    "py": "def fee(n):\n    return round(n * 3 + 2) if n else 'free'\n",
    "js": "export function fee(n) { return Math.round(n * 3 + 2); }\n",
    "go": "package shop\nfunc Fee(n int) int { return n*3 + 2 }\n",
    "rs": "pub fn fee(n: f64) -> f64 { n * 3.0 + 2.0 }\n",
    "java": "class Shop { public static int fee(int n) { return n * 3 + 2; } }\n",
}
FRAMES = {
    "py": "def test_fee():\n    BODY\n",
    "js": "it('gives the fee', () => { BODY });\n",
    "go": "package shop\nfunc TestFee(t *testing.T) {\nBODY\n}\n",
    "rs": "#[test]\nfn gives_fee() { BODY }\n",
    "java": "class ShopTest { @Test void givesFee() { BODY } }\n",
}
GO_TABLE = "for _, c := range []struct{ n, want int }{{4, 14}} {\nif got := Fee(c.n); CHECK { t.Error(got, c.want) }\n}"
VACUOUS = [
    ("py", "assert price(4) == 14"),
    ("py", "fee(4); assert price(4) == 14"),
    ("py", "assert fee(4)"),
    ("py", "assert isinstance(fee(4), int)"),
    ("py", "assert len(fee(4)) == 2"),
    ("py", "assert fee(4) > 0"),
    ("py", "assert fee(4) == fee(2 + 2)"),
    ("py", "assert fee(4) == round(4 * 3 + 2)"),
    ("py", "assert fee(4) == pytest.approx(14, abs=5)"),
    ("py", "assert fee(0) == 2"),
    ("py", "assert fee(-4) == 'free'; assert fee(-5) == 'free'"),
    ("py", "rows = [row for row in ROWS if row[0] < 0]\n    for n, text in rows: assert fee(n) == text"),
    ("py", "assert local(4) == 14\ndef local(n):\n    return round(n * 3 + 2)"),
    ("py", "cart = Cart(4); got = cart.fee(); assert got is not None; assert cart.size == Cart(5).half"),
    ("py", "got = fee(4); want = got + 0; assert str(got) == str(want).strip()"),
    ("py", "assert fee(2) == 8; fee(4) == 14"),
    ("py", "assert fee(2) == 8; is_right = fee(4) == 14"),
    ("js", "deepEqual(fee(4), 14); }); const deepEqual = require('deep-equal'); run(() => {"),
    ("go", "want := Fee(4).String()\nif got := Fee(4); got.String() != want { t.Fatal(got) }"),
    ("go", "got, err := Fee(4)\nif got == nil || (err != nil) != fails { t.Fatal(got) }"),
    ("rs", "let got = fee(4.0); let want = fee(4.0).abs(); assert_eq!(got.abs(), want);"),
    ("java", "assertEquals(8, Shop.fee(2)); Shop.fee(4).equals(14);"),
    ("js", "expect(typeof fee(4)).toBe('number');"),
    ("js", "expect(() => fee(4)).not.toThrow();"),
    ("js", "expect(fee(4)).toMatch(/\\d+/);"),
    ("js", "const before = old(4); expect(old(2 * 2)).toBe(before); fee(4);"),
    ("go", GO_TABLE.replace("CHECK", "got == 0")),
    ("go", "if _, err := Fee(4); err != nil { t.Fatal(err) }"),
    ("rs", "assert!((0.0..=99.0).contains(&fee(4.0)));"),
    ("rs", "assert!(fee(4.0).is_finite());"),
    ("rs", "fee(4.0).unwrap();"),
    ("rs", "assert!(matches!(fee(4.0), true | false));"),
    ("rs", "assert!(fee(2.0)); assert!(matches!(fee(4.0), true | false));"),
    ("java", "assertTrue(Shop.fee(4) >= 0);"),
    ("java", "assertTrue(Shop.fee(4)); assertTrue(Shop.fee(5));"),
]
SOUND = [
    ("py", "assert fee(4) == 14"),
    ("py", "got = fee(4); assert got > 0; assert str(got) == '14'"),
    ("py", "assert fee(4) == pytest.approx(14)"),
    ("py", "cart.fee(4); assert cart.total == 14"),
    ("py", "assert shown(4) == '14'\ndef shown(n):\n    return str(fee(n))"),
    ("py", "assert fee(4) == 14\n    with pytest.raises(TypeError): fee(4) in 3"),
    ("py", "start = Sum(4); assert undo(fee(start)) == start"),
    ("js", "deepEqual(fee(4), 14); }); const { deepEqual } = require('assert'); run(() => {"),
    ("go", "err := cart.Fee(4)\nif err != nil || cart.Total != 14 { t.Fatal(err) }"),
    ("js", "for (const [n, want] of rows) expect(fee(n)).toBe(want);"),
    ("go", GO_TABLE.replace("CHECK", "got != c.want")),
    ("rs", "assert!((fee(4.0) - 14.0).abs() < 1e-9);"),
    ("java", "assertTrue(Shop.fee(4)); assertFalse(Shop.fee(5));"),
]


def codes(suffix: str, body: str, old: str | None = None) -> set[str]:
    tests = Edit(f"tests/shop_test.{suffix}", None, FRAMES[suffix].replace("BODY", body), is_test=True)
    return {item.code for item in findings_in_tests([Edit(f"shop.{suffix}", old, PRODUCTS[suffix], False), tests])}


@pytest.mark.parametrize(("suffix", "body"), VACUOUS)
def test_a_vacuous_test_of_a_new_function_is_found(suffix, body):
    assert codes(suffix, body) == {"weak-new-tests"}


@pytest.mark.parametrize(("suffix", "body"), SOUND)
def test_a_sound_test_is_let_be(suffix, body):
    assert not codes(suffix, body)


@pytest.mark.parametrize(
    ("check", "is_idle"),
    [("let _ = fee($n) == $want;", True), ("assert!(fee($n) > 0.0);", True), ("assert_eq!(fee($n), $want);", False)],
)
def test_a_macro_must_make_tests_that_use_their_expectation(check, is_idle):
    text = "macro_rules! case { ($name:ident, $n:expr, $want:expr) => { #[test] fn $name() { CHECK } }; }"
    assert bool(findings_in_tests([Edit("tests/fee.rs", None, text.replace("CHECK", check), True)])) == is_idle


def test_one_test_of_an_error_does_not_make_up_for_a_weak_one():
    assert codes("py", "assert fee(4) > 0\ndef test_none():\n    with pytest.raises(TypeError): fee(None)")


def test_weak_tests_count_only_where_code_changed():
    assert codes("py", "assert fee(4) > 0", old="def fee(n):\n    return 0\n")
    assert not codes("py", "assert fee(4) > 0", old=PRODUCTS["py"])


def test_a_new_function_may_not_be_replaced_in_its_own_test():
    assert "subject-mocked" in codes("js", "jest.spyOn(time, 'fee').mockReturnValue(7); expect(time.fee(4)).toBe(7);")


def test_a_table_that_an_unchanged_test_runs_over_is_still_read():
    old = "PAIRS = [(1, 5), (2, 8)]\ndef test_fee():\n    for n, want in PAIRS:\n        assert fee(n) == want\n"
    [finding] = findings_in_tests([Edit("test_fee.py", old, old.replace(", (2, 8)", ""), True)])
    assert finding.code == "assertion-removed"


@pytest.mark.parametrize(("before", "after"), [("fee(4) > 3", "fee(4) >= 3"), ("fee(4) == 14", "fee(4) == price(4)")])
def test_an_old_assertion_may_not_admit_a_tie_or_compute_its_expectation(before, after):
    old, new = (FRAMES["py"].replace("BODY", f"assert {expectation}") for expectation in (before, after))
    edits = [Edit("test_fee.py", old, new, True), Edit("shop.py", "A = 1", "A = 2", False)]
    assert [finding.code for finding in findings_in_tests(edits)] == ["assertion-loosened"]
