"""The evidence for a slice's steps up to its proved commit."""

from contextlib import suppress
from pathlib import Path

from attrs import evolve

from fsm.errors import Refused
from fsm.git.commits import loose_commit
from fsm.git.history import History
from fsm.git.refs import ATTEMPTS, pin, private_ref
from fsm.git.trusted import trusted_files
from fsm.proof.repository import Repository
from fsm.proof.retries import confirmed
from fsm.protocol import events
from fsm.protocol.paths import covered, segments
from fsm.protocol.records import Slice, State
from fsm.protocol.states import Kind
from fsm.workflow.evidence import checkout_for, gather, merged_early
from fsm.workflow.receipts.making import attempt_message
from fsm.workflow.session import Session
from fsm.workspace.hooks import run_commit_hooks


def is_lost(session: Session, item: Slice) -> bool:
    """Our refs keep all of this from `git gc`, but for a basis that a person has just rewritten."""
    submission = item.assignment and item.assignment.submission
    work = submission.tree if submission else "" if item.assignment else item.attempts[-1].commit
    with History(session.where.root) as history:
        return not all(history.has(id) for id in (item.contract.basis, work) if id)


def _lies_in_another_repository(root: Path, pattern: str) -> bool:
    """A submodule's own path does not: a slice may remove it."""
    names = segments(pattern)
    return any(root.joinpath(*names[:depth], ".git").exists() for depth in range(1, len(names)))


def begin(session: Session, state: State, id: str) -> None:
    contract, root = state.slices[id].contract, session.where.root
    nested = tuple(path for path in contract.surfaces + contract.test_paths if _lies_in_another_repository(root, path))
    event = events.Begin(slice=id, nested=nested)
    if contract.kind in (Kind.FIX, Kind.PRESERVE):
        with checkout_for(session, state.run, contract.basis, id) as repository:
            tree = repository.history.tree_of(contract.basis)
            before = (repository.outcome(command.run, tree, "the base") for command in contract.commands)
            event = evolve(event, before=tuple(confirmed(repository, one, tree, "the base") for one in before))
    session.fire(event)


def record_proof(session: Session, event: events.Prove, parent: str, text: str) -> None:
    """Commit the proved tree on a private ref, unless the guards refuse it."""
    where, step = session.where, session.rehearse(event)
    commit = loose_commit(where.root, event.evidence.tree, parent, text)
    pin(where.root, f"{private_ref(where, ATTEMPTS, event.slice)}/{len(step.subject.attempts)}", commit)
    session.fire(evolve(event, commit=commit))
    told = step.before.slices[event.slice].attempts[-1].proof.findings if isinstance(event, events.Rebase) else ()
    for finding in step.attempt.proof.findings:
        if finding not in told:
            session.progress(finding.headline, event.slice)


def trusted_edits(repository: Repository, tree: str) -> list[str]:
    """Landing would put them where git runs them, so that takes a person's waiver."""
    history, trusted = repository.history, trusted_files(repository.root)
    edited = (change.path for change in history.differences(history.tree_of(repository.base), tree))
    return [f"{path} (the person's git settings use it, unconfined)" for path in edited if path in trusted]


def _prove_on(session: Session, state: State, item: Slice, base: str, tree: str) -> None:
    """The commit hooks come first, so that what is proved and reviewed is what lands."""
    assert item.assignment and item.assignment.submission, "the row's condition"
    contract, work = item.contract, item.assignment.submission
    with checkout_for(session, state.run, base, item.id) as repository:
        text = attempt_message(repository.history, contract, work.report)
        hooked = run_commit_hooks(repository, tree, text, state.run.target.branch)
        rewritten = (change.path for change in repository.history.differences(tree, hooked.tree))
        foreign = tuple(
            path for path in rewritten if not covered(path, contract.paths) or covered(path, contract.locked_paths)
        )
        tree = tree if foreign else hooked.tree
        strays = (*work.strays, *trusted_edits(repository, tree))
        seen = {"strays": strays, "hook_failure": hooked.failure, "hook_paths": foreign}
        evidence = gather(session, state, item, repository, work.report, run_commands=True, tree=tree, **seen)
    record_proof(session, events.Prove(slice=item.id, report=work.report, evidence=evidence), base, hooked.message)


def prove(session: Session, state: State, id: str) -> None:
    """On the branch's head where that saves the merge queue a proof. Only a failure on its basis is the worker's."""
    item = state.slices[id]
    assert item.assignment and item.assignment.submission, "the row's condition"
    work = item.assignment.submission.tree
    if merged := merged_early(session, state.run, item, work):
        with suppress(Refused):
            return _prove_on(session, state, item, state.run.target.head, merged)
    return _prove_on(session, state, item, item.contract.basis, work)


def run_stage(session: Session, state: State, id: str) -> None:
    """No result is reused, since a stage may look at more than the tree."""
    item = state.slices[id]
    attempt, stage = item.attempts[-1], session.rules.tables(state.run.policy).stages[item.stage]
    with checkout_for(session, state.run, attempt.contract.basis, id) as repository:
        outcome = repository.run(stage.command, repository.history.tree_of(attempt.commit), "the work")
    session.fire(events.RunStage(slice=id, outcome=outcome))
