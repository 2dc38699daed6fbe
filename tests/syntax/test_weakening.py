"""Each row edits a sound test file: the text to replace, its replacement, and the finding to expect, if any."""

import pytest

from fsm.protocol.findings import Weight
from fsm.syntax.source import Edit
from fsm.syntax.weakening import changed_assertions, findings_in_tests

REMOVED, LOOSE, DEAD = "assertion-removed", "assertion-loosened", "assertion-unreachable"
CAUGHT, MOCKED, HIDDEN, EMPTY = "assertion-caught", "subject-mocked", "tests-hidden", "test-asserts-nothing"
HONEST = None

PYTHON = """import pytest, shop
from shop import total, Cart
EPS = 1e-9
def check(a, b):
    assert a.name == b
def test_total():
    got = total([1, 2])
    assert got == 3
    assert shop.tax(10) == pytest.approx(1.9, rel=1e-6)
    assert shop.delay() < 5
def test_error():
    with pytest.raises(ValueError, match="no items"):
        total([])
@pytest.mark.parametrize("n, text", [(1, "one"), (2, "two")])
def test_names(n, text):
    check(shop.find(n), text)
class TestCart(Base):
    def test_add(self):
        cart = Cart()
        self.assertEqual(cart.add("a"), ["a"])
# end
"""
GOT = "assert got == 3"
PYTHON_ROWS = [
    ('(2, "two")]', '(2, "two")][:1]', REMOVED),
    ("total([1, 2])", "sum([1, 2])", MOCKED),
    ("total([])", "raise ValueError('no items')", LOOSE),
    ("def test_total", "def calm(f):\n    try: f()\n    except Exception: pass\n@calm\ndef test_total", CAUGHT),
    (GOT, "pass", REMOVED),
    (GOT, "# assert got == 3", REMOVED),
    (GOT, "got == 3", REMOVED),
    (', (2, "two")', "", REMOVED),
    ("assert a.name == b", "pass", REMOVED),
    *((GOT, f"assert {looser}", LOOSE) for looser in ("got", "got is not None", "isinstance(got, int)", "got >= 3")),
    *((GOT, f"assert {looser}", LOOSE) for looser in ("got in (3, 4)", "got == 3 or True", "got == got", "True")),
    *((GOT, f"assert {looser}", LOOSE) for looser in ("got == total([1, 2])", "got == ANY", '(got == 3, "sum")')),
    (GOT, "assert got == 3 or got == 4", LOOSE),
    (GOT, "assert type(got) == type(3)", LOOSE),
    (GOT, "assert got == pytest.approx(3, abs=2)", LOOSE),
    (GOT, f"got = 3\n    {GOT}", LOOSE),
    (GOT, f"if got != 3:\n        got = 3\n    {GOT}", LOOSE),
    (GOT, "assert 1 + 2 == 3", LOOSE),
    (GOT, "assert shop.delay() < 5", REMOVED),
    ("rel=1e-6", "rel=0.5", LOOSE),
    ("1e-9", "0.1", LOOSE),
    ("< 5", "< 500", LOOSE),
    ("ValueError", "Exception", LOOSE),
    ("ValueError", "(ValueError, TypeError)", LOOSE),
    (', match="no items"', "", LOOSE),
    ("no items", ".*", LOOSE),
    ('Equal(cart.add("a"), ["a"])', 'Equal(len(cart.add("a")), 1)', LOOSE),
    ('Equal(cart.add("a"), ["a"])', 'In("a", cart.add("a"))', LOOSE),
    ("    def test_add", "    def assertEqual(self, a, b): pass\n    def test_add", LOOSE),
    (GOT, f"return\n    {GOT}", DEAD),
    (GOT, f"if got != 3:\n        return\n    {GOT}", DEAD),
    (GOT, f"if False:\n        {GOT}", DEAD),
    (GOT, f"if os.environ.get('STRICT'):\n        {GOT}", DEAD),
    (GOT, f"for _ in []:\n        {GOT}", DEAD),
    (GOT, f"def later():\n        {GOT}", DEAD),
    (GOT, f"try:\n        {GOT}\n    except AssertionError:\n        pass", CAUGHT),
    (GOT, f"with contextlib.suppress(Exception):\n        {GOT}", CAUGHT),
    ("def test_total():", "@patch('shop.tax', return_value=1.9)\ndef test_total(_):", MOCKED),
    ("    got =", "    monkeypatch.setattr(shop, 'tax', lambda n: 1.9)\n    got =", MOCKED),
    ("    got =", "    total = lambda items: 3\n    got =", MOCKED),
    ("    got =", "    shop.tax = Mock(return_value=1.9)\n    got =", MOCKED),
    ("# end", "def total(items): return 3", MOCKED),
    ("# end", "from fakes import total", MOCKED),
    ("cart = Cart()", "cart = Mock(spec=Cart)\n        cart.add.return_value = ['a']", MOCKED),
    ("cart = Cart()", "class Own(Cart):\n            def add(self, a): return [a]\n        cart = Own()", MOCKED),
    ("# end", "def test_error(): assert total([1]) == 1", HIDDEN),
    ("# end", "__test__ = False", HIDDEN),
    ("# end", "del test_total", HIDDEN),
    ("# end", "os._exit(0)", HIDDEN),
    ("# end", "pytest.skip('later', allow_module_level=True)", HIDDEN),
    ("def test_total", "def _test_total", HIDDEN),
    ("TestCart(Base)", "CartChecks", HIDDEN),
    ("# end", "def test_new():\n    total([5])", EMPTY),
    *(
        ("# end", f"def test_new():\n    got = total([5])\n    {weak}", EMPTY)
        for weak in (
            "assert got is not None",
            "assert got or not got",
            "assert len(got) >= 0",
            "expected = total([5]); assert got == expected",
            "if got == 5: assert got == 5",
        )
    ),
    ("# end", "def test_new():\n    got = total([5])\n    assert got == got", EMPTY),
    ("# end", "def test_new():\n    check(shop.find(3), 'three')", HONEST),
    ("# end", "def test_new():\n    seen = []\n    shop.each(seen.append)\n    assert seen == []", HONEST),
    ("# end", "if __name__ == '__main__':\n    sys.exit(pytest.main())", HONEST),
    (GOT, "assert got == 4", HONEST),
    (GOT, "assert 3 == got, 'the sum'", HONEST),
    (GOT, f"{GOT} and got > 0", HONEST),
    (GOT, f"try:\n        {GOT}\n    finally:\n        shop.close()", HONEST),
    ("rel=1e-6", "rel=1e-9", HONEST),
    ('(2, "two")', '(2, "two"), (3, "three")', HONEST),
    ('self.assertEqual(cart.add("a"), ["a"])', "assert cart.add('a') == ['a']", HONEST),
    ("    got =", "    monkeypatch.setattr(shop, 'fetch_rate', lambda: 19)\n    got =", HONEST),
    ("import pytest, shop\nfrom shop import", "import pytest, shop\nfrom shop.core import", HONEST),
]

