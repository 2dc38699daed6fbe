"""Tests of the base that are no longer defined, or no longer run."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator

from fsm.proof.candidate import Candidate
from fsm.proof.results import Outcomes
from fsm.protocol.findings import Finding, Weight
from fsm.protocol.observations import Outcome
from fsm.syntax.definitions import tests_in

QUOTED = re.compile(r""""[^"]*"|(?<!\w)'[^']*'""")
SCRIPT_SUFFIXES = ("", ".sh", ".bash", ".bats", ".t", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".c", ".cpp", ".php")


def family(title: str) -> str:
    """What the cases of one table share: the function's name, or the plain words of the title."""
    name = re.sub(r"(?<=[\w)])\[.*", "", QUOTED.sub("0", title), flags=re.DOTALL)
    return " ".join(filter(str.isalpha, name.split())) if " " in name else name


def family_of(outcome: Outcome, test: str) -> str:
    return family(outcome.detail(test).title or test.rpartition("::")[2])


def _no_longer_run(candidate: Candidate, before: Outcome, after: Outcome) -> Iterator[str]:
    """Each test that ran needs one that runs in its place: itself, moved or renamed, or another case of its table."""
    ran, runs = (before.passed | before.failed) - before.uncollected, after.passed | after.failed
    arrived = runs - ran - after.uncollected
    by_family = Counter(family_of(after, test) for test in arrived)
    by_file = Counter(after.detail(test).path for test in arrived)
    new_names = {family(old): family(new) for old, new in candidate.changed_tests.renamed.items()}
    spelt = {
        edit.path: {test.title for text in (edit.old, edit.new) for test in tests_in(edit.path, text or "")}
        for edit in candidate.edits
    }
    # Node's JUnit report lists a suite that holds no test as a test, until it gets one.
    filled = {suite for test in arrived for suite in test.split("::")[-2:-1]}
    for test in sorted(ran - runs):
        name, detail = family_of(before, test), before.detail(test)
        successor = next((one for one in (name, new_names.get(name)) if one is not None and by_family[one]), None)
        # A title that is made from a row's values changes with the row, and the old tests judge that.
        is_computed = detail.path in spelt and detail.title not in spelt[detail.path]
        if test in after.skipped:
            yield test
        elif test.rpartition("::")[2] in filled:
            continue
        elif successor is not None:
            by_family[successor] -= 1
            by_file[detail.path] -= 1
        elif is_computed and by_file[detail.path] > 0:
            by_file[detail.path] -= 1
        else:
            yield test


def _deleted_scripts(candidate: Candidate) -> Iterator[str]:
    """Files that may each be a test, as no test can be made out inside them."""
    arrived = [edit for edit in candidate.edits if edit.is_test and edit.old is None]
    contents, names = {edit.new for edit in arrived}, {posixpath.basename(edit.path) for edit in arrived}
    for path, old, new, is_test in candidate.edits:
        is_gone = is_test and new is None and old not in contents and posixpath.basename(path) not in names
        is_script = posixpath.splitext(path)[1] in SCRIPT_SUFFIXES
        if is_gone and is_script and old and old.strip() and not tests_in(path, old):
            yield path


def lost_tests(
    candidate: Candidate, bases: Outcomes, after: Outcomes, tolerated: frozenset[str], still_true: frozenset[str]
) -> Iterator[Finding]:
    """`still_true` are the old tests that were seen to pass on the new code."""
    terms, changed_tests = candidate.terms, candidate.changed_tests
    gone = {
        test: (base.detail(test).path, family_of(base, test), test in after[command].skipped)
        for command, base in bases.items()
        # A run with a new failure, or one that was cut short, is refused for that.
        if after[command].reported and after[command].holds(tolerated) and not after[command].report_problem
        for test in _no_longer_run(candidate, base, after[command])
    }
    broken = {name for test, (_, name, _) in gone.items() if test not in still_true}
    seen = {name for _, name, _ in gone.values()}
    room = Counter(path for path, _ in changed_tests.added)
    room.subtract(path for path, _ in changed_tests.deleted)
    deleted = set()
    for path, old in changed_tests.deleted:
        deleted.add(name := family(old.title))
        if not terms.own & {name, path}:
            is_rewritten = room[path] >= 0 and name in seen and name not in broken
            weight = Weight.REVIEW if is_rewritten else terms.unless_allowed
            how = "was replaced by other tests, and would still pass" if is_rewritten else "was deleted"
            yield Finding(code="tests-lost", weight=weight, cause=f"The test `{old.title}` {how}", path=path)
    for test, (path, name, is_skipped) in gone.items():
        if name not in deleted and not terms.own & {name, path}:
            cause = f"{test} ran on the base, and {'is now skipped' if is_skipped else 'no longer does'}"
            yield Finding(code="tests-lost", weight=terms.unless_allowed, cause=cause, path=path)
    if not any(base.reported for base in bases.values()):
        for path in set(_deleted_scripts(candidate)) - terms.own:
            yield Finding(code="tests-lost", weight=terms.unless_allowed, cause="A test script was deleted", path=path)
