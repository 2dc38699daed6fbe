"""One way to walk the trees of all languages: cheap parents, bounded depth, and calls read as chains of names."""

from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from ast_grep_py import SgNode

from fsm.syntax.source import language_of, line_of, parse, parse_once

MAX_DEPTH = 100  # what lies deeper is one leaf, so that recursion is safe


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


STRINGS = words("string template_string string_literal raw_string_literal interpreted_string_literal regex")
NUMBERS = words(
    "integer float number int_literal float_literal integer_literal decimal_integer_literal hex_integer_literal "
    "decimal_floating_point_literal"
)
SCALARS = (
    STRINGS
    | NUMBERS
    | words("true false none null nil undefined boolean_literal null_literal char_literal character_literal")
)
FUNCTIONS = words(
    "function_definition function_declaration method_definition method_declaration function_item lambda "
    "arrow_function function_expression func_literal closure_expression lambda_expression"
)
CLASSES = words("class_definition class_declaration abstract_class_declaration interface_declaration mod_item")
LISTS = words("list tuple set array literal_value array_expression array_initializer element_value_array_initializer")
_COMMENTS = words("comment line_comment block_comment line_continuation")
_ARGUMENTS = words("arguments argument_list")
_PUNCTUATION = words(", ; ( )")
_WRAPPERS = words(
    "parenthesized_expression await await_expression non_null_expression as_expression reference_expression "
    "try_expression literal_element"
)
_MEMBERS = {
    "attribute": ("object", "attribute"),
    "member_expression": ("object", "property"),
    "selector_expression": ("operand", "field"),
    "field_expression": ("value", "field"),
    "scoped_identifier": ("path", "name"),
    "field_access": ("object", "field"),
    "method_invocation": ("object", "name"),
}
_CALLEES = {
    "call": "function",
    "call_expression": "function",
    "generic_function": "function",
    "new_expression": "constructor",
    "object_creation_expression": "type",
    "macro_invocation": "macro",
}
CALLS = frozenset({*_CALLEES, "method_invocation"})
CHAINS = frozenset({*_CALLEES, *_MEMBERS})
_BINDINGS = {
    **dict.fromkeys(("assignment", "assignment_expression", "assignment_statement"), ("left", "right")),
    **dict.fromkeys(("variable_declarator", "var_spec", "const_item", "static_item"), ("name", "value")),
    "short_var_declaration": ("left", "right"),
    "let_declaration": ("pattern", "value"),
}


class Node:
    __slots__ = ("_children", "_macro", "_raw", "chain", "depth", "is_named", "kind", "parent")

    def __init__(self, raw: SgNode, parent: "Node | None" = None, macro: SgNode | None = None) -> None:
        self._raw, self.parent, self.kind, self.is_named = raw, parent, raw.kind(), raw.is_named()
        self._macro = macro  # the token tree that this node was parsed from
        self.depth: int = parent.depth + 1 if parent else 0
        self._children: list[Node] | None = None
        self.chain: list[Link] | None = None  # kept by `links`

    @property
    def text(self) -> str:
        return self._raw.text()

    @property
    def line(self) -> int:
        """Asked for late, as a position costs the length of its line."""
        macros = (node._macro for node in (self, *self.ancestors()))
        return line_of(self._raw) + sum(line_of(macro) - 1 for macro in macros if macro)

    @property
    def children(self) -> list["Node"]:
        if self._children is None:
            raws = self._raw.children() if self.depth < MAX_DEPTH else []
            nodes = [child for raw in raws if (child := Node(raw, self)).kind not in _COMMENTS]
            if self.kind == "macro_invocation" and nodes:
                nodes[-1] = self._as_code(nodes[-1])
            self._children = nodes
        return self._children

    @property
    def parts(self) -> list["Node"]:
        return [child for child in self.children if child.is_named]

    def _as_code(self, tokens: "Node") -> "Node":
        """Rust leaves a macro's arguments unparsed. Most are expressions, or items that hold tests."""
        inside = tokens.text[1:-1]
        source, kind = (
            (f"mod m {{{inside}}}", "declaration_list")
            if tokens.text.startswith("{") and "fn " in inside
            else (f"fn f() {{ f({inside}) }}", "arguments")
        )
        found = parse_once("rust", source).find(kind=kind)
        return Node(found, self, tokens._raw) if found else tokens

    def field(self, name: str) -> "Node | None":
        raw = self._raw.field(name)
        return next((child for child in self.children if child._raw == raw), None) if raw else None

    def field_text(self, name: str) -> str:
        raw = self._raw.field(name)
        return raw.text() if raw else ""

    def ancestors(self) -> Iterator["Node"]:
        node = self.parent
        while node:
            yield node
            node = node.parent

    def walk(self, skip: Collection[str] = STRINGS, leaves: Collection["Node"] = ()) -> Iterator["Node"]:
        """In the order of the text, without going inside the kinds to skip or the nodes taken for leaves."""
        stack = [self]
        while stack:
            yield (node := stack.pop())
            if node.is_named and node.kind not in skip and node not in leaves:
                stack.extend(reversed(node.children))

    def tokens(self, limit: int | None = None, without: Collection["Node"] = ()) -> tuple[str, ...]:
        """What stays the same under a formatter. A string starts with a double quote, and a call is `()`."""
        found = []
        for node in islice(self.walk(leaves=without), limit):
            if node in without:
                continue
            if node.kind in STRINGS:
                found.append(("" if _is_property_name(node) else '"') + content(node))
            elif node.kind in _ARGUMENTS:
                found.append("()")
            elif node.kind not in _PUNCTUATION and not (node.is_named and node.children):
                found.append(node.text)
        return tuple(found)

    def bare(self) -> "Node":
        node = self
        while node.kind in _WRAPPERS and node.parts:
            node = node.parts[-1 if node.kind == "reference_expression" else 0]
        return node


