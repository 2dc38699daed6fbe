"""Running the commands with which evaluators show faults."""

from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from attrs import evolve

from fsm.protocol.events import Fail, TurnEnd
from fsm.protocol.faults import Evaluated
from fsm.protocol.observations import Reproduction
from fsm.protocol.records import State
from fsm.protocol.reports import Evaluation
from fsm.workflow.evidence import checkout_for
from fsm.workflow.session import Session

E = TypeVar("E", bound=Evaluation)


def without_workspace(report: E, workspace: Path) -> E:
    """A command that names the evaluator's own folder would look at that copy for ever, and never at the rework."""
    faults = (evolve(fault, command=fault.command.replace(str(workspace), ".")) for fault in report.faults)
    return evolve(report, faults=tuple(faults))


def _base(state: State, id: str, commit: str) -> str:
    """The project without the work that is judged: the slice's, or for a judge the whole mission's."""
    first = id or next(iter(state.run.landed), "")
    return state.slices[first].attempts[-1].contract.basis if first else commit


def _commands(report: Evaluation) -> Iterable[str]:
    return dict.fromkeys(fault.command for fault in report.faults if fault.command.strip())


def reproduce(session: Session, id: str, commit: str, report: Evaluation) -> tuple[Reproduction, ...]:
    """Each on the commit and, if it fails there, on the base."""
    if not _commands(report):
        return ()
    state, found = session.store.read(), []
    base = _base(state, id, commit)
    with checkout_for(session, state.run, base if id else commit, id) as repository:
        history = repository.history
        has_base = not base or history.has(base)
        for command in _commands(report):
            outcome = repository.run(command, history.tree_of(commit), "the commit, to show a fault")
            before = repository.run(command, history.tree_of(base), "the base") if outcome.red and has_base else None
            found.append(Reproduction(outcome=outcome, before=before))
            if outcome.timed_out:  # the rest might outlast the turn's lease
                break
    return tuple(found)


def with_faults(failure: Fail, refused: TurnEnd | None) -> Fail:
    """The next evaluator starts afresh, so it is told what the refused report had found."""
    if not isinstance(refused, Evaluated) or not (faults := refused.report.all_faults):
        return failure
    showing = {run.outcome.command for run in refused.reproductions if run.outcome.red and not run.failed_before}
    lines = (f"- {one.what}" + f" Its command: {one.command}" * bool(one.command) for one in faults)
    *others, last = failure.reasons
    cause = "\n".join([last.cause, "The report listed these faults. Check each, and list those that hold:", *lines])
    shown = tuple(fault for fault in faults if fault.command in showing)
    return evolve(failure, reasons=(*others, last._replace(cause=cause)), shown=shown)
