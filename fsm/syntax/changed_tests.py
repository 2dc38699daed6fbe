"""What became of each test in a change: kept, moved, renamed, turned into rows, or deleted."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from functools import cache, lru_cache
from itertools import islice
from typing import NamedTuple

from fsm.syntax.assertions import Assertion
from fsm.syntax.definitions import Definition
from fsm.syntax.nodes import Node, is_value, values_of
from fsm.syntax.revisions import Patch, patch_of
from fsm.syntax.source import Edit

Placed = tuple[str, Definition]  # with its file's path
_CANDIDATES = 20  # how many possible successors of one test are looked at, which keeps the time linear


class ChangedTests(NamedTuple):
    deleted: list[Placed]
    added: list[Placed]
    renamed: dict[str, str]  # old title to new title
    kept: list[tuple[Placed, Placed]]  # the old and the new self of each test that is still one test


def body_of(test: Definition) -> tuple[str, ...]:
    body = test.function.field("body") if test.function else None
    return body.tokens() if body else ()


def pair(
    old: list[Placed], new: list[Placed], key: Callable[[str, Definition], Hashable]
) -> list[tuple[Placed, Placed]]:
    """Takes the pairs with equal keys out of both lists."""
    if not (old and new):
        return []
    waiting: dict[Hashable, deque[Placed]] = defaultdict(deque)
    for item in new:
        waiting[key(*item)].append(item)
    pairs = [(item, successors.popleft()) for item in old if (successors := waiting.get(key(*item)))]
    taken = {test for both in pairs for _, test in both}
    old[:], new[:] = ([item for item in items if item[1] not in taken] for items in (old, new))
    return pairs


class _Successors:
    """Finds where the assertions of a test whose title is gone live on."""

    def __init__(self, patch: Patch, added: list[Placed], kept: list[tuple[Placed, Placed]]) -> None:
        self.lasting = patch.old_product_names & patch.new_product_names
        self.values = cache(lambda test: values_of(body_of(test)))
        self.gained: dict[Hashable, deque[Placed]] = defaultdict(deque)
        for before, placed in [*((None, item) for item in added), *((old[1], new) for old, new in kept)]:
            if before and before.node.text == placed[1].node.text:
                continue
            had = Counter(map(self.essence, before.assertions if before else ()))
            for essence in Counter(map(self.essence, placed[1].assertions)) - had:
                self.gained[essence].append(placed)
        self.tables: dict[str, list[tuple[Placed, frozenset[str]]]] = defaultdict(list)
        for revision in patch.revisions:
            tests = {test.title: test for test in revision.new.tests}
            if not revision.new.rows - revision.old.rows:
                continue
            users = {token: test for test in revision.new.tests for token in self.mentions(test)}
            for table in revision.new.tables:
                fresh = values_of(token for row in table.rows.keys() - revision.old.rows for token in row)
                if test := tests.get(table.owner) or users.get(table.owner) or self.fed_by(table.node.parent, tests):
                    held = fresh | self.values(test)
                    for value in fresh:
                        self.tables[value].append(((revision.path, test), held))

    @staticmethod
    def mentions(test: Definition) -> set[str]:
        around = [outer.parts[:2] for outer in test.node.ancestors() if outer.kind == "for_in_statement"]
        nodes = (test.node, *test.marks, *(part for parts in around for part in parts))
        return {word for node in nodes for word in re.findall(r"[\w$]+", node.text)}

    @staticmethod
    def fed_by(loop: Node | None, tests: dict[str, Definition]) -> Definition | None:
        """The test that a loop over a literal table defines."""
        computed = islice((test for test in tests.values() if not test.is_literal), _CANDIDATES)
        return next((test for test in computed if any(outer is loop for outer in test.node.ancestors())), None)

    def shape(self, tokens: Sequence[str]) -> tuple[str, ...]:
        """Without names, as a test is often renamed with the code that it calls. A name that lasts still counts."""
        return tuple(token for token in tokens if not token.isidentifier() or token in self.lasting)

    def essence(self, assertion: Assertion) -> Hashable:
        tokens = assertion.tokens
        if not any(map(is_value, tokens)):
            return assertion.key
        return assertion.expectation.relation, *sorted(token for token in self.shape(tokens) if token[-1:].isalnum())

    def by_assertions(self, test: Definition) -> list[Placed]:
        """The tests that gained all its assertions between them, and most of its inputs."""
        wanted, successors = self.values(test), []
        essences = list(dict.fromkeys(map(self.essence, test.assertions)))
        for essence in essences:
            candidates = islice(self.gained.get(essence, ()), _CANDIDATES)
            if (
                successor := max(candidates, key=lambda item: len(wanted & self.values(item[1])), default=None)
            ) is None:
                return []
            successors.append(successor)
        held = {value for _, successor in set(successors) for value in wanted & self.values(successor)}
        if len(held) * 2 < len(wanted):
            return []
        for essence, successor in zip(essences, successors, strict=True):
            self.gained[essence].remove(successor)
        return list(dict.fromkeys(successors))

    def by_rows(self, test: Definition) -> list[Placed]:
        wanted = values_of(token for assertion in test.assertions for token in assertion.tokens) or self.values(test)
        candidates = min((self.tables[value] for value in wanted if value in self.tables), key=len, default=[])
        return [placed for placed, held in candidates[:_CANDIDATES] if wanted <= held][:1]


@lru_cache(maxsize=1)
def changed_tests_in(patch: Patch) -> ChangedTests:
    old = [(revision.path, test) for revision in patch.revisions for test in revision.old.tests]
    new = [(revision.path, test) for revision in patch.revisions for test in revision.new.tests]
    body = cache(body_of)
    kept = pair(old, new, lambda path, test: (path, test.suites, test.title, test.node.text))
    kept += pair(old, new, lambda path, test: (path, test.suites, test.title))
    kept += pair(old, new, lambda _, test: (test.title, body(test)))
    kept += pair(old, new, lambda path, test: (path, test.title))
    kept += pair(old, new, lambda _, test: test.title)
    kept += pair(old, new, lambda _, test: body(test))
    deleted, renamed = [], {}
    if old:
        successors = _Successors(patch, new, kept)
        free = {test for _, test in new}
        for placed in list(old):
            if found := successors.by_assertions(placed[1]) or successors.by_rows(placed[1]):
                renamed[placed[1].title] = found[0][1].title
                if len(found) == 1 and found[0][1] in free:
                    kept.append((placed, found[0]))
                free -= {test for _, test in found}
            else:
                deleted.append(placed)
        new = [item for item in new if item[1] in free]
        kept += pair(
            deleted, new, lambda _, test: successors.shape(body(test)) if successors.values(test) else id(test)
        )
    renamed |= {before.title: after.title for (_, before), (_, after) in kept if before.title != after.title}
    return ChangedTests(deleted, new, renamed, kept)


def changed_tests(edits: Sequence[Edit]) -> ChangedTests:
    return changed_tests_in(patch_of(edits))