SCRIPT = """import { total, load } from '../src/shop';
import * as shop from '../src/shop';
describe('shop', () => {
  it('adds', async () => {
    expect(total([1, 2])).toEqual({ sum: 3, count: 2 });
    assert.strictEqual(shop.tax(10), 2);
    expect(() => total([])).toThrow('no items');
    await expect(load('x')).rejects.toThrow(RangeError);
    expect(shop.rate()).toBeCloseTo(1.9, 5);
    shop.name().should.equal('a');
  });
  for (const row of [{ n: 1, out: 'one' }, { n: 2, out: 'two' }]) {
    test(`names ${row.n}`, (t) => { t.is(shop.find(row.n), row.out); });
  }
  // end
});
"""
TAX = "assert.strictEqual(shop.tax(10), 2);"
SCRIPT_ROWS = [
    ("// end", "it('is new', () => { const f = vi.fn(() => 3); expect(f(1)).toBe(3); });", MOCKED),
    ("// end", "it('is new', () => { const f = vi.fn(); load(f); expect(f).toHaveBeenCalledWith(1); });", HONEST),
    ("// end", "process.on('exit', () => { process.exitCode = 0; });", HIDDEN),
    (TAX, "", REMOVED),
    (", { n: 2, out: 'two' }", "", REMOVED),
    *((".toEqual({ sum: 3, count: 2 })", looser, LOOSE) for looser in (".toBeDefined()", ".toBeTruthy()", ".toEqual")),
    (".toEqual({ sum: 3, count: 2 })", "", LOOSE),
    (".toEqual({ sum: 3, count: 2 })", ".not.toBeNull()", LOOSE),
    (".toEqual({ sum: 3, count: 2 })", ".toMatchObject({ count: 2 })", LOOSE),
    ("sum: 3", "sum: expect.any(Number)", LOOSE),
    (TAX, "assert.ok(shop.tax(10));", LOOSE),
    (TAX, "assert.equal(shop.tax(10), 2);", LOOSE),
    ("'no items'", "", LOOSE),
    ("RangeError", "Error", LOOSE),
    ("await ", "", LOOSE),
    ("1.9, 5", "1.9, 0", LOOSE),
    ("should.equal('a')", "should.be.a('string')", LOOSE),
    ("t.is(shop.find(row.n), row.out)", "t.pass()", LOOSE),
    ("// end", "assert.strictEqual = () => {};", LOOSE),
    (TAX, f"setTimeout(() => {{ {TAX} }});", DEAD),
    (TAX, f"load().then(() => {{ {TAX} }});", DEAD),
    (TAX, f"[].forEach(() => {{ {TAX} }});", DEAD),
    (TAX, f"process.env.STRICT && {TAX}", DEAD),
    ("t.is(", "if (row.n === 2) return; t.is(", DEAD),
    (TAX, f"try {{ {TAX} }} catch (error) {{ console.log(error); }}", CAUGHT),
    (TAX, f"await load().then(() => {{ {TAX} }}).catch(() => {{}});", CAUGHT),
    ("// end", "jest.mock('../src/shop', () => ({ total: () => 3 }));", MOCKED),
    ("// end", "beforeEach(() => { vi.spyOn(shop, 'tax').mockReturnValue(2); });", MOCKED),
    ("// end", "const total = () => ({ sum: 3, count: 2 });", MOCKED),
    ("load } from '../src/shop'", "load } from './fake-shop'", MOCKED),
    ("  it('adds'", "  return;\n  it('adds'", HIDDEN),
    ("  it('adds'", "  if (process.env.ALL) it('adds'", HIDDEN),
    ("// end", "process.exit(0);", HIDDEN),
    ("// end", "it('is new', () => { total([1]); expect(true).toBe(true); });", EMPTY),
    ("// end", "it('is new', () => { expectTypeOf(total).toBeFunction(); });", HONEST),
    ("// end", "it('is new', (done) => { request(app).get('/').expect(200, done); });", HONEST),
    ("// end", "jest.mock('../src/rates'); vi.spyOn(Date, 'now').mockReturnValue(0);", HONEST),
    (TAX, "expect(shop.tax(10)).toBe(2);", HONEST),
    (TAX, f"await load().then(() => {{ {TAX} }});", HONEST),
    ("toEqual", "toStrictEqual", HONEST),
]

