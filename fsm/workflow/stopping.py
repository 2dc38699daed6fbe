"""The evidence for ending a mission."""

from fsm.git.history import History
from fsm.protocol.observations import StopEvidence
from fsm.protocol.records import State
from fsm.workflow.evidence import run_checks
from fsm.workflow.receipts import receipt_path
from fsm.workflow.session import Session


def stop_evidence(session: Session, state: State, head: str) -> StopEvidence:
    with History(session.where.root) as history:
        tree = history.tree_of(head)
        receipts = {id: receipt_path(id, state.slices[id].attempts[-1].digest) for id in state.run.landed}
        missing, product = (
            tuple(id for id, path in receipts.items() if not history.entry(tree, path)),
            history.product(tree),
        )
    checks, problems = run_checks(session, state.run, head), tuple(session.store.journal.verify())
    return StopEvidence(head=head, product=product, checks=checks, problems=problems, missing=missing)
