"""The assertions of one function, each with what stands between it and a failed test."""

import re
from collections import Counter
from collections.abc import Callable

from attrs import evolve

from fsm.syntax.assertions import Assertion, Reach, is_fake
from fsm.syntax.expectations import (
    Expectation,
    Relation,
    call_expectations,
    condition_expectations,
    constant,
    is_failure,
)
from fsm.syntax.nodes import (
    CHAINS,
    FUNCTIONS,
    STRINGS,
    Link,
    Node,
    binding,
    dotted,
    links,
    name_of,
    quote,
    words,
)

LOOPS = words("for_statement for_in_statement enhanced_for_statement for_expression while_statement while_expression")
BRANCHES = words("if_statement if_expression elif_clause ternary_expression")
_EXITS = words("return_statement return_expression continue_statement continue_expression break_statement")
_THROWS = words("raise_statement throw_statement")
_CASES = words("case_clause switch_case expression_case match_arm switch_block_statement_group switch_rule")
_HANDLERS = words("except_clause catch_clause")
_BLOCKS = words("block statement_block statement_list expression_statement")
_CATCHES_ALL = words("AssertionError AssertionFailedError Throwable Error BaseException")
_LATER = words("then catch finally setTimeout setImmediate nextTick queueMicrotask spawn Thread")
_SWALLOWS = words("catch_unwind suppress allSettled")
_EMPTY = re.compile(
    r"(\[ \]|range \(\) 0|0 \.\. 0|.*\[ (0 )?: 0 \]|.* (take|slice 0|slice \(\) 0|take \(\)) 0|.*\{ \}|)"
)
_PART = re.compile(r".*(\[ \d* ?: \S* ?\]|\[ \d* ?\.\. \S* ?\]|\b(take|skip|slice|filter|limit) \(\)).*")
_HELPER = re.compile(r"_?(check|verify|expect|ensure|must|should|compare)([A-Z_!].*)?")
_COUNTING = re.compile(r"for[^{:\n]*?(?:range\((?:\d+, )?|\.\.=?|; \w+ <=? )(\d+)\b")
_VIEWS = words("len str list sorted set tuple round repr int float dict String string")
EXIT_CALLS = words("os.Exit runtime.Goexit process.exit sys.exit os._exit System.exit std.process.exit")


def iterable_of(loop: Node) -> Node | None:
    clause = next((part for part in loop.parts if part.kind == "range_clause"), loop)
    return clause.field("right") or clause.field("value")


def _statements(block: Node) -> list[Node]:
    return [item for part in block.parts for item in _statements(part)] if block.kind in _BLOCKS else [block]


def _fails(statement: Node) -> bool:
    if statement.kind in _EXITS and statement.parts:
        statement = statement.parts[0]
    return statement.kind in _THROWS or (statement.kind in CHAINS and is_failure(links(statement)))


def _is_dropped(call: Node) -> bool:
    """Nothing awaits, returns or keeps the result."""
    return call.parent is not None and call.parent.kind == "expression_statement"


