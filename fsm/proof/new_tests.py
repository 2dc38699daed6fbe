"""New tests must count: one that did not run proves nothing."""

from collections.abc import Iterator

from fsm.masking import mask
from fsm.proof.candidate import Candidate
from fsm.proof.lost_tests import family, family_of
from fsm.proof.results import Outcomes
from fsm.protocol.findings import Finding, Weight
from fsm.protocol.paths import covered

SAMPLES = ("**/testdata", "**/fixtures", "**/__fixtures__")  # source files that tests read, and nothing runs


def idle_tests(candidate: Candidate, bases: Outcomes, after: Outcomes) -> Iterator[Finding]:
    known = {test for base in bases.values() for test in base.details}
    ran = {test for outcome in after.values() for test in outcome.passed | outcome.failed}
    lines = {(path, test.title): test.line for path, test in candidate.changed_tests.added}
    places: dict[str, set[str]] = {}
    told = set()
    for outcome in after.values():
        for test, detail in outcome.details.items():
            places.setdefault(name := family_of(outcome, test), set()).add(detail.path)
            is_new = test not in known and (detail.path, name) not in told
            if test in outcome.skipped and test not in ran and is_new and _is_changed(candidate, detail.path):
                told.add((detail.path, name))
                cause = f"The new test {test} was skipped" + (f": {detail.message[:200]}" if detail.message else "")
                line = lines.get((detail.path, detail.title), 0)
                yield Finding(code="new-test-not-run", weight=Weight.REVIEW, cause=cause, path=detail.path, line=line)
    running = {place for found in places.values() for place in found}
    for path, new in candidate.changed_tests.added:
        # A title that is computed cannot be looked up, but its file can.
        found = places.get(family(mask(new.title)), set()) if new.is_literal else running
        if not covered(path, found) and not covered(path, SAMPLES):
            cause = f"The new test `{new.title}` is not among the tests that any command ran"
            yield Finding(code="new-test-not-run", weight=Weight.REVIEW, cause=cause, path=path, line=new.line)


def _is_changed(candidate: Candidate, place: str) -> bool:
    return any(covered(item.path, [place]) for item in candidate.differences)
