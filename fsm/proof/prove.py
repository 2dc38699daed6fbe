"""One change, judged four ways: old and new tests, each on old and new code."""

from collections.abc import Callable, Iterable, Iterator
from itertools import groupby

from attrs import evolve

from fsm.masking import mask
from fsm.proof import results
from fsm.proof.candidate import Candidate
from fsm.proof.dev_servers import server_findings
from fsm.proof.inspection import conditional_skips, inspection_findings, syntax_findings
from fsm.proof.lost_tests import family, family_of, lost_tests
from fsm.proof.new_tests import idle_tests
from fsm.proof.old_tests import judge_by_old_tests
from fsm.proof.red_check import red_check
from fsm.proof.repository import Repository
from fsm.proof.retries import confirmed, retry
from fsm.proof.scope import scope_findings
from fsm.proof.terms import ProofTerms
from fsm.protocol.findings import Finding, Weight
from fsm.protocol.observations import Judgement, Outcome
from fsm.protocol.paths import covered
from fsm.protocol.states import Kind
from fsm.protocol.wording import listed

MOST_OF_A_KIND = 20
JUDGED_ON_THE_BASE = (Kind.FIX, Kind.PRESERVE, Kind.TESTS)


def nothing_refuses(judgement: Judgement) -> bool:
    return all(finding.weight is not Weight.REFUSE for finding in judgement.findings)


