"""Branches, tables and functions, as they look in each language."""

import re
from collections.abc import Iterator

from fsm.syntax.literals import (
    BINDINGS,
    BLOCKS,
    CALLS,
    FUNCTIONS,
    PAIRS,
    SEQUENCES,
    SUBSCRIPTS,
    Node,
    callee_of,
    is_number,
    name_of,
)

IFS = {"if_statement", "elif_clause", "if_expression"}
ARMS = {"case_clause", "switch_case", "expression_case", "match_arm", "switch_block_statement_group", "switch_rule"}
RETURNS = {"return_statement", "return_expression", "yield_statement"}
ORDERINGS = {"<", ">", "<=", ">="}
STORES = {"put", "set", "insert", "entry", "Store", "setdefault", "putIfAbsent"}
FAILS = re.compile(r"Err|Errorf|panic|\w*(?:Error|Exception)|errors|bail|compile_error")


def bound_name(binding: Node) -> str:
    return next(
        (
            child.last_word
            for child in binding.children
            if child.kind != "visibility_modifier" and child.last_word not in ("", "mut")
        ),
        "",
    )


def identity_of(function: Node) -> tuple[str, str, str]:
    """Its file, its class or receiver, and its name."""
    owner = next((above for above in function.above(3) if above.kind.startswith(("class_d", "impl_"))), None)
    named = owner and (owner.source.field("name") or owner.source.field("type"))
    holder = named or function.source.field("receiver")
    return function.tree.path, holder.text() if holder else "", name_of(function)


def parameters_of(function: Node) -> set[str]:
    heads = [
        child
        for child in function.children[:-1]
        if "parameter" in child.kind or function.kind in ("arrow_function", "lambda_expression")
    ]
    if function.tree.language == "go" and function.kind == "method_declaration":
        heads = heads[1:]
    kinds = ("identifier", "self", "shorthand_property_identifier_pattern")
    return {node.word for head in heads for node in head.below(100) if node.kind in kinds}


def statements_of(body: Node) -> list[Node]:
    for _ in range(3):
        if body.kind in (*BLOCKS, "else_clause") and len(body.children) == 1 and body.children[0].kind in BLOCKS:
            body = body.children[0]
    return body.children[:50] if body.kind in (*BLOCKS, "else_clause") else [body]


def computes(function: Node) -> bool:
    body = function.children[-1].below(60) if function.children else []
    return any(node.word and node.word.lower() not in ("true", "false") and not node.word.isupper() for node in body)


def answer_of(body: Node) -> Node:
    """What a branch returns or assigns; else its last statement."""
    statements = [node for node in statements_of(body) if node.kind != "break_statement"] or [body]
    last = statements[-1]
    if len(statements) > 1 and last.kind in RETURNS and not last.values() and statements[-2].values():
        last = last if last.size > 3 or last.last_word not in ("", "nil") else statements[-2]
    inner = last.children[0] if last.kind == "expression_statement" and last.children else last
    if inner.kind in BINDINGS:
        return inner.children[-1]
    return inner if inner.kind in RETURNS else last


def branches_of(node: Node) -> Iterator[tuple[list[Node], Node | None]]:
    """Conditions, each with what it leads to. A comparison that is itself the answer leads to nothing."""
    children = node.children
    if len(children) < 2:
        if node.kind in (*RETURNS, "if_clause") and children and _compares(children[0]):
            yield children, None
    elif node.kind in BINDINGS:
        if _compares(children[-1]):
            yield children[-1:], None
    elif node.kind in IFS or node.kind.endswith(("ternary_expression", "conditional_expression")):
        if node.kind == "conditional_expression":
            children = [children[1], children[0], *children[2:]]
        at = next((at for at, child in enumerate(children[:3]) if at and child.kind in BLOCKS), 1)
        yield children[:at], children[at]
        is_negated = any({"!=", "!==", "not in", "!", "not"}.intersection(n.signs) for n in children[at - 1].below(20))
        other = children[at + 1] if children[at + 1 :] else node.sibling(1)
        if is_negated and other and (other.parent is node or other.sibling(1) is None or other.kind in RETURNS):
            yield children[:at], other
    elif node.kind in ARMS:
        heads = [child for child in children[:-1] if child.kind in ("switch_label", "case_pattern", "if_clause")]
        body = children[-2] if children[-1].kind == "break_statement" and len(children) > 2 else children[-1]
        yield heads or children[:1], body
    if node.kind in FUNCTIONS and children and (tail := statements_of(children[-1])[-1:]) and _compares(tail[0]):
        yield tail, None