class Link(NamedTuple):
    """One name of `a.b(c).d`. The arguments are None where it is not called."""

    name: str
    arguments: list[Node] | None
    node: Node


def tree_of(path: str, text: str) -> Node:
    language = language_of(path)
    return Node(parse(language, text) if language else parse("python", ""))


def content(string: Node) -> str:
    text = string.text.lstrip("rbfuRBFU#").rstrip("#")
    return text[3:-3] if text.startswith(('"""', "'''")) else text[1:-1]


def _is_property_name(string: Node) -> bool:
    """JavaScript's formatters add and drop the quotes in `{"a": 1}`."""
    pair = string.parent
    return bool(pair and pair.parent and pair.parent.kind == "object" and pair.children[0] is string)


def is_value(token: str) -> bool:
    return token[:1] == '"' or token[:1].isdigit()


def values_of(tokens: Iterable[str]) -> frozenset[str]:
    return frozenset(filter(is_value, tokens))


def _arguments(call: Node) -> list[Node] | None:
    holder = call.children[-1] if call.kind == "macro_invocation" else call.field("arguments")
    if holder is None:
        return None
    return holder.parts if holder.kind in _ARGUMENTS else [holder]


def links(node: Node) -> list[Link]:
    """The chain from its start. A start that is no name, and a call of a call's result, have the name ''."""
    if node.chain is None:
        node.chain = _links(node.bare())
    return node.chain


def _links(current: Node) -> list[Link]:
    if current.kind in _CALLEES and (callee := current.field(_CALLEES[current.kind])):
        *before, last = links(callee)
        if last.arguments is not None or not last.name:
            return [*before, last, Link("", _arguments(current), current)]
        return [*before, Link(last.name + "!" * (current.kind == "macro_invocation"), _arguments(current), current)]
    if current.kind in _MEMBERS and current.children:
        owner, name = _MEMBERS[current.kind]
        start = current.field(owner)
        return [*(links(start) if start else []), Link(current.field_text(name), _arguments(current), current)]
    is_name = current.kind.endswith("identifier") or current.kind in ("this", "self")
    return [Link(current.text if is_name else "", None, current)]


def dotted(node: Node) -> str:
    return ".".join(link.name for link in links(node))


def binding(node: Node) -> tuple[list[Node], Node] | None:
    """The targets and the value of an assignment or declaration."""
    if node.kind not in _BINDINGS:
        return None
    target, value = map(node.field, _BINDINGS[node.kind])
    if not (target and value):
        return None
    if value.kind == "expression_list" and len(value.parts) == 1:
        value = value.parts[0]
    is_many = target.kind.endswith(("_list", "_pattern"))
    return (target.parts if is_many else [target]), value


def name_of(function: Node) -> str:
    """A function's own name, or the one that it is assigned to."""
    if name := function.field_text("name"):
        return name
    holder = function.parent
    if holder and holder.kind == "expression_list":
        holder = holder.parent
    bound = binding(holder) if holder else None
    return links(bound[0][0])[-1].name if bound and bound[0] else ""


def quote(text: str) -> str:
    line = " ".join(text[:1000].split())
    return f"`{line if len(line) <= 160 else line[:159] + '…'}`"
