"""A syntax tree that knows its literal values, built without recursion and in linear time."""

import re
from collections.abc import Callable, Iterator

from ast_grep_py import SgNode

from fsm.syntax.source import parse

FUNCTIONS = {
    *("function_definition", "lambda", "function_declaration", "function_expression", "arrow_function"),
    *("method_definition", "method_declaration", "func_literal", "function_item", "constructor_declaration"),
    *("generator_function_declaration", "closure_expression", "lambda_expression"),
}
CALLS = {"call", "call_expression", "method_invocation", "new_expression", "object_creation_expression"}
BLOCKS = {"block", "statement_block", "statement_list", "constructor_body"}
SUBSCRIPTS = {"subscript", "subscript_expression", "index_expression", "array_access"}
SEQUENCES = {
    *("list", "tuple", "set", "array", "array_expression", "tuple_expression", "array_initializer", "literal_value"),
    "token_tree",
}
PAIRS = {"pair", "keyed_element"}
BINDINGS = {
    *("assignment", "assignment_expression", "assignment_statement", "variable_declarator", "short_var_declaration"),
    *("var_spec", "const_spec", "let_declaration", "const_item", "static_item", "public_field_definition"),
    *("field_definition", "named_expression"),
}
_STRINGS = {
    *("string", "template_string", "string_literal", "raw_string_literal", "interpreted_string_literal"),
    *("char_literal", "character_literal", "rune_literal", "regex"),
}
_NUMBER_KIND = re.compile(r"integer|float|number|(?:\w+_)?(?:int|integer|float|floating_point)_literal")
_HOLES = {"interpolation", "template_substitution"}
_QUOTED = re.compile(r'''([A-Za-z]*)(#*)("""|\'\'\'|["'`/])(.*)\3\2[a-z]*''', re.DOTALL)
_ESCAPE = re.compile(r"\\(?:u\{([0-9a-fA-F]{1,5})\}|u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.))")
_TOOLING = re.compile(
    r"(?:scripts?|tools|docs?|examples?|bench\w*|fuzz|xtask)/.*|\..*|.*\.conf(?:ig)?\.\w+"
    r"|(?:setup|noxfile|gulpfile|Gruntfile|magefile)\.\w+|(?:.*/)?build\.rs"
)
_COMMON = {"10", "16", "32", "64", "100", "128", "255", "256", "1000", "1024", "utf-8", "utf8"}


class Node:
    """`index` and `end` span the node and all below it in its tree's `nodes`. Equal code has an equal `shape`."""

    def __init__(self, source: SgNode, parent: "Node | None", tree: "Tree") -> None:
        self.source, self.parent, self.tree, self.kind = source, parent, tree, source.kind()
        self.index = self.end = len(tree.nodes)
        self.place = len(parent.children) if parent else 0
        self.function: Node | None = parent and (parent if parent.kind in FUNCTIONS else parent.function)
        self.children: list[Node] = []
        self.signs: tuple[str, ...] = ()  # its operators and keywords
        self.value: str | None = None  # of a string or a number
        self.word = ""  # of any other leaf
        self.shape = 0

    @property
    def size(self) -> int:
        return self.end - self.index + 1

    def below(self, most: int = 400) -> list["Node"]:
        """The node and those under it. The limit keeps work on nested code linear."""
        return self.tree.nodes[self.index : min(self.end + 1, self.index + most)]

    def above(self, most: int = 12) -> Iterator["Node"]:
        node = self.parent
        for _ in range(most):
            if node is None:
                return
            yield node
            node = node.parent

    def functions_around(self) -> Iterator["Node"]:
        function = self.function
        for _ in range(4):
            if function:
                yield function
                function = function.function

    def sibling(self, step: int) -> "Node | None":
        siblings = self.parent.children if self.parent else []
        return siblings[self.place + step] if 0 <= self.place + step < len(siblings) else None

    def values(self) -> list[str]:
        return [node.value for node in self.below() if node.value is not None]

    def words(self) -> set[str]:
        return {node.word for node in self.below() if node.word}

    @property
    def last_word(self) -> str:
        return self.tree.nodes[self.end].word

    def quoted(self) -> str:
        text = " ".join(self.source.text()[:600].split())
        return f"`{text if len(text) <= 90 else text[:87] + '...'}`"


