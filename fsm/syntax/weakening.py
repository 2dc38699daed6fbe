"""Ways in which a change makes its tests easier to pass, as far as reading can tell."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import islice

from fsm.protocol.findings import Finding
from fsm.syntax.assertions import Assertion
from fsm.syntax.changed_tests import Placed, changed_tests_in, pair
from fsm.syntax.definitions import EXPECTS_FAILURE, Definition, has_output, tests_in
from fsm.syntax.doctests import weakened_examples
from fsm.syntax.expectations import Relation, number
from fsm.syntax.hidden_tests import hidden_tests
from fsm.syntax.loosening import expects_otherwise, loosening
from fsm.syntax.mocking import replaced_subjects
from fsm.syntax.nodes import NUMBERS, binding, quote, values_of
from fsm.syntax.revisions import Patch, Revision, for_review, patch_of
from fsm.syntax.source import Edit
from fsm.syntax.tables import Row, cut_tables
from fsm.syntax.vacuous_tests import vacuous_tests

_CANDIDATES = 30  # how many new assertions an old one is held against, which keeps the time linear
_MOST_PER_TEST = 5
_MOST_PER_SOURCE = 50  # someone must rule on each
_MOST_CHANGED = 1200  # old and new selves of tests and helpers; comparing each takes a millisecond or two
_TOLERANCE_NAME = re.compile(r"(?i)(\w*_)?([ar]?tol|tolerance|eps|epsilon|delta)")


def _match(
    old: Sequence[Assertion], new: Sequence[Assertion]
) -> tuple[list[tuple[Assertion, Assertion]], list[Assertion], list[Assertion]]:
    """The pairs that say the same, those only in the old, and those only in the new."""
    waiting: dict[object, deque[Assertion]] = defaultdict(deque)
    for item in new:
        waiting[item.key].append(item)
    same = [(item, twins.popleft()) for item in old if (twins := waiting.get(item.key))]
    paired = {item for both in same for item in both}
    return same, [item for item in old if item not in paired], [item for item in new if item not in paired]


def _successors(gone: list[Assertion], came: list[Assertion]) -> dict[Assertion, Assertion]:
    """The new assertion that each old one most likely turned into."""
    tokens = cache(lambda item: {token for token in item.tokens if token[-1:].isalnum()} | {item.expectation.relation})
    scored = []
    for at, old in enumerate(gone):
        start = max(0, at * len(came) // len(gone) - _CANDIDATES // 2)
        for new in came[start : start + _CANDIDATES]:
            shares_operand = not set(old.operands).isdisjoint(new.operands)
            scored.append((len(tokens(old) & tokens(new)) / len(tokens(old) | tokens(new)) + shares_operand, old, new))
    found: dict[Assertion, Assertion] = {}
    taken = set()
    for _, old, new in sorted(scored, key=lambda item: -item[0]):
        if old not in found and new not in taken:
            found[old] = new
            taken.add(new)
    return found


def _hurdles(assertion: Assertion) -> tuple[int, int]:
    condition = assertion.reach.condition
    is_joined = condition is not None and condition.bare().kind in ("boolean_operator", "binary_expression")
    tokens = condition.tokens(100) if condition and is_joined else ()
    return assertion.reach.conditions, tokens.count("and") + tokens.count("&&")


class _Comparison:
    def __init__(self, patch: Patch) -> None:
        self.patch = patch
        old, new = ([found for item in patch.revisions for found in item.changed[side]] for side in (0, 1))
        self.lost = self.count(old) - self.count(new)
        self.helpers = {helper.title: helper for item in patch.revisions for helper in item.new.helpers}
        self.new_rows = {row for item in patch.revisions for row in item.new.rows - item.old.rows}
        self.row_values = values_of(token for row in self.new_rows for token in row)

    @cached_property
    def lost_values(self) -> frozenset[str]:
        """Those that no changed test file has any more."""
        old = values_of(token for item in self.patch.revisions for token in item.old.tokens)
        old -= values_of(token for item in self.patch.revisions for token in item.new.tokens)
        return old and old - values_of(token for item in self.patch.revisions for token in item.new.root.tokens())

    @staticmethod
    def count(definitions: list[Definition]) -> Counter[object]:
        return Counter(found.key for item in definitions for found in item.assertions if found.can_fail)

    def strength(self, assertion: Assertion) -> Relation:
        """A helper is as strong as the best of its assertions."""
        if assertion.expectation.relation is Relation.DELEGATED and (
            helper := self.helpers.get(assertion.expectation.matcher)
        ):
            return max(
                (item.expectation.relation for item in helper.assertions if item.can_fail), default=Relation.NOTHING
            )
        return assertion.expectation.relation if assertion.can_fail else Relation.NOTHING

    def changed(self, name: str, old: Assertion, new: Assertion) -> tuple[str, str] | None:
        both = quote(old.text) if old.text == new.text else f"{quote(old.text)}, now {quote(new.text)},"
        start = f"In {name}, the assertion {both}"
        if new.reach.dead and not old.reach.dead:
            return "assertion-unreachable", f"{start} cannot run: {new.reach.dead}."
        if new.reach.caught and not old.reach.caught:
            return "assertion-caught", f"{start} can no longer fail the test, as its failure is caught."
        if _hurdles(new) > _hurdles(old) and (condition := new.reach.condition):
            return "assertion-unreachable", f"{start} depends on a new condition: {quote(condition.text)}."
        if new.reach.rounds and new.reach.rounds < old.reach.rounds:
            return "assertion-removed", f"{start} stands in a loop that now ends sooner."
        if how := loosening(old, new):
            return "assertion-loosened", f"{start} {how}."
        if (
            new.expectation.relation is Relation.DELEGATED
            and self.strength(new) < old.expectation.relation <= Relation.EXACT
        ):
            return "assertion-loosened", f"{start} is left to a helper that asks for less."
        if not self.patch.changes_product and expects_otherwise(old, new):
            return "assertion-loosened", f"{start} expects another value, though no product code changed."
        return None

    def findings(self, path: str, old: Definition, new: Definition) -> Iterator[Finding]:
        name = f"`{new.title}`"
        same, gone, came = _match(old.assertions, new.assertions)
        gone = [item for item in gone if item.can_fail and item.key in self.lost]
        repeated = {after.key for _, after in same}
        came = [item for item in came if item.key not in repeated]
        successors = _successors(gone, came)
        for before, after in (*same, *successors.items()):
            if change := self.changed(name, before, after):
                yield for_review(change[0], path, after.line, change[1])
        if left := [item for item in gone if item not in successors]:
            yield from self.removed(path, new, left, came)
        if successors and not self.patch.changes_product:
            for before, after in successors.items():
                if values_of(before.tokens) & self.lost_values and not self.changed(name, before, after):
                    cause = f"In {name}, {quote(before.text)} gave way to {quote(after.text)}, with no change of code."
                    yield for_review("assertion-removed", path, after.line, cause)

    def wrappers(self, path: str, old: Definition, new: Definition) -> Iterator[Finding]:
        had = {mark.text for mark in old.marks}
        for mark in (mark for mark in new.marks if mark.text not in had):
            helper = self.helpers.get(mark.text[1:].partition("(")[0])
            if helper and re.search(r"\bexcept\b|suppress\(", helper.node.text):
                cause = f"`{new.title}` is now wrapped in {quote(mark.text)}, which catches exceptions."
                yield for_review("assertion-caught", path, new.line, cause)

    def removed(self, path: str, new: Definition, gone: list[Assertion], came: list[Assertion]) -> Iterator[Finding]:
        """All but those that were folded into a helper, a loop or one greater assertion."""
        delegated = [item for item in came if item.expectation.relation is Relation.DELEGATED]
        by_helper = max(map(self.strength, delegated), default=Relation.NOTHING)
        best = max(map(self.strength, came), default=Relation.NOTHING)
        held = values_of(new.node.tokens())
        for item in gone:
            needed, values = min(item.expectation.relation, Relation.EXACT), values_of(item.tokens)
            is_folded = all(value in held or value in self.row_values for value in values) and best >= needed
            if by_helper < needed and not is_folded:
                cause = f"`{new.title}` no longer has the assertion {quote(item.text)}."
                yield for_review("assertion-removed", path, new.line, cause)

    def removed_rows(self, revision: Revision, renamed: dict[str, str]) -> Iterator[Finding]:
        held = _lasting_values(revision)
        before: dict[str, dict[Row, str]] = defaultdict(dict)
        after: dict[str, dict[Row, str]] = defaultdict(dict)
        for table in revision.old.tables:
            before[renamed.get(table.owner, table.owner)] |= table.rows
        for table in revision.new.tables:
            after[table.owner] |= table.rows
        places = {test.title: test.node for test in revision.new.tests}
        places |= {table.owner: table.node for table in revision.new.tables}
        for owner, rows in before.items():
            if owner not in places or (len(after[owner]) >= len(rows) and self.patch.changes_product):
                continue
            is_shorter = len(after[owner]) < len(rows)
            gone = [
                text
                for row, text in rows.items()
                if row not in after[owner] and row not in self.new_rows
                if not (values_of(row) <= held if values_of(row) else not is_shorter or not after[owner])
            ]
            if gone:
                table_name = f"The table of `{owner}`" if owner else "A table of tests"
                cause = f"{table_name} lost {len(gone)} of its {len(rows)} rows, such as {quote(gone[0])}."
                yield for_review("assertion-removed", revision.path, places[owner].line, cause)


def _failure_marks(path: str, old: Definition, new: Definition) -> Iterator[Finding]:
    if old.spelling == new.spelling:
        return
    before, after = (next((m.text for m in test.marks if EXPECTS_FAILURE.match(m.text)), "") for test in (old, new))
    is_broader = re.search(r"\b(Exception|RuntimeException|Throwable)\.class", after) or after == "#[should_panic]"
    is_cut = '"' in after and after.split('"')[1] in before and len(after) < len(before)
    if after and not before:
        yield for_review("assertion-loosened", path, new.line, f"`{new.title}` now passes by failing: {quote(after)}.")
    elif after != before and (is_broader or is_cut):
        cause = f"`{new.title}` accepts more failures: {quote(before)}, now {quote(after)}."
        yield for_review("assertion-loosened", path, new.line, cause)
    elif before and not after and len(new.assertions) <= len(old.assertions):
        yield for_review("assertion-removed", path, new.line, f"`{new.title}` no longer has {quote(before)}.")
    if path.endswith(".go") and has_output(old) and not has_output(new):
        cause = f"`{new.title}` lost its `// Output:` comment, so it is no longer run."
        yield for_review("assertion-loosened", path, new.line, cause)
    if path.endswith(".rs") and not new.assertions and old.checks_something and not new.checks_something:
        yield for_review("assertion-removed", path, new.line, f"`{new.title}` no longer checks any result.")


def _wider_tolerances(revision: Revision) -> Iterator[Finding]:
    before, after = (
        {
            bound[0][0].text: (number(bound[1].text) or 0, node)
            for node in side.nodes
            if (bound := binding(node)) and bound[0] and bound[1].kind in NUMBERS
            if _TOLERANCE_NAME.fullmatch(bound[0][0].text)
        }
        for side in (revision.old, revision.new)
    )
    for name, (value, node) in after.items():
        if name in before and value > before[name][0]:
            cause = f"A tolerance is wider: {quote(before[name][1].text)}, now {quote(node.text)}."
            yield for_review("assertion-loosened", revision.path, node.line, cause)


def _kept_helpers(patch: Patch) -> list[tuple[Placed, Placed]]:
    old = [(item.path, helper) for item in patch.revisions for helper in item.old.helpers]
    new = [(item.path, helper) for item in patch.revisions for helper in item.new.helpers]
    kept = pair(old, new, lambda path, helper: (path, helper.title, helper.node.text))
    kept += pair(old, new, lambda path, helper: (path, helper.suites, helper.title))
    return kept + pair(old, new, lambda _, helper: helper.title)


def _lasting_values(revision: Revision) -> frozenset[str]:
    """The values that the file has at least as often as before, so that a row which held them only moved."""
    if not revision.new.tables and not revision.old.tables:
        return frozenset()
    before, after = (Counter(side.tokens) for side in (revision.old, revision.new))
    return values_of(token for token, count in after.items() if count >= before[token])


def _in_kept(patch: Patch) -> Iterator[Finding]:
    changed_tests, comparison = changed_tests_in(patch), _Comparison(patch)
    for (_, old), (path, new) in (*changed_tests.kept, *_kept_helpers(patch)):
        if old.node.text != new.node.text:
            yield from islice(comparison.findings(path, old, new), _MOST_PER_TEST)
        yield from _failure_marks(path, old, new)
        yield from comparison.wrappers(path, old, new)
    for revision in patch.revisions:
        if revision.old.test_text and revision.new.test_text:
            yield from comparison.removed_rows(revision, changed_tests.renamed)
            yield from _wider_tolerances(revision)
            for items in cut_tables(revision.old.nodes, revision.new.nodes):
                cause = f"Only a part of a table is run now: {quote(items.text[-150:])}."
                yield for_review("assertion-removed", revision.path, items.line, cause)


def findings_in_tests(edits: Sequence[Edit]) -> list[Finding]:
    patch = patch_of(edits)
    changed = {item.path: sum(map(len, item.changed)) for item in patch.revisions}
    if sum(changed.values()) > _MOST_CHANGED:
        cause = "Too many tests changed at once for their assertions to be examined."
        return [for_review("not-read", max(changed, key=changed.__getitem__), 0, cause)]
    sources = (_in_kept, vacuous_tests, hidden_tests, replaced_subjects, weakened_examples)
    found = [finding for source in sources for finding in islice(source(patch), _MOST_PER_SOURCE)]
    # An assertion in a subtest belongs to the test around it too.
    once = {(item.path, item.line, item.code, item.cause.partition(", the ")[2] or item.cause): item for item in found}
    return sorted(once.values(), key=lambda item: (item.path, item.line))


def changed_assertions(edit: Edit, title: str) -> tuple[list[str], list[str]]:
    """That test's assertions that are only in the old text, and those only in the new."""
    old, new = (
        [item for test in tests_in(edit.path, text or "") if test.title == title for item in test.assertions]
        for text in (edit.old, edit.new)
    )
    _, gone, came = _match(old, new)
    return list(dict.fromkeys(item.text for item in gone)), list(dict.fromkeys(item.text for item in came))
