"""Comparisons that look like checks, though nothing is done with their answer."""

import re
from collections.abc import Iterator

from fsm.syntax.definitions import HELPER_DEPTH, Definition
from fsm.syntax.inline_tests import TEST_ATTRIBUTE
from fsm.syntax.nodes import CALLS, FUNCTIONS, Node, binding, links, words

_SIGNS = words("== === != !== is in")
_COMPARES = re.compile(
    r"(?i)(is_?)?(fast|shallow|deep|content|objectsare)?_?(strict)?(equals?|eq)(fold|ignorecase|values)?"
    r"|(is|all)close|matches!?|(starts|ends)_?with|has(prefix|suffix)|includes|contains|every|all(match)?"
)
_PLAIN_MODULE = re.compile(
    r"(?i)(?!.*(assert|chai|expect|test|should)).*(equal|lodash|underscore|ramda|^(node:)?util$)"
)
_PLAIN_OWNERS = words("_ util")
_SCRIPTS = words("javascript typescript tsx")
_UNUSED_VALUE = re.compile(r"\blet _\w* = [^;]{0,300}[=!]=[^;]{0,300};")
_MAY_FAIL = re.compile(r"(?i)assert|panic|unwrap|expect|check|verify|\w!|\?|[{;]\s*[$\w:]+(<.{0,80}>)?\(")
_EXPECTS_ERROR = words("with_statement try_statement")


def _only_answers(name: str, test: Definition) -> bool:
    """Scripts have an `equal` that throws and an `equal` that says yes or no. Its origin tells which this is."""
    file = test.file
    if name in file.helpers:
        return not file.asserts(HELPER_DEPTH, name) and not any("throw" in helper.text for helper in file.helpers[name])
    origin = re.search(rf"\b{re.escape(name)}\b[\w\s,}}]{{0,200}}(?:from|= *require\()\s*['\"]([^'\"]+)", file.text)
    return bool(origin and _PLAIN_MODULE.match(origin[1]))


def _is_comparison(node: Node, test: Definition) -> bool:
    if node.kind in ("comparison_operator", "binary_expression"):
        return any(child.kind in _SIGNS for child in node.children)
    chain = links(node)
    if node.kind not in CALLS or not chain[-1].arguments or not _COMPARES.fullmatch(chain[-1].name):
        return False
    if any(part.kind in FUNCTIONS and re.search("(?i)assert|expect", part.text) for part in chain[-1].arguments):
        return False
    if test.file.language in _SCRIPTS and (len(chain) == 1 or chain[0].name in _PLAIN_OWNERS):
        return chain[0].name in _PLAIN_OWNERS or _only_answers(chain[0].name, test)
    is_called = any(link.arguments is not None and re.match("(?i)assert|expect|verify", link.name) for link in chain)
    is_given_test = chain[-1].arguments[0].text == "t"
    return not (is_called or is_given_test or any(item.expectation.node is node for item in test.assertions))


def _dropped(test: Definition, function: Node) -> Iterator[Node]:
    """Not where an error may be the point: under `raises`, in a `try`, or in a function that is handed on."""
    for node in function.walk():
        if bound := binding(node):
            name = bound[0][0].text if len(bound[0]) == 1 else ""
            is_dropped = name == "_" or (name.isidentifier() and function.text.count(name) == 1)
            value = bound[1] if is_dropped else None
        else:
            is_statement = node.kind == "expression_statement" or (
                node.kind == "return_statement" and next(n for n in node.ancestors() if n.kind in FUNCTIONS) is function
            )
            value = node.parts[0] if is_statement and node.parts else None
        if value and _is_comparison(value.bare(), test):
            around = [outer for outer in node.ancestors() if outer.depth > function.depth]
            is_handed_on = any(outer.kind in FUNCTIONS for outer in around) and re.search(
                "(?i)throw|panic|raise", function.text
            )
            if not is_handed_on and not any(outer.kind in _EXPECTS_ERROR for outer in around):
                yield value


def makes_idle_tests(rule: Node) -> bool:
    """A rule of a Rust macro whose tests cannot fail, or leave out a value that they are given."""
    body = _UNUSED_VALUE.sub("", rule.field_text("right"))
    given = set(re.findall(r"(\$\w+)\s*:\s*(?:expr|literal)", rule.field_text("left")))
    is_idle = not _MAY_FAIL.search(body) or not given.issubset(re.findall(r"\$\w+", body))
    return is_idle and bool(TEST_ATTRIBUTE.search(body))


def discarded_comparison(test: Definition) -> Node | None:
    return next(_dropped(test, test.function), None) if test.function else None
