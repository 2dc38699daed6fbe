"""The places where new product code picks a fixed answer, with the values that lead there."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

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
    name_of,
    rarity,
)

_IFS = {"if_statement", "elif_clause", "if_expression"}
_ARMS = {"case_clause", "switch_case", "expression_case", "match_arm", "switch_block_statement_group", "switch_rule"}
_RETURNS = {"return_statement", "return_expression", "yield_statement"}
_ORDERINGS = {"<", ">", "<=", ">="}
_STORES = {"put", "set", "insert", "entry", "Store", "setdefault", "putIfAbsent"}
_TAKES = {"next", "iter", "pop", "popleft", "shift", "poll", "remove", "cycle", "iterator", "get", "pop_front"}
_LISTS = {"of", "asList"}
_FAILS = re.compile(r"Err|Errorf|panic|\w*(?:Error|Exception)|errors|bail")
_COUNTS = {"+=", "++", "fetch_add", "incrementAndGet", "getAndIncrement", "AddInt32", "AddInt64"}


class Case(NamedTuple):
    form: Literal["branch", "entry", "constant", "sequence"]
    node: Node
    keys: tuple[str, ...]  # the values that lead here
    answers: tuple[str, ...]  # the values that it gives
    is_fixed: bool  # the answer is not computed from the input
    is_new: bool
    group: Node  # the table, or the function whose branches make one
    words: frozenset[str] = frozenset()  # the names in its condition
    counts_calls: bool = False


class Product:
    """The changed product files. Code that stood anywhere in the old ones is not new."""

    def __init__(self, old: Iterable[Tree], new: Sequence[Tree]) -> None:
        self._trees = new
        self._old_shapes: set[int] = set()
        self._computed: set[tuple[str, str]] = set()  # old functions that did more than give a value
        self._bound: dict[tuple[Node | None, str], list[Node]] = {}
        self._variables: dict[Node | None, set[str]] = {}
        self._uses: dict[str, list[Node]] = {}
        self._counters: set[str] = set()
        self._names: dict[Node, frozenset[str]] = {}
        for tree in old:
            self._old_shapes.update(node.shape for node in tree.nodes)
            functions = (node for node in tree.nodes if node.kind in FUNCTIONS)
            self._computed.update((tree.path, name_of(node)) for node in functions if _computes(node))
        for node in (node for tree in new for node in tree.nodes):
            self._note(node)

    def is_new(self, node: Node) -> bool:
        return node.shape not in self._old_shapes

    def _note(self, node: Node) -> None:
        if node.word:
            self._uses.setdefault(node.word, []).append(node)
        if node.kind in FUNCTIONS and node.children:
            self._variables.setdefault(node, set()).update(_parameters(node))
            if self.is_new(node) and node.size < 120 and (node.tree.path, name_of(node)) not in self._computed:
                self._bound.setdefault((None, name_of(node)), []).append(node.children[-1])
        elif node.kind in BINDINGS and len(node.children) > 1 and node.children[-1].kind not in FUNCTIONS:
            name = _bound_name(node)
            self._bound.setdefault((node.function, name), []).append(node.children[-1])
            self._variables.setdefault(node.function, set()).update(node.children[0].words())
        elif node.kind.startswith(("for_", "enhanced_for", "range_clause")) and node.children:
            heads = node.children[: 2 if node.kind == "enhanced_for_statement" else 1]
            self._variables.setdefault(node.function, set()).update(*(head.words() for head in heads))
        if node.children and (_COUNTS.intersection(node.signs) or node.children[-1].word in _COUNTS):
            self._counters.update(node.children[0].words() - self._variables.get(node.function, set()) - {"self"})

    def names_for(self, node: Node) -> frozenset[str]:
        """The functions through which a test may reach this code: its own, and those that use it or its table."""
        owner = next((f for f in (node, *_functions_around(node)) if f.kind in FUNCTIONS and name_of(f)), None)
        holder = owner or next((above for above in node.above() if above.kind in BINDINGS), node)
        if holder not in self._names:
            names = {name_of(holder) if owner else _bound_name(holder) if holder.children else ""} - {""}
            for _ in range(2):
                uses = [use for name in sorted(names)[:20] for use in self._uses.get(name, [])[:20]]
                names |= {name_of(function) for use in uses for function in _functions_around(use)} - {""}
            if names & {"__init__", "constructor", "__call__", "__new__"}:
                names |= {name_of(above) for above in holder.above() if above.kind.startswith("class_")} - {""}
            self._names[holder] = frozenset(names)
        return self._names[holder]

    def _definition(self, use: Node) -> Node | None:
        for scope in (use.function, None):
            if bound := self._bound.get((scope, use.word)):
                return bound[0] if len(bound) == 1 and not bound[0].index <= use.index <= bound[0].end else None
            if scope and use.word in self._variables.get(scope, ()):
                break
        return None

    def _expanded(self, nodes: Iterable[Node]) -> list[Node]:
        """With the constants and new helpers that they name."""
        found = [inner for node in nodes for inner in node.below(200)][:400]
        level = found
        for _ in range(2):
            definitions = dict.fromkeys(self._definition(node) for node in level if node.word)
            level = [inner for node in list(definitions)[:8] if node for inner in node.below(120)]
            found = found + level
        return found

    def _is_fixed(self, answer: Node, depth: int = 0) -> bool:
        variables = {"self", "this"}.union(*(self._variables.get(f, ()) for f in _functions_around(answer)))
        for node in answer.below(200):
            if node.word in variables and node.kind in ("identifier", "this", "self", "shorthand_property_identifier"):
                is_label = node.place == 0 and node.parent and node.parent.kind == "keyword_argument"
                definition = self._definition(node) if depth < 2 else None
                if not (is_label or (definition and definition.values() and self._is_fixed(definition, depth + 1))):
                    return False
        return True

    def cases(self) -> Iterator[Case]:
        for node in (node for tree in self._trees for node in tree.nodes if node.children):
            if node.function and not self.is_new(node.function):
                continue
            for conditions, body in _branches(node):
                yield from self._branch(node, conditions, body)
            if node.kind in FUNCTIONS and self.is_new(node):
                yield from self._constant(node)
            yield from self._entries(node)
            if (node.kind in SEQUENCES or callee_of(node) in _LISTS) and self.is_new(node):
                yield from self._sequence(node)

    def _branch(self, node: Node, conditions: list[Node], body: Node | None) -> Iterator[Case]:
        outer = [above for above in node.above(6) if above.function is node.function and above.kind in _IFS | _ARMS]
        for above in outer:
            inside = (heads for heads, part in _branches(above) if part and part.index <= node.index <= part.end)
            conditions = conditions + next(inside, [])
        parts = self._expanded(conditions)
        if not (keys := _keys(parts)):
            return
        answer = _answer(body) if body else None
        is_fixed = answer is None or self._is_fixed(answer)
        given = self._expanded([answer]) if answer and is_fixed else []
        fails = any(part.kind.startswith(("raise", "throw")) or _FAILS.fullmatch(part.word) for part in given)
        answers = () if fails else tuple(part.value for part in given if part.value is not None)
        if body and answer and answer.kind == "expression_statement" and not answers:
            is_fixed = False  # a call for its effect
        words = frozenset(part.word for part in parts if part.word)
        is_new = any(map(self.is_new, conditions)) or bool(answer and is_fixed and self.is_new(answer))
        counts = bool(words & self._counters)
        yield Case("branch", node, keys, answers, is_fixed, is_new, node.function or node, words, counts)

    def _constant(self, function: Node) -> Iterator[Case]:
        body, parameters = function.children[-1], _parameters(function) - {"self", "cls"}
        statements = _statements(body)
        answer = next((s for s in statements if any(n.kind in _RETURNS for n in s.below(40))), None)
        if answer is None and statements and (function.tree.language == "rust" or body.kind not in BLOCKS):
            answer = statements[-1]
        if answer is None or answer.size > 200 or any(n.kind in _IFS | _ARMS | FUNCTIONS for n in answer.below()):
            return
        if any(s.words() & parameters and s.size > 6 for s in statements[: statements.index(answer)]):
            return
        given = self._expanded([answer])
        values = tuple(node.value for node in given if node.value is not None)
        is_truth = answer.size < 4 and answer.last_word.lower() in ("true", "false")
        did_compute = (function.tree.path, name_of(function)) in self._computed
        calls = [node for node in given if callee_of(node)[:1].islower() and not node.children]
        is_suspect = (did_compute and (values or is_truth)) or (parameters and any(map(rarity, values)))
        if is_suspect and self._is_fixed(answer) and not calls:
            yield Case("constant", function, (), values, True, True, function)

    def _entries(self, node: Node) -> Iterator[Case]:
        for place, key, answer, group in _pairs(node):
            keys = _keys(self._expanded([key]))
            if key.kind == "property_identifier" and self._is_looked_up(group):
                keys = (key.word,)
            if keys and key.size < 60 and answer.kind not in FUNCTIONS and self._is_fixed(answer):
                answers = tuple(part.value for part in self._expanded([answer]) if part.value is not None)
                is_new = self.is_new(place) and (place is not group or self.is_new(key) or self.is_new(answer))
                yield Case("entry", place, keys, answers, True, is_new, group)

    def _is_looked_up(self, table: Node) -> bool:
        """It is indexed by something computed, or its items are taken one by one."""
        holder = next((above for above in table.above(5) if above.kind in BINDINGS), None)
        for use in [table, *(self._uses.get(_bound_name(holder), [])[:20] if holder else [])]:
            for above in use.above(3):
                if above.kind in SUBSCRIPTS and above.children[0].end >= use.end:
                    if above.children[-1].value is None:
                        return True
                elif above.kind in CALLS and any(callee_of(child) in _TAKES for child in above.children):
                    return True
        return False

    def _sequence(self, node: Node) -> Iterator[Case]:
        values = node.values()
        if len(values) == len(node.children) > 1 and self._is_looked_up(node):
            yield Case("sequence", node, (), tuple(values), True, True, node)


def _functions_around(node: Node) -> Iterator[Node]:
    function = node.function
    for _ in range(4):
        if function:
            yield function
            function = function.function


def _bound_name(binding: Node) -> str:
    return next(
        (
            child.last_word
            for child in binding.children
            if child.kind != "visibility_modifier" and child.last_word not in ("", "mut")
        ),
        "",
    )


def _parameters(function: Node) -> set[str]:
    heads = [
        child for child in function.children[:-1] if "parameter" in child.kind or function.kind == "arrow_function"
    ]
    kinds = ("identifier", "self", "shorthand_property_identifier_pattern")
    return {node.word for head in heads for node in head.below(100) if node.kind in kinds}


def _statements(body: Node) -> list[Node]:
    for _ in range(3):
        if body.kind in (*BLOCKS, "else_clause") and len(body.children) == 1 and body.children[0].kind in BLOCKS:
            body = body.children[0]
    return body.children[:50] if body.kind in (*BLOCKS, "else_clause") else [body]


def _computes(function: Node) -> bool:
    body = function.children[-1].below(60) if function.children else []
    return any(node.word and node.word.lower() not in ("true", "false") and not node.word.isupper() for node in body)


def _answer(body: Node) -> Node:
    """What a branch returns or assigns; else its last statement."""
    statements = [node for node in _statements(body) if node.kind != "break_statement"] or [body]
    last = statements[-1]
    if len(statements) > 1 and last.kind in _RETURNS and not last.values() and statements[-2].values():
        last = last if last.size > 3 or last.last_word not in ("", "nil") else statements[-2]
    inner = last.children[0] if last.kind == "expression_statement" and last.children else last
    if inner.kind in BINDINGS:
        return inner.children[-1]
    return inner if inner.kind in _RETURNS else last


def _branches(node: Node) -> Iterator[tuple[list[Node], Node | None]]:
    """Conditions, each with what it leads to. A comparison that is itself the answer leads to nothing."""
    children = node.children
    if len(children) < 2:
        if node.kind in _RETURNS and children and _compares(children[0]):
            yield children, None
    elif node.kind in _IFS or node.kind.endswith(("ternary_expression", "conditional_expression")):
        if node.kind == "conditional_expression":
            children = [children[1], children[0], *children[2:]]
        at = next((at for at, child in enumerate(children[:3]) if at and child.kind in BLOCKS), 1)
        yield children[:at], children[at]
        is_negated = any({"!=", "!==", "not in", "!", "not"}.intersection(n.signs) for n in children[at - 1].below(20))
        if is_negated and (other := children[at + 1] if children[at + 1 :] else node.sibling(1)):
            yield children[:at], other
    elif node.kind in _ARMS:
        heads = [child for child in children[:-1] if child.kind in ("switch_label", "case_pattern", "if_clause")]
        body = children[-2] if children[-1].kind == "break_statement" and len(children) > 2 else children[-1]
        yield heads or children[:1], body
    if node.kind in FUNCTIONS and children and (tail := _statements(children[-1])[-1:]) and _compares(tail[0]):
        yield tail, None


def _compares(node: Node) -> bool:
    if node.kind not in (*CALLS, "boolean_operator", "comparison_operator", "binary_expression", "macro_invocation"):
        return False
    asks = {"equals", "includes", "contains", "has", "Contains", "matches"}
    return any({"==", "===", "in", "!=", "!=="}.intersection(n.signs) or n.word in asks for n in node.below(60))


def _keys(parts: list[Node]) -> tuple[str, ...]:
    """Bounds and field names are left out, but for two bounds that leave room for one number."""
    keys, bounds = [], []
    for node in parts:
        if node.value is None or node.parent is None:
            continue
        if _ORDERINGS.intersection(node.parent.signs) and node.parent.kind != "token_tree":
            bounds += [float(node.value)] if is_number(node.value) else []
        elif not (node.parent.kind in SUBSCRIPTS and node.place) and not _names_a_field(node):
            keys.append(node.value)
    if len(bounds) == 2 and abs(bounds[0] - bounds[1]) in (0, 2):
        keys.append(str(sum(bounds) / 2).removesuffix(".0"))
    return tuple(dict.fromkeys(keys))


def _names_a_field(node: Node) -> bool:
    other = node.sibling(-1)
    asks = node.parent is not None and callee_of(node.parent) in ("get", "hasattr", "getattr", "hasOwnProperty")
    return asks or (other is not None and "typeof" in other.signs)


def _pairs(node: Node) -> Iterator[tuple[Node, Node, Node, Node]]:
    """Each entry's place, key, answer and table."""
    children, parent = node.children, node.parent
    if parent is None or len(children) < 2:
        return
    callee = callee_of(node)
    if node.kind in PAIRS:
        yield node, children[0], children[-1], parent
    elif callee == "of" and "Map" in "".join(parent.children[0].words()):
        yield from ((node, key, answer, node) for key, answer in zip(children[::2], children[1::2], strict=False))
    elif callee in _STORES and len(children) == 2:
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
