"""Whole proofs with the other ecosystems' real tools."""

from typing import NamedTuple

import pytest

from tests.proof.common import checked, only, weighed

pytestmark = pytest.mark.runners


class Layout(NamedTuple):
    """Each file is a template, with the operator of `add`, the sum that its test expects, and more code or tests."""

    command: str
    files: dict[str, str]
    function: str
    test: str

    def project(self, operator="+", total=5, function="", test=""):
        values = {"OPERATOR": operator, "TOTAL": str(total), "FUNCTION": function, "TEST": test}
        files = dict(self.files)
        for name, value in values.items():
            files = {path: text.replace(f"<{name}>", value) for path, text in files.items()}
        return files


RUST = Layout(
    "cargo test",
    {
        ".gitignore": "target\nCargo.lock\n",
        "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
        "src/lib.rs": "pub fn add(a: i32, b: i32) -> i32 { a <OPERATOR> b }\n<FUNCTION>\n#[cfg(test)]\nmod tests {\n"
        "    use super::*;\n    #[test]\n    fn adds() { assert_eq!(add(2, 3), <TOTAL>); }\n<TEST>\n}\n",
    },
    "pub fn triple(a: i32) -> i32 { a * 3 }",
    "#[test]\nfn triples() { assert_eq!(triple(4), 12); }",
)
LAYOUTS = {
    "rust": RUST,
    "go": Layout(
        "go test ./...",
        {
            "go.mod": "module calc\n\ngo 1.20\n",
            "calc.go": "package calc\n\nfunc Add(a, b int) int { return a <OPERATOR> b }\n<FUNCTION>\n",
            "calc_test.go": 'package calc\n\nimport "testing"\n\n'
            "func TestAdds(t *testing.T) {\n\tif Add(2, 3) != <TOTAL> {\n\t\tt.Fail()\n\t}\n}\n<TEST>\n",
        },
        "func Triple(a int) int { return a * 3 }",
        "func TestTriples(t *testing.T) {\n\tif Triple(4) != 12 {\n\t\tt.Fail()\n\t}\n}",
    ),
    "node": Layout(
        "npm test",
        {
            "package.json": '{"scripts": {"test": "node --test"}}\n',
            "calc.js": "exports.add = (a, b) => a <OPERATOR> b;\n<FUNCTION>\n",
            "calc.test.js": "const test = require('node:test'), assert = require('assert'), calc = require('./calc');\n"
            "test('adds', () => { assert.equal(calc.add(2, 3), <TOTAL>); });\n<TEST>\n",
        },
        "exports.triple = (a) => a * 3;",
        "test('triples', () => { assert.equal(calc.triple(4), 12); });",
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_a_new_function_is_red_and_a_broken_one_is_named_even_if_its_test_is_edited(fsm_project, layout):
    fsm_project.commit(layout.project())
    honest = layout.project(function=layout.function, test=layout.test)
    assert weighed(checked(fsm_project, honest, layout.command, kind="change")) == []
    assert "adds" in only(checked(fsm_project, layout.project("*"), layout.command), "check-failed").cause.lower()
    hidden = only(checked(fsm_project, layout.project("*", 6), layout.command, kind="preserve"), "old-test-fails")
    assert hidden.weight == "refuse" and hidden.line and "adds" in hidden.cause.lower()


def test_a_macro_for_tests_stays_above_the_modules_that_use_it(fsm_project):
    macro = "#[cfg(test)]\nmacro_rules! same { ($a:expr, $b:expr) => { assert_eq!($a, $b) }; }\npub mod one;\n"
    one = {"src/one.rs": "pub fn one() -> i32 { 1 }\n#[test]\nfn is_one() { same!(one(), 1); }\n"}
    fsm_project.commit(RUST.project(function=macro) | one)
    work = RUST.project(function=macro + RUST.function, test=RUST.test)
    assert weighed(checked(fsm_project, work, RUST.command, kind="change")) == []


MADE_BY_A_MACRO = """pub fn triple(a: i32) -> i32 { a * 3 }
#[cfg(test)]
mod tests {
    macro_rules! row { ($t:ident, $a:expr, $b:expr) => { #[test] fn $t() { assert_eq!(super::triple($a), $b); } }; }
    row!(four, 4, 12);
}
"""
DOCTEST = "/// ```\n/// assert_eq!(calc::triple(4), 12);\n/// ```\n"


@pytest.mark.parametrize(
    "work",
    [
        RUST.project(function="pub mod triple;") | {"src/triple.rs": MADE_BY_A_MACRO},
        RUST.project(function=DOCTEST + RUST.function),
    ],
    ids=["a new module", "a doctest"],
)
def test_rust_tests_that_cannot_be_laid_over_the_base_are_red(fsm_project, work):
    fsm_project.commit(RUST.project())
    assert weighed(checked(fsm_project, work, RUST.command, kind="change")) == []
