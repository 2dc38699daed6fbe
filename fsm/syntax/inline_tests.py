"""Tests that share a file with the code: Rust's test items, and Vitest's `import.meta.vitest` blocks."""

import re
from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

from ast_grep_py import SgNode

from fsm.syntax.source import language_of, parse

TEST_ATTRIBUTE = re.compile(r"#\[\s*(?:\w+::)*(?:test|rstest|test_case|quickcheck|proptest|\w+_test)\b")
_TEST_ONLY = re.compile(r"#!?\[cfg\((?:test|all\((?:[^()]|\([^()]*\))*?(?<=[(,])test[,)].*)\)\]")
# A macro is known only below its definition.
_DEFINES_MACROS = re.compile(r"(?:\s*(?:#\[[^\n]*?\]|//[^\n]*\n))*?\s*(?:macro_rules!|#\[macro_use\])")
_CONTAINERS = ("mod_item", "impl_item", "trait_item")

_Place = tuple[str, ...]  # the headers of the modules and impl blocks around an item


class _Layout(NamedTuple):
    tests: list[tuple[_Place, int, int]]  # in the order of the text
    ends: dict[_Place, int]  # where items can be added
    starts: dict[_Place, int]  # before the first item, if there is one


def _is_test_only(attribute: SgNode) -> bool:
    return bool(_TEST_ONLY.fullmatch("".join(attribute.text().split())))


def _is_test_item(item: SgNode, before: list[SgNode]) -> bool:
    if any(TEST_ATTRIBUTE.match(mark.text()) or _is_test_only(mark) for mark in before):
        return True
    if item.kind() == "macro_invocation":
        return bool(TEST_ATTRIBUTE.search(item.text()))
    body = item.field("body") if item.kind() == "mod_item" else None
    return bool(body and _is_test_scope(body))


def _is_test_scope(body: SgNode) -> bool:
    return any(item.kind() == "inner_attribute_item" and _is_test_only(item) for item in body.named_children())


def _rust_layout(text: str) -> _Layout:
    root, layout = parse("rust", text), _Layout([], {(): len(text)}, {})
    if _is_test_scope(root):
        return _Layout([((), 0, len(text))], layout.ends, {})
    bodies: list[tuple[_Place, SgNode]] = [((), root)]
    for place, body in bodies:
        before: list[SgNode] = []
        for item in body.named_children():
            if item.kind() == "attribute_item" or (item.kind().endswith("comment") and item.field("outer")):
                before.append(item)
            elif not item.kind().endswith("comment"):
                start = [*before, item][0].range().start.index
                if item.kind() != "inner_attribute_item":
                    layout.starts.setdefault(place, start)
                if _is_test_item(item, before):
                    layout.tests.append((place, start, item.range().end.index))
                elif item.kind() in _CONTAINERS and len(place) < 32 and (inner := item.field("body")):
                    header = "".join(part.text() for name in ("name", "trait", "type") if (part := item.field(name)))
                    bodies.append(((*place, header), inner))
                    layout.ends[*place, header] = inner.range().end.index - 1
                before = []
    layout.tests.sort(key=lambda part: part[1])
    return layout


def _layout(path: str, text: str) -> _Layout:
    language = language_of(path)
    if language == "rust":
        return _rust_layout(text)
    if language not in ("javascript", "typescript", "tsx") or "import.meta.vitest" not in text:
        return _Layout([], {}, {})
    blocks = [
        item.range()
        for item in parse(language, text).named_children()
        if item.kind() == "if_statement" and (condition := item.field("condition"))
        if condition.text().strip("() ") == "import.meta.vitest"
    ]
    return _Layout([((), block.start.index, block.end.index) for block in blocks], {}, {})


def _blank(text: str) -> str:
    return "\n" * text.count("\n")


@lru_cache(maxsize=256)
def split_tests(path: str, text: str) -> tuple[str, str]:
    """The product's part and the tests' part. Each keeps its line numbers."""
    product, tests, position = [], [], 0
    for _, start, end in _layout(path, text).tests:
        product += [text[position:start], _blank(text[start:end])]
        tests += [_blank(text[position:start]), text[start:end]]
        position = end
    return "".join(product) + text[position:], "".join(tests)


def _test_parts(path: str, text: str) -> dict[_Place, list[str]]:
    parts = defaultdict(list)
    for place, start, end in _layout(path, text).tests:
        parts[place].append(text[start:end])
    return parts


def with_tests_of(path: str, code: str, tests: str) -> str:
    """The product part of `code` with the test parts of `tests`. Tests of a module that `code` lacks are left out."""
    wanted = _test_parts(path, tests)
    if wanted == _test_parts(path, code):
        return code
    product = split_tests(path, code)[0]
    layout = _rust_layout(product) if language_of(path) == "rust" else _Layout([], {(): len(product)}, {})
    placed = [
        (layout.starts.get(place, end) if _DEFINES_MACROS.match(part) else end, part)
        for place, end in layout.ends.items()
        for part in wanted.get(place, ())
    ]
    pieces, position = [], 0
    for at, part in sorted(placed, key=lambda item: item[0]):
        pieces += [product[position:at], "\n", part, "\n"]
        position = at
    return "".join(pieces) + product[position:]
