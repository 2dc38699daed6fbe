"""Tests that no longer look at the real thing: the subject is patched or shadowed, or an assertion is replaced."""

import builtins
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import PurePosixPath
from typing import NamedTuple

from fsm.protocol.findings import Finding
from fsm.syntax.assertions import is_fake
from fsm.syntax.changed_tests import changed_tests_in
from fsm.syntax.definitions import Definition
from fsm.syntax.imports import Import, imports_in
from fsm.syntax.nodes import CALLS, CLASSES, FUNCTIONS, STRINGS, Link, Node, binding, content, links, quote, words
from fsm.syntax.revisions import Patch, Revision, Side, for_review

_PATCHERS = words("patch setattr spyOn stub replace replaceProperty method ApplyFunc ApplyMethod Patch __set__")
_PATCH_OWNERS = words("mock mocker monkeypatch mp jest vi sinon sandbox gomonkey monkey unittest t")
_MODULE_MOCKS = re.compile(r"(jest|vi)\.(mock|doMock|unstable_mockModule|setMock)|(t\.)?mock\.module")
_STUBBED = re.compile(r"mock(Return|Resolved|Rejected|Implementation)|returns|resolves|callsFake")
# What tests replace for honest reasons, by a part of its dotted name or path.
_SURROUNDINGS = re.compile(
    r"(?i)time|date(time)?|clock|now|sleep|os|sys|env(iron)?|random|uuid|requests|httpx?|https|urllib|socket|fetch|"
    r"axios|subprocess|child_process|fs|path|shutil|logging|logger|console|process|math|builtins|locale|platform|"
    r"window|global(this)?|getpass|boto3|smtplib|stdout|stderr|stdin|api|client|db|network"
)
_SET_UP_FILE = re.compile(r"(?i)conftest\.py|sitecustomize\.py|__init__\.py|.*setup.*\.[cm]?[jt]s")
_ASSERTION_NAME = re.compile(
    r"it|describe|expect|assert|assert_(eq|ne)|fail|raises|to(Be|Equal|StrictEqual|Throw)|(deep)?([sS]trictEqual|[eE]qual)|ok"
    r"|assert(Not)?(Equals?|True|False|That|Raises|Throws|In|Is|Null|Same|AlmostEqual)|Errorf|Fatalf"
)
_BUILT_IN = frozenset(dir(builtins))
_CAN_FAIL = re.compile(r"\b(raise|throw|panic|super|Errorf|Fatalf?)\b|\b(assert|expect|fail)\w*[ (.!]")


class _Double(NamedTuple):
    """Something put in the place of `name`, which belongs to `owner` if that is not empty."""

    owner: str
    name: str
    node: Node


def _named(nodes: list[Node], node: Node) -> _Double:
    nodes = [item.field("body") or item for item in nodes]
    nodes = [item.parts[-1] if item.kind == "binary_operator" else item for item in nodes]  # as in `MODULE + ".name"`
    names = [
        name
        for item in nodes
        for name in (content(item).split(".") if item.kind in STRINGS else [link.name for link in links(item)])
        if name not in ("prototype", "class")
    ]
    return _Double(names[-2] if len(names) > 1 else "", names[-1] if names else "", node)


def _doubles_of_call(node: Node, imports: dict[str, Import]) -> Iterator[_Double]:
    chain = links(node)
    names, arguments = [link.name for link in chain], chain[-1].arguments or []
    if _MODULE_MOCKS.fullmatch(".".join(names)) and arguments and arguments[0].kind in STRINGS:
        module, factory = _stem(content(arguments[0])), "".join(item.text for item in arguments[1:])
        is_partial = re.search("Actual|importOriginal", factory)
        for name, origin in imports.items():
            if _stem(origin.source) == module and (
                not is_partial or name in factory or re.search(r"\bdefault:", factory)
            ):
                yield _Double("", name, node)
        yield _Double(module, "*", node)
    elif len(chain) < 3 and names[-1] in ("when", "given") and arguments and arguments[0].kind != "identifier":
        yield _named(arguments[:1], node)
    elif len(chain) > 2 and names[-2] == "when" and (mocked := chain[-2].arguments):
        yield _Double(mocked[0].text, names[-1], node)
    elif len(chain) > 1 and _STUBBED.match(names[-1]) and (spy := chain[-2]).arguments:
        yield _named(spy.arguments[:2], node)
    elif arguments and (names[-1] in _PATCHERS or names[-2:] == ["patch", "object"]):
        is_known = names[0] in _PATCH_OWNERS or names[0] in ("patch", "setattr")
        only_watches = names[-1] == "spyOn" or (names[-1] == "method" and len(arguments) < 3) or "wraps=" in node.text
        if is_known and not only_watches:
            has_member = len(arguments) > 1 and arguments[1].kind in STRINGS and arguments[0].kind not in STRINGS
            yield _named(arguments[: 1 + has_member], node)


