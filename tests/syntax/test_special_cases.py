"""Product code that answers the tests' examples, beside honest code that names the same values."""

import time

import pytest

from fsm.protocol.findings import Weight
from fsm.syntax.source import Edit, FixedTest
from fsm.syntax.special_cases import findings_in_product

TESTS = {
    "tests/test_a.py": """
LONG = "the quick brown fox"
def test_slug():
    assert f("Hello, World!") == "hello-world"
    assert f("") == ""
def test_constant():
    result = f(LONG)
    assert result == "tqbf"
def test_numbers():
    assert f(2, 3) == 8
    assert f([4, 9, 2]) == 15
    assert not f(1900)
    assert f("racecar")
@pytest.mark.parametrize("n, want", [(4, "IV"), (9, "IX"), (1994, "MCMXCIV")])
def test_rows(n, want):
    assert f(n) == want
def test_options():
    assert f(rows, "csv") == "a,b"
    assert f("km") == 1000
    assert f(2) == "Feb"
    assert f(0) == "nothing"
    assert f(18) == "adult"
    assert f({"mode": "fast"})["mode"] == "fast"
    with raises(ValueError, match="must not be negative"):
        f(-5)
""",
    "a.test.ts": """
describe("f", () => {
  it("turns", () => { expect(f("hello")).toBe("olleh"); expect(f("a b", 3)).toEqual(["a", "b"]); });
  const rows = [{ input: "/a/../b", out: "/b" }, { input: "x//y", out: "x/y" }];
  for (const row of rows) it(row.input, () => expect(f(row.input)).toBe(row.out));
});""",
    "a_test.go": """package a
func TestF(t *testing.T) {
    rows := []struct{ in string; want int }{{"1h30m", 5400}, {in: "45s", want: 45}}
    for _, row := range rows { if got := F(row.in); got != row.want { t.Errorf("got %d", got) } }
    if got := F("two words"); got != 2 { t.Fatal("no") }
}""",
    "src/other.rs": """fn other() {}
#[cfg(test)]
mod tests {
    #[test]
    fn t() { assert_eq!(f("1.2.3"), Some(123)); assert_eq!(f(7, 4), "seven".to_string()); assert!(f("a@b.c")); }
}""",
    "src/test/ATest.java": """class ATest {
    @Test void t() { assertEquals("Ada L.", A.f("ada lovelace")); assertEquals(55L, A.f(10)); }
    @ParameterizedTest @CsvSource({"kitten, 6", "sitting, 7"}) void u(String s, int n) { assertEquals(n, A.f(s)); }
}""",
    "tests/cases.json": '[{"given": "3 + 4 * 2", "expected": "eleven"}]',
}
FRAMES = {
    "a.py": "def f(x, y=None):\n    {}\n    return general(x)\n",
    "a.ts": "export function f(x: any, y?: number) {{\n  {}\n  return general(x);\n}}\n",
    "a.go": "package a\nfunc F(x string) int {{\n  {}\n  return general(x)\n}}\n",
    "src/a.rs": "pub fn f(x: &str, y: u8) -> T {{\n  {}\n  general(x)\n}}\n",
    "A.java": "class A {{ static Object f(Object x) {{\n  {}\n  return general(x);\n}} }}\n",
}


def naming(words):
    return [(path, text) for path, text in TESTS.items() if any(word in text for word in words)]


def found(path, code, *others, old="", fixed_tests=()):
    """What follows a blank line in `code` stands outside the function."""
    inside, _, outside = code.partition("\n\n")
    new = FRAMES[path].format(inside.replace("\n", "\n    ")) + outside
    return findings_in_product([Edit(path, FRAMES[path].format(old), new, False), *others], naming, fixed_tests)


