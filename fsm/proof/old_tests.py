"""Old tests judge new code: what did the change make untrue?"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from fsm.masking import mask
from fsm.proof.candidate import Candidate
from fsm.proof.mixed_trees import MixedTree, old_tests_on_new_code
from fsm.proof.results import Outcomes
from fsm.protocol.findings import Finding, Weight
from fsm.protocol.observations import OUTPUT_SHOWN, Detail, Outcome
from fsm.protocol.states import Kind
from fsm.protocol.wording import listed
from fsm.syntax.definitions import tests_in
from fsm.syntax.source import Edit
from fsm.syntax.weakening import changed_assertions

LABEL = "the new code with the old tests"
KEEPS_BEHAVIOUR = (Kind.FIX, Kind.PRESERVE, Kind.TESTS)
# In a language with no compiler, this is how a test finds out that a name or a signature has changed.
STALE_NAME = ("ImportError", "ModuleNotFoundError", "NameError", "AttributeError", "ReferenceError")
# Code also throws TypeError on purpose, so only the interpreters' own wordings count.
STALE_CALL = re.compile(
    r"is not a (?:function|constructor)|(?:unexpected keyword|positional|keyword-only|multiple values for) argument"
)
QUOTED_LENGTH = 200


class OldTests(NamedTuple):
    findings: list[Finding]
    passed: frozenset[str]  # on the new code


def _definition(candidate: Candidate, detail: Detail) -> tuple[Edit | None, int]:
    """The changed file that defines a test, and its line there now."""
    nearby = [edit for edit in candidate.edits if edit.path.startswith(detail.path) and edit.old]
    for edit in nearby:
        if any(test.title == detail.title for test in tests_in(edit.path, edit.old or "")):
            now = (test.line for test in tests_in(edit.path, edit.new or "") if test.title == detail.title)
            return edit, next(now, 0)
    return candidate.edit_of.get(detail.path), 0


def _quote(label: str, texts: list[str]) -> str:
    quoted = " | ".join(" ".join(mask(text).split()) for text in texts[:3])
    return f"\n{label}: {quoted[:QUOTED_LENGTH]}" if quoted else ""


def _made_untrue(candidate: Candidate, tests: list[str], detail: Detail) -> Finding:
    terms = candidate.terms
    edit, line = _definition(candidate, detail)
    path = edit.path if edit else detail.path
    was, now = changed_assertions(edit, detail.title) if edit else ([], [])
    quotes = _quote("Was", was) + _quote("Now", now) + _quote("Failure", [detail.message])
    if detail.error.rpartition(".")[2] in STALE_NAME or (
        detail.error == "TypeError" and STALE_CALL.search(detail.message)
    ):
        cause = f"As it was before, {listed(tests, 3)} no longer fits the code's names or signatures{quotes}"
        return Finding(code="old-test-unloadable", weight=Weight.REVIEW, cause=cause, path=path, line=line)
    # A rework may have to take back what its own earlier attempt did to the test.
    is_reworked = bool(terms.rework and path in terms.rework.paths)
    weight = Weight.REFUSE if terms.kind in KEEPS_BEHAVIOUR and not is_reworked else Weight.REVIEW
    cause = f"The new code fails {listed(tests, 3)} as written before, and passes only the edited tests{quotes}"
    return Finding(code="old-test-fails", weight=weight, cause=cause, path=path, line=line)


def _named(candidate: Candidate, outcome: Outcome, tests: set[str]) -> Iterator[Finding]:
    groups: dict[tuple[str, str], list[str]] = {}
    for test in sorted(tests):
        detail = outcome.detail(test)
        if test in outcome.uncollected:
            cause = f"As they were before, these tests no longer build or load, and cannot judge the change: {test}"
            cause += _quote("Error", [detail.message])
            yield Finding(code="old-test-unloadable", weight=Weight.REVIEW, cause=cause, path=detail.path)
        else:
            groups.setdefault((detail.path, detail.title or test), []).append(test)
    for names in groups.values():
        yield _made_untrue(candidate, names, outcome.detail(names[0]))


def _unnamed(outcome: Outcome) -> Finding:
    cause = f"With the tests as they were before, `{outcome.command}` fails on the new code and names no test"
    cause += f"\n{outcome.output[-OUTPUT_SHOWN // 3 :].strip()}".rstrip()
    return Finding(code="old-test-unloadable", weight=Weight.REVIEW, cause=cause)


def _untrue(
    candidate: Candidate, command: str, mixed: MixedTree, told: set[str]
) -> tuple[Outcome, frozenset[str], bool]:
    """The old tests' run, what the new code makes fail in it, and whether it fails with no test to show for it."""
    repository, selection = candidate.repository, mixed.selection
    outcome = repository.outcome(command, mixed.tree, LABEL, selection)
    failing = outcome.failed - told
    # A selection alone can miss a coverage threshold, so the exit code counts only where no test speaks.
    is_silent = not (outcome.clean or outcome.passed) or bool(outcome.report_problem)
    unnamed = is_silent and not (outcome.failed or outcome.found_no_test)
    if failing - outcome.uncollected and mixed.tree != candidate.base_tree:
        failing &= repository.run(command, mixed.tree, f"{LABEL}, again", selection).failed
    if (unnamed or failing) and command not in candidate.checks and candidate.terms.kind is not Kind.FIX:
        # A slice's own command may name a test that the old tests never had. A `fix` names only what exists.
        base = repository.outcome(command, candidate.base_tree, "the base", selection)
        failing -= base.uncollected
        unnamed = unnamed and (base.clean or bool(base.passed))
    return outcome, failing, unnamed


def _needing_others(candidate: Candidate, base: Outcome, tests: frozenset[str], mixed: MixedTree) -> frozenset[str]:
    """Tests that need the rest of the suite to pass, and so fail in this selection whatever the code."""
    if not (suspects := tests & base.passed) or candidate.terms.kind not in KEEPS_BEHAVIOUR:
        return frozenset()
    alone = candidate.repository.run(base.command, candidate.base_tree, "the base, in part", mixed.selection)
    return suspects & alone.failed


def judge_by_old_tests(candidate: Candidate, commands: list[str], bases: Outcomes, after: Outcomes) -> OldTests:
    mixed = old_tests_on_new_code(candidate, bases.values())
    findings: list[Finding] = []
    passed: set[str] = set()
    asked: set[str] = set()
    told = {test for outcome in after.values() for test in outcome.failed | outcome.flaky_tests}
    deleted = {test.title for _, test in candidate.changed_tests.deleted}  # `tests-lost` speaks of these
    for command in commands if mixed.selection else ():
        if after[command].reported and after[command].details.keys() <= asked:
            continue  # an earlier command runs all of its tests
        asked.update(after[command].details)
        outcome, failing, unnamed = _untrue(candidate, command, mixed, told)
        if command in bases:
            failing -= _needing_others(candidate, bases[command], failing, mixed)
        findings += _named(candidate, outcome, {test for test in failing if outcome.detail(test).title not in deleted})
        findings += [_unnamed(outcome)] if unnamed else []
        told |= failing
        passed |= outcome.passed
    return OldTests(findings, frozenset(passed))