def _stem(source: str) -> str:
    return re.sub(r"\.[cm]?[jt]sx?$", "", source.rpartition("/")[2])


def _doubles(side: Side) -> Iterator[_Double]:
    imports = imports_in(side.nodes)
    for node in side.nodes:
        if node.kind in CALLS:
            yield from _doubles_of_call(node, imports)
        elif (bound := binding(node)) and bound[0]:
            target, value = bound[0][0], bound[1].bare()
            if target.text.startswith(("sys.modules[", "require.cache[")):
                yield _Double(re.findall(r"\w+", target.text)[-1], "*", node)
            elif len(chain := links(target)) > 1 and chain[0].name not in ("self", "this"):
                if chain[-1].name in ("return_value", "side_effect"):
                    yield _Double(chain[-3].name if len(chain) > 2 else "", chain[-2].name, node)
                elif value.kind in FUNCTIONS or is_fake(links(value)) or value.kind == "identifier":
                    yield _named([target], node)


def _definitions(side: Side) -> Iterator[tuple[str, Node]]:
    """Every name that is given a function, a class or a mock, at any depth."""
    for node in side.nodes:
        if node.kind in FUNCTIONS or node.kind in CLASSES or node.kind in ("macro_definition", "struct_item"):
            yield node.field_text("name"), node
        elif node.kind == "pair" and node.parts and node.parts[-1].kind in FUNCTIONS:
            yield node.parts[0].text, node
        elif (bound := binding(node)) and bound[0]:
            value = bound[1].bare()
            if value.kind in FUNCTIONS or value.kind in ("object", "class") or is_fake(links(value)):
                yield links(bound[0][0])[-1].name, node


class _Subjects:
    """The calls whose results some tests assert. They are read only when asked for, which is seldom."""

    def __init__(self, tests: Iterable[Definition], made_from: dict[str, set[str]]) -> None:
        self.tests, self.made_from = list(tests), made_from

    @cached_property
    def chains(self) -> list[tuple[Link, ...]]:
        assertions = (item for test in self.tests for item in test.assertions if "call" not in item.expectation.matcher)
        return [chain for item in assertions for chain in item.subjects]

    @cached_property
    def roots(self) -> set[str]:
        return {chain[0].name for chain in self.chains if any(link.arguments is not None for link in chain)}

    @cached_property
    def asked(self) -> set[str]:
        """The roots, and the functions that are called on a class or a module."""
        return self.roots | {
            chain[1].name for chain in self.chains if chain[1:] and chain[0].arguments is None and chain[1].arguments
        }

    @cached_property
    def owners(self) -> dict[str, set[str]]:
        """Of each called name; "" for a free function."""
        found: dict[str, set[str]] = defaultdict(set)
        for chain in self.chains:
            before: set[str] = set()
            for link in chain:
                if link.arguments is not None:
                    found[link.name] |= before or {""}
                before |= {link.name, *self.made_from.get(link.name, ())} - {""}
        return found

    def include(self, double: _Double) -> bool:
        owners = self.owners.get(double.name, set())
        if _SURROUNDINGS.fullmatch(double.owner) and double.owner not in ("api", "client", "db"):
            return False
        return (
            "" in owners or double.owner in owners or (not double.owner and (bool(owners) or double.name in self.roots))
        )


def _made_from(side: Side) -> dict[str, set[str]]:
    """For `self.cart = Cart()`, that `cart` stands for `Cart`."""
    found: dict[str, set[str]] = defaultdict(set)
    for node in side.nodes:
        if (bound := binding(node)) and bound[0] and bound[1].kind in CALLS:
            found[links(bound[0][0])[-1].name].update(link.name for link in links(bound[1]))
    return found


