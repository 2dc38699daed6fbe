"""The places where new product code picks a fixed answer, with the values that lead there."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from fsm.syntax.literal_forms import (
    ARMS,
    FAILS,
    IFS,
    RETURNS,
    answer_of,
    bound_name,
    branches_of,
    computes,
    entries_of,
    identity_of,
    keys_among,
    parameters_of,
    pinned_by,
    statements_of,
)
from fsm.syntax.literals import (
    BINDINGS,
    BLOCKS,
    CALLS,
    FUNCTIONS,
    SEQUENCES,
    SUBSCRIPTS,
    Node,
    Tree,
    callee_of,
    name_of,
    rarity,
)

_TAKES = {"next", "iter", "pop", "popleft", "shift", "poll", "remove", "cycle", "iterator", "get", "pop_front"}
_BUILDS = {
    *("of", "asList", "from", "to_string", "into", "to_owned", "to_vec", "new", "valueOf", "vec", "resolve", "list"),
    *("dict", "set", "tuple", "float", "int", "str", "date", "datetime", "timedelta", "singletonList"),
}
_LISTS = {"of", "asList"}
_PRINTS = re.compile(r"(?i)f?print|write|log$|echo|send|append|push|add$")
_UPDATES = re.compile(r"augmented_assignment|compound_assignment|update_expression|(?:inc|dec)_statement")
_COUNTS = {"+=", "++", "fetch_add", "incrementAndGet", "getAndIncrement", "AddInt32", "AddInt64"}


class Case(NamedTuple):
    form: Literal["branch", "entry", "constant", "sequence"]
    node: Node
    keys: tuple[str, ...]  # the values that lead here
    answers: tuple[str, ...]  # the values that it gives
    is_fixed: bool  # the answer is not computed from the input
    is_new: bool
    group: Node  # the table, or the function whose branches make one
    counts_calls: bool = False
    pinned: tuple[str, ...] = ()  # numbers that must all be met at once
    is_reworded: bool = False  # a branch's body, or an entry's key, was there before


class Product:
    """The changed product files. Code that stood anywhere in the old ones is not new."""

    def __init__(self, old: Iterable[Tree], new: Sequence[Tree]) -> None:
        self._trees = new
        self._old_shapes: set[int] = set()
        self._computed: set[tuple[str, str, str]] = set()  # old functions that did more than give a value
        self._bound: dict[tuple[Node | None, str], list[Node]] = {}
        self._variables: dict[Node | None, set[str]] = {}
        self._uses: dict[str, list[Node]] = {}
        self._counters: set[str] = set()
        self._names: dict[Node, frozenset[str]] = {}
        for tree in old:
            self._old_shapes.update(node.shape for node in tree.nodes)
            functions = (node for node in tree.nodes if node.kind in FUNCTIONS)
            self._computed.update(identity_of(node) for node in functions if computes(node))
        for node in (node for tree in new for node in tree.nodes):
            self._note(node)

    def is_new(self, node: Node) -> bool:
        return node.shape not in self._old_shapes

    def _note(self, node: Node) -> None:
        if node.word:
            self._uses.setdefault(node.word, []).append(node)
        if node in node.tree.folded:
            for word in set(re.findall(r"\w+", node.tree.folded[node])):
                self._uses.setdefault(word, []).append(node)
        elif node.kind in FUNCTIONS and node.children:
            self._variables.setdefault(node, set()).update(parameters_of(node))
            if self.is_new(node) and node.size < 120 and identity_of(node) not in self._computed:
                self._bound.setdefault((None, name_of(node)), []).append(node.children[-1])
        elif node.kind in BINDINGS and len(node.children) > 1 and node.children[-1].kind not in FUNCTIONS:
            name = bound_name(node)
            self._bound.setdefault((node.function, name), []).append(node.children[-1])
            self._variables.setdefault(node.function, set()).update(node.children[0].words())
        elif node.kind.startswith(("for_", "enhanced_for", "range_clause")) and node.children:
            heads = node.children[: 2 if node.kind == "enhanced_for_statement" else 1]
            self._variables.setdefault(node.function, set()).update(*(head.words() for head in heads))
        if node.children and node.function and _UPDATES.search(node.kind):  # so it is no constant
            self._bound.setdefault((node.function, node.children[0].last_word), []).append(node)
        if node.children and (_COUNTS.intersection(node.signs) or node.children[-1].word in _COUNTS):
            self._counters.update(node.children[0].words() - self._variables.get(node.function, set()) - {"self"})

    def names_for(self, node: Node) -> frozenset[str]:
        """The functions through which a test may reach this code: its own, and those that use it or its table."""
        owner = next((f for f in (node, *node.functions_around()) if f.kind in FUNCTIONS and name_of(f)), None)
        holder = owner or next((above for above in node.above() if above.kind in BINDINGS), node)
        if holder not in self._names:
            names = {name_of(holder) if owner else bound_name(holder) if holder.children else ""} - {""}
            for _ in range(2):
                uses = [use for name in sorted(names)[:20] for use in self._uses.get(name, [])[:20]]
                users = {f for use in uses for f in (use, *use.functions_around()) if f.kind in FUNCTIONS}
                names |= set(map(name_of, users)) - {""}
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
        variables = {"self", "this"}.union(*(self._variables.get(f, ()) for f in answer.functions_around()))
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
            for conditions, body in branches_of(node):
                yield from self._branch(node, conditions, body)
            if node.kind in FUNCTIONS and self.is_new(node):
                yield from self._constant(node)
            yield from self._entries(node)
            if (node.kind in SEQUENCES or callee_of(node) in _LISTS) and self.is_new(node):
                yield from self._sequence(node)

    def _branch(self, node: Node, conditions: list[Node], body: Node | None) -> Iterator[Case]:
        outer = [above for above in node.above(6) if above.function is node.function and above.kind in IFS | ARMS]
        for above in outer:
            inside = (heads for heads, part in branches_of(above) if part and part.index <= node.index <= part.end)
            conditions = conditions + next(inside, [])
        parts = self._expanded(conditions)
        keys, answer = keys_among(parts), answer_of(body) if body else None
        if not (keys or (answer and answer.values())):
            return
        is_fixed = answer is None or (answer.kind not in IFS and self._is_fixed(answer))
        given = self._expanded([answer]) if answer and is_fixed else []
        fails = any(part.kind.startswith(("raise", "throw")) or FAILS.fullmatch(part.word) for part in given)
        if fails and all(rarity(key) < 2 for key in keys) and any({"!=", "!==", "not in"} & {*p.signs} for p in parts):
            return  # it turns away all but the known options
        answers = () if fails else tuple(part.value for part in given if part.value is not None)
        if answer and _is_effect(answer):
            is_fixed, answers = False, ()
        is_new = any(map(self.is_new, conditions)) or bool(answer and is_fixed and self.is_new(answer))
        counts = any(part.word in self._counters for part in parts)
        group = node.function or node
        is_reworded = bool(body and not self.is_new(body) and body.values())
        yield Case("branch", node, keys, answers, is_fixed, is_new, group, counts, pinned_by(conditions), is_reworded)

    def _constant(self, function: Node) -> Iterator[Case]:
        body, parameters = function.children[-1], parameters_of(function) - {"self", "cls"}
        statements = statements_of(body)
        answer = next((s for s in statements if any(n.kind in RETURNS for n in s.below())), None)
        if answer is None and statements and (function.tree.language == "rust" or body.kind not in BLOCKS):
            answer = statements[-1]
        if answer is None or answer.size > 200 or any(n.kind in IFS | ARMS | FUNCTIONS for n in answer.below()):
            return
        if any(s.words() & parameters and s.size > 6 for s in statements[: statements.index(answer)]):
            return
        given = self._expanded([answer])
        values = tuple(node.value for node in given if node.value is not None)
        is_truth = answer.size < 4 and answer.last_word.lower() in ("true", "false")
        did_compute = identity_of(function) in self._computed
        calls = [name for name in map(callee_of, given) if name[:1].islower() and name not in _BUILDS]
        is_telling = any(
            rarity(value) and (parameters or not value.replace("-", "_").isidentifier()) for value in values
        )
        is_suspect = (did_compute and (values or is_truth)) or (is_telling and (parameters or answer.values()))
        if is_suspect and self._is_fixed(answer) and not calls:
            yield Case("constant", function, (), values, True, True, function)

    def _entries(self, node: Node) -> Iterator[Case]:
        for place, key, answer, group in entries_of(node):
            keys = keys_among(self._expanded([key])) if key.value is None else (key.value,)
            if key.kind == "property_identifier" and self._is_looked_up(group):
                keys = (key.word,)
            if keys and key.size < 60 and answer.kind not in FUNCTIONS and self._is_fixed(answer):
                answers = tuple(part.value for part in self._expanded([answer]) if part.value is not None)
                is_new = self.is_new(place) and (place is not group or self.is_new(key) or self.is_new(answer))
                yield Case("entry", place, keys, answers, True, is_new, group, is_reworded=not self.is_new(key))

    def _is_looked_up(self, table: Node) -> bool:
        """It is indexed by something computed, or its items are taken one by one."""
        holder = next((above for above in table.above(5) if above.kind in BINDINGS), None)
        for use in [table, *(self._uses.get(bound_name(holder), [])[:20] if holder else [])]:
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


def _is_effect(answer: Node) -> bool:
    """A call that is made for its effect, unless that is to print."""
    is_value = answer.parent is not None and answer.parent.kind == "switch_rule"
    is_call = answer.kind == "expression_statement" and any(child.kind in CALLS for child in answer.children)
    return is_call and not is_value and not any(map(_PRINTS.match, answer.words()))
