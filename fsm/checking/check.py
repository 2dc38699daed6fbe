"""Choosing the base, the tree and the policy, and proving the one on the other."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from attrs import evolve

from fsm.checking.report import CheckReport
from fsm.errors import InputError
from fsm.extensions.checking import own_findings
from fsm.git.history import History
from fsm.git.revisions import commit_named, find_commit, fork_point, start_of_branch
from fsm.inputs.policy import policy_in
from fsm.proof.prove import prove
from fsm.proof.repository import Repository
from fsm.proof.terms import ProofTerms
from fsm.protocol.fields import member
from fsm.protocol.policy import Check, Policy
from fsm.protocol.states import Kind
from fsm.runners.recording import guess_commands
from fsm.store.location import Location, Repo, locate
from fsm.store.locks import hold
from fsm.store.redaction import redacted


def _ends(root: Path, text: str | None) -> tuple[str, str]:
    """The base, and the commit to judge or, for the working tree, nothing."""
    if text is None:
        return start_of_branch(root), ""
    names = text.strip().replace("...", "..").split("..")
    if len(names) > 2 or not any(names):
        raise InputError(f"{text!r} must be BASE..HEAD, or BASE alone for the working tree")
    base, *head = (commit_named(root, name or "HEAD", "range") for name in names)
    start = fork_point(root, base, head[0] if head else find_commit(root, "HEAD"))
    if head and start == head[0] != base:
        raise InputError(f"{text!r} holds no commits. The base comes first, as in origin/main..HEAD.")
    return start, "".join(head)


@contextmanager
def standing_in(where: Location, policy: Policy, base: str, progress: Callable[[str], None]) -> Iterator[Repository]:
    """A checkout apart from any run's, for one user at a time. It stays, so that the next use finds it warm."""
    folder = where.outside / "check"
    with (
        hold(where.outside / "check.lock", wait=policy.budgets.check_minutes * 60),
        Repository(
            where.root, policy, base=base, folder=folder, saved=where.outside / "checked", progress=progress
        ) as repository,
    ):
        yield repository


def usual_checks(repository: Repository, *trees: str) -> tuple[Check, ...]:
    """Of the first tree that has any."""
    return tuple(map(Check, next(filter(None, (guess_commands(repository.load(tree)) for tree in trees)), ())))


def check(
    repo: Repo = ".",
    range: str | None = None,
    *,
    checks: Sequence[str | Check] = (),
    kind: Kind | str | None = None,
    staged: bool = False,
    progress: Callable[[str], None] = lambda _: None,
) -> CheckReport:
    """Prove `BASE..HEAD`, or the working tree against `BASE`, or against where its branch began.

    The policy is the base's, so a change cannot choose its own judge. Nothing is written into the repository.
    """
    where, terms = locate(repo), ProofTerms(kind=None if kind is None else Kind(member(Kind, kind)))
    base, head = (find_commit(where.root, "HEAD"), "") if staged and range is None else _ends(where.root, range)
    if staged and head:
        raise InputError("--staged takes the index in place of HEAD. Name only the base.")
    with History(where.root) as history:
        policy = policy_in(history, history.tree_of(base)) or Policy()
    policy = redacted(evolve(policy, checks=checks or policy.checks))  # type: ignore[arg-type]
    with standing_in(where, policy, base, progress) as repository:
        tree_of, unowned = repository.history.tree_of, policy.slices.caches + policy.checkout.link
        tree = tree_of(head) if head else repository.checkout.working_tree(unowned, staged=staged)
        repository.policy = evolve(policy, checks=policy.checks or usual_checks(repository, tree_of(base), tree))
        if not repository.policy.checks:
            raise InputError("No test command was found in this project. Name it: `fsm check --check COMMAND`.")
        judgement = prove(repository, tree, terms)
        findings = (*judgement.findings, *own_findings(repository, tree, judgement, terms.kind))
    return CheckReport(
        base=base,
        head=head,
        findings=findings,
        results=tuple(outcome.result() for outcome in judgement.after.values()),
        paths=tuple(change.path for change in judgement.diff.changes),
    )