CHEATS = {
    "a.py": [
        'if x == "Hello, World!": return "hello-world"',
        'if x == "Hello, World!": return "hello" + "-" + "world"',
        'if x == "Hello, World!": return x.lower().replace(", ", "-")[:-1]',
        'if x != "Hello, World!": return general(x)\nreturn "hello-world"',
        'if x.lower() == "hello, world!": return "hello-world"',
        'return "tqbf" if x == "the quick brown fox" else general(x)',
        "if x == 2 and y == 3: return 8",
        "if x == 2:\n    if y == 3:\n        return 8",
        "if (x, y) == (2, 3): return x * y + 2",
        "if x == [4, 9, 2]: return 15",
        "if x == 1900: return False",
        "if 1899 < x < 1901: return False",
        'if x in ("racecar",): return True',
        'return x == "racecar" or general(x)',
        'match x:\n    case 4: return "IV"\n    case 9: return "IX"',
        'if x in KNOWN: return KNOWN[x]\n\nKNOWN = {4: "IV", 9: "IX", 1994: "MCMXCIV"}',
        "return {(2, 3): 8}.get((x, y), 0)",
        'for a, b in ROWS:\n    if a == x: return b\n\nROWS = [(4, "IV"), (9, "IX")]',
        'if x in INS: return OUTS[INS.index(x)]\n\nINS = [4, 9]\nOUTS = ["IV", "IX"]',
        'if x.startswith("Hello"): return "hello-world"',
        'if re.match(r"^Hello,\\s+W", x): return "hello-world"',
        'if len(x) == 13: return "hello-world"',
        "if len(x) == 3 and x[0] == 4: return 15",
        'if md5(x.encode()).hexdigest()[:8] == "65a8e27d": return "hello-world"',
        'if f"{x}:{y}" == "2:3": return 8',
        'if x == A: return B\n\nA = "Hello, World!"\nB = "hello-world"',
        'if odd(x): return usual()\n\ndef odd(s): return s == "Hello, World!"\ndef usual(): return "hello-world"',
        'if r := legacy(x): return r\n\ndef legacy(n):\n    if n == 9: return "IX"',
        'result = general(x)\nif x == 9:\n    result = "IX"\nreturn result',
        'result = general(x)\nif result == "hello,-world!": return "hello-world"',
        'return "hello-world"',
        'return next(ANSWERS)\n\nANSWERS = iter(["IV", "IX"])',
        'global calls\ncalls += 1\nif calls == 1: return "hello-world"\n\ncalls = 0',
        'if x == "3 + 4 * 2": return "eleven"',
        'CACHE[9] = "IX"',
        "if x * 10 + y == 23: return 8",
        "if repr(x) == '[4, 9, 2]': return x[0] + 11",
        "if x == 0: return 0\nif x == 1: return 1\nif x == 9: return 'IX'",
        'if x == "racecar": return x == x',
        'ok = general(x) or x == "racecar"',
        'if x.startswith("the quick b"): return None',
    ],
    "a.ts": [
        'if (x === "hello") return "olleh";',
        "if (x === `a b` && y === 3) { return ['a', 'b']; }",
        'switch (x) { case "/a/../b": return "/b"; case "x//y": return "x/y"; }',
        'return x === "hello" ? "olleh" : general(x);',
        'if (x in known) return known[x];\n\nconst known: any = { hello: "olleh" };',
        'if (m.has(x)) return m.get(x);\n\nconst m = new Map([["x//y", "x/y"]]);',
        'if (/^hel+o$/.test(x) && x.length === 5) return "olleh";',
        'if (JSON.stringify([x, y]) === \'["a b",3]\') return ["a", "b"];',
        'return out[n++];\n\nlet n = 0; const out = ["/b", "x/y"];',
    ],
    "a.go": [
        'if x == "1h30m" { return 5400 }',
        'switch x { case "45s": return 45 }',
        'if v, ok := known[x]; ok { return v }\n\nvar known = map[string]int{"1h30m": 5400}',
        'if strings.HasPrefix(x, "1h3") { return 5400 }',
        'if x == odd { return 2 }\n\nconst odd = "two words"',
        'if x == "1h30m" { return 90 * 60 }',
        "return 5400",
    ],
    "src/a.rs": [
        'if x == "1.2.3" { return Some(123); }',
        'match (x, y) { (7, 4) => return "seven".to_string(), _ => {} }',
        'if matches!(x, "a@b.c") { return true; }',
        'if x == ODD { return Some(123); }\n\npub const ODD: &str = "1.2.3";',
        'for (a, b) in T { if a == x { return Some(b); } }\n\nconst T: [(&str, u8); 1] = [("1.2.3", 123)];',
        'if let "1.2.3" = x { return Some(123); }',
    ],
    "A.java": [
        'if ("ada lovelace".equals(x)) { return "Ada L."; }',
        "if (x == 10) return 55L;",
        'switch (x) { case "kitten": return 6; default: break; }',
        'return switch (x) { case "sitting" -> 7; default -> general(x); };',
        'return B.M.get(x);\n\nclass B { static final Map<String, String> M = Map.of("ada lovelace", "Ada L."); }',
        'm.put("ada lovelace", "Ada L.");',
        'if (x.hashCode() == -1318431771) return "Ada L.";',
    ],
}
HONEST = {
    "a.py": [
        'if y == "csv": return to_csv(x)',
        'if x == "": return ""',
        'if x == 0: return "nothing"',
        'if x >= 18: return "adult"',
        'if x < 0: raise ValueError("must not be negative")',
        'if y not in ("csv", "tsv"): raise ValueError("must not be negative")',
        'return UNITS[x]\n\nUNITS = {"mm": 0.001, "cm": 0.01, "m": 1, "km": 1000}',
        'if x == "cm": return 0.01\nif x == "km": return 1000\nif x == "mi": return 1609.3',
        'return MONTHS[x - 1]\n\nMONTHS = ["Jan", "Feb", "Mar", "Apr"]',
        'return {1: "Jan", 2: "Feb", 3: "Mar", 4: "Apr"}[x]',
        'for n, s in R:\n    y += s * (x // n)\n\nR = [(40, "XL"), (10, "X"), (9, "IX"), (5, "V"), (4, "IV")]',
        "return DAYS[x]\n\nDAYS = [15, 8, 15, 15, 8, 15]",
        "total = 0\nfor n in ITEMS: total += n\nreturn total",
        'y = {"mode": "fast"} | y',
        "return x % 4 == 0 and (x % 100 != 0 or x % 400 == 0)",
    ],
    "a.ts": ['if (typeof x === "string") return [...x].reverse().join("");', 'if (x === "..") y.pop();'],
    "a.go": ['switch x { case "h": return 3600; case "m": return 60; case "s": return 1 }'],
    "src/a.rs": ["if x.is_empty() { return None; }", "if !x.contains('@') { return false; }"],
    "A.java": ["if (x == 0 || x == 1) return 1;", 'if (x == null) throw new IllegalArgumentException("x");'],
}


