"""The tests that a file defines, and the functions beside them."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache, partial
from typing import NamedTuple

from attrs import frozen

from fsm.syntax.assertions import Assertion
from fsm.syntax.flow import assertions_in
from fsm.syntax.inline_tests import TEST_ATTRIBUTE, split_tests
from fsm.syntax.nodes import (
    CALLS,
    CLASSES,
    FUNCTIONS,
    STRINGS,
    Node,
    binding,
    content,
    links,
    name_of,
    tree_of,
    words,
)
from fsm.syntax.source import language_of

EXPECTS_FAILURE = re.compile(r"#\[should_panic|@(\w+\.)*Test\s*\(.*\bexpected(Exceptions)?\s*=", re.DOTALL)
_JAVA_TEST = re.compile(r"@(\w+\.)*(\w*Test|TestFactory|TestTemplate|Theory|Property)\b")
_GO_TEST = re.compile(r"(Test|Fuzz|Example)(?![a-z]).*")
_GO_OUTPUT = re.compile(r"^\s*// *(unordered )?output:", re.IGNORECASE | re.MULTILINE)
_SCRIPT_TESTS = words("it test specify xit xtest fit")
_SCRIPT_SUITES = words("describe suite context xdescribe fdescribe")
_MODIFIERS = words("only skip todo each for concurrent sequential serial failing fails skipIf runIf")
_HOOKS = words("before after beforeEach afterEach beforeAll afterAll")
_NESTED = re.compile(r"\b(x?it|x?test|fit|specify|[xf]?describe|suite|context)(\.\w+)*\s*\(")
HELPER_DEPTH = 3  # helpers call helpers
_PLACEHOLDER = re.compile(r"%[sdifjop#$]|\$[\w{#]")
_TYPES = words(
    "struct_item enum_item union_item trait_item type_item const_item static_item macro_definition type_spec "
    "const_spec var_spec type_alias type_alias_declaration enum_declaration record_declaration "
    "function_signature_item generator_function_declaration"
)
# Ways to fail that are no assertion: unwrapping, expected exceptions, and what the compiler checks.
_IMPLICIT = re.compile(
    r"\.(unwrap|expect)(_err)?\(|\?\s*[;.)]|@ts-expect-error|\b(expectTypeOf|assertType|expectType|satisfies)\b"
    r"|\bthrown\.expect|\bexpectedException\.|\bvar _ |\b(get|find)(All)?By[A-Z]|\w::<|\blet \w+: |[(,] ?(t|done)[,)]"
)
_PLAIN_MACRO = re.compile(r"(e?print(ln)?|dbg|vec|format|todo|matches|(debug_)?assert(_eq|_ne)?)!")
_SUPPORT_MODULE = re.compile(r"(?i)helper|support|\btests?\b|common")
_TEST_SUPPORT = re.compile(r"^.{0,500}\b(?:import|require|use)\b.*$", re.MULTILINE)


class _File:
    """What a definition needs to know of its file. Most are never asked for their assertions, so all is read late."""

    def __init__(self, language: str, text: str) -> None:
        self.language, self.text = language, text
        self.is_annotated = bool(re.search(r"import org\.(junit\.(Test|jupiter)|testng)", text))
        self.helpers: dict[str, list[Node]] = defaultdict(list)
        self.asserts = cache(self._asserts)

    def assertions(self, function: Node, depth: int = HELPER_DEPTH) -> tuple[Assertion, ...]:
        return assertions_in(function, self.language, partial(self.asserts, depth))

    def _asserts(self, depth: int, name: str) -> bool:
        return depth > 0 and any(self.assertions(helper, depth - 1) for helper in self.helpers.get(name, ()))

    @cached_property
    def support(self) -> set[str]:
        """What is imported from the tests' own modules, and so may assert."""
        lines = (line for line in _TEST_SUPPORT.findall(self.text) if _SUPPORT_MODULE.search(line))
        return {name for line in lines if "node:test" not in line for name in re.findall(r"\w+", line)}


@frozen(eq=False, slots=False)
class Definition:
    file: _File
    title: str
    suites: tuple[str, ...]
    node: Node
    function: Node | None
    marks: tuple[Node, ...] = ()  # decorators, attributes and annotations
    is_literal: bool = True

    @cached_property
    def assertions(self) -> tuple[Assertion, ...]:
        return self.file.assertions(self.function) if self.function else ()

    @cached_property
    def checks_something(self) -> bool:
        return _checks(self)

    @cached_property
    def spelling(self) -> tuple[object, ...]:
        """The same for two that stand in the same suite and are written the same."""
        return self.suites, self.node.text, *(mark.text for mark in self.marks)

    @property
    def line(self) -> int:
        return self.node.line


class Outline(NamedTuple):
    root: Node
    tests: list[Definition]
    helpers: list[Definition]
    suites: list[Definition]


def _own_marks(node: Node) -> list[Node]:
    if not node.kind.endswith("_declaration") or "@" not in node.text:
        return []
    modifiers = next((part.parts for part in node.parts if part.kind == "modifiers"), [])
    return [mark for mark in modifiers if mark.kind.endswith("annotation")]


def _is_test(found: Definition, suite: Definition | None) -> bool:
    language, title, marks = found.file.language, found.title, [mark.text for mark in found.marks]
    if language == "python":
        return title.startswith("test") and not any("fixture" in mark.partition("(")[0] for mark in marks)
    if language == "rust":
        return any(map(TEST_ATTRIBUTE.match, marks))
    if language == "go":
        takes = found.node.field_text("parameters")
        is_run = takes == "()" if title.startswith("Example") or found.suites else re.search(r"\.[TF]\b", takes)
        return bool(_GO_TEST.fullmatch(title) and is_run)
    if language != "java" or suite is None:
        return False
    is_plain = not marks and found.node.text.startswith("public void")
    is_junit3 = title.startswith("test") and not found.file.is_annotated and suite.node.field("superclass") is not None
    is_inherited = is_plain and any(_JAVA_TEST.match(mark.text) for mark in suite.marks)
    return is_junit3 or is_inherited or any(map(_JAVA_TEST.match, marks))


