"""A person's acts on the page: which are offered, and doing one."""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from fsm.errors import Action, InputError
from fsm.extensions.sources import current_digests
from fsm.inputs.policy import set_up_digest
from fsm.protocol import events
from fsm.protocol.records import Slice, State
from fsm.protocol.rows import Row
from fsm.protocol.states import AT_REST, IMPLEMENTING, Role, RunState
from fsm.protocol.step import Moment, Step, guard
from fsm.protocol.tasks import digest_of
from fsm.store.codec import dump
from fsm.workflow.amending import what_changed
from fsm.workflow.confirmation import what_is_confirmed
from fsm.workflow.facade import Workflow

AMENDABLE = {"title", "spec", "criteria", "surfaces", "test_paths", "commands"}


class Request(NamedTuple):
    id: str  # of the slice or the concern; empty for the run
    text: str
    seen: str  # names what was on screen: a commit, or a digest from this module


def _applies(step: Step, rows: Iterable[Row], trigger: str, source: str) -> bool:
    found = (row for row in rows if row.trigger == trigger and source in row.sources)
    return any(row.when is None or row.when(step, None) for row in found)


def slice_acts(flow: Workflow, state: State, item: Slice) -> list[str]:
    """The acts for which a row of the tables applies. Its guards speak when the act is tried."""
    tables = flow.controller.tables
    step = Step(tables, state, Role.PERSON, Moment(), item.id)
    triggers = {
        "comment": "comment",
        "amend": "amend" if item.state in IMPLEMENTING else "edit",
        "withdraw": "withdraw",
        "release": "release",
        "answer": events.Answer.name,
        "reject": events.Decide.name,
        "approve": events.Decide.name,
    }
    return [act for act, trigger in triggers.items() if _applies(step, tables.slices, trigger, step.slice_state)]


def run_acts(flow: Workflow, state: State) -> list[str]:
    """Of those with a row, the ones that make sense: nobody parks a run that is at rest."""
    tables, run, status = flow.controller.tables, state.run, flow.status()
    step = Step(tables, state, Role.PERSON, Moment())
    is_parked, reasons = (
        run.state is RunState.PARKED,
        [*status.reasons, *(r for it in status.in_flight for r in it.reasons)],
    )
    wanted = {
        "answer": (events.Answer.name, True),
        "resume": (events.Resume.name, is_parked or any(activity.hold for _, activity in state.activities())),
        "park": (events.Park.name, not is_parked and run.state not in AT_REST),
    }
    acts = [act for act, (on, fits) in wanted.items() if fits and _applies(step, tables.workflow, on, run.state)]
    acts += ["amend"] * run.mission  # in every state, even once it has ended
    return ["confirm", *acts] if Action.CONFIRM in (status.action, *(reason.action for reason in reasons)) else acts


def question_seen(state: State, id: str) -> str:
    return digest_of([state.run.number, state.activity(id).question])


def task_seen(state: State, id: str) -> str:
    return digest_of(dump(state.slices[id].task))


def _set_up_seen(state: State, digest: str, extensions: Mapping[str, str]) -> str:
    run = state.run
    shown = [dump(part) for part in (run.brief, run.setup.proposal, run.policy)]
    return digest_of([run.number, run.confirmed, run.target.isolated, shown, digest, extensions])


def confirmation(flow: Workflow) -> dict[str, str]:
    """The digest comes first, so that a change in between is refused and not confirmed unseen."""
    where = flow.controller.where
    return {
        "seen": _set_up_seen(flow.state, set_up_digest(where), current_digests(where)),
        "text": what_is_confirmed(flow),
    }


def _bound(flow: Workflow, seen: str, now: Callable[[State, Any], str], *kinds: type[events.Event]) -> Workflow:
    """The comparison is a guard, so it is made under the lock that records the step."""

    @guard("changed-meanwhile", "Close this, open it again and read it as it is now.")
    def is_still_as_shown(step: Step, event: object) -> str | None:
        return None if now(step.before, event) == seen else "It has changed since the page showed it."

    is_still_as_shown.is_rule = False
    return Workflow.open(flow.root, guards={kind.name: [is_still_as_shown] for kind in kinds})


def _confirm(flow: Workflow, request: Request) -> None:
    def now(state: State, event: events.Adopt) -> str:
        return _set_up_seen(state, event.digest, event.extensions)

    _bound(flow, request.seen, now, events.Confirm, events.Adopt).confirm()


def _answer(flow: Workflow, request: Request) -> None:
    bound = _bound(flow, request.seen, lambda state, event: question_seen(state, event.slice), events.Answer)
    bound.answer(request.text, slice=request.id)


def _fields(request: Request, known: set[str]) -> dict[str, Any]:
    try:
        given = json.loads(request.text)
    except (ValueError, RecursionError):
        given = None
    if not isinstance(given, dict) or given.keys() - known:
        raise InputError(f"The request must be a JSON object with some of: {', '.join(sorted(known))}.")
    return given


def _amend_slice(flow: Workflow, request: Request) -> None:
    if not (changes := _fields(request, AMENDABLE)):
        raise InputError("You have changed nothing.")
    bound = _bound(flow, request.seen, lambda state, _: task_seen(state, request.id), events.EditPlan)
    bound.plan.edit(request.id, amend=flow.plan[request.id].state in IMPLEMENTING, **changes)


def _amend_mission(flow: Workflow, request: Request) -> str:
    before = flow.state.run
    changes = _fields(request, {"sentence", "drop"})
    if not all(isinstance(value, str) for value in changes.values()):
        raise InputError("A sentence, and the ids to drop, are text.")
    flow.rebrief(changes.get("sentence", "").strip(), drop=changes.get("drop", "").split())
    return what_changed(before, flow.state.run)


def close_concern(flow: Workflow, request: Request) -> None:
    flow.close_concern(request.id, reason=request.text)


# What an act returns, if it is text, is shown as its outcome.
Act = Callable[[Workflow, Request], object]
SLICE_ACTS: dict[str, Act] = {
    "comment": lambda flow, it: flow.plan.comment(it.id, it.text),
    "release": lambda flow, it: flow.plan.release(it.id),
    "withdraw": lambda flow, it: flow.plan.withdraw(it.id),
    "approve": lambda flow, it: flow.approve(it.id, it.text, commit=it.seen),
    "reject": lambda flow, it: flow.reject(it.id, it.text, commit=it.seen),
    "answer": _answer,
    "amend": _amend_slice,
}
RUN_ACTS: dict[str, Act] = {
    "confirm": _confirm,
    "answer": _answer,
    "resume": lambda flow, _: flow.resume(),
    "park": lambda flow, _: flow.park(),
    "amend": _amend_mission,
}
