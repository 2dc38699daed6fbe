"""The old and the new side of each changed file that holds tests, read once for all who compare them."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

from fsm.protocol.findings import Finding, Weight
from fsm.syntax.definitions import names_defined, outline
from fsm.syntax.inline import split_tests
from fsm.syntax.nodes import Node
from fsm.syntax.source import Edit, language_of
from fsm.syntax.tables import Row, Table, tables_in

_PROSE = (".md", ".rst")


class Side:
    """One version of a file. In a product file, `root`, `nodes` and `helpers` cover only the tests' part."""

    def __init__(self, path: str, text: str, is_test: bool) -> None:
        self.path, self.text = path, text
        self.test_text = text if is_test else split_tests(path, text)[1]
        _, self.tests, _, self.suites = outline(path, text if self.test_text else "")
        self.root, self._own_tests, self.helpers, _ = outline(path, self.test_text)

    @cached_property
    def nodes(self) -> list[Node]:
        return [node for node in self.root.walk() if node.is_named and node.children]

    @cached_property
    def tables(self) -> list[Table]:
        return list(tables_in(self.nodes, [*self._own_tests, *self.helpers]))

    @cached_property
    def rows(self) -> set[Row]:
        return {row for table in self.tables for row in table.rows}


class Revision:
    def __init__(self, edit: Edit) -> None:
        self.edit, self.path, self.language = edit, edit.path, language_of(edit.path) or ""
        self.old, self.new = (Side(edit.path, text or "", edit.is_test) for text in (edit.old, edit.new))


class Patch:
    def __init__(self, edits: tuple[Edit, ...]) -> None:
        self.edits = edits
        self.revisions = [Revision(edit) for edit in edits if language_of(edit.path)]
        self._product = [
            (edit.path, split_tests(edit.path, edit.old or "")[0], split_tests(edit.path, edit.new or "")[0])
            for edit in edits
            if not edit.is_test and not edit.path.endswith(_PROSE)
        ]
        self.changes_product = any(old.split() != new.split() for _, old, new in self._product)

    @cached_property
    def old_product_names(self) -> set[str]:
        return {name for path, old, _ in self._product for name in names_defined(path, old)}

    @cached_property
    def new_product_names(self) -> set[str]:
        return {name for path, _, new in self._product for name in names_defined(path, new)}


_cached_patch = lru_cache(maxsize=1)(Patch)


def patch_of(edits: Sequence[Edit]) -> Patch:
    return _cached_patch(tuple(edits))


def for_review(code: str, path: str, line: int, cause: str) -> Finding:
    return Finding(code=code, weight=Weight.REVIEW, path=path, line=line, cause=cause)
