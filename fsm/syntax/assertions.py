"""One assertion of a test: what it expects, of which values, and whether it can fail."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from attrs import frozen

from fsm.syntax.expectations import Expectation, Relation
from fsm.syntax.nodes import (
    CALLS,
    SCALARS,
    Link,
    Node,
    quote,
    words,
)

_AT_LEAST = {False: (">=", "greaterthanorequal", "greaterequal", "greaterorequal", "atleast"), True: ("<",)}
_FAKE = re.compile(r"(Magic|Async)?Mock|fn|stub|mock|create_autospec|SimpleNamespace")
_SIZES = words("len length size")
_EXPECTED = words("expected want")
_OPAQUE = words("this self super")


def is_fake(chain: Sequence[Link]) -> bool:
    return any(link.arguments is not None and _FAKE.fullmatch(link.name) for link in chain)


class Reach(NamedTuple):
    conditions: int = 0
    condition: Node | None = None  # the last of them
    dead: str = ""  # why it cannot run at all
    caught: bool = False
    sifted: bool = False  # the loop around it runs over a selection, which may be empty
    rounds: float = 0  # of the counting loop around it

    def under(self, condition: Node, holds: bool | None = None) -> "Reach":
        if holds is None:
            return self._replace(conditions=self.conditions + 1, condition=condition)
        return self if holds else self._replace(dead=f"it stands under {quote(condition.text)}")


@frozen(eq=False)
class Assertion:
    expectation: Expectation
    reach: Reach
    operands: tuple[tuple[str, ...], ...]  # as tokens
    values: tuple[Node, ...]  # the operands, with a local variable replaced by what it was given
    subjects: tuple[tuple[Link, ...], ...]  # the chains of calls whose results it looks at

    @property
    def line(self) -> int:
        return self.expectation.node.line

    @property
    def text(self) -> str:
        node = self.expectation.node
        body = node.field_text("consequence")
        return node.text.partition(body)[0].strip() if body else node.text

    @property
    def key(self) -> tuple[object, ...]:
        """The same for two assertions that differ only in layout, message or library."""
        expectation = self.expectation
        is_plain = expectation.relation is Relation.EXACT and len(self.operands) == 2
        return (
            expectation.relation,
            expectation.negated,
            "" if is_plain else expectation.matcher,
            *sorted(self.operands),
        )

    @property
    def tokens(self) -> list[str]:
        """Those of the operands, and of what a variable among them was given."""
        given = (
            value for value, operand in zip(self.values, self.expectation.operands, strict=True) if value is not operand
        )
        return [token for tokens in (*self.operands, *(value.tokens(200) for value in given)) for token in tokens]

    @property
    def is_tautology(self) -> bool:
        expectation, values = self.expectation, self.values
        if expectation.relation is Relation.NOTHING or expectation.relation > Relation.EXACT:
            return expectation.relation is Relation.NOTHING
        if values and (all(map(_is_fixed, expectation.operands)) or all(item.kind in SCALARS for item in values)):
            return True
        if len(values) != 2:
            return False
        left, right = self.operands
        if expectation.matcher in _AT_LEAST[expectation.negated]:
            return right == ("0",) and not _SIZES.isdisjoint(left)
        if "instance" in expectation.matcher and right in (("object",), ("Object", ".", "class")):
            return True
        # Two calls may well be compared with each other, but not under the name of an expected value.
        is_copy = not _EXPECTED.isdisjoint((*left, *right)) and values[0].tokens(200) == values[1].tokens(200)
        is_same = left == right or values[0] is values[1] or (is_copy and values[0].kind in CALLS)
        return is_same and not expectation.negated

    @property
    def asks_a_fake(self) -> bool:
        """It looks at what a mock returns, which is not the same as how the mock was called."""
        is_ranked = self.expectation.relation <= Relation.EXACT and "call" not in self.expectation.matcher
        called = [chain for chain in self.subjects if any(link.arguments is not None for link in chain)]
        return (
            is_ranked
            and bool(called)
            and all(
                is_fake(chain[:-1])
                and chain[-1].arguments is not None
                and not any("call" in link.name.lower() for link in chain)
                for chain in called
            )
        )

    @property
    def can_fail(self) -> bool:
        return not (self.is_tautology or self.reach.dead or self.reach.caught)


def _is_fixed(node: Node) -> bool:
    return not any(part.kind.endswith("identifier") or part.kind in _OPAQUE for part in islice(node.walk(()), 200))