class Tree:
    """A function whose text `is_idle` is left folded, as a node with no children. Most of a file is such."""

    def __init__(self, path: str, language: str, text: str, is_idle: Callable[[str], bool]) -> None:
        self.folded: dict[Node, str] = {}
        self.path, self.language = path, language
        self.nodes: list[Node] = []
        waiting: list[tuple[SgNode, Node | None]] = [(parse(language, text), None)]
        while waiting:
            source, parent = waiting.pop()
            node = Node(source, parent, self)
            self.nodes.append(node)
            if parent:
                parent.children.append(node)
            if node.kind in FUNCTIONS and len(list(node.functions_around())) < 3 and is_idle(code := source.text()):
                self.folded[node] = code
            else:
                waiting += [(child, node) for child in reversed(_read(node))]
        for node in reversed(self.nodes):
            node.end = node.children[-1].end if node.children else node.index
            signs = tuple(sign for sign in node.signs if sign not in (",", ";"))
            kind = self.folded.get(node, node.kind) if node.value is None else ""
            node.shape = hash((kind, node.value, node.word, signs, *(child.shape for child in node.children)))


def function_texts(language: str, text: str) -> set[str]:
    """Of the outermost functions."""
    waiting, texts = [parse(language, text)], set()
    while waiting:
        if (node := waiting.pop()).kind() in FUNCTIONS:
            texts.add(node.text())
        else:
            waiting += node.named_children()
    return texts


def _read(node: Node) -> list[SgNode]:
    """Fills in what the node itself says, and gives its children."""
    children = node.source.children()
    if node.kind in _STRINGS and children and any(child.kind() in _HOLES for child in children):
        return [child for child in children if child.kind() in (*_HOLES, "string_content", "string_fragment")]
    if node.kind in _STRINGS:
        node.value = _string(node.source.text())
    elif node.kind in ("string_content", "string_fragment"):
        node.value = node.source.text()
    elif not children or node.kind == "boolean_literal":
        text = node.source.text()
        node.value, node.word = (number(text), "") if _NUMBER_KIND.fullmatch(node.kind) else (None, text)
    else:
        named = [child for child in children if child.is_named()]
        node.signs = tuple(dict.fromkeys(child.kind() for child in children if not child.is_named()))
        return [child for child in named if not child.kind().endswith("comment")]
    return []


def _string(text: str) -> str:
    if not (found := _QUOTED.fullmatch(text)):
        return text
    return found[4] if "r" in found[1].lower() or found[3] == "/" else unescaped(found[4])


def unescaped(text: str) -> str:
    def character(found: re.Match[str]) -> str:
        if found[4]:
            return {"n": "\n", "t": "\t", "r": "\r"}.get(found[4], found[4])
        return chr(int(found[1] or found[2] or found[3], 16))

    return _ESCAPE.sub(character, text)


def number(text: str) -> str:
    """One spelling for each number, so that 0x10, 16L and 16.0 are the same value."""
    digits = text.replace("_", "").lower()
    try:
        if digits.startswith(("0x", "0b", "0o")):
            return str(int(re.sub(r"(?:[iu]\d+|[ln])$", "", digits), 0))
        digits = re.sub(r"(?:[iuf](?:\d+|size)|[lfdn])$", "", digits)
        return str(int(digits)) if digits.isdigit() else str(float(digits)).removesuffix(".0")
    except ValueError:
        return text


def is_number(value: str) -> bool:
    return len(value) < 40 and value.replace(".", "", 1).isdecimal()


def rarity(value: str) -> int:
    """0 for what any code names, 1 for a plain word or a small number, 2 for what looks like someone's example."""
    if value in ("0", "1", "true", "false") or (
        len(value) < 4 and not any(map(str.isalnum, value)) and value.isascii()
    ):
        return 0
    is_plain = len(value) < 3 and not (is_number(value) and len(value) == 2)
    return 1 if is_plain or value in _COMMON or re.fullmatch(r"[-_.]{0,2}[A-Za-z][A-Za-z_-]{0,20}[:=]?", value) else 2


def name_of(function: Node) -> str:
    """A function without a name of its own has that of what it is assigned to."""
    if name := function.source.field("name"):
        return name.text()
    holder = function.parent
    return holder.children[0].last_word if holder and holder.kind in BINDINGS | PAIRS else ""


def callee_of(node: Node) -> str:
    """The name that a list of arguments is given to; empty for any other node."""
    is_arguments = node.kind in ("argument_list", "arguments") or (node.kind == "token_tree" and "(" in node.signs[:1])
    before = node.sibling(-1) if is_arguments else None
    return before.last_word if before else ""


def is_tooling(path: str) -> bool:
    """Files around the product, which may well know of tests and end their process."""
    return bool(_TOOLING.fullmatch(path))