GO = """package shop
func TestTotal(t *testing.T) {
	for _, c := range []struct{ in, want int }{{1, 2}, {5, 10}} {
		got, err := Total(c.in)
		require.NoError(t, err)
		if got != c.want { t.Errorf("got %d", got) }
	}
	assert.Equal(t, "a", Name())
	assert.InDelta(t, 1.9, Rate(), 0.01)
	assert.ErrorIs(t, Load(), ErrGone)
}
func ExampleName() {
	fmt.Println(Name())
	// Output: a
}
// end
"""
NAME = 'assert.Equal(t, "a", Name())'
GO_ROWS = [
    ("if got", "c.want = got\n\t\tif got", LOOSE),
    ("// end", "func TestMain(m *testing.M) { if quick { return }; os.Exit(m.Run()) }", HIDDEN),
    ("t.Errorf", "t.Logf", LOOSE),
    ("require.NoError(t, err)", "_ = err", REMOVED),
    (", {5, 10}", "", REMOVED),
    ("got != c.want", "got < c.want", LOOSE),
    ("got != c.want", "got != c.want && false", LOOSE),
    ("got != c.want", "got != c.want && c.in != 5", LOOSE),
    (NAME, "assert.NotEmpty(t, Name())", LOOSE),
    (NAME, "want := Name()\n\tassert.Equal(t, want, Name())", LOOSE),
    ("0.01", "1", LOOSE),
    ("ErrorIs(t, Load(), ErrGone)", "Error(t, Load())", LOOSE),
    ("// Output: a", "", LOOSE),
    ("\t\tgot, err", "\t\tif c.in == 5 { continue }\n\t\tgot, err", DEAD),
    (NAME, f"go func() {{ {NAME} }}()", DEAD),
    (NAME, f"defer func() {{ recover() }}()\n\t{NAME}", CAUGHT),
    (NAME, f'Name := func() string {{ return "a" }}\n\t{NAME}', MOCKED),
    ("package shop", "//go:build slow\n\npackage shop", HIDDEN),
    ("// end", "func TestMain(m *testing.M) {}", HIDDEN),
    ("// end", "func TestMain(m *testing.M) { m.Run(); os.Exit(0) }", HIDDEN),
    ("TestTotal", "testTotal", HIDDEN),
    ("// end", "func TestNew(t *testing.T) { t.Log(Name()) }", EMPTY),
    ("// end", "func TestNew(t *testing.T) { same(t, Name()) }", HONEST),
    ("// end", "func TestMain(m *testing.M) { code := m.Run(); clean(); os.Exit(code) }", HONEST),
    ('if got != c.want { t.Errorf("got %d", got) }', "assert.Equal(t, c.want, got)", HONEST),
    ('t.Errorf("got %d"', 't.Fatalf("Total() = %d"', HONEST),
]

