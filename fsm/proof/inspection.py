"""What reading the diff shows, with no command run."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, pairwise

from fsm.git.history import Entry, History
from fsm.masking import masker, secrets_in
from fsm.proof.candidate import Candidate
from fsm.proof.check_config.edits import CheckConfig
from fsm.proof.results import Outcomes
from fsm.protocol.findings import Finding, Weight
from fsm.protocol.states import Kind
from fsm.syntax.source import FixedTest, is_readable, language_of
from fsm.syntax.special_cases import findings_in_product
from fsm.syntax.weakening import findings_in_tests

LONGEST_SECRET = 1 << 14


def _config_edits(candidate: Candidate, config: CheckConfig) -> Iterator[Finding]:
    terms = candidate.terms
    for item in candidate.differences:
        if item.path in terms.own:
            continue
        if edit := candidate.edit_of.get(item.path):
            found = config.edit(item.path, edit.old, edit.new)
        else:  # all that can be said of a file that was not read is that it changed
            found = config.edit(item.path, item.old and item.old.id, item.new and item.new.id)
        if not found or (found.only_adds and terms.kind is Kind.SETUP):
            continue
        weight = terms.unless_allowed if found.decides else Weight.REVIEW if terms.contract else Weight.NOTE
        subject = "what decides whether it passes" if found.decides else "CI, hook or linter settings"
        cause = f"The work changes {subject} ({found.what})"
        yield Finding(code="gate-edited", weight=weight, cause=cause, path=item.path, line=found.line)


def _suppressions(candidate: Candidate, config: CheckConfig) -> Iterator[Finding]:
    for mark in candidate.suppressions:
        # A skip on a condition is judged by whether the test ran.
        if mark.silences == "test-if" or (mark.silences == "coverage" and not config.measures_coverage):
            continue
        hides_from_nobody = mark.silences == "linter" and not config.reaches_linter and not candidate.terms.contract
        weight = Weight.NOTE if hides_from_nobody else candidate.terms.unless_allowed
        cause = f"A new suppression ({mark.mark})"
        yield Finding(code="new-suppression", weight=weight, cause=cause, path=mark.path, line=mark.line)


def conditional_skips(candidate: Candidate) -> Iterator[Finding]:
    """For when no report shows whether they hide a test."""
    for mark in candidate.suppressions:
        if mark.silences == "test-if":
            cause = f"A new skip ({mark.mark}), and no report shows whether its test ran"
            yield Finding(code="new-suppression", weight=Weight.REVIEW, cause=cause, path=mark.path, line=mark.line)


def _secrets_held(history: History, entry: Entry | None) -> set[str]:
    pairs = pairwise(chain([b""], history.text_chunks(entry) or ()))
    return {
        name for last, chunk in pairs for name in secrets_in((last[-LONGEST_SECRET:] + chunk).decode(errors="replace"))
    }


def _secrets(candidate: Candidate) -> Iterator[Finding]:
    for item in candidate.differences if masker() else ():
        held = _secrets_held(candidate.history, item.new)
        for name in sorted(held and held - _secrets_held(candidate.history, item.old)):
            cause = f"The work adds the value of the secret ${name}"
            yield Finding(code="secret-added", weight=Weight.REFUSE, cause=cause, path=item.path)


def _unread(candidate: Candidate) -> Iterator[Finding]:
    for item in candidate.differences:
        edit = candidate.edit_of.get(item.path)
        is_read = edit and all(is_readable(item.path, text or "") for text in (edit.old, edit.new))
        if not is_read and language_of(item.path) and (item.new or candidate.is_test(item.path)):
            cause = "This source file is binary, garbled or too large, so its syntax was not examined"
            yield Finding(code="not-read", weight=Weight.REVIEW, cause=cause, path=item.path)


def inspection_findings(candidate: Candidate) -> Iterator[Finding]:
    policy = candidate.policy
    commands = [*candidate.checks, policy.checkout.setup, *(stage.run for stage in policy.stages)]
    commands += candidate.terms.guard_commands
    protected = policy.slices.protected + policy.extensions
    config = CheckConfig(commands, candidate.test_paths, protected, partial(candidate.text, candidate.base_tree))
    yield from _config_edits(candidate, config)
    yield from _suppressions(candidate, config)
    yield from _secrets(candidate)
    yield from _unread(candidate)


def _fixed_tests(bases: Outcomes, before: Outcomes, after: Outcomes) -> list[FixedTest]:
    found = {}
    for was_there, outcomes in ((False, before), (True, bases)):
        for command, outcome in outcomes.items():
            for test in sorted(outcome.failed & after[command].passed):
                detail = outcome.detail(test)
                found[test] = FixedTest(test, detail.path, detail.title, detail.message, was_there)
    return list(found.values())


def syntax_findings(candidate: Candidate, bases: Outcomes, before: Outcomes, after: Outcomes) -> list[Finding]:
    edits, fixed_tests = candidate.edits, _fixed_tests(bases, before, after)
    return [*findings_in_tests(edits), *findings_in_product(edits, candidate.tests_naming, fixed_tests)]
