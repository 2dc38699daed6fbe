"""What comes next, read straight from the saved documents, without the cost of importing the machines."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from fsm.errors import Action, InputError, Reason
from fsm.protocol.states import AT_REST, SLICES_MOVE, Role, RunState, SliceState
from fsm.store.documents import Documents
from fsm.store.location import Location

RUN_KEY = "run"
SLICE_PREFIX = "slice/"
MALFORMED = (AttributeError, LookupError, TypeError, ValueError)
PHASES = {  # of a slice, by its stage or state
    "audit": RunState.AUDIT,
    SliceState.COMMITTED: RunState.REVIEW,
    SliceState.GATE: RunState.GATE,
    SliceState.QUEUED: RunState.LANDING,
}


class InFlight(NamedTuple):
    """Where one slice stands. The run's own standing has this shape too."""

    slice: str
    title: str
    state: RunState  # its phase
    stage: str
    role: Role | None
    holder: str  # of the turn
    question: str
    reasons: tuple[Reason, ...]
    next: str  # the command that leads on
    action: Action  # the same, as data

    def as_json(self) -> dict[str, Any]:
        return self._asdict() | {"reasons": [reason._asdict() for reason in self.reasons]}


class Status(NamedTuple):
    """`state`, `role`, `slice`, `next`, `holder`, `question` and `reasons` tell of what matters most to the person."""

    state: RunState
    continuation: str  # continue, await_user, blocked, paused or done
    role: Role | None
    slice: str
    next: str
    run: int
    mission: str  # empty on a board
    holder: str
    question: str
    reasons: tuple[Reason, ...]
    slices: dict[str, int]
    spent: dict[str, float]
    protection: str
    branch: str  # of an isolated run
    step: int
    action: Action
    in_flight: tuple[InFlight, ...]

    def as_json(self) -> dict[str, Any]:
        reasons = [reason._asdict() for reason in self.reasons]
        return self._asdict() | {"reasons": reasons, "in_flight": [item.as_json() for item in self.in_flight]}


def _way_on(phase: RunState, role: Role | None, id: str, hold: list[Reason], by_hand: bool) -> tuple[str, Action]:
    if phase is RunState.BLOCKED and all(reason.action is not Action.RESUME for reason in hold):
        return "fsm run", Action.RUN
    if role is not Role.PERSON or phase is RunState.WORKING:
        return ("fsm submit --key KEY, or fsm next --take-over", Action.WAIT) if by_hand else ("fsm run", Action.RUN)
    return {
        RunState.DRAFT: ("fsm confirm", Action.CONFIRM),
        RunState.BOOTSTRAP: ("fsm confirm", Action.CONFIRM),
        RunState.GATE: (f"fsm approve {id}, or fsm reject {id} --reason WHY", Action.DECIDE),
        RunState.AWAITING_USER: (f"fsm answer{f' --slice {id}' * bool(id)} TEXT", Action.ANSWER),
    }.get(phase, ("fsm resume", Action.RESUME))


def _standing(document: dict[str, Any], phase: RunState, id: str = "") -> InFlight:
    activity = document.get("activity", {})
    role = Role(activity["awaits"]) if activity.get("awaits") else None
    hold, refusal = ([Reason.from_json(one) for one in activity.get(name, ())] for name in ("hold", "refusal"))
    holders, question = [lease["claimant"] for lease in activity.get("leases", ())], activity.get("question", "")
    if phase is RunState.GATE and role is Role.CONTROLLER:  # it has been decided, or needs no decision
        approval = document["attempts"][-1]["approval"]
        phase = RunState.IMPLEMENT if approval and approval["verdict"] == "reject" else RunState.LANDING
    if phase is RunState.REVIEW and role is Role.PERSON:  # a stage of the person's own
        phase = RunState.GATE
    phase = RunState.AWAITING_USER if question else RunState.BLOCKED if hold else phase
    command, action = _way_on(phase, role, id, hold, any(holder["pid"] is None for holder in holders))
    return InFlight(
        slice=id,
        title=document["task"]["title"] if id else "",
        state=phase,
        stage=document.get("stage", ""),
        role=role,
        holder=", ".join(holder["name"] for holder in holders),
        question=question,
        reasons=tuple(hold or refusal),
        next=command,
        action=action,
    )


