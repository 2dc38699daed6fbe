"""The old and the new side of each changed file that holds tests, read once for all who compare them."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property, lru_cache

from fsm.protocol.findings import Finding, Weight
from fsm.syntax.definitions import Definition, names_defined, outline
from fsm.syntax.inline_tests import split_tests
from fsm.syntax.nodes import Node
from fsm.syntax.source import Edit, language_of
from fsm.syntax.tables import Row, Table, tables_in

_PROSE = (".md", ".rst")
_RUN_OVER = re.compile(r"(?:\b(?:in|of|range) &?| : |\beach\()(\w+)|\b(\w+)\.(?:forEach|iter)\(")


class Side:
    """One version of a file. In a product file, all but `tests` and `suites` cover only the tests' part."""

    def __init__(self, path: str, text: str, is_test: bool) -> None:
        self.path, self.text = path, text
        self.test_text = text if is_test else split_tests(path, text)[1]
        _, self.tests, _, self.suites = outline(path, text if self.test_text else "")
        self.root, self._own_tests, self.helpers, _ = outline(path, self.test_text)
        self._unchanged: set[Node] = set()

    def leave_out_tests_of(self, other: "Side") -> None:
        """A test that both sides spell the same has nothing to show, and most of a long file is such tests."""
        here, there = (Counter(test.spelling for test in side._own_tests) for side in (self, other))
        self._unchanged = {test.node for test in self._own_tests if here[test.spelling] == there[test.spelling]}

    @cached_property
    def nodes(self) -> list[Node]:
        nodes = self.root.walk(leaves=self._unchanged)
        return [node for node in nodes if node.is_named and node not in self._unchanged and node.children]

    @cached_property
    def tokens(self) -> tuple[str, ...]:
        return self.root.tokens(without=self._unchanged)

    @cached_property
    def tables(self) -> list[Table]:
        looping = (text for node in self._unchanged if "for" in (text := node.text) or "each" in text)
        run_over = {"".join(names) for text in looping for names in _RUN_OVER.findall(text)}
        return list(tables_in(self.nodes, [*self._own_tests, *self.helpers], run_over))

    @cached_property
    def rows(self) -> set[Row]:
        return {row for table in self.tables for row in table.rows}


class Revision:
    def __init__(self, edit: Edit) -> None:
        self.edit, self.path, self.language = edit, edit.path, language_of(edit.path) or ""
        self.old, self.new = (Side(edit.path, text or "", edit.is_test) for text in (edit.old, edit.new))
        self.old.leave_out_tests_of(self.new)
        self.new.leave_out_tests_of(self.old)

    @cached_property
    def changed(self) -> tuple[list[Definition], list[Definition]]:
        """The tests and helpers that only the old side spells so, and those that only the new does."""
        old, new = ([*side.tests, *side.helpers] for side in (self.old, self.new))
        before, after = (Counter(item.spelling for item in items) for items in (old, new))
        differing = (before - after) + (after - before)
        return [item for item in old if item.spelling in differing], [
            item for item in new if item.spelling in differing
        ]


class Patch:
    def __init__(self, edits: tuple[Edit, ...]) -> None:
        self.edits = edits
        self.revisions = [Revision(edit) for edit in edits if language_of(edit.path)]
        self.product = [
            (edit.path, split_tests(edit.path, edit.old or "")[0], split_tests(edit.path, edit.new or "")[0])
            for edit in edits
            if not edit.is_test and not edit.path.endswith(_PROSE)
        ]
        self.changes_product = any(old.split() != new.split() for _, old, new in self.product)

    @cached_property
    def old_product_names(self) -> set[str]:
        return {name for path, old, _ in self.product for name in names_defined(path, old)}

    @cached_property
    def new_product_names(self) -> set[str]:
        return {name for path, _, new in self.product for name in names_defined(path, new)}

    @cached_property
    def added_names(self) -> set[str]:
        return self.new_product_names - self.old_product_names


_cached_patch = lru_cache(maxsize=1)(Patch)


def patch_of(edits: Sequence[Edit]) -> Patch:
    return _cached_patch(tuple(edits))


def for_review(code: str, path: str, line: int, cause: str) -> Finding:
    return Finding(code=code, weight=Weight.REVIEW, path=path, line=line, cause=cause)