class _Reader:
    def __init__(self, function: Node, language: str, asserts: Callable[[str], bool]) -> None:
        self.language, self.asserts, self.function = language, asserts, function
        self.found: list[Assertion] = []
        self.bound: dict[str, Node] = {}
        self.shared: set[str] = set()  # variables whose value cannot be told from their last assignment
        self.scope = function
        self.mentions: Counter[str] | None = None
        self.waits = bool(re.search(r"\b(done|cb|plan|assertions|join|Wait|WaitGroup)\b|<-", function.text))

    def add(self, expectations: list[Expectation], reach: Reach) -> None:
        for expectation in expectations:
            operands = tuple(operand.tokens() for operand in expectation.operands)
            values = tuple(map(self.value_of, expectation.operands))
            if reach.condition and len(operands) == 2 and expectation.relation is Relation.EXACT:
                asked = reach.condition.tokens(40)
                if any(asked == (*operands[0], sign, *operands[1]) for sign in ("==", "===")):
                    expectation = expectation._replace(relation=Relation.NOTHING)
            self.found.append(Assertion(expectation, reach, operands, values, tuple(map(self.origin, values))))

    def origin(self, value: Node) -> tuple[Link, ...]:
        """`len(result.items)` comes from whatever gave `result`."""
        chain = links(value)
        for _ in range(4):
            first = chain[0]
            if first.name in _VIEWS and first.arguments:
                chain = links(first.arguments[0])
            elif first.arguments is None and first.node.kind.startswith(("subscript", "index_")):
                chain = [*links(first.node.parts[0]), *chain[1:]] if first.node.parts else chain
            elif first.arguments is not None and (made := self.bound.get(first.name)) and is_fake(links(made)):
                chain = [*links(made), *chain]
            elif first.arguments is None and (given := self.value_of(first.node)).kind in CHAINS:
                chain = [*links(given), first, *chain[1:]] if given is not first.node else chain
        return tuple(chain)

    def value_of(self, node: Node) -> Node:
        node = node.bare()
        is_known = node.kind in ("identifier", "selector_expression") and node.text not in self.shared
        return self.bound.get(node.text, node) if is_known else node

    def visit(self, node: Node, reach: Reach) -> Reach:
        """Gathers the assertions in a node, and tells how what follows it is reached."""
        kind = node.kind
        if kind in STRINGS or not node.children:
            return reach
        if kind in CHAINS:
            return self.chain(node, reach)
        if kind in BRANCHES:
            return self.branch(node, reach)
        if kind in FUNCTIONS:
            self.nested(node, reach)
        elif kind in LOOPS:
            self.loop(node, reach)
        elif kind in ("try_statement", "try_with_resources_statement"):
            self.attempt(node, reach)
        elif kind == "assert_statement":
            self.add(condition_expectations(node, node.parts[0]), reach)
        elif kind in _THROWS and "Assertion" in node.text:
            self.add([Expectation(node, Relation.FAILS)], reach)
        elif kind in _CASES:
            self.each(node.parts, reach.under(node))
        else:
            return self.plain(node, reach)
        return reach

    def each(self, nodes: list[Node], reach: Reach) -> Reach:
        cfg = None
        for node in nodes:
            after = self.visit(node, reach.under(cfg) if cfg else reach)
            reach = reach if cfg else after
            cfg = node if node.kind == "attribute_item" and node.text.startswith("#[cfg") else None
        return reach

    def plain(self, node: Node, reach: Reach) -> Reach:
        kind, parts = node.kind, node.parts
        if kind == "with_statement" and (body := node.field("body")):
            count = len(self.found)
            self.visit(parts[0], reach)
            if body.parts and body.parts[0].kind in _THROWS and len(parts[0].parts) == 1:  # it raises by itself
                self.found[count:] = [
                    evolve(
                        item, expectation=Expectation(item.expectation.node, Relation.NOTHING), values=(), operands=()
                    )
                    for item in self.found[count:]
                ]
            swallows = re.search(r"suppress\(|[rR]aises\((Assertion\w+|(Base)?Exception)\b", parts[0].text)
            return self.visit(body, reach._replace(caught=reach.caught or bool(swallows)))._replace(caught=reach.caught)
        if kind == "binary_expression" and (operator := node.field_text("operator")) in ("&&", "||"):
            holds = constant(parts[0])
            self.visit(parts[0], reach)
            self.visit(parts[-1], reach.under(parts[0], holds if holds is None else holds == (operator == "&&")))
            return reach
        if kind == "let_declaration" and node.field_text("pattern") == "_":
            if re.match(r"async\b|(\w+::)*spawn\(", node.field_text("value")):
                self.each(parts, reach._replace(caught=True))
                return reach
        elif kind == "go_statement" and not self.waits:
            self.each(parts, reach._replace(dead="nothing waits for its goroutine"))
            return reach
        count = len(self.found)
        after = self.each(parts, reach)
        if kind == "defer_statement" and "recover()" in node.text and count == len(self.found):
            return reach._replace(caught=True)
        if kind in _EXITS:
            return reach._replace(dead=f"it follows {quote(node.text)}")
        self.note_assignment(node, reach)
        return after

    def note_assignment(self, node: Node, reach: Reach) -> None:
        if bound := binding(node):
            for target in bound[0]:
                is_update = "+=" in [child.kind for child in node.children]
                if target.text in self.bound and (self.scope is not self.function or reach.conditions or is_update):
                    self.shared.add(target.text)
                self.bound[target.text] = self.value_of(bound[1])
        elif re.match("augmented|compound_ass|update|inc_|dec_|unary|reference|nonlocal|global", node.kind):
            self.shared.update(part.text for part in node.parts if part.kind == "identifier")

    def branch(self, node: Node, reach: Reach) -> Reach:
        condition, body = node.field("condition"), node.field("consequence")
        if not (condition and body):
            return self.each(node.parts, reach)
        if start := node.field("initializer"):
            self.visit(start, reach)
        others = node.parts[node.parts.index(body) + 1 :]
        if any(map(_fails, _statements(body))):
            self.add(condition_expectations(node, condition, negated=True), reach)
            return self.each(others, reach)
        if self.language == "go" and re.fullmatch(r"\{\s*t\.Logf?\(.*\)\s*\}", body.text):
            expectations = condition_expectations(node, condition, negated=True)
            self.add([expectation._replace(relation=Relation.NOTHING) for expectation in expectations], reach)
        count, holds = len(self.found), constant(condition)
        self.visit(condition, reach)
        inside = reach.under(condition, holds)
        leaves = self.visit(body, inside) != inside
        is_checked = len(self.found) > count
        for other in others:
            self.visit(other, reach.under(condition, None if holds is None else not holds))
        if leaves and holds:
            return reach._replace(dead=f"it follows {quote(node.text)}")
        return reach.under(node) if leaves and holds is None and not is_checked else reach

    def over(self, items: Node, reach: Reach) -> Reach:
        is_unfilled = items.kind != "identifier" or self.mentions_of(items.text) < 3
        if _EMPTY.fullmatch(" ".join(self.value_of(items).tokens(60))) and is_unfilled:
            return reach.under(items, False)
        value = self.value_of(items)
        is_filtered = any(part.kind == "if_clause" for part in value.parts)
        is_part = is_filtered or any(_PART.fullmatch(" ".join(node.tokens()[-30:])) for node in {items, value})
        return reach.under(items)._replace(sifted=True) if is_part else reach

    def loop(self, node: Node, reach: Reach) -> None:
        if (items := iterable_of(node)) is not None:
            reach = self.over(items, reach)
        elif (condition := node.field("condition")) and constant(condition) is False:
            reach = reach.under(condition, False)
        if counting := _COUNTING.match(node.text[:200]):
            reach = reach._replace(rounds=int(counting[1])) if int(counting[1]) else reach.under(node, False)
        body = node.field("body")
        if items and body and (leaving := [item for item in _statements(body) if item.kind.startswith("break_")]):
            reach = reach.under(leaving[0])
        self.each(node.parts, reach)

    def attempt(self, node: Node, reach: Reach) -> None:
        handlers, body = [part for part in node.parts if part.kind in _HANDLERS], node.field("body")
        must_throw = body is not None and any(map(_fails, _statements(body)))
        swallows = False
        for handler in handlers:
            count = len(self.found)
            self.each(handler.parts, reach if must_throw else reach.under(handler))
            types = {token for part in handler.parts[:-1] for token in part.tokens()}
            is_broad = bool(types & _CATCHES_ALL) or (self.language != "java" and (not types or "Exception" in types))
            is_silent = count == len(self.found) and not re.search(r"\b(raise|throw|done|reject)\b", handler.text)
            swallows |= is_silent and (is_broad or not must_throw)
            if must_throw and self.language in ("java", "python") and handler.parts[:-1]:
                caught = handler.parts[0]
                caught = next((part for part in caught.parts if part.kind == "catch_type"), caught)
                self.add([Expectation(caught, Relation.RAISES, "catch", (caught,))], reach)
        for part in node.parts:
            if part.kind not in _HANDLERS:
                self.visit(part, reach._replace(caught=True) if swallows and part is body else reach)

    def mentions_of(self, name: str) -> int:
        if self.mentions is None:
            self.mentions = Counter(re.findall(r"[\w$]+", self.function.text))
        return self.mentions[name]

    def is_idle(self, name: str) -> bool:
        """Nothing is done with this function, but perhaps to see that it is there."""
        looks = re.findall(
            rf"(?:NotNull\(|NotNone\(|callable\(|typeof |_ = &?){re.escape(name)}\b(?![(.])", self.function.text
        )
        return self.mentions_of(name) == 1 + len(looks)

    def nested(self, node: Node, reach: Reach) -> None:
        holder = node.parent.kind if node.parent else ""
        is_passed = holder in ("decorated_definition", "arguments", "assignment_expression", "class_body", "object")
        is_method = any(outer.kind in ("class_definition", "impl_item") for outer in list(node.ancestors())[:2])
        name = "" if is_passed or is_method else name_of(node)
        is_returned = node.parent is self.function and self.language != "rust"
        if holder == "expression_statement" or is_returned or (name and self.is_idle(name)):
            reach = reach._replace(dead="it stands in a function that is never called")
        outer, self.scope = self.scope, node
        self.each(node.parts, reach)
        self.scope = outer

    def chain(self, node: Node, reach: Reach) -> Reach:
        chain = links(node)
        names = {link.name for link in chain}
        expectations = call_expectations(node, chain, self.language) or self.delegated(node, chain)
        if names & {"rejects", "resolves", "throwsAsync", "eventually"} and _is_dropped(node):
            expectations = [expectation._replace(relation=Relation.NOTHING) for expectation in expectations]
        self.add(expectations, reach)
        if not chain[0].name and chain[0].arguments is None and chain[0].node is not node:
            self.visit(chain[0].node, reach)
        last = chain[-1]
        inside = self.over(chain[-2].node, reach) if last.name in ("forEach", "for_each") and chain[1:] else reach
        is_async = "forEach" in names and any(item.text.startswith("async") for item in last.arguments or [])
        if (names & _LATER or is_async) and _is_dropped(node) and not self.waits:
            inside = inside._replace(dead="nothing waits for its callback")
        is_silenced = last.name == "catch" and not re.search(
            r"\b(throw|done|fail|expect|assert|reject)", "".join(item.text for item in last.arguments or [])
        )
        if (
            is_silenced
            or names & _SWALLOWS
            or any(expectation.relation is Relation.RAISES for expectation in expectations)
        ):
            inside = inside._replace(caught=True)
        if is_silenced and expectations:
            self.found[-len(expectations) :] = [evolve(item, reach=inside) for item in self.found[-len(expectations) :]]
        for argument in (argument for link in chain for argument in link.arguments or []):
            if not expectations or argument.kind in FUNCTIONS:
                self.visit(argument, inside)
        return reach._replace(dead=f"it follows {quote(node.text)}") if dotted(node) in EXIT_CALLS else reach

    def delegated(self, node: Node, chain: list[Link]) -> list[Expectation]:
        name, arguments = chain[-1].name, chain[-1].arguments
        if arguments is None or (self.language == "rust" and name == "expect"):
            return []
        is_own = len(chain) == 1 or (len(chain) == 2 and chain[0].name in ("self", "this", "s", "suite"))
        takes_t = _is_dropped(node) and self.language != "python" and any(item.text == "t" for item in arguments[:1])
        if takes_t or (is_own and (self.asserts(name) or (_is_dropped(node) and _HELPER.fullmatch(name)))):
            return [Expectation(node, Relation.DELEGATED, name, tuple(arguments))]
        return []


def assertions_in(function: Node, language: str, asserts: Callable[[str], bool]) -> tuple[Assertion, ...]:
    """`asserts` tells whether a helper of that name does."""
    reader = _Reader(function, language, asserts)
    if body := function.field("body"):
        reader.visit(body, Reach())
    return tuple(reader.found)
