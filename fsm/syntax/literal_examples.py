"""The values that tests give and expect, and which of them stand together."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from fsm.syntax.literals import BINDINGS, PAIRS, SUBSCRIPTS, Node, Tree, callee_of, number, unescaped
from fsm.syntax.source import language_of, line_of

_NEAR = 14  # values on either side that may belong to the same example
_ASSERTS = re.compile(r"(?i)assert.*|expect|.*equals?(?:to)?|to[A-Z_]\w*|is|same|eq|ok|should|approx|Errorf?|Fatalf?")
_WRAPS = re.compile(
    r"Some|Ok|vec|of|asList|from|String|Decimal|Fraction|BigDecimal|valueOf|list|set|tuple|dict|param|arguments"
    r"|parametrize|each|byte|u?int\d*|float\d*"
)
_TITLES = {"it", "test", "describe", "Run", "context", "subTest", "require", "DisplayName", "Errorf", "Fatalf"}
_DATUM = re.compile(r'"((?:\\.|[^"\\\n])*+)"|([^\s,;|:=\[\]{}"][^,;|\t\n\[\]{}"]*)')


class Use(NamedTuple):
    """One value in a test."""

    value: str
    path: str
    place: Node | int  # a data file's line
    order: int
    scope: int  # the same within one test
    callee: str  # the function that it is given to; empty in a table's row, or where it is expected
    is_label: bool  # it names a field
    is_asserted: bool = False  # an assertion holds it, and no other call in between
    call: Node | None = None  # the arguments of `callee`

    @property
    def where(self) -> str:
        return f"{self.path}:{self.place if isinstance(self.place, int) else line_of(self.place.source)}"


class Examples:
    def __init__(self, files: Iterable[tuple[str, str]], words: Sequence[str]) -> None:
        """Only functions that hold one of the words are read."""
        self.uses: list[Use] = []
        self.by_value: dict[str, list[Use]] = {}
        self.calls: dict[str, list[Node]] = {}
        self._words: dict[str, set[str]] = {}
        self._scopes = 0
        for path, text in files:
            self._scopes += 1
            if language := language_of(path):
                self._read_code(Tree(path, language, text, lambda code: not any(word in code for word in words)))
                self._words[path] = set(re.findall(r"[\w$]+", text))
            else:
                self._read_data(path, text)

    def near(self, use: Use) -> list[Use]:
        around = self.uses[max(use.order - _NEAR, 0) : use.order + _NEAR + 1]
        return [other for other in around if other.scope == use.scope and other is not use]

    def names(self, use: Use, functions: frozenset[str]) -> bool:
        """Whether the value's file names one of these. A data file may feed any."""
        return use.path not in self._words or not functions.isdisjoint(self._words[use.path])

    def _add(self, use: Use) -> None:
        self.uses.append(use)
        self.by_value.setdefault(use.value, []).append(use)

    def _read_data(self, path: str, text: str) -> None:
        self._add(Use(text.strip(), path, 1, len(self.uses), self._scopes, "", False))
        for at, line in enumerate(text.split("\n"), 1):
            for found in _DATUM.finditer(line):
                value = unescaped(found[1]) if found[1] is not None else number(found[2].strip().lstrip("-"))
                is_label = line[found.end() : found.end() + 1] == ":"
                self._add(Use(value, path, at, len(self.uses), self._scopes, "", is_label))

    def _read_code(self, tree: Tree) -> None:
        named: dict[str, list[str]] = {}
        scope_end = -1
        for node in tree.nodes:
            if node.index > scope_end and _is_scope(node):
                self._scopes, scope_end = self._scopes + 1, node.end
            if callee := callee_of(node):
                self.calls.setdefault(callee, []).append(node)
            if node.kind in BINDINGS and len(node.children) > 1:
                is_plain = node.children[-1].size < 30 and not any(map(_is_subject, node.children[-1].below()))
                named[node.children[0].last_word] = node.children[-1].values() if is_plain else []
            is_target = node.parent is not None and node.parent.kind in BINDINGS and node.place == 0
            values = named.get(node.word, []) if node.kind == "identifier" and not is_target else []
            for value in values if node.value is None else [node.value]:
                self._read_value(node, value)

    def _read_value(self, node: Node, value: str) -> None:
        if node.parent is None or (callee_of(node.parent) in _TITLES and node.place == 0):
            return
        call = next((above for above in node.above(6) if _is_call(above)), None)
        callee = callee_of(call) if call and _is_subject(call) else ""
        holder = node.parent.parent if node.parent.kind == "literal_element" else node.parent
        is_label = holder is not None and (
            (holder.kind in PAIRS and holder.children[0].end >= node.index)
            or (holder.kind in SUBSCRIPTS and node.place > 0)
        )
        is_compared = any(above.kind == "assert_statement" or "!=" in above.signs for above in node.above(4))
        is_asserted = not callee and (is_compared if call is None else "Raises" not in callee_of(call))
        path = node.tree.path
        self._add(
            Use(
                value, path, node, len(self.uses), self._scopes, callee, is_label, is_asserted, call if callee else None
            )
        )
        if any(above.kind == "annotation" for above in node.above(4)) and "," in value:  # a row of @CsvSource
            for cell in value.split(",")[:20]:
                self._add(Use(cell.strip(" '"), path, node, len(self.uses), self._scopes, "", False))


def _is_call(node: Node) -> bool:
    callee = callee_of(node)
    return bool(callee) and not _WRAPS.fullmatch(callee) and callee not in _TITLES


def _is_subject(node: Node) -> bool:
    return _is_call(node) and not _ASSERTS.fullmatch(callee_of(node))


def _is_scope(node: Node) -> bool:
    kinds = (
        "decorated_definition",
        "function_definition",
        "function_declaration",
        "method_declaration",
        "function_item",
    )
    if node.kind == "decorated_definition" and node.children[-1].kind == "class_definition":
        return False
    return node.kind in kinds or callee_of(node) in ("it", "test")
