"""What comes next, read straight from the saved documents, without the cost of importing the machines."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from fsm.errors import Action, InputError, Reason
from fsm.protocol.states import AT_REST, SLICES_MOVE, Role, RunState, SliceState
from fsm.store.documents import Documents
from fsm.store.driving import Driver, last_refusal, read_driving
from fsm.store.going_on import RUN_KEY as RUN_KEY
from fsm.store.going_on import SLICE_PREFIX as SLICE_PREFIX
from fsm.store.going_on import GoingOn, Way
from fsm.store.location import Location
from fsm.store.locks import is_held_elsewhere
from fsm.store.open_concerns import OpenConcern, read_open_concerns
from fsm.store.set_up import names_workers, policy_on_disk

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
    next: str  # the command to go on with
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
    obstacles: tuple[Reason, ...] = ()  # what else is in the way: the policy file, the plan, a refused command
    driver: Driver = Driver.UNKNOWN
    concerns: tuple[OpenConcern, ...] = ()  # once the run has ended, so that no judge reads another's here

    def as_json(self) -> dict[str, Any]:
        reasons = {name: [reason._asdict() for reason in getattr(self, name)] for name in ("reasons", "obstacles")}
        concerns = {"concerns": [concern._asdict() for concern in self.concerns]}
        return self._asdict() | reasons | concerns | {"in_flight": [item.as_json() for item in self.in_flight]}


def _way_on(going: GoingOn, phase: RunState, role: Role | None, id: str, hold: list[Reason], by_hand: bool) -> Way:
    if phase is RunState.BLOCKED and all(reason.action is not Action.RESUME for reason in hold):
        return going.drive(Role.CONTROLLER, id)
    if by_hand and role is not Role.PERSON:
        return Way(f"fsm submit --key KEY, or {going.by_hand(role, id)} --take-over", Action.WAIT)
    if role is not Role.PERSON or phase is RunState.WORKING:
        return going.drive(role, id)
    return {
        RunState.DRAFT: Way("fsm confirm", Action.CONFIRM),
        RunState.BOOTSTRAP: Way("fsm confirm", Action.CONFIRM),
        RunState.GATE: Way(f"fsm approve {id}, or fsm reject {id} --reason WHY", Action.DECIDE),
        RunState.AWAITING_USER: Way(f"fsm answer{f' --slice {id}' * bool(id)} TEXT", Action.ANSWER),
    }.get(phase, Way("fsm resume", Action.RESUME))


def _standing(going: GoingOn, document: dict[str, Any], phase: RunState, id: str = "") -> InFlight:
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
    command, action, _ = _way_on(going, phase, role, id, hold, any(holder["pid"] is None for holder in holders))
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


def _slice_standing(going: GoingOn, document: dict[str, Any]) -> InFlight:
    phase = PHASES.get(document["stage"]) or PHASES.get(document["state"], RunState.IMPLEMENT)
    return _standing(going, document, phase, document["task"]["id"])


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
        return _status_of(where, documents, step, counts)
    except MALFORMED as error:
        raise malformed(where, error) from None


def malformed(where: Location, error: Exception) -> InputError:
    """For a journal whose checksums hold, but which this fsm did not write."""
    return InputError(f"{where.journal_file}: holds a record that this fsm cannot read: {error!r:.200}")


def _status_of(where: Location, documents: Documents, step: int, counts: Mapping[str, int]) -> Status:
    run, driving = documents.get(RUN_KEY, {}), read_driving(where)
    state, on_disk = RunState(run.get("state", RunState.IDLE)), policy_on_disk(where, run)
    refused = () if (is_going := is_held_elsewhere(where.driver_lock)) else last_refusal(where, step)
    has_workers = on_disk.names_workers if state in AT_REST else names_workers(run["policy"])
    has_run_before = driving.driver is Driver.RUN and (driving.names or not refused)  # a program may bring its own
    going = GoingOn(
        documents, driving, not (has_workers or has_run_before), is_going, bool(counts.get(SliceState.TODO))
    )
    own, obstacles = _standing(going, run, state), (*on_disk.problems, *refused)
    flying = tuple(_slice_standing(going, documents[SLICE_PREFIX + id]) for id in run.get("in_flight", ()))
    if state in AT_REST and not flying:
        way = going.at_rest()
        own, obstacles = own._replace(next=way.command, action=way.action), (*obstacles, *way.obstacles)
    recorded = {reason for item in (own, *flying) for reason in item.reasons}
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
        obstacles=tuple(dict.fromkeys(one for one in obstacles if one not in recorded)),
        driver=driving.driver,
        concerns=tuple(read_open_concerns(documents, run)) if own.state in AT_REST else (),
    )


def read_status(where: Location) -> Status:
    journal = where.journal()
    journal.refresh()
    return status_of(where, journal.documents, journal.seq)
