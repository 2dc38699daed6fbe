"""Whether a test tells the change from its base, as the change's kind asks."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from attrs import evolve

from fsm.proof.candidate import Candidate
from fsm.proof.mixed_trees import new_tests_on_old_code
from fsm.proof.outcomes import tests_named_in
from fsm.proof.results import Outcomes
from fsm.protocol.findings import Finding, Weight
from fsm.protocol.observations import Outcome
from fsm.protocol.paths import covered
from fsm.protocol.states import Kind
from fsm.syntax.definitions import names_defined, tests_in
from fsm.syntax.inline_tests import split_tests
from fsm.syntax.source import language_of

NOT_RED = "No test fails on the base and passes now. A missing test or an empty selection is not red."


class RedCheck(NamedTuple):
    findings: list[Finding]
    before: dict[str, Outcome]


def turned_green(before: Outcome, after: Outcome) -> bool:
    """A failure that merely went away proves nothing: a test must pass in its place."""
    if not before.red:
        return False
    if not before.failed:
        return after.clean or bool(after.passed - before.passed)
    unloaded = [before.detail(name).path for name in before.uncollected - after.failed]
    return any(
        test in before.failed or (test not in before.details and covered(after.detail(test).path, unloaded))
        for test in after.passed
    )


def _module_name(path: str) -> str:
    file = PurePosixPath(path)
    return file.parent.name if file.stem == "mod" else file.stem


def _tests_of_new_code(candidate: Candidate, after: Outcome, bases: Outcomes) -> frozenset[str]:
    """Passing tests that lie inside a new source file, and doctests of a new name. The base has no place for them."""
    known = {test for base in bases.values() for test in base.details}
    sources = {edit.path: edit for edit in candidate.edits if not edit.is_test and edit.new is not None}
    # By module, since a macro may make the tests, and cargo does not say which file they are in.
    new_modules = {
        _module_name(path)
        for path, edit in sources.items()
        if edit.old is None and split_tests(path, edit.new or "")[1].strip()
    }

    def has_no_place(test: str) -> bool:
        path, title = after.detail(test).path, after.detail(test).title
        if new_modules & {*test.split("::")[:-1], _module_name(path) if path in sources else ""}:
            return True
        if not (edit := sources.get(path)):
            return False
        new_names = names_defined(path, edit.new or "") - names_defined(path, edit.old or "")
        return title in new_names - {found.title for found in tests_in(path, edit.new or "")}

    return frozenset(filter(has_no_place, after.passed - known))


def _with_new_tests(candidate: Candidate, commands: list[str], after: Outcomes) -> Iterator[Outcome]:
    history, mixed = candidate.history, new_tests_on_old_code(candidate, after.values())
    for command in commands:
        label = "the base with the new tests" if mixed.tree != candidate.base_tree else "the base"
        outcome = candidate.repository.outcome(command, mixed.tree, label, mixed.selection or None)
        if outcome.red and outcome.passed and not outcome.failed and mixed.selection:
            # A selection alone can miss a coverage threshold, whatever the code.
            control = candidate.repository.run(command, candidate.tree, "the new tree, in part", mixed.selection)
            outcome = outcome if control.clean else evolve(outcome, exit_code=0)
        # The command may name a test that the slice adds outside its test paths.
        lacks_test = not outcome.failed - outcome.uncollected and any(
            history.entry(candidate.tree, path) and not history.entry(mixed.tree, path)
            for paths in tests_named_in(command).values()
            for path in paths
        )
        yield evolve(outcome, found_no_test=True) if lacks_test else outcome


def _more_tests(candidate: Candidate, bases: Outcomes, after: Outcomes) -> list[Finding]:
    counted = [
        len(after[command].passed) > len(base.passed) for command, base in bases.items() if after[command].reported
    ]
    if any(counted) or candidate.terms.rework:
        return []
    cause = "No more tests pass than before." if counted else "No command names its tests, so they cannot be counted."
    return [Finding(code="not-only-tests", weight=Weight.REFUSE, cause=cause)]


def red_check(candidate: Candidate, commands: list[str], bases: Outcomes, after: Outcomes) -> RedCheck:
    """`bases` has the commands too, if the kind is judged on the base as it is."""
    terms, kind = candidate.terms, candidate.terms.kind
    before = {command: bases[command] for command in commands if command in bases and kind is not Kind.SETUP}
    if kind is Kind.TESTS:
        return RedCheck(_more_tests(candidate, bases, after), before)
    if kind in (Kind.PRESERVE, Kind.SETUP) or (terms.rework and terms.rework.was_red):
        return RedCheck([], before)
    if kind is None and not any(map(language_of, candidate.product_paths)):
        return RedCheck([], before)
    # In a `fix`, `tests-lost` speaks of a failing test that went away, and may be waived.
    if any(
        turned_green(base, after[run]) or (kind is Kind.FIX and base.red and after[run].clean)
        for run, base in before.items()
    ):
        return RedCheck([], before)
    if not (kind is Kind.FIX and terms.contract):
        for outcome in _with_new_tests(candidate, commands, after):
            absent = _tests_of_new_code(candidate, after[outcome.command], bases)
            unbuildable = evolve(outcome, failed=outcome.failed | absent, found_no_test=False)
            before[outcome.command] = unbuildable if absent else outcome
        if any(turned_green(before[command], after[command]) for command in commands):
            return RedCheck([], before)
    return RedCheck([Finding(code="not-red", weight=Weight.REFUSE if kind else Weight.NOTE, cause=NOT_RED)], before)