def _slice_standing(document: dict[str, Any]) -> InFlight:
    phase = PHASES.get(document["stage"]) or PHASES.get(document["state"], RunState.IMPLEMENT)
    return _standing(document, phase, document["task"]["id"])


def _focus(run: dict[str, Any], own: InFlight, flying: tuple[InFlight, ...]) -> InFlight:
    """Whatever waits for the person comes first, and the run's own matters before a slice's."""
    if own.state not in SLICES_MOVE or not flying:
        return own
    is_planning = own.state is RunState.REGROUND and (own.holder or run["planning"]["findings"])
    waiting = (item for item in flying if item.role is Role.PERSON)
    return next(
        waiting, own if is_planning else next((it for it in flying if it.role is not Role.CONTROLLER), flying[0])
    )


def _continuation(own: InFlight, focus: InFlight) -> str:
    if own.role is not Role.PERSON:
        return "continue" if own.role else "done"
    return {RunState.BLOCKED: "blocked", RunState.PARKED: "paused"}.get(focus.state, "await_user")


def is_format_1(documents: Documents) -> bool:
    return "claim" in documents.get(RUN_KEY, ())


def current_documents(where: Location, documents: Documents) -> Documents:
    """The documents as format 2 has them, whichever format they were saved in."""
    if not is_format_1(documents):
        return documents
    from fsm.store.upgrade import upgraded  # it needs the machines

    try:
        return upgraded(where, documents)
    except InputError:
        raise
    except MALFORMED as error:
        raise malformed(where, error) from None


def status_of(where: Location, documents: Documents, step: int, counts: Mapping[str, int] | None = None) -> Status:
    """`counts` are the slices by state, from a caller that keeps them."""
    documents = current_documents(where, documents)
    try:
        if counts is None:
            counts = Counter(document["state"] for key, document in documents.items() if key.startswith(SLICE_PREFIX))
        return _status_of(documents, step, counts)
    except MALFORMED as error:
        raise malformed(where, error) from None


def malformed(where: Location, error: Exception) -> InputError:
    """For a journal whose checksums hold, but which this fsm did not write."""
    return InputError(f"{where.journal_file}: holds a record that this fsm cannot read: {error!r:.200}")


def _status_of(documents: Documents, step: int, counts: Mapping[str, int]) -> Status:
    run = documents.get(RUN_KEY, {})
    own = _standing(run, RunState(run.get("state", RunState.IDLE)))
    flying = tuple(_slice_standing(documents[SLICE_PREFIX + id]) for id in run.get("in_flight", ()))
    if own.state in AT_REST and not (flying or counts.get(SliceState.TODO)):
        own = own._replace(next="fsm start, or fsm plan add", action=Action.START)
    focus, brief, target = _focus(run, own, flying), run.get("brief"), run.get("target", {})
    return Status(
        **{name: getattr(focus, name) for name in InFlight._fields if name in Status._fields},
        continuation=_continuation(own, focus),
        run=run.get("number", 0),
        mission=brief["mission"] if brief else run.get("request", ""),
        slices={name.value: counts[name] for name in SliceState if counts.get(name)},
        spent=dict(run.get("spent", {})),
        protection="bubblewrap" if run.get("setup", {}).get("confined") else "workspace only",
        branch=target["branch"] if target.get("isolated") else "",
        step=step,
        in_flight=flying,
    )


def read_status(where: Location) -> Status:
    journal = where.journal()
    journal.refresh()
    return status_of(where, journal.documents, journal.seq)
