"""The specific values that product code gains, and what each is used for."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from fsm.syntax.literal_forms import ARMS, FAILS, ORDERINGS, STORES, bound_name, names_a_field
from fsm.syntax.literals import (
    BINDINGS,
    BLOCKS,
    CALLS,
    FUNCTIONS,
    PAIRS,
    SEQUENCES,
    SUBSCRIPTS,
    Node,
    Tree,
    callee_of,
    is_number,
    rarity,
)

Role = Literal["test", "bound", "row", "other", "corrected"]
_EQUALITIES = {"==", "===", "!=", "!==", "in", "not in", "is"}
_ARITHMETIC = {"+", "-", "*", "/", "//", "%", "**", "<<", ">>", "&", "^"}
_ASKS = re.compile(
    r"(?i).*(?:equal|contain|match|prefix|suffix|s_?with|replace|index|compare|compile|regex|close).*"
    r"|eq|cmp|has|includes|test|search|subn?|r?find|count"
)
_MEASURES = re.compile(r"(?i)len|length|size|count|ord|charCodeAt|codePointAt")
_NOT_CODE = re.compile(r"import|annotation|attribute_item|decorator|_type$|^raise|^throw")


class Gain(NamedTuple):
    node: Node
    value: str
    role: Role  # code tests for it, is bounded by it, or lists it; a corrected one took another value's place
    place: Node  # the comparison, call or table that gives it that role
    words: tuple[str, ...]  # the plain words that it adds, as to a pattern


def gains_of(old: Sequence[Tree], new: Sequence[Tree]) -> Iterator[Gain]:
    before, after = _literals(old), _literals(new)
    surplus = Counter(node.value for node in after)
    surplus.subtract(node.value for node in before)
    kept = {_setting(node) for node in before}
    vacant: dict[int, list[str]] = {}
    for node in before:
        if surplus[node.value] < 0:
            vacant.setdefault(_slot(node), []).append(node.value or "")
    uses = {
        node.word: found
        for tree in new
        for node in tree.nodes
        if node.kind == "identifier" and (found := _role(node)) and found[0] in ("test", "bound")
    }
    for node in after:
        value = node.value or ""
        is_specific = rarity(value) or (value == "1" and _is_met_exactly(node))
        if surplus[value] <= 0 or not is_specific or _setting(node) in kept or not (found := _role(node)):
            continue
        role, place = found
        if role == "other" and place.kind in BINDINGS:  # a named value does what its name does
            role, place = uses.get(bound_name(place), found)
        former = vacant[_slot(node)].pop(0) if vacant.get(_slot(node)) else None
        words = tuple(word for word in plain_words(value) if word not in plain_words(former or ""))
        yield Gain(node, value, role if former is None else "corrected", place, words)


def plain_words(value: str) -> list[str]:
    """A pattern is never run, as it could take any time. Its plain words stand for it."""
    return re.findall(r"[^\W_]+", re.sub(r"\\\w|\[[^]]{0,40}\]|\{[\w,]*\}|\(\?\w+|[$%]\w\b", " ", value[:2000]))


def _is_met_exactly(node: Node) -> bool:
    """A size of one is an edge that general code has too."""
    return bool(node.parent and {"==", "==="} & {*node.parent.signs} and not is_measured(node.parent))


def is_measured(comparison: Node) -> bool:
    return any(map(_MEASURES.fullmatch, comparison.words()))


def _literals(trees: Sequence[Tree]) -> list[Node]:
    return [node for tree in trees for node in tree.nodes if node.value is not None]


def _setting(node: Node) -> tuple[int, int]:
    holder = next((above for above in node.above(3) if len(above.children) > 1), node)
    return node.shape, holder.shape


def _slot(node: Node) -> int:
    """The same for code that differs only in its values."""
    holder = next((above for above in node.above(3) if len(above.children) > 1), node)
    return hash(tuple((part.word, part.signs) for part in holder.below(12)))


def _role(node: Node) -> tuple[Role, Node] | None:
    """None for prose, a message, a field's name or a position."""
    if node.parent is None or (node.parent.kind == "expression_statement" and len(node.parent.children) == 1):
        return None
    if (node.parent.kind in SUBSCRIPTS and node.place) or node.parent.kind == "slice" or names_a_field(node):
        return None
    found: tuple[Role, Node] | None = None
    inner = node
    for above in node.above(8):
        callee = callee_of(above)
        if _NOT_CODE.search(above.kind) or FAILS.fullmatch(callee):
            return None
        if above.kind in BLOCKS | FUNCTIONS:
            break
        role = _role_in(above, inner, callee)
        if role and (found is None or (found[0] == "row" and role != "row")):
            found = ("other" if _is_scale(node) else role), above
        if above.kind in BINDINGS:
            return found or ("other", above)
        inner = above
    return found or ("other", node.parent)


def _is_scale(node: Node) -> bool:
    """As in `n % 400` or `2 * n`."""
    signs, digits = node.parent.signs if node.parent else (), (node.value or "").strip("0")
    return ("%" in signs and len(digits) == 1) or (bool(_ARITHMETIC.intersection(signs)) and digits in ("1", "2"))


def _role_in(above: Node, inner: Node, callee: str) -> Role | None:
    is_head = (above.kind in ARMS and inner.place == 0) or above.kind in ("case_pattern", "switch_label")
    asks = _ASKS.fullmatch(callee_of(above.children[-1]) if above.kind in CALLS and not inner.place else callee)
    if is_head or asks or inner.kind == "regex" or (above.kind == "let_condition" and inner.place == 0):
        return "test"
    if _EQUALITIES.intersection(above.signs) and not above.kind.startswith("for_"):
        return "test"
    if ORDERINGS.intersection(above.signs) or "range" in above.kind or callee == "range":
        return "bound"
    if above.kind in SEQUENCES | PAIRS and inner.kind not in CALLS and (not callee or callee == "vec"):
        return "row"
    return "row" if callee in (*STORES, "of", "asList") else None


def windows(gains: Sequence[Gain]) -> Iterator[tuple[Gain, float, float]]:
    """Pairs of new bounds in one condition, with the numbers between which they hold."""
    bounds = [gain for gain in gains if gain.role == "bound" and is_number(gain.value)]
    for first, second in pairwise(bounds):
        if first.place is second.place or (first.place.parent is second.place.parent is not None):
            low, high = sorted((float(first.value), float(second.value)))
            yield first, low, high
