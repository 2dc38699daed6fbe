"""The evidence for landing an accepted slice: proved on the branch's head, committed once, then fast-forwarded."""

from fsm.errors import Refused
from fsm.git.branch import BranchMoved, contains
from fsm.git.history import History
from fsm.git.merge import merge
from fsm.git.refs import ATTEMPTS, pin, private_ref
from fsm.protocol import events
from fsm.protocol.effects.landing import as_landed
from fsm.protocol.observations import Diff, Evidence
from fsm.protocol.paths import CONTROL_DIRECTORY
from fsm.protocol.records import Attempt, State
from fsm.protocol.states import SLICES_MOVE
from fsm.workflow.evidence import checkout_for, gather
from fsm.workflow.receipts.making import landing_message, report_of
from fsm.workflow.session import Session
from fsm.workflow.slice_steps import record_proof
from fsm.workflow.target_branch import (
    branch_tip,
    commit_as_person,
    move_branch,
    past_message_hooks,
    record_landing,
    synced_head,
)

MAY_CUT_A_LANDING = ("landing-failed", "git-locked", "disk-failed")


def _work_of(history: History, attempt: Attempt) -> str:
    """Its tree, without the receipt files that an earlier release put in it."""
    control = history.entry(history.tree_of(attempt.contract.basis), CONTROL_DIRECTORY)
    return history.overlay(history.tree_of(attempt.commit), {CONTROL_DIRECTORY: control})


def rebase(session: Session, state: State, id: str) -> None:
    root, item = session.where.root, state.slices[id]
    attempt, report = item.attempts[-1], report_of(item.attempts[-1])
    if (head := synced_head(session)) != state.run.target.head:
        return
    with History(root) as history:
        basis, text = history.tree_of(attempt.contract.basis), history.message(attempt.commit)
        tree, conflicts = merge(root, basis, history.tree_of(head), _work_of(history, attempt))
    if conflicts:
        evidence = Evidence(product="", diff=Diff(), contract=attempt.digest, tree=tree)
    else:
        with checkout_for(session, state.run, head, id) as repository:
            evidence = gather(session, state, item, repository, report, tree=tree)
    event = events.Rebase(slice=id, head=head, conflicts=conflicts, report=report, evidence=evidence)
    # The new commit takes this one's ref before it is recorded.
    pin(root, f"{private_ref(session.where, ATTEMPTS, id)}/rebasing", attempt.commit)
    record_proof(session, event, head, text)


def _wait_for_cut_landings(state: State) -> None:
    """Their files may be half moved, and would pass for the person's edits."""
    for item in (state.slices[id] for id in state.run.queue):
        if item.landing and (cuts := [reason for reason in item.activity.hold if reason.code in MAY_CUT_A_LANDING]):
            raise Refused(cut._replace(cause=f"{item.id} has to finish landing first. {cut.cause}") for cut in cuts)


def commit(session: Session, state: State, id: str) -> None:
    where, run, item = session.where, state.run, state.slices[id]
    _wait_for_cut_landings(state)
    if (head := synced_head(session)) != run.target.head:
        return
    attempt = as_landed(item)
    with History(where.root) as history:
        tree = _work_of(history, attempt)
        text, product = landing_message(history, run, item, attempt, tree), history.product(tree)
    made = commit_as_person(session, run, tree, head, past_message_hooks(session, run, tree, head, text, id))
    pin(where.root, f"{private_ref(where, ATTEMPTS, id)}/landing", made)
    session.fire(events.Commit(slice=id, commit=made, head=head, product=product))


def land(session: Session, state: State, id: str) -> None:
    """Under the branch lock. Safe to repeat after a kill: the branch itself says whether the commit is there."""
    run, item = state.run, state.slices[id]
    head = branch_tip(session, run)
    if not contains(session.where.root, head, item.landing):
        with History(session.where.root) as history:
            fits = history.has(item.landing) and head == item.contract.basis
        try:
            if not fits or run.state not in SLICES_MOVE:
                raise BranchMoved("The commit is not for the branch as it is now.")
            session.rehearse(events.Land(slice=id, in_branch=True))
            move_branch(session, run, head, item.landing)
        except BranchMoved:
            session.fire(events.Requeue(slice=id))
            return
    record_landing(session, id)