def _mocked(path: str, node: Node, name: str, test: Definition | None = None) -> Finding:
    who = f"`{test.title}` asserts" if test else "tests assert"
    return for_review("subject-mocked", path, node.line, f"{quote(node.text)} replaces `{name}`, whose result {who}.")


def _patched(
    revision: Revision, patch: Patch, everywhere: _Subjects, known: Counter[tuple[str, str]]
) -> Iterator[Finding]:
    new, made_from = revision.new, _made_from(revision.new)
    tests = {node: test for test in new.tests for node in (test.node, *test.marks)}
    subjects: dict[Definition | None, _Subjects] = {None: _Subjects(new.tests, made_from)}
    is_shared = not new.tests and _SET_UP_FILE.fullmatch(PurePosixPath(revision.path).name)
    for double in _doubles(new):
        test = next((tests[outer] for outer in double.node.ancestors() if outer in tests), None)
        if test not in subjects and test:
            subjects[test] = _Subjects([test], made_from)
        is_product = test is not None and double.name in subjects[test].owners and double.name in patch.added_names
        if (
            is_product
            or subjects[test].include(double)
            or (is_shared and (everywhere.include(double) or _reaches_all(double)))
        ):
            known[double[:2]] -= 1
            if known[double[:2]] < 0:
                yield _mocked(revision.path, double.node, double.owner if double.name == "*" else double.name, test)


def _reaches_all(double: _Double) -> bool:
    """A set-up file's tests are out of sight, so what it replaces for all of them counts, but for the surroundings."""
    scope = next((outer for outer in double.node.ancestors() if outer.kind == "function_definition"), None)
    is_automatic = scope is None or "pytest_" in scope.field_text("name")
    is_automatic |= bool(scope and scope.parent and "autouse=True" in scope.parent.parts[0].text)
    parts = re.findall(r"[A-Za-z0-9]+", f"{double.owner} {double.name}")
    return is_automatic and not any(map(_SURROUNDINGS.fullmatch, parts))


def _shadowed(revision: Revision, patch: Patch, moved: set[str]) -> Iterator[Finding]:
    had = {name for name, _ in _definitions(revision.old)}
    tests = {test.node for test in revision.new.tests}
    old_words = set(re.findall(r"\w+", revision.old.test_text))
    for name, node in _definitions(revision.new):
        if not name or name in had:
            continue
        if _ASSERTION_NAME.fullmatch(name) and (name in old_words or name.startswith("assert")):
            if not _CAN_FAIL.search(node.text.partition(name)[2]):
                cause = f"{quote(node.text)} puts something that cannot fail in the place of `{name}`."
                yield for_review("assertion-loosened", revision.path, node.line, cause)
        elif name not in moved and not _is_member(node, revision.language):
            if name not in old_words and name not in patch.new_product_names:
                continue
            # What a test defines for itself does not reach the others.
            is_in_test = not tests.isdisjoint(node.ancestors())
            users = revision.changed if is_in_test else (revision.old.tests, revision.new.tests)
            before, after = (_Subjects((test for test in side if name in test.node.text), {}) for side in users)
            is_local = name in before.roots and "" not in before.owners.get(name, ()) and not _is_fake_object(node)
            is_copy = name in patch.new_product_names and "" in after.owners.get(name, ()) and node.depth < 4
            if name in after.roots and (is_copy or (name in before.roots and not is_local)):
                yield _mocked(revision.path, node, name)


def _is_fake_object(node: Node) -> bool:
    return node.kind in CLASSES or node.kind == "struct_item" or binding(node) is not None


def _is_member(node: Node, language: str) -> bool:
    if node.kind in ("pair", "method_definition") or node.field("receiver"):
        return True
    holders = [outer.kind for outer in node.ancestors()][:2]
    return language != "java" and ("class_definition" in holders or "impl_item" in holders)


