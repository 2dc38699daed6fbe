"""The evidence for ending a mission."""

from fsm.git.history import History
from fsm.git.merge import merge
from fsm.protocol.observations import Outcome, StopEvidence
from fsm.protocol.records import Attempt, State
from fsm.workflow.evidence import checkout_for, run_checks
from fsm.workflow.receipts import files, message
from fsm.workflow.receipts.late_verdicts import messages_with
from fsm.workflow.session import Session


def _holds(history: History, head: str, attempt: Attempt, named: set[str]) -> bool:
    """It may have been rebased, amended or squashed, but not dropped or reverted."""
    tree, contract = history.tree_of(head), attempt.contract
    if history.entry(tree, files.receipt_path(contract.slice, attempt.digest)):
        return True
    if not all(history.has(id) for id in (attempt.commit, contract.basis) if id):
        return contract.slice in named
    before, after = history.tree_of(contract.basis), history.tree_of(attempt.commit)
    if merge(history.root, before, tree, after) == (tree, ()):  # doing it again changes nothing
        return True
    return contract.slice in named and merge(history.root, after, tree, before) != (tree, ())


def _missing(history: History, state: State, head: str) -> tuple[str, ...]:
    landed = {id: state.slices[id].attempts[-1] for id in state.run.landed}
    bases, commits = [one.contract.basis for one in landed.values()], [one.commit for one in landed.values()]
    if not landed or [*bases[1:], head] == commits:
        return ()  # nobody else has moved the branch since the first
    since = (head, f"^{bases[0]}") if history.has(bases[0]) else (head,)
    texts = messages_with(history, f"{message.FIRST}: ", *since) if head else []
    named = {id for text in texts for id in message.slices_named(text)}
    return tuple(id for id, attempt in landed.items() if not _holds(history, head, attempt, named))


def _shown(session: Session, state: State, head: str) -> tuple[Outcome, ...]:
    if not (faults := state.run.planning.shown):
        return ()
    with checkout_for(session, state.run, head) as repository:
        return tuple(repository.outcome(one.command, repository.history.tree_of(head), "HEAD") for one in faults)


def stop_evidence(session: Session, state: State, head: str) -> StopEvidence:
    with History(session.where.root) as history:
        missing, product = _missing(history, state, head), history.product(history.tree_of(head))
    checks, problems = run_checks(session, state.run, head), tuple(session.store.journal.verify())
    shown = _shown(session, state, head)
    return StopEvidence(head=head, product=product, checks=checks, shown=shown, problems=problems, missing=missing)
