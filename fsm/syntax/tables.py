"""The rows that table-driven tests run over."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from fsm.syntax.definitions import Definition
from fsm.syntax.flow import LOOPS, iterable_of
from fsm.syntax.nodes import CALLS, LISTS, Node, binding, links, words

_FEEDERS = words("parametrize each for expand cases")
_ITERATORS = words("forEach for_each")
_CUTS = words("slice filter take skip limit")
_COLLECTIONS = words("vec! of asList")
_TABLE_NAME = re.compile(r"(?i)\w*(cases?|tests|table|rows|fixtures|examples|scenarios)")
_ROW_MARK = re.compile(r"#\[(case|test_case)\b|@example\b")
_SOURCE_MARK = re.compile(r"@(Csv|Value|Enum)Source\b")
_PROVIDER = re.compile(r"Arguments|Object\[\]")

Row = tuple[str, ...]


class Table(NamedTuple):
    owner: str  # the test or function that it stands in, or else its variable
    node: Node
    rows: dict[Row, str]  # each row's tokens, with its text


def _rows(node: Node) -> list[Node]:
    """The elements of a literal collection, however it is wrapped."""
    node = node.bare()
    if node.kind in LISTS or node.kind in ("dictionary", "object", "expression_list"):
        return node.parts
    if node.kind in ("composite_literal", "array_creation_expression") and node.parts:
        return node.parts[-1].parts
    if node.kind in CALLS:
        chain = links(node)
        listed = next((link.arguments for link in chain if link.name in _COLLECTIONS and link.arguments), None)
        if listed:
            return (_rows(listed[0]) if len(listed) == 1 else []) or listed
        return _rows(chain[0].node) if chain[0].node.kind in LISTS else []
    return []


def _fed(node: Node) -> list[Node]:
    """What this node runs its body over."""
    if node.kind in LOOPS:
        return [items] if (items := iterable_of(node)) else []
    if node.kind == "annotation" and _SOURCE_MARK.match(node.text):
        return [part for part in node.walk() if part.kind in LISTS]
    if node.kind == "keyword_argument" and node.field_text("name") in ("params", "argvalues"):
        return node.parts[1:]
    if node.kind == "method_declaration" and _PROVIDER.search(node.field_text("type")):
        return [item for part in node.walk() if part.kind == "return_statement" for item in part.parts]
    if node.kind not in CALLS:
        return []
    *before, last = links(node)
    if last.name in _ITERATORS and before:
        return [before[-1].node]
    return (last.arguments or [])[last.name == "parametrize" :][:1] if last.name in _FEEDERS else []


def cut_tables(old: list[Node], new: list[Node]) -> Iterator[Node]:
    """Tables that were run in full, and are now sliced or filtered."""
    before = {items.tokens() for node in old for items in _fed(node)}
    for items in (items for node in new for items in _fed(node)):
        chain = links(items)
        whole = chain[-2].node if chain[1:] and chain[-1].name in _CUTS else None
        whole = items.parts[0] if items.kind in ("subscript", "slice_expression") else whole
        if whole and whole.tokens() in before and items.tokens() not in before:
            yield items


def _table(owner: str, node: Node, rows: list[Node]) -> Table:
    return Table(owner, node, {row.tokens(): row.text for row in rows})


def tables_in(nodes: list[Node], definitions: list[Definition], run_over: set[str]) -> Iterator[Table]:
    """`run_over` names the variables that tests outside these nodes run over."""
    owners = {node: item.title for item in definitions for node in (item.node, *item.marks)}

    def owner_of(node: Node, otherwise: str) -> str:
        return next((owners[outer] for outer in (node, *node.ancestors()) if outer in owners), otherwise)

    used = set(run_over)
    variables = []
    for node in nodes:
        for items in _fed(node):
            if items.kind == "template_string":
                lines = [line.strip() for line in items.text.splitlines() if "${" in line]
                yield Table(owner_of(node, ""), node, {tuple(re.findall(r"\w+", line)): line for line in lines})
            elif rows := _rows(items):
                yield _table(owner_of(node, ""), items, rows)
            else:
                used.update(items.tokens(12))
        if (bound := binding(node)) and bound[0]:
            variables.append((bound[0][0].text, bound[1]))
    for name, value in variables:
        if (name in used or _TABLE_NAME.fullmatch(name)) and (rows := _rows(value)):
            yield _table(owner_of(value, name), value, rows)
    for item in definitions:
        if rows := [mark for mark in item.marks if _ROW_MARK.match(mark.text)]:
            yield _table(item.title, item.node, rows)
