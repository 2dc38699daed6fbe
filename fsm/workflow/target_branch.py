"""The branch that the run lands on: noticing that it moved, and moving it."""

from collections.abc import Callable

from fsm.errors import Action, Reason, Refused
from fsm.git.branch import BranchMoved, contains, fast_forward, tip
from fsm.git.commits import message, signed_commit
from fsm.git.history import History
from fsm.git.program import GitFailed
from fsm.git.refs import ATTEMPTS, private_ref, unpin
from fsm.protocol import events
from fsm.protocol.paths import is_control
from fsm.protocol.records import Run
from fsm.workflow.evidence import checkout_for
from fsm.workflow.receipts import OWN_TRAILER
from fsm.workflow.session import Session
from fsm.workflow.work_locks import branch_lock
from fsm.workspace.hooks import has_commit_hooks, run_commit_hooks
from fsm.workspace.pool import Pool

OWN_SUBJECTS = {"set-up": "chore(fsm): record the policy", "receipt": "chore(fsm): record the verdicts"}


def branch_tip(session: Session, run: Run) -> str:
    return tip(session.where.root, run.target.branch, run.target.head)


def record_landing(session: Session, id: str) -> None:
    """Under the branch lock, once the branch has moved. What comes before the step is safe to repeat."""
    where, state = session.where, session.store.read()
    event = events.Land(
        slice=id, in_branch=contains(where.root, branch_tip(session, state.run), state.slices[id].landing)
    )
    session.rehearse(event)
    session.progress(Pool(where, state.run.policy).landed(id))
    unpin(where.root, private_ref(where, ATTEMPTS, id))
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
        if head != session.store.read_run().target.head:
            session.fire(events.Stale(head=head))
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


def is_own_commit(history: History, commit: str, parent: str) -> bool:
    """Whether `commit` is one of the controller's on top of `parent`, holding nothing else."""
    if not commit or history.parents(commit) != ((parent,) if parent else ()):
        return False
    held = history.differences(history.tree_of(parent), history.tree_of(commit))
    return OWN_TRAILER in history.trailers(commit) and all(is_control(item.path) for item in held)


def require_known_head(session: Session, run: Run, history: History) -> str:
    """The head, which may be a commit of our own that a kill kept from being recorded. Raises `BranchMoved`."""
    head = branch_tip(session, run)
    if head != run.target.head and not is_own_commit(history, head, run.target.head):
        synced_head(session)
        raise BranchMoved("The branch has moved.")
    return head


def commit_own(session: Session, run: Run, purpose: str, changed: Callable[[History, str], str]) -> str:
    """Under the branch lock: land what `changed` makes of the head's tree, if it differs. Returns the new head."""
    with History(session.where.root) as history:
        head = require_known_head(session, run, history)
        tree = changed(history, history.tree_of(head))
        if not history.differences(history.tree_of(head), tree):
            return head
    text = message(OWN_SUBJECTS[purpose], "", {OWN_TRAILER: purpose})
    if has_commit_hooks(session.where.root):
        with checkout_for(session, run, head) as repository:
            _, text, failure = run_commit_hooks(repository, tree, text, run.target.branch)
        if failure:
            cause = f"A commit hook rejects fsm's own {purpose} commit. {failure}"
            raise Refused([Reason("own-commit-rejected", cause, "Fix the hook, then run `fsm run`.", Action.RUN)])
    commit = commit_as_person(session, run, tree, head, text)
    move_branch(session, run, head, commit)
    return commit