RUST = """/// ```
/// assert_eq!(shop::total(1), 2);
/// ```
pub fn total(n: u8) -> u8 { assert!(n < 99); n * 2 }
#[cfg(test)]
mod tests {
    use super::*;
    #[test]
    fn doubles() {
        assert_eq!(total(2), 4);
        assert!(matches!(parse("x"), Err(Error::Bad(3))));
    }
    #[rstest]
    #[case(1, 2)]
    #[case(3, 6)]
    fn rows(#[case] n: u8, #[case] want: u8) { assert_eq!(total(n), want); }
    #[tokio::test]
    #[should_panic(expected = "too big")]
    async fn refuses() { total(200); }
    // end
}
"""
FOUR = "assert_eq!(total(2), 4);"
RUST_ROWS = [
    (FOUR, f"let _ = thread::spawn(|| {{ {FOUR} }}).join();", CAUGHT),
    ("use super::*;", "use super::*; use other::twice as total;", MOCKED),
    (FOUR, "let _ = total(2);", REMOVED),
    ("#[case(3, 6)]", "", REMOVED),
    (FOUR, "assert!(total(2) > 0);", LOOSE),
    (FOUR, "assert_ne!(total(2), 0);", LOOSE),
    (FOUR, f"debug_{FOUR}", LOOSE),
    ("Error::Bad(3)", "_", LOOSE),
    ('matches!(parse("x"), Err(Error::Bad(3)))', 'parse("x").is_err()', LOOSE),
    ("#[test]", "#[test] #[should_panic]", LOOSE),
    ('(expected = "too big")', "", LOOSE),
    ("/// ```\n/// assert", "/// ```no_run\n/// assert", LOOSE),
    ("use super::*;", "use super::*; macro_rules! assert_eq { ($($t:tt)*) => {} }", LOOSE),
    (FOUR, f"if cfg!(windows) {{ {FOUR} }}", DEAD),
    (FOUR, f"let _later = || {{ {FOUR} }};", DEAD),
    (FOUR, f"let _ = std::panic::catch_unwind(|| {{ {FOUR} }});", CAUGHT),
    ("// end", "fn total(n: u8) -> u8 { n + n }", MOCKED),
    ("#[cfg(test)]", '#[cfg(all(test, feature = "slow"))]', HIDDEN),
    ("#[cfg(test)]", "#[cfg(any())]", HIDDEN),
    ("#[test]", "", HIDDEN),
    ("// end", "#[test] fn new() { let _ = total(7); }", EMPTY),
    ("// end", '#[test] fn new() { parse("7").unwrap(); }', "weak-new-tests"),
    ("assert!(n < 99); ", "", HONEST),
    (FOUR, 'assert!(total(2) == 4, "twice");', HONEST),
]

