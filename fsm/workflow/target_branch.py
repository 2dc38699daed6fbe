"""The branch that the run lands on: noticing that it moved, and moving it."""

from fsm.errors import Action, Reason, Refused
from fsm.git.branch import contains, fast_forward, tip
from fsm.git.commits import signed_commit
from fsm.git.history import History
from fsm.git.movement import movement
from fsm.git.program import GitFailed
from fsm.protocol import events
from fsm.protocol.records import Run
from fsm.workflow.evidence import checkout_for
from fsm.workflow.receipts.message import with_receipt_of
from fsm.workflow.session import Session
from fsm.workflow.work_locks import branch_lock
from fsm.workspace.hooks import has_message_hooks, run_message_hooks
from fsm.workspace.pool import Pool


def branch_tip(session: Session, run: Run) -> str:
    return tip(session.where.root, run.target.branch, run.target.head)


def record_landing(session: Session, id: str) -> None:
    """Under the branch lock, once the branch has moved. What comes before the step is safe to repeat."""
    where, state = session.where, session.store.read()
    in_branch = contains(where.root, branch_tip(session, state.run), state.slices[id].landing)
    event = events.Land(slice=id, in_branch=in_branch, has_moved=True)
    session.rehearse(event)
    session.progress(Pool(where, state.run.policy).landed(id))
    session.fire(event)


def synced_head(session: Session) -> str:
    """The branch's head, with the run told of it if somebody else has moved it."""
    with branch_lock(session):
        state = session.store.read()
        head = branch_tip(session, state.run)
        if head == state.run.target.head:
            return head
        for due in session.due(state):  # a kill came between moving the branch and recording it
            if due.event is events.Land and contains(session.where.root, head, state.slices[due.slice].landing):
                record_landing(session, due.slice)
        if head != (known := session.store.read_run().target.head):
            with History(session.where.root) as history:
                changes = movement(history, known, head)
            session.fire(events.Stale(head=head, changes=changes))
        return head


def commit_as_person(session: Session, run: Run, tree: str, parent: str, text: str) -> str:
    """With their identity and signature, on no branch yet."""
    seconds = run.policy.budgets.check_minutes * 60
    return signed_commit(session.where.root, tree, parent, text, seconds, session.options.stop_requested)


def move_branch(session: Session, run: Run, old: str, new: str) -> None:
    options = session.options
    autostash = run.target.autostash or options.autostash
    root, branch = session.where.root, run.target.branch
    try:
        session.progress(fast_forward(root, branch, old, new, autostash=autostash, cancelled=options.stop_requested))
    except GitFailed as error:
        if not contains(root, branch_tip(session, run), new):  # or only its tidying up was cut short
            way_out = "Run `fsm run`, which takes it up where it stopped."
            raise Refused([Reason("landing-failed", str(error), way_out, Action.RUN)]) from None


def past_message_hooks(session: Session, run: Run, tree: str, parent: str, text: str, slice: str = "") -> str:
    """The message as the person's hooks leave it. They saw a slice's draft before its proof, but not its receipt."""
    if not has_message_hooks(session.where.root):
        return text
    with checkout_for(session, run, parent, slice) as repository:
        _, edited, failure = run_message_hooks(repository, tree, text, run.target.branch)
    if failure:
        cause = f"A commit hook rejects the message with its receipt. {failure}"
        way_out = "Let the hook accept the `Fsm-` trailers, then run `fsm run`."
        raise Refused([Reason("receipt-rejected", cause, way_out, Action.RUN)])
    return with_receipt_of(text, edited)
