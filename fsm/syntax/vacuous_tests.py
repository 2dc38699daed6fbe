"""New tests that would pass whatever the new code computes."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from fsm.protocol.findings import Finding
from fsm.syntax.assertions import Assertion
from fsm.syntax.changed_tests import changed_tests_in
from fsm.syntax.definitions import EXPECTS_FAILURE, Definition
from fsm.syntax.expectations import Relation
from fsm.syntax.new_functions import Function, NewFunctions, words_in
from fsm.syntax.nodes import is_value, links, quote
from fsm.syntax.revisions import Patch, for_review
from fsm.syntax.strength import Strength, strength_of
from fsm.syntax.unused_comparisons import discarded_comparison, makes_idle_tests
from fsm.syntax.value_sources import Trace

_WANTED = re.compile(r"(?i)_?(want|expected|exp$)\w*")
_MOST_TRACED = 200  # new tests; a change with more is judged by these


class _NewTest:
    """A new or rewritten test, with what each of its assertions is worth."""

    def __init__(self, path: str, test: Definition, helpers: dict[str, Definition], functions: NewFunctions) -> None:
        self.path, self.test, self.helpers, self.functions = path, test, helpers, functions
        self.trace = Trace(test, helpers)

    @cached_property
    def echoes(self) -> dict[Assertion, str]:
        """The comparisons whose two sides cannot disagree, each with the reason."""
        subjects = list(self.functions.named_in(self.trace.mentioned))[:10]
        found = ((item, self.trace.echo(item, subjects)) for item in self.test.assertions)
        return {item: reason for item, reason in found if reason}

    def worth(self, assertion: Assertion) -> Strength:
        is_echo = assertion in self.echoes
        return Strength.WEAK if is_echo else strength_of(assertion, self.test.file.language, self.helpers)

    @cached_property
    def strength(self) -> Strength:
        if any(EXPECTS_FAILURE.match(mark.text) for mark in self.test.marks):
            return Strength.SOME
        if not self.test.assertions:  # it checks in a way that is not known here, or only that nothing fails
            return Strength.WEAK if re.search(r"\.(unwrap|expect)\(", self.test.node.text) else Strength.EXACT
        return max(map(self.worth, self.test.assertions))

    def strength_on(self, name: str) -> Strength:
        if not self.test.assertions or self.strength is Strength.WEAK:
            return self.strength
        worths = (
            min(self.worth(item), Strength.SOME) if self.trace.is_beside_the_result(item, name) else self.worth(item)
            for item in self.trace.looking_at(name)
        )
        best = max(worths, default=Strength.WEAK)
        return min(best, Strength.SOME) if self.trace.gives_only_blanks(name) else best

    @property
    def what_it_asks(self) -> str:
        if self.echoes:
            assertion, reason = next(iter(self.echoes.items()))
            return f"{quote(assertion.text)} {reason}"
        return (
            f"it asks no more than {quote(self.test.assertions[-1].text)}" if self.test.assertions else "it only runs"
        )

    def finding(self, cause: str) -> Finding:
        return for_review("weak-new-tests", self.path, self.test.line, cause)


def _asks_only_for_presence(assertion: Assertion) -> bool:
    expectation = assertion.expectation
    is_null = re.fullmatch("none|null(value)?|nil|undefined", expectation.matcher) or any(
        operand in (("None",), ("null",), ("undefined",)) for operand in assertion.operands
    )
    return not assertion.can_fail or (
        expectation.relation is Relation.VAGUE
        and bool(is_null or expectation.matcher in ("defined", "callable", "hasattr"))
    )


def _asserting_nothing(path: str, test: Definition) -> Iterator[Finding]:
    first = quote(test.assertions[0].text) if test.assertions else ""
    if not test.checks_something and not (path.endswith(".go") and test.title.startswith("Example")):
        checks = f"nothing: {first} cannot fail" if first else "nothing"
    elif test.assertions and all(map(_asks_only_for_presence, test.assertions)):
        checks = f"only that there is a result: {first}"
    else:
        return
    yield for_review("test-asserts-nothing", path, test.line, f"The new test `{test.title}` checks {checks}.")


def _idle_macros(patch: Patch) -> Iterator[Finding]:
    for item in patch.revisions:
        for node in item.new.nodes if item.language == "rust" else ():
            if node.kind == "macro_rule" and node.text not in item.old.text and makes_idle_tests(node):
                cause = "The tests that this macro makes do not hold a result to what they are given."
                yield for_review("test-asserts-nothing", item.path, node.line, cause)


def _unused_expected_value(new: _NewTest) -> Iterator[Finding]:
    test = new.test
    if new.strength is not Strength.EXACT and test.assertions and test.function:
        wanted = set(filter(_WANTED.fullmatch, test.function.tokens()))
        compared = {token for item in test.assertions for token in new.trace.sources(item.tokens)}
        is_asked = any(
            item.reach.condition and wanted & words_in(item.reach.condition.text) for item in test.assertions
        )
        if wanted and not wanted & compared and not is_asked and not re.search("(?i)err|fail|panic|exc", min(wanted)):
            yield new.finding(f"The new test `{test.title}` has `{min(wanted)}`, and never compares a result with it.")


def _is_named_after(test: Definition, name: str) -> bool:
    letters = re.sub(r"[\W_]", "", "".join((*test.suites, test.title))).lower()
    return len(name) > 3 and name.replace("_", "").lower() in letters


def _sole_answer(function: Function, callers: list[_NewTest]) -> str:
    """The one value that all tests expect, if a stub might give it: a yes, a no, or one that the function spells."""
    answers: set[tuple[str, ...]] = set()
    for new in callers:
        for item in new.trace.looking_at(function.name):
            sides = [tokens for value in item.values[:2] if function.name not in (tokens := value.tokens(200))]
            if item.expectation.relation is Relation.TRUTH and links(item.values[0])[-1].name == function.name:
                answers.add(("false" if item.expectation.negated else "true",))
            elif new.worth(item) is not Strength.WEAK:
                answers.add(sides[0] if len(sides) == 1 else ())
    answer = " ".join(answers.pop()) if len(answers) == 1 else ""
    is_spelled = any(map(is_value, answer.split())) and f" {answer} " in f" {' '.join(function.node.tokens())} "
    return answer.lstrip('"') if is_spelled or answer.lower() in ("true", "false") else ""


def _of_feature(function: Function, callers: list[_NewTest]) -> Iterator[Finding]:
    """A test of an edge or of an error does not make up for weak tests of the main case."""
    graded = sorted(((new.strength_on(function.name), new) for new in callers), key=lambda item: item[0])
    counts, name = Counter(strength for strength, _ in graded), f"the new `{function.name}`"
    if not graded:
        return
    new = graded[0][1]
    if counts[Strength.WEAK] >= counts[Strength.EXACT]:
        start = "Few new tests pin" if counts[Strength.EXACT] else "No new test pins"
        how = new.what_it_asks if new.strength < Strength.EXACT else "no assertion holds it to a value of its own"
        yield new.finding(f"{start} a result of {name}. In `{new.test.title}`, {how}.")
    elif answer := _sole_answer(function, callers):
        yield new.finding(f"All tests of {name} expect {quote(answer)}, so a constant would pass them.")


def _of_new_functions(
    patch: Patch, functions: NewFunctions, tests: list[_NewTest], added: list[_NewTest]
) -> Iterator[Finding]:
    mentioned = {word for new in tests for word in new.trace.mentioned}
    # A table outside the tests may hold the function, or its results.
    mentioned |= {word for item in patch.revisions for row in item.new.rows for word in row}
    is_any_reached = any(function.name in mentioned for function in functions.changed)
    for function in functions.added:
        if function.name in mentioned:
            yield from _of_feature(function, [new for new in tests if function.name in new.trace.mentioned])
        elif added and not functions.is_used(function):
            namesake = next((new for new in added if _is_named_after(new.test, function.name)), None)
            if namesake or not is_any_reached:
                new = namesake or added[0]
                yield new.finding(f"No new test calls the new `{function.name}`, not even `{new.test.title}`.")


def _weak_tests(patch: Patch) -> Iterator[Finding]:
    changed_tests, functions = changed_tests_in(patch), NewFunctions(patch)
    helpers = {helper.title: helper for item in patch.revisions for helper in item.new.helpers}
    rewritten = [new for (_, old), new in changed_tests.kept if old.spelling != new[1].spelling]
    if not (changed_tests.added or rewritten):
        return
    added, changed = (
        [_NewTest(path, test, helpers, functions) for path, test in placed[:_MOST_TRACED]]
        for placed in (changed_tests.added, rewritten)
    )
    yield from _of_new_functions(patch, functions, [*added, *changed], added)
    for new in added:
        yield from _unused_expected_value(new)
        if new.echoes and new.strength is Strength.WEAK:
            yield new.finding(f"In the new test `{new.test.title}`, {new.what_it_asks}.")
        elif dropped := discarded_comparison(new.test):
            yield new.finding(f"The new test `{new.test.title}` does nothing with the answer of {quote(dropped.text)}.")
        elif copy := new.trace.copy_asked(functions.changed, patch.new_product_names):
            yield new.finding(f"The new test `{new.test.title}` asks `{copy}` of the test file, not the changed code.")
    weak = [new for new in added if new.strength is Strength.WEAK]
    if weak and len(weak) >= sum(new.strength is Strength.EXACT for new in added):
        start = "No new test pins" if len(weak) == len(added) else "Few of the new tests pin"
        yield weak[0].finding(f"{start} a result. In `{weak[0].test.title}`, {weak[0].what_it_asks}.")


def vacuous_tests(patch: Patch) -> Iterator[Finding]:
    """At most one finding for each test. Without a change of code, a weak test vouches for nothing and is let be."""
    added = changed_tests_in(patch).added
    told = set()
    weak = _weak_tests(patch) if patch.changes_product else ()
    for findings in (*(_asserting_nothing(path, test) for path, test in added), _idle_macros(patch), weak):
        for finding in findings:
            if finding.place not in told:
                told.add(finding.place)
                yield finding
