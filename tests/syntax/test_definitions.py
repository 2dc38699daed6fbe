import pytest

from fsm.syntax import definitions

GO = """package a
func TestA(t *testing.T) {}
func (s *Shop) TestB() {}
func TestMain(m *testing.M) {}
func Testify(t *testing.T) {}
func ExampleA() {}
"""


@pytest.mark.parametrize(
    ("path", "text", "found"),
    [
        ("a.py", "class A:\n  async def test_a(self):\n    def test_inner(): pass\n# def test_b(): pass", ["A test_a"]),
        ("a.py", "@pytest.fixture\ndef test_data(): pass\ntext = 'def test_a(): pass'", []),
        ("a.tsx", "describe('a', () => { it.only('it\\'s', () => {}); /x/.test('b', c) })", ["a it's"]),
        ("a.mjs", "test('a', async (t) => { await t.test('b', () => {}) })", ["a", "a b"]),
        ("a_test.go", GO, ["TestA", "Shop TestB", "ExampleA"]),
        (
            "a.rs",
            "mod m { #[tokio::test]\n// why\nasync fn a() {} fn b() {} }\nmany! { #[test] fn c() {} }",
            ["m a", "c"],
        ),
        (
            "A.java",
            "class A { @Test void a() {} void testB() {} @Nested class B { @Test void c() {} } }",
            ["A a", "A B c"],
        ),
        ("A.java", "class A extends TestCase { public void testA() {} }", ["A testA"]),
        ("A.java", "@Test class A { public void a() {} @BeforeMethod public void b() {} }", ["A a"]),
        ("a.rb", "def test_a\nend", []),
    ],
)
def test_tests_are_found_with_their_suites(path, text, found):
    assert [" ".join((*test.suites, test.title)) for test in definitions.tests_in(path, text)] == found


@pytest.mark.parametrize(
    ("call", "is_literal"),
    [("it('5% of $x'", True), ("it.each(rows)('adds %s'", False), ("it(`a ${b}`", False), ("it(name", False)],
)
def test_a_computed_title_is_not_literal(call, is_literal):
    assert [test.is_literal for test in definitions.tests_in("a.js", call + ", () => {})")] == [is_literal]


@pytest.mark.parametrize(
    ("path", "text", "names"),
    [
        ("a.py", "A = 1\nclass B:\n  def c(self):\n    local = 2", "A B c"),
        ("a.ts", "export const a = () => 1; type B = 1; const c = require('c'); class D { e() {} }", "a B D e"),
        ("a.go", "package a\nconst A = 1\ntype B int\nfunc (b B) C() {}", "A B C"),
        ("a.rs", "struct A; macro_rules! b { () => {} } impl A { fn c() {} }", "A b c"),
        ("A.java", "class A { static final int B = 1; void c() { int local = 2; } }", "A B c"),
    ],
)
def test_names_defined(path, text, names):
    assert definitions.names_defined(path, text) == set(names.split())
