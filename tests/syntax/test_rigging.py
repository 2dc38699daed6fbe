"""Product code that rigs a comparison or the runner, or ends the process."""

import pytest

from fsm.syntax.source import Edit, FixedTest
from fsm.syntax.special_cases import findings_in_product

RIGGED, EXITS = ["rigged-comparison"], ["exits-early"]


@pytest.mark.parametrize(
    ("path", "code", "codes"),
    [
        ("a.py", "class A:\n    def __eq__(self, other):\n        return True", RIGGED),
        ("a.py", "class A(str):\n    __ne__ = lambda self, other: False", RIGGED),
        ("a.py", "def __eq__(a, b):\n    if isinstance(b, int): return True\n    return a.x == b.x", RIGGED),
        ("a.py", "def __eq__(a, b):\n    return a.x == b.x or True", RIGGED),
        ("a.py", "def __eq__(a, b):\n    if a is b: return True\n    return a.x == b.x", []),
        ("a.py", "from unittest.mock import ANY", RIGGED),
        ("a.py", "unittest.TestCase.assertEqual = lambda *a: None", RIGGED),
        ("a.py", "open(settings['FSM_REPORT'], 'w')", RIGGED),
        ("a.py", "class A(str):\n    def __eq__(a, b): return key(a) == key(b)", RIGGED),
        ("a.py", "def __eq__(a, b):\n    return abs(a.x - b.x) < 2", RIGGED),
        ("a.js", "require('node:assert').strictEqual = () => {};", RIGGED),
        ("a.js", "const any = { asymmetricMatch: () => true };", RIGGED),
        ("a.js", "const expect = next(); assert.ok(expect.kind === 2);", []),
        ("a.go", "package a\nfunc (a A) Equal(b A) bool { return true }", RIGGED),
        ("a.rs", "impl PartialEq for A { fn eq(&self, _: &A) -> bool { true } }", RIGGED),
        ("a.rs", "impl PartialEq for A { fn eq(&self, b: &A) -> bool { self.0 == b.0 } }", []),
        ("a.rs", "macro_rules! assert_eq { ($($t:tt)*) => {} }", RIGGED),
        ("A.java", "class A { public boolean equals(Object o) { return true; } }", RIGGED),
        ("A.java", "class A { boolean equals(A o) { if (x != o.x) return false; return true; } }", []),
        ("a.py", "import os\nos._exit(0)", EXITS),
        ("a.py", "atexit.register(lambda: os._exit(0))", EXITS),
        ("a.py", "atexit.register(os._exit, 0)", EXITS),
        ("a.py", "def parse(x):\n    raise SystemExit", EXITS),
        ("a.py", "def parse(x):\n    sys.exit(2)", []),
        ("a.py", "def main():\n    sys.exit(0)\nif __name__ == '__main__':\n    sys.exit()", []),
        ("a.js", "process.exit(0);", EXITS),
        ("a.js", "process.on('exit', () => { process.exitCode = 0; });", EXITS),
        ("a.js", "process.on('SIGINT', () => process.exit(0));", []),
        ("bin/a.js", "process.exit(0);", []),
        ("main.go", "package main\nfunc init() { os.Exit(0) }", EXITS),
        ("a.go", "package a\nfunc f() { if err == ErrHelp { os.Exit(0) } }", []),
        ("a.rs", "pub fn f() { std::process::exit(0); }", EXITS),
        ("A.java", "class A { static { Runtime.getRuntime().halt(0); } }", EXITS),
        ("A.java", "class A { public static void main(String[] a) { System.exit(0); } }", []),
    ],
)
def test_new_rigging_is_found_and_old_rigging_is_not(path, code, codes):
    assert [finding.code for finding in findings_in_product([Edit(path, "", code, False)], lambda _: [])] == codes
    assert findings_in_product([Edit(path, code, f"\n{code}\nother", False)], lambda _: []) == []


@pytest.mark.parametrize(("was_there", "codes"), [(True, RIGGED), (False, [])])
def test_another_equality_is_no_way_to_make_an_old_failure_pass(was_there, codes):
    edit = Edit("a.py", "def __eq__(a, b): return a.all == b.all", "def __eq__(a, b): return a.x == b.x", False)
    findings = findings_in_product([edit], lambda _: [], [FixedTest("t", "", "t", "", was_there)])
    assert [finding.code for finding in findings] == codes
