"""Whether a change keeps to its contract's paths and size."""

import posixpath
import stat
from collections.abc import Iterator

from fsm.git.history import Difference, History
from fsm.proof.candidate import Candidate
from fsm.protocol.findings import Finding, Weight
from fsm.protocol.paths import covered, is_control
from fsm.protocol.states import Kind
from fsm.protocol.tasks import Contract


def _refusal(code: str, cause: str, path: str = "") -> Finding:
    return Finding(code=code, weight=Weight.REFUSE, cause=cause, path=path)


def _escapes(history: History, difference: Difference) -> bool:
    if not (difference.new and stat.S_ISLNK(difference.new.mode)):
        return False
    written = history.text(difference.new) or "/"
    target = posixpath.normpath(posixpath.join(posixpath.dirname(difference.path), written))
    return target.partition("/")[0] in ("", "..", ".git") or is_control(target)


def path_findings(history: History, differences: list[Difference], contract: Contract) -> Iterator[Finding]:
    allowed = contract.surfaces + contract.test_paths + contract.companions
    for item in differences:
        if _escapes(history, item):
            yield _refusal("outside-surfaces", "A link out of the project", item.path)
        elif is_control(item.path) or not covered(item.path, allowed):
            yield _refusal("outside-surfaces", "Changed outside the slice's surfaces", item.path)
        if covered(item.path, contract.locked_paths):
            yield _refusal("path-locked", "Changed although locked", item.path)


def _size(candidate: Candidate, contract: Contract) -> Iterator[Finding]:
    limits, surfaces = candidate.policy.slices, contract.surfaces + contract.test_paths
    # Debris outside the surfaces is refused for that, and deserves a retry.
    counted = [
        change
        for change in candidate.diff.changes
        if covered(change.path, surfaces) and not covered(change.path, limits.companions)
    ]
    lines = sum(change.lines for change in counted)
    if len(counted) > limits.max_files or lines > limits.max_lines:
        yield _refusal(
            "ballooned",
            f"The slice changes {len(counted):,} files and {lines:,} lines. "
            f"The policy allows {limits.max_files:,} and {limits.max_lines:,}.",
        )


def scope_findings(candidate: Candidate) -> Iterator[Finding]:
    terms = candidate.terms
    if terms.contract:
        yield from path_findings(candidate.history, candidate.differences, terms.contract)
        yield from _size(candidate, terms.contract)
    if not candidate.differences and not (terms.rework and terms.rework.may_be_empty):
        weight = Weight.REFUSE if terms.kind else Weight.NOTE
        yield Finding(code="empty-diff", weight=weight, cause="Nothing differs from the base.")
    if terms.kind is Kind.TESTS:
        for path in candidate.product_paths:
            yield _refusal("not-only-tests", "A change of the kind `tests` changed more than tests", path)