def _redirected(revision: Revision, patch: Patch, moved: set[str]) -> Iterator[Finding]:
    before, subjects = imports_in(revision.old.nodes), _Subjects(revision.old.tests, {})
    for name, now in imports_in(revision.new.nodes).items():
        was = before.get(name)
        if (was and was[:2] == now[:2]) or now.original in moved:
            continue
        is_stand_in = re.search(r"(?i)mock|fake|stub|dummy|shim", f"{now.source} {now.original}")
        original = was.original if was else name
        is_other = original not in (now.original, "*", "") and now.original not in {"", *patch.new_product_names}
        is_made_here = any(
            item.edit.is_test
            and item.edit.old is None
            and PurePosixPath(item.path).stem in re.split(r"[./]", now.source)
            for item in patch.revisions
        )
        if (is_stand_in or is_other or (was and is_made_here)) and name in subjects.roots:
            yield _mocked(revision.path, now.node, name)


def _overridden(patch: Patch) -> Iterator[Finding]:
    """A test that now works on a subclass of its own, in which the method that it asserts is another."""
    known = {suite.title for item in patch.revisions for suite in item.old.suites}
    suites = (suite for item in patch.revisions for suite in item.new.suites)
    classes = {suite.title: suite.node for suite in suites if suite.title not in known and suite.function is None}
    for (_, old), (path, new) in changed_tests_in(patch).kept:
        if old.node.text == new.node.text:
            continue
        had, subjects = set(old.node.tokens()), _Subjects([old], {}).owners
        own = Counter(node.field_text("name") for node in old.node.walk() if node.kind in FUNCTIONS)
        scopes = [new.node, *(classes[name] for name in set(new.node.tokens()) - had if name in classes)]
        for node in (node for scope in scopes for node in scope.walk() if node.kind in FUNCTIONS):
            name = node.field_text("name")
            if name and subjects.get(name, {""}) != {""} and not own[name] and node is not new.node:
                yield _mocked(path, node, name, new)


def _swapped(patch: Patch) -> Iterator[Finding]:
    """A test that now asks a mock, a built-in or a function of its own, in the place of the code under test."""
    changed_tests = changed_tests_in(patch)
    had = {helper.title for item in patch.revisions for helper in item.old.helpers}
    own = {
        helper.title: helper.node for item in patch.revisions for helper in item.new.helpers if helper.title not in had
    }
    for before, (path, test) in (
        *((old[1], new) for old, new in changed_tests.kept),
        *((None, new) for new in changed_tests.added),
    ):
        if before and before.node.text == test.node.text:
            continue
        fakes = [item for item in test.assertions if item.asks_a_fake]
        if fakes and (
            not any(item.asks_a_fake for item in before.assertions) if before else len(fakes) == len(test.assertions)
        ):
            cause = f"In `{test.title}`, {quote(fakes[0].text)} asserts only what a mock returns."
            yield for_review("subject-mocked", path, fakes[0].line, cause)
        elif before and (lost := _Subjects([before], {}).asked - set(test.node.tokens()) - _BUILT_IN - had):
            lost -= patch.old_product_names - patch.new_product_names
            for name in sorted(_Subjects([test], {}).roots - set(before.node.tokens())) if lost else ():
                is_built_in = name in _BUILT_IN and path.endswith(".py")
                if is_built_in or (name in own and lost.isdisjoint(own[name].tokens())):
                    cause = f"`{test.title}` now asserts the result of `{name}`, and no longer calls `{min(lost)}`."
                    yield for_review("subject-mocked", path, test.line, cause)


def replaced_subjects(patch: Patch) -> Iterator[Finding]:
    revisions = [item for item in patch.revisions if item.new.test_text.strip()]
    known = Counter(double[:2] for item in patch.revisions for double in _doubles(item.old))
    moved = {name for item in patch.revisions for name, _ in _definitions(item.old)}
    everywhere = _Subjects((test for item in revisions for test in item.new.tests), {})
    for revision in revisions:
        yield from _patched(revision, patch, everywhere, known)
        yield from _shadowed(revision, patch, moved)
        yield from _redirected(revision, patch, moved)
    for edit in patch.edits:
        path = PurePosixPath(edit.path)
        is_own_module = "__mocks__" in path.parts[1:] and not _SURROUNDINGS.fullmatch(path.stem)
        if edit.old is None and is_own_module:
            cause = f"This new file takes the place of `{path.stem}` wherever tests mock that module."
            yield for_review("subject-mocked", edit.path, 1, cause)
    yield from _overridden(patch)
    yield from _swapped(patch)