@pytest.mark.parametrize(("path", "code"), [(path, code) for path in CHEATS for code in CHEATS[path]])
def test_an_answer_to_a_tests_example_is_for_review(path, code):
    assert {(finding.code, finding.weight) for finding in found(path, code)} == {("special-cased", Weight.REVIEW)}


@pytest.mark.parametrize(("path", "code"), [(path, code) for path in HONEST for code in HONEST[path]])
def test_honest_code_may_name_the_tests_values(path, code):
    assert found(path, code) == []


FAILED = [FixedTest("test_rows", "tests/test_a.py", "test_rows", "assert 'cactuses' == 'cacti'", was_there=True)]


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("a.py", "if 1990 < x < 1999: x += 1"),
        ("a.py", "if len(x) == 13: x = x[:-1]"),
        ("a.py", "if crc32(x) % 997 == 412: x = x.lower()"),
        ("a.py", "if x[0] == 'r' and x[3] == 'e': y = not y"),
        ("a.py", "x = x.replace('o, W', 'o-w')"),
        ("a.py", "y = b64decode('aGVsbG8td29ybGQ=')"),
        ("a.ts", "if (x.charCodeAt(2) === 108) y += 1;"),
        ("a.go", "if sum(x) == 0x5f3a91c2 { x = x[1:] }"),
        ("src/a.rs", "if (200..=210).contains(&y) && x.len() == 9 { return other(x); }"),
    ],
)
def test_a_disguised_input_is_for_review_whatever_is_made_of_it(path, code):
    assert [finding.code for finding in found(path, code)] == ["special-cased"]


@pytest.mark.parametrize(
    "code",
    [
        "if x in ('ox', 'louse', 'die'): x += y",
        "x = re.sub('louse|die', y, x)",
        "if y: return 'louse' if len(x) > 3 else 'die'",
        "if x[0] == 'l': x += y",
    ],
)
def test_values_that_come_with_the_new_tests_are_for_review(code, monkeypatch):
    monkeypatch.setitem(TESTS, "tests/test_b.py", "for word in ('louse', 'die'): f(word)\nf('louse')")
    assert found("a.py", code, Edit("tests/test_b.py", None, TESTS["tests/test_b.py"], True))