def _in_order(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """The heaviest first. A flood of one kind ends in one finding that stands for the rest."""

    def kind(finding: Finding) -> tuple[int, str]:
        return list(Weight).index(finding.weight), finding.code

    kept = []
    for _, group in groupby(sorted(dict.fromkeys(findings), key=kind), kind):
        alike = [evolve(finding, cause=mask(finding.cause), path=mask(finding.path)) for finding in group]
        kept += alike[:MOST_OF_A_KIND]
        if rest := alike[MOST_OF_A_KIND:]:
            places = listed(dict.fromkeys(finding.path for finding in rest if finding.path))
            cause = f"{len(rest):,} more of this kind" + (f", in {places}" if places else "")
            kept.append(evolve(rest[0], cause=cause, path="", line=0))
    return tuple(kept)


def _on_new_tree(candidate: Candidate, command: str) -> Outcome:
    repository, tree = candidate.repository, candidate.tree
    earlier = repository.recall(command, tree) if candidate.terms.contract else None
    if earlier and earlier.clean:
        return earlier
    outcome = repository.run(command, tree, "the new tree")
    # Handing the same work in until it passes must not wash a failure out.
    if earlier and (earlier.flaky or (earlier.ran and (outcome.clean or earlier.failed - outcome.failed))):
        outcome = evolve(outcome, flaky=True)
    return repository.remember(outcome, tree)


def _is_touched(candidate: Candidate, outcome: Outcome, test: str) -> bool:
    detail = outcome.detail(test)
    beside = [edit for edit in candidate.edits if covered(edit.path, [detail.path])]
    return any(edit.path == detail.path or detail.title in (edit.new or "") for edit in beside)


def _run_both_sides(candidate: Candidate) -> tuple[dict[str, Outcome], dict[str, Outcome], frozenset[str]]:
    """Results on the base and on the new tree, and the failures that are tolerated."""
    repository, terms, base_tree = candidate.repository, candidate.terms, candidate.base_tree
    wanted = dict.fromkeys((*candidate.checks, *candidate.commands, *terms.claims))
    after = {command: _on_new_tree(candidate, command) for command in wanted}
    failing = {test for outcome in after.values() for test in outcome.failed}
    bases = {}
    for command in (*candidate.checks, *(candidate.commands if terms.kind in JUDGED_ON_THE_BASE else ())):
        if command not in bases:
            base = repository.outcome(command, base_tree, "the base")
            # A base that could not show its tests may have failed for a reason that has passed.
            hid_tests = after[command].reported and (base.uncollected or not base.reported)
            in_doubt = command in candidate.checks and (base.failed & failing or not after[command].clean or hid_tests)
            bases[command] = confirmed(repository, base, base_tree, "the base") if in_doubt else base
    tolerated = frozenset(test for command in candidate.checks for test in bases[command].failed) & failing
    old = {test for base in bases.values() for test in base.passed}
    for command, outcome in after.items():
        new = outcome.failed - tolerated
        if new and outcome.ran and new <= old and not any(_is_touched(candidate, outcome, test) for test in new):
            after[command] = retry(repository, outcome, candidate.tree, new, "the new tree")
    return bases, after, tolerated


def _result_findings(
    candidate: Candidate, bases: results.Outcomes, after: results.Outcomes, tolerated: frozenset[str]
) -> Iterator[Finding]:
    yield from results.failures("claim-false", map(after.__getitem__, candidate.terms.claims), tolerated)
    yield from results.failures("command-failed", map(after.__getitem__, candidate.commands), tolerated)
    yield from results.check_failures(after, {check: bases[check] for check in candidate.checks}, tolerated)
    yield from results.empty_runs(after, bases, tolerated)
    yield from results.unsteady(after)
    yield from results.old_failures(tolerated)


def _test_commands(commands: Iterable[str], after: results.Outcomes) -> list[str]:
    """A linter has nothing to say of a mixed tree, but where no command names its tests, any may run them."""
    unique = list(dict.fromkeys(commands))
    return [command for command in unique if after[command].reported] or unique


def _new_tests(candidate: Candidate, bases: results.Outcomes, after: results.Outcomes) -> tuple[str, ...]:
    names = {family(test.title) for _, test in candidate.changed_tests.added}
    for command, base in bases.items():
        if base.reported and not base.uncollected:
            known = {family_of(base, test) for test in base.details}
            names |= {family_of(after[command], test) for test in after[command].passed} - known
    return tuple(sorted(map(mask, names - {""})))


def prove(
    repository: Repository,
    tree: str,
    terms: ProofTerms,
    worth_running: Callable[[Judgement], bool] = nothing_refuses,
) -> Judgement:
    """Judge `tree` against the repository's base. What the diff alone shows is put to `worth_running` first."""
    candidate = Candidate(repository, tree, terms)
    findings = [*scope_findings(candidate), *inspection_findings(candidate)]
    judgement = Judgement(product=repository.history.product(tree), diff=candidate.diff, findings=_in_order(findings))
    if not worth_running(judgement):
        return judgement

    bases, after, tolerated = _run_both_sides(candidate)
    findings += _result_findings(candidate, bases, after, tolerated)
    before: dict[str, Outcome] = {}
    still_true: frozenset[str] = frozenset()
    red_commands = candidate.commands or _test_commands(candidate.checks, after)
    if all(
        after[command].holds(tolerated) for command in red_commands
    ):  # else it is not green yet, and refused for that
        red, before = red_check(candidate, red_commands, bases, after)
        sound = [run for run in (*candidate.checks, *candidate.commands) if after[run].holds(tolerated)]
        untrue, still_true = judge_by_old_tests(candidate, _test_commands(sound, after), bases, after)
        names_tests = any(outcome.reported for outcome in after.values())
        findings += [
            *red,
            *untrue,
            *(idle_tests(candidate, bases, after) if names_tests else conditional_skips(candidate)),
        ]
    findings += lost_tests(candidate, bases, after, tolerated, still_true)
    findings += [*syntax_findings(candidate, bases, before, after), *server_findings(candidate)]
    blind = [
        run
        for run in candidate.checks
        if results.was_blind(after[run], bases[run], tolerated) and not after[run].failed
    ]
    return evolve(
        judgement,
        findings=_in_order(findings),
        after=after,
        before=before,
        tolerated=(*sorted(tolerated), *blind),
        new_tests=_new_tests(candidate, bases, after),
    )
