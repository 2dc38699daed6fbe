"""The difference between a base and a tree, read once for all that judges it."""

import stat
from collections.abc import Collection, Iterator
from functools import cached_property

from fsm.git.history import Entry
from fsm.proof.repository import Repository
from fsm.proof.suppressions import Suppression, new_suppressions
from fsm.proof.terms import ProofTerms
from fsm.protocol.observations import Change, Diff
from fsm.protocol.paths import covered
from fsm.syntax.changed_tests import ChangedTests, changed_tests
from fsm.syntax.inline_tests import split_tests
from fsm.syntax.source import Edit

MAX_TEXT_READ = 40 << 20  # of all changed files together


class Candidate:
    """A tree that is to be proved on a base."""

    def __init__(self, repository: Repository, tree: str, terms: ProofTerms) -> None:
        self.repository, self.history, self.policy = repository, repository.history, repository.policy
        self.base_tree, self.tree, self.terms = self.history.tree_of(repository.base), tree, terms
        self.differences = self.history.differences(self.base_tree, tree)
        self.test_paths = (terms.contract.test_paths if terms.contract else ()) + self.policy.slices.test_paths
        self.checks = [check.run for check in self.policy.checks]
        self.commands = [command.run for command in terms.contract.commands] if terms.contract else []

    def is_test(self, path: str) -> bool:
        return covered(path, self.test_paths)

    def text(self, tree: str, path: str) -> str | None:
        entry = self.history.entry(tree, path)
        return self.history.text(entry) if entry and stat.S_ISREG(entry.mode) else None

    @cached_property
    def diff(self) -> Diff:
        return Diff(
            changes=tuple(Change(path=item.path, lines=self.history.changed_lines(item)) for item in self.differences),
            added=tuple(item.path for item in self.differences if item.old is None),
        )

    @cached_property
    def edits(self) -> list[Edit]:
        """The changed files that could be read as text. Tests come first, so that the limit spares them."""
        found, room = [], MAX_TEXT_READ
        for item in sorted(self.differences, key=lambda item: not self.is_test(item.path)):
            sides: list[Entry | None] = [item.old, item.new]
            old, new = (self.history.text(side) if side and room > 0 else None for side in sides)
            if (old is None) == (item.old is None) and (new is None) == (item.new is None):
                found.append(Edit(item.path, old, new, self.is_test(item.path)))
                room -= len(old or "") + len(new or "")
        return sorted(found, key=lambda edit: edit.path)

    @cached_property
    def edit_of(self) -> dict[str, Edit]:
        return {edit.path: edit for edit in self.edits}

    @cached_property
    def changed_tests(self) -> ChangedTests:
        return changed_tests(self.edits)

    @cached_property
    def suppressions(self) -> list[Suppression]:
        return new_suppressions(self.edits)

    @cached_property
    def inline(self) -> list[Edit]:
        """Product files, there before and after, whose own tests changed."""
        return [
            edit
            for edit in self.edits
            if not edit.is_test and edit.old is not None and edit.new is not None
            if split_tests(edit.path, edit.old)[1].split() != split_tests(edit.path, edit.new)[1].split()
        ]

    @cached_property
    def product_paths(self) -> list[str]:
        """Where more than tests changed."""
        only_tests = {
            edit.path
            for edit in self.inline
            if split_tests(edit.path, edit.old or "")[0].split() == split_tests(edit.path, edit.new or "")[0].split()
        }
        return [item.path for item in self.differences if not self.is_test(item.path) and item.path not in only_tests]

    def tests_naming(self, words: Collection[str]) -> Iterator[tuple[str, str]]:
        """The new tree's tests that hold any of these words."""
        for path in self.repository.files_holding(self.tree, words):
            text = self.text(self.tree, path) if self.is_test(path) or path.endswith(".rs") else None
            if text:
                yield path, text