def _script_call(file: _File, node: Node, suites: tuple[str, ...]) -> tuple[str, Definition] | None:
    """A call such as `it.each(rows)(title, body)`, and whether it is a test, a suite or a hook."""
    chain = links(node)
    names, arguments = [link.name for link in chain if link.name and link.name not in _MODIFIERS], chain[-1].arguments
    if not (names and arguments and chain[0].name) or names[:-1] not in ([], ["t"], ["test"], ["Deno"]):
        return None
    function = next((item for item in reversed(arguments) if item.kind in FUNCTIONS), None)
    if names[-1] in _HOOKS and function:
        return "hook", Definition(file, names[-1], suites, node, function)
    role = "test" if names[-1] in _SCRIPT_TESTS else "suite" if names[-1] in _SCRIPT_SUITES else ""
    if not role or (function is None and len(arguments) < 2) or chain[-1].name in ("each", "for", "skipIf", "runIf"):
        return None
    is_string, is_table = arguments[0].kind in STRINGS, any(link.name in ("each", "for") for link in chain)
    title = re.sub(r"""\\(["'`\\])""", r"\1", content(arguments[0])) if is_string else arguments[0].text[:200]
    is_computed = any(part.kind == "template_substitution" for part in arguments[0].parts)
    is_literal = is_string and not is_computed and not (is_table and _PLACEHOLDER.search(title))
    return role, Definition(file, title, suites, node, function, is_literal=is_literal)


def _declared(file: _File, node: Node, suite: Definition | None) -> Iterator[tuple[str, Definition]]:
    suites = (*suite.suites, suite.title) if suite else ()
    is_script = file.language in ("javascript", "typescript", "tsx")
    marks: list[Node] = []
    for part in node.parts:
        if part.kind in ("decorator", "attribute_item"):
            marks.append(part)
            continue
        inner = suite
        if is_script and part.kind == "call_expression" and (call := _script_call(file, part, suites)):
            yield call
            if call[0] == "test" and not _NESTED.search(part.text, len(part.field_text("function"))):
                continue
            inner = call[1]
        elif part.kind in CLASSES:
            inner = Definition(file, part.field_text("name"), suites, part, None, (*marks, *_own_marks(part)))
            yield "suite", inner
        elif part.kind in FUNCTIONS and (name := name_of(part)):
            receiver = re.findall(r"\w+", part.field_text("receiver"))[-1:]
            found = Definition(file, name, (*suites, *receiver), part, part, (*marks, *_own_marks(part)))
            yield "test" if _is_test(found, suite) else "helper", found
        if part.kind not in STRINGS and (is_script or part.kind not in FUNCTIONS):
            yield from _declared(file, part, inner)
        marks = []


def _checks(test: Definition) -> bool:
    language, support, defined = test.file.language, test.file.support, test.file.helpers
    if any(item.can_fail for item in test.assertions) or any(EXPECTS_FAILURE.match(mark.text) for mark in test.marks):
        return True
    body = test.function.field("body") if test.function else None
    if body is None or (language == "go" and test.title.startswith("Fuzz")):
        return True
    if language == "go" and test.title.startswith("Example"):
        return has_output(test)
    if test.assertions:
        return False
    for call in (node for node in body.walk() if node.kind in CALLS):
        names = [link.name for link in links(call)]
        is_inherited = names[:-1] == ["self"] or (
            language == "java" and call.kind == "method_invocation" and not names[1:]
        )
        is_macro = names[-1].endswith("!") and not _PLAIN_MACRO.fullmatch(names[-1])
        if names[0] in support or is_macro or (is_inherited and names[-1] not in defined):
            return True
    return bool(_IMPLICIT.search(body.text))


def has_output(example: Definition) -> bool:
    """Go runs an example only if it ends with the output to expect."""
    return bool(_GO_OUTPUT.search(example.node.text))


@lru_cache(maxsize=64)
def outline(path: str, text: str) -> Outline:
    file, root = _File(language_of(path) or "", text), tree_of(path, text)
    found = list(_declared(file, root, None))
    tests = [item for role, item in found if role == "test"]
    inside = {test.node for test in tests}
    helpers = [item for role, item in found if role in ("helper", "hook") and inside.isdisjoint(item.node.ancestors())]
    if file.language == "rust":  # the code under test may assert too
        in_tests = split_tests(path, text)[1]
        is_mixed = "#[cfg(test)]" in in_tests
        named = set(re.findall(r"fn (\w+)", in_tests))
        helpers = [item for item in helpers if item.title in named or not is_mixed]
    for helper in helpers:
        file.helpers[helper.title].append(helper.function or helper.node)
    return Outline(root, tests, helpers, [item for role, item in found if role == "suite"])


def tests_in(path: str, text: str) -> list[Definition]:
    return list(outline(path, text).tests)


@lru_cache(maxsize=64)
def names_defined(path: str, text: str) -> frozenset[str]:
    """Functions, methods, classes, types, constants and macros, but nothing that is local to a function."""
    names = set()
    for node in tree_of(path, text).walk(skip=FUNCTIONS | STRINGS):
        if node.kind in FUNCTIONS or node.kind in CLASSES or node.kind in _TYPES:
            names.add(node.field_text("name"))
        elif (bound := binding(node)) and not bound[1].text.startswith("require("):
            names.update(links(target)[-1].name for target in bound[0])
    return frozenset(names - {""})
