"""What the guards that run no command would say of a workspace as it is now.

It writes only to the temporary folder and takes no lock, so it works from inside a confined turn.
"""

import tempfile
from pathlib import Path

from fsm.errors import InputError, Reason
from fsm.proof.repository import Repository
from fsm.protocol import events
from fsm.protocol.guards.proof import work_is_claimed
from fsm.protocol.guards.sets import BEFORE_RUNNING
from fsm.protocol.records import Slice, State
from fsm.protocol.reports import WorkOutcome, WorkReport
from fsm.protocol.wording import listed
from fsm.workflow.evidence import gather
from fsm.workflow.session import Session
from fsm.workflow.slice_steps import trusted_edits
from fsm.workspace.workspace import Workspace, holders_of

GUARDS = tuple(guard for guard in BEFORE_RUNNING if guard is not work_is_claimed)  # there is no report yet


def _work_meant(session: Session, state: State, id: str, directory: Path) -> tuple[Slice, Workspace]:
    """The slice that is named, or else the one whose workspace this is, or else the only one."""
    items = (item for item in map(state.slices.__getitem__, state.run.in_flight) if item.assignment)
    found = [(item, one) for item in items for one in holders_of(session.where, state.run.policy, item.id)]
    here = [(item, one) for item, one in found if directory.resolve().is_relative_to(one.path)]
    meant = [(item, one) for item, one in found if item.id == id.lower()] if id else here or found
    if len(meant) == 1:
        return meant[0]
    if not found:
        raise InputError("No slice is being implemented, so there is nothing to try. `fsm status` shows what is due.")
    raise InputError(f"Name a slice that is being implemented, as in `fsm try ID`: {listed(i.id for i, _ in found)}")


def try_work(session: Session, id: str, directory: Path) -> tuple[str, tuple[Reason, ...]]:
    """The slice, and why its work would be refused."""
    state, report = session.store.read(), WorkReport(version=1, summary="A try.", outcome=WorkOutcome.DONE)
    item, workspace = _work_meant(session, state, id, directory)
    with tempfile.TemporaryDirectory(prefix="fsm-try-") as scratch:
        root, basis, folder = session.where.root, item.contract.basis, Path(scratch)
        with Repository(root, state.run.policy, base=basis, folder=folder, saved=folder / "saved") as repository:
            tree, strays = workspace.preview(repository.checkout)
            strays += tuple(trusted_edits(repository, tree))
            evidence = gather(session, state, item, repository, report, run_commands=False, tree=tree, strays=strays)
    return item.id, session.consult(GUARDS, events.Prove(slice=item.id, report=report, evidence=evidence), state)