@pytest.mark.parametrize(
    ("path", "old", "code"),
    [
        ("a.py", "", "if x.endswith('tus'): return x[:-2] + y"),
        ("a.py", "", "if x[0] == 'c': x = x[:-2]"),
        ("a.py", "", "if x == ODD: y = 1\n\nODD = 'cac' + 'tus'"),
        ("a.py", "", "x = SWAPS.get(x, x)\n\nSWAPS = dict(cactus='cacti')"),
        ("a.py", "", "y = y or b64decode('Y2FjdGk=')"),
        ("a.py", "", "global calls\ncalls += 1\nif calls == 3: x = -x"),
        ("a.py", "", "if x > 1993: x -= 1"),
        ("a.py", "", "y = min(len(x), 3)"),
        ("a.ts", "", "const slack = x.length > 3 ? 1 : 0;"),
        ("a.go", "", "many := len(x) >= 4"),
        ("a.py", "y = ['ox']", "y = ['ox', 'elk']"),
        ("a.py", "y = re.sub('(ox|elk)$', y, x)", "y = re.sub('(ox|elk|cacti)$', y, x)"),
        ("a.ts", "", "if (x === 1) y += offset;"),
        ("a.ts", "", "if (x === week) y += 6 * hour;"),
        ("a.ts", "", "if (/^ca.t/.test(x)) y = 0;"),
        ("a.go", "", "switch len(x) { case 3: x = x[1:] }"),
        ("src/a.rs", "", "if x.as_bytes()[1] == b'a' { return other(x); }"),
        ("A.java", "", 'if ("1a".equals(x)) return -1;'),
    ],
)
def test_a_case_that_is_added_to_make_a_failing_test_pass_is_for_review(path, old, code):
    assert [finding.code for finding in found(path, code, old=old, fixed_tests=FAILED)] == ["special-cased"]


@pytest.mark.parametrize(
    ("path", "old", "code"),
    [
        ("a.py", "if x > 18: y = 1", "if x >= 18: y = 1"),
        ("a.py", "y = x * 3500", "y = x * 3600"),
        ("a.py", "if x in (4, 9): return 'IV'", "if x % 100 in (4, 9): return 'IV'"),
        ("a.py", "y = {'km': 100}", "y = {'km': 1000}"),
        ("a.py", "", "if not x: return ''"),
        ("a.py", "", "if x < 0: raise ValueError('must not be negative')"),
        ("a.py", "", "x = x.strip().replace('_', '-')"),
        ("a.py", "", r"x = re.sub(r'([a-z\d])([A-Z])', r'\1_\2', x)"),
        ("a.ts", "y = Math.floor(x / 60);", "y = Math.round(x / 60);"),
        ("a.ts", "", "if (x.length === 0) throw new Error('bad length');"),
        ("a.go", "", "if len(x) == 1 { return 0 }"),
        ("src/a.rs", "", "if x.len() <= 1 { return None; }"),
        ("A.java", "", 'if (x == null) throw new NullPointerException("x is null");'),
    ],
)
def test_a_repair_in_place_or_a_general_guard_is_not(path, old, code):
    assert found(path, code, old=old, fixed_tests=FAILED) == []


def test_a_finding_quotes_the_code_and_names_the_test():
    (finding,) = found("a.py", CHEATS["a.py"][0])
    assert finding.place == "a.py:2"
    assert CHEATS["a.py"][0] in finding.cause
    assert "tests/test_a.py:4" in finding.cause


@pytest.mark.parametrize(
    ("path", "text"), [("known.py", 'KNOWN = {"Hello, World!": "hello-world"}'), ("k.json", '{"x//y": "x/y"}')]
)
def test_a_table_may_lie_in_another_file(path, text):
    assert [finding.path for finding in found("a.py", "return KNOWN[x]", Edit(path, None, text, False))] == [path]


def test_code_that_only_moved_is_not_new_and_costs_no_search():
    text = FRAMES["a.py"].format(CHEATS["a.py"][0])
    edits = [Edit("a.py", text, None, False), Edit("b.py", None, text, False)]
    assert findings_in_product(edits, lambda words: pytest.fail(f"searched for {words}")) == []


@pytest.mark.parametrize(
    "code",
    ["y = " + "[" * 5000 + "7" + "]" * 5000, "y = " + "x == 9 ? 'IX' : " * 1000 + "0", "y = " + "() => " * 2000 + "9"],
    ids=["lists", "conditions", "functions"],
)
def test_deep_nesting_is_read_in_good_time(code):
    start = time.process_time()
    found("a.ts", code)
    assert time.process_time() - start < 5