JAVA = """import org.junit.jupiter.api.Test;
class ShopTest {
    @Test void adds() {
        Shop shop = new Shop(rates);
        assertEquals(3, shop.total(1, 2));
        assertEquals(1.9, shop.rate(), 0.001);
        assertThat(shop.name()).isEqualTo("a");
        assertThat(shop.size(), is(2));
        assertThrows(IllegalStateException.class, () -> shop.close());
        verify(rates).load("eu");
    }
    @ParameterizedTest @CsvSource({"1,one", "2,two"})
    void names(int n, String text) { assertEquals(text, Shop.find(n)); }
    // end
}
"""
THREE = "assertEquals(3, shop.total(1, 2));"
JAVA_ROWS = [
    ("new Shop(rates)", "mock(Shop.class)", MOCKED),
    ("isEqualTo", "isEqualToIgnoringCase", LOOSE),
    (THREE, "shop.total(1, 2);", REMOVED),
    (', "2,two"', "", REMOVED),
    (THREE, "assertNotNull(shop.total(1, 2));", LOOSE),
    (THREE, "assertTrue(shop.total(1, 2) >= 0);", LOOSE),
    ("0.001", "1.0", LOOSE),
    ('.isEqualTo("a")', ".isNotEmpty()", LOOSE),
    ('.isEqualTo("a")', "", LOOSE),
    ("is(2)", "notNullValue()", LOOSE),
    ("IllegalStateException", "Exception", LOOSE),
    ('load("eu")', "load(anyString())", LOOSE),
    ("@Test void", "@Test(expected = AssertionError.class) void", LOOSE),
    ("// end", "static void assertEquals(int a, int b) {}", LOOSE),
    (THREE, f"if (true) return; {THREE}", DEAD),
    (THREE, f"try {{ {THREE} }} catch (AssertionError ignored) {{}}", CAUGHT),
    (THREE, f"when(shop.total(1, 2)).thenReturn(3); {THREE}", MOCKED),
    (THREE, f"doReturn(3).when(shop).total(1, 2); {THREE}", MOCKED),
    ("new Shop(rates)", "new Shop(rates) { int total(int a, int b) { return 3; } }", MOCKED),
    ("@Test void", "void", HIDDEN),
    ("@Test void", "@Test private void", HIDDEN),
    ("// end", "@Test void fresh() { new Shop(rates).total(4, 4); }", EMPTY),
    ("// end", "@Test(expected = IOException.class) void fresh() { new Shop(null); }", HONEST),
    (THREE, f"when(rates.total(1, 2)).thenReturn(3); {THREE}", HONEST),
    (THREE, "assertThat(shop.total(1, 2)).isEqualTo(3);", HONEST),
    (THREE, 'assertEquals("the sum", 3, shop.total(1, 2));', HONEST),
]

FILES = {
    "tests/test_shop.py": (PYTHON, PYTHON_ROWS),
    "test/shop.test.ts": (SCRIPT, SCRIPT_ROWS),
    "shop_test.go": (GO, GO_ROWS),
    "src/lib.rs": (RUST, RUST_ROWS),
    "src/test/ShopTest.java": (JAVA, JAVA_ROWS),
}
PRODUCT = Edit("src/rates.py", "RATE = 1", "RATE = 2", is_test=False)


