"""Where the values that a test asserts come from: the code under test, a copy of it, or neither."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache

from fsm.syntax.assertions import Assertion
from fsm.syntax.definitions import Definition
from fsm.syntax.expectations import Relation, is_failure
from fsm.syntax.flow import LOOPS, iterable_of
from fsm.syntax.new_functions import Function, words_in
from fsm.syntax.nodes import CALLS, Node, binding, links, words

_OPERATORS = words("+ - * / // % ** << >> ^ += -= *= /= %=")
_VIEW = re.compile(
    r"(?i:sorted|set|list|tuple|dict|str|repr|string|stringify|dumps|of|from\w*|to\w+|as\w+|get|join)|.*!|Some|Ok"
)
_BLANK = words('0 1 0.0 " [ ] { } & None null nil undefined () vec ! Vec new string int')
_STATUS = re.compile(r"(?i)\w*err(or)?\d?|ok|_")
_REPORTS = re.compile(r"(?i)(e?print\w*|logf?|dbg)!?")
_STEPS = 4  # of assignments and helpers that a value is followed through
_MOST_TOKENS = 400
_MOST_COMPARED = 30


@lru_cache(maxsize=256)
def _steps(node: Node) -> set[str]:
    """What a computation is made of, whatever its variables are called."""
    found = set()
    for part in node.walk():
        if part.kind in CALLS:
            found.add(links(part)[-1].name)
        elif part.kind in _OPERATORS and part.parent and len(part.parent.children) > 2:
            found.add(part.kind)
    return found - {"", "unwrap", "to_string", "String", "new", "vec!", "of", "asList", "Some", "Ok"}


def _follows(steps: set[str], function: Function) -> bool:
    shared = steps & _steps(function.node)
    return len(shared) > 1 and len(shared) * 3 >= len(steps) * 2


def _changes_nothing(call: Node) -> bool:
    """It reports, or only holds a subtest."""
    chain = links(call)
    return is_failure(chain) or bool(_REPORTS.fullmatch(chain[-1].name)) or call.text.startswith("t.Run(")


class Trace:
    def __init__(self, test: Definition, helpers: Mapping[str, Definition]) -> None:
        self.test, self.helpers = test, helpers

    @cached_property
    def _own(self) -> set[str]:
        return {token for node in (self.test.function or self.test.node, *self.test.marks) for token in node.tokens()}

    @cached_property
    def mentioned(self) -> set[str]:
        """The names in the test and in the helpers that it uses."""
        found = self._own - {self.test.title} if self.test.function and self.test.function.field("name") else self._own
        found = found | {word for token in found if "{" in token for word in words_in(token)}  # interpolated
        seen: set[str] = set()
        for _ in range(_STEPS):
            for name in (found & self.helpers.keys()) - seen:
                seen.add(name)
                found |= words_in(self.helpers[name].node.text)
        return found

    @cached_property
    def _given(self) -> dict[str, set[str]]:
        """For each variable, the names that went into it: by assignment, by a loop, or in a call that may change it."""
        given: dict[str, set[str]] = defaultdict(set)
        assertions = {item.expectation.node for item in self.test.assertions}
        for node in self.test.node.walk():
            if bound := binding(node):
                targets, value = [token for target in bound[0] for token in target.tokens(20)], bound[1]
                # A call that hands back no more than a status is made for its effect.
                if len(links(value)) > 1 and all(_STATUS.fullmatch(target.text) for target in bound[0]):
                    targets += value.tokens(40)
            elif node.kind in LOOPS and (items := iterable_of(node)):
                targets, value = [token for part in node.parts[:-1] for token in part.tokens(20)], items
            elif node.kind in ("expression_statement", "with_item") and node.parts and node.parts[0] not in assertions:
                if node.kind == "expression_statement" and (
                    node.parts[0].bare().kind not in CALLS or _changes_nothing(node.parts[0])
                ):
                    continue
                targets, value = list(node.tokens(40)), node
            else:
                continue
            names = set(value.tokens(_MOST_TOKENS))
            for target in filter(str.isidentifier, targets):
                given[target] |= names
        return given

    def sources(self, tokens: Iterable[str]) -> set[str]:
        found = set(tokens)
        fresh = set(found)
        for _ in range(_STEPS):
            behind = {name for token in fresh for name in self._given.get(token, ())}
            behind |= {word for name in fresh & self.helpers.keys() for word in words_in(self.helpers[name].node.text)}
            fresh = behind - found
            found |= fresh
        return found

    def looking_at(self, name: str) -> list[Assertion]:
        """The assertions that what this function does may decide."""
        return [
            item
            for item in self.test.assertions
            if item.expectation.relation in (Relation.RAISES, Relation.FAILS)
            or (item.expectation.relation is Relation.DELEGATED and item.expectation.matcher not in self.helpers)
            or name in self.sources((*item.tokens, item.expectation.matcher))
        ]

    @cached_property
    def _bindings(self) -> list[tuple[list[Node], Node]]:
        return [bound for node in self.test.node.walk() if (bound := binding(node))]

    @cached_property
    def _values(self) -> dict[str, list[Node]]:
        """What each variable is given, by assignment or by a loop."""
        values: dict[str, list[Node]] = defaultdict(list)
        for targets, value in self._bindings:
            for target in targets:
                values[target.text].append(value)
        for node in self.test.node.walk():
            if node.kind in LOOPS and (items := iterable_of(node)):
                for name in {token for part in node.parts[:-1] for token in part.tokens(20, without=(items,))}:
                    values[name].append(items)
        return {name: given for name, given in values.items() if name.isidentifier()}

    def _calls_behind(self, operand: Node) -> set[str]:
        found, fresh = {operand}, {operand}
        for _ in range(_STEPS):
            names = {token for node in fresh for token in node.tokens(_MOST_TOKENS)}
            fresh = {value for name in names for value in self._values.get(name, ())} - found
            found |= fresh
        return set().union(*map(self._computation, found))

    def is_beside_the_result(self, assertion: Assertion, name: str) -> bool:
        """Both its sides come from this function, or it looks at the error that comes with the result."""
        operands = assertion.expectation.operands[:2]
        if assertion.expectation.relation not in (Relation.EXACT, Relation.NEAR) or len(operands) < 2:
            return False
        statuses = {
            targets[-1].text
            for targets, value in self._bindings
            if targets[1:] and _STATUS.fullmatch(targets[-1].text) and links(value)[-1].name == name
        }
        is_status = any(statuses.intersection(tokens) for tokens in assertion.operands[:2])
        return is_status or all(name in self._calls_behind(operand) for operand in operands)

    def _spelled_out(self, tokens: Sequence[str]) -> list[str]:
        """With each variable that is assigned once replaced by its value."""
        once = {
            targets[0].text: value
            for targets, value in self._bindings
            if targets and len(self._values.get(targets[0].text, ())) == 1
        }
        found = list(tokens)
        for _ in range(_STEPS):
            parts = (once[token].tokens(_MOST_TOKENS) if token in once else (token,) for token in found[:_MOST_TOKENS])
            found = [token for part in parts for token in part]
        return found

    @cached_property
    def _has_effects(self) -> bool:
        """Something may change between two readings of the same expression."""
        assertions = {item.expectation.node for item in self.test.assertions}
        statements = (
            node.parts[0] for node in self.test.node.walk() if node.kind == "expression_statement" and node.parts
        )
        return any(len(targets) == 1 and not targets[0].text.isidentifier() for targets, _ in self._bindings) or any(
            node.bare().kind in CALLS and node not in assertions and not _changes_nothing(node) for node in statements
        )

    def gives_only_blanks(self, name: str) -> bool:
        """It calls this function with nothing but zero, one or what is empty."""
        calls = [links(node)[-1] for node in self.test.node.walk() if node.kind in CALLS]
        given = [call.arguments for call in calls if call.name == name]
        return bool(given) and all(
            items and all(_BLANK.issuperset(item.tokens(9)) for item in items) for items in given
        )

    def _computation(self, value: Node) -> set[str]:
        steps = _steps(value)
        own = [self.helpers[name].node for name in steps & self.helpers.keys()]
        return (steps - self.helpers.keys()).union(*map(_steps, own))

    def echo(self, assertion: Assertion, subjects: Sequence[Function]) -> str:
        """Why the expected side is no witness of its own, to follow the assertion; empty if it is one."""
        if assertion.expectation.relation not in (Relation.EXACT, Relation.NEAR) or len(assertion.values) < 2:
            return ""
        first, second = (links(value)[-1] for value in assertion.values[:2])
        if first.arguments and second.arguments and first.name == second.name and not _VIEW.fullmatch(first.name):
            return f"compares `{first.name}` with itself" if first.name not in self.helpers else ""
        one, other = map(self._spelled_out, assertion.operands[:2])
        if one == other and "()" in one and len(one) < _MOST_TOKENS and not self._has_effects:
            return "builds both sides in the same way"
        left, right = map(self._computation, assertion.values[:2])
        for subject in subjects:
            if subject.name in left and subject.name in right:
                return f"compares `{subject.name}` with itself"
            if subject.name in left | right and _follows(right if subject.name in left else left, subject):
                return f"works out the expected value in the way that `{subject.name}` does"
        return ""

    def copy_asked(self, changed: Sequence[Function], product_names: set[str]) -> str:
        """A helper that does the work of a changed function, and is asserted in its place."""
        asked = {chain[0].name for item in self.test.assertions for chain in item.subjects} & self.helpers.keys()
        for name in sorted(asked):
            helper = self.helpers[name]
            if helper.assertions or not product_names.isdisjoint(set(helper.node.tokens()) - {name}):
                continue
            for function in changed[:_MOST_COMPARED]:
                is_namesake = len(function.name) > 3 and _letters(function.name) in _letters(name)
                is_alike = is_namesake or _follows(_steps(helper.node), function)
                if is_alike and function.name not in self.mentioned:
                    return name
        return ""


def _letters(name: str) -> str:
    return name.replace("_", "").lower()
