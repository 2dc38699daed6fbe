"""Choosing the base, the tree and the policy, and proving the one on the other."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from attrs import evolve

from fsm.checking.report import CheckReport
from fsm.errors import InputError
from fsm.extensions.checking import machines_of_base, own_findings
from fsm.git.history import History
from fsm.git.program import git
from fsm.git.revisions import commit_named, find_commit, fork_point, start_of_branch
from fsm.inputs.policy import policy_in
from fsm.proof.prove import prove
from fsm.proof.repository import Repository
from fsm.proof.terms import ProofTerms
from fsm.protocol.fields import member
from fsm.protocol.paths import CONTROL_DIRECTORY, POLICY_PATH
from fsm.protocol.policy import Check, Policy
from fsm.protocol.states import Kind
from fsm.runners.recording import guess_commands
from fsm.store.codec import load
from fsm.store.location import Location, Repo, locate
from fsm.store.locks import hold
from fsm.store.redaction import redacted
from fsm.store.status import RUN_KEY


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


def _last_confirmed(where: Location, progress: Callable[[str], None]) -> Policy | None:
    """From the journal, since the change's author may have written the file."""
    if not (where.policy.exists() and (journal := where.journal()).exists()):
        return None
    journal.refresh()
    run = journal.documents.get(RUN_KEY, {})
    if not run.get("setup", {}).get("digest"):
        return None
    progress("the base has no policy, so the one that you last confirmed applies")
    return load(Policy, run["policy"], str(where.journal_file))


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

    The policy is the base's, or else the last confirmed, so a change cannot choose its own judge.
    Nothing is written into the repository.
    """
    where, terms = locate(repo), ProofTerms(kind=None if kind is None else Kind(member(Kind, kind)))
    base, head = (find_commit(where.root, "HEAD"), "") if staged and range is None else _ends(where.root, range)
    if staged and head:
        raise InputError("--staged takes the index in place of HEAD. Name only the base.")
    with History(where.root) as history:
        committed = policy_in(history, history.tree_of(base))
    policy = committed or _last_confirmed(where, progress) or Policy()
    policy = redacted(evolve(policy, checks=checks or policy.checks))  # type: ignore[arg-type]
    with standing_in(where, policy, base, progress) as repository:
        tree_of, unowned = repository.history.tree_of, policy.slices.caches + policy.checkout.link
        tree = tree_of(head) if head else repository.checkout.working_tree(unowned, staged=staged)
        if not head and not git(where.root, "ls-files", "--", POLICY_PATH) and not committed:
            # A person's own policy, which nobody has added, is no part of the change.
            kept = repository.history.entry(tree_of(base), CONTROL_DIRECTORY)
            tree = repository.history.overlay(tree, {CONTROL_DIRECTORY: kept})
        repository.policy = evolve(policy, checks=policy.checks or usual_checks(repository, tree_of(base), tree))
        if not repository.policy.checks:
            raise InputError("No test command was found in this project. Name it: `fsm check --check COMMAND`.")
        machines = machines_of_base(repository)
        judgement = prove(repository, tree, evolve(terms, guard_commands=machines.guard_commands))
        findings = (*judgement.findings, *own_findings(machines, repository, tree, judgement, terms.kind))
    return CheckReport(
        base=base,
        head=head,
        findings=findings,
        results=tuple(outcome.result() for outcome in judgement.after.values()),
        paths=tuple(change.path for change in judgement.diff.changes),
    )