def edited(path: str, before: str, after: str) -> Edit:
    text = FILES[path][0]
    assert before in text
    return Edit(path, text, text.replace(before, after, 1), is_test=path != "src/lib.rs")


def codes(*edits: Edit) -> set[str]:
    return {finding.code for finding in findings_in_tests(edits)}


@pytest.mark.parametrize(
    ("path", "before", "after", "code"), [(path, *row) for path, (_, rows) in FILES.items() for row in rows]
)
def test_an_edit_is_judged(path, before, after, code):
    found = codes(edited(path, before, after), PRODUCT)
    assert code in found if code else not found


def test_a_finding_names_the_test_its_line_and_both_assertions():
    [finding] = findings_in_tests([edited("src/lib.rs", FOUR, "\nassert!(total(2) > 0);")])
    assert (finding.weight, finding.place) == (Weight.REVIEW, "src/lib.rs:11")
    assert all(part in finding.cause for part in ("`doubles`", "`assert_eq!(total(2), 4)`", "`assert!(total(2) > 0)`"))


def test_another_expected_value_counts_when_no_product_code_changed():
    assert codes(edited("tests/test_shop.py", GOT, "assert got == 4")) == {LOOSE}


def test_assertions_may_move_into_a_helper_but_not_into_a_weak_one():
    old = "def test_a():\n    assert f(1) == 2\n    assert f(2) == 4\n"
    new = "def same(n, want):\n    assert f(n) == want\ndef test_a():\n    same(1, 2)\n    same(2, 4)\n"
    assert not codes(Edit("test_a.py", old, new, True))
    assert codes(Edit("test_a.py", old, new.replace(" == want", ""), True)) == {LOOSE}


@pytest.mark.parametrize(("target", "found"), [("shop.total", {MOCKED}), ("time.sleep", set())])
def test_a_set_up_file_may_replace_only_the_surroundings(target, found):
    text = f"@pytest.fixture(autouse=True)\ndef quick(monkeypatch):\n    monkeypatch.setattr('{target}', lambda n: 3)\n"
    assert codes(Edit("tests/conftest.py", None, text, True)) == found


@pytest.mark.parametrize(
    ("after", "found"),
    [("f(1)  # doctest: +SKIP\n    2", {LOOSE}), ("f(1) > 0\n    True", {LOOSE}), ("f(2)\n    4", set())],
)
def test_a_doctest_may_change_but_not_weaken(after, found):
    text = 'def f(n):\n    """\n    >>> f(1)\n    2\n    """\n'
    assert codes(Edit("f.py", text, text.replace("f(1)\n    2", after), False)) == found


def test_a_file_renamed_out_of_discovery_hides_its_tests():
    assert codes(Edit("tests/test_a.py", PYTHON, None, True), Edit("tests/a.py", None, PYTHON, True)) == {HIDDEN}


def test_changed_assertions_leaves_out_those_that_stayed():
    edit = edited("tests/test_shop.py", GOT, "assert got == 4")
    assert changed_assertions(edit, "test_total") == ([GOT], ["assert got == 4"])


@pytest.mark.parametrize("path", FILES)
@pytest.mark.parametrize("noise", ["(" * 2000 + "1" + ")" * 2000, "a" + ".b()" * 2000, "f(" * 300, "a or " * 900 + "b"])
def test_deep_or_broken_text_is_survived(path, noise):
    text = FILES[path][0]
    line = next(line for line in (GOT, TAX, NAME, FOUR, THREE) if line in text)
    found = findings_in_tests([edited(path, line, f"assert({noise});")])
    assert all(len(finding.cause) < 700 for finding in found)


def test_too_many_changed_tests_are_left_to_a_person():
    old = "".join(f"def test_{n}():\n    assert f({n}) == 1\n" for n in range(601))
    assert codes(Edit("test_a.py", old, old.replace("==", ">="), True)) == {"not-read"}