def _compares(node: Node) -> bool:
    if node.kind in ("expression_list", "parenthesized_expression") and node.children:
        node = node.children[0]
    if node.kind not in (*CALLS, "boolean_operator", "comparison_operator", "binary_expression", "macro_invocation"):
        return False
    asks = {"equals", "includes", "contains", "has", "Contains", "matches"}
    return any({"==", "===", "in", "!=", "!=="}.intersection(n.signs) or n.word in asks for n in node.below(60))


def keys_among(parts: list[Node]) -> tuple[str, ...]:
    """Bounds and field names are left out, but for two bounds that leave room for one number."""
    keys, bounds = [], []
    for node in parts:
        if node.value is None or node.parent is None:
            continue
        if ORDERINGS.intersection(node.parent.signs) and node.parent.kind != "token_tree":
            bounds += [float(node.value)] if is_number(node.value) else []
        elif not (node.parent.kind in SUBSCRIPTS and node.place) and not names_a_field(node):
            keys.append(node.value)
    if len(bounds) == 2 and abs(bounds[0] - bounds[1]) in (0, 2):
        keys.append(str(sum(bounds) / 2).removesuffix(".0"))
    return tuple(dict.fromkeys(keys))


def pinned_by(conditions: list[Node]) -> tuple[str, ...]:
    """The numbers of a condition such as `a == 7 and b == 7`, which holds for one input only."""
    parts = [part for condition in conditions for part in condition.below(60)]
    signs = [sign for part in parts for sign in part.signs]
    numbers = tuple(part.value for part in parts if part.value and is_number(part.value))
    is_pinned = signs.count("==") + signs.count("===") == len(numbers) > 1 and not {"or", "||", "|"} & {*signs}
    return numbers if is_pinned and {*numbers} != {"0"} else ()


def names_a_field(node: Node) -> bool:
    other = node.sibling(-1)
    asks = node.parent is not None and callee_of(node.parent) in ("get", "hasattr", "getattr", "hasOwnProperty", "cfg")
    return asks or (other is not None and "typeof" in other.signs)


def entries_of(node: Node) -> Iterator[tuple[Node, Node, Node, Node]]:
    """Each entry's place, key, answer and table."""
    children, parent = node.children, node.parent
    if parent is None or len(children) < 2:
        return
    callee = callee_of(node)
    if node.kind in PAIRS:
        yield node, children[0], children[-1], parent
    elif callee == "of" and "Map" in "".join(parent.children[0].words()):
        yield from ((node, key, answer, node) for key, answer in zip(children[::2], children[1::2], strict=False))
    elif callee in STORES and len(children) == 2:
        yield parent, children[0], children[1], node.function or node.tree.nodes[0]
    elif (
        node.kind in BINDINGS
        and (target := children[0].below(2)[children[0].kind == "expression_list"]).kind in SUBSCRIPTS
    ):
        yield node, target.children[-1], children[-1], node.function or node.tree.nodes[0]
    elif len(children) < 7 and (node.kind in SEQUENCES or node.kind == "object"):
        table = parent.parent if parent.kind == "literal_element" else parent
        if table and table.kind in SEQUENCES and node.size < 80:
            yield node, children[0], children[-1], table
