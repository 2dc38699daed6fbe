"""What comes next, read straight from the saved documents, without the cost of importing the machines."""

from collections import Counter
from typing import Any, NamedTuple

from fsm.errors import InputError, Reason
from fsm.protocol.states import AT_REST, Role, RunState, SliceState, continuation, next_role
from fsm.store.location import Location

RUN_KEY = "run"
SLICE_PREFIX = "slice/"
MALFORMED = (AttributeError, LookupError, TypeError, ValueError)


class Status(NamedTuple):
    state: RunState
    continuation: str  # continue, await_user, blocked, paused or done
    role: Role | None
    slice: str
    next: str  # the command that leads on
    run: int
    mission: str  # empty on a board
    holder: str  # of the turn
    question: str
    reasons: tuple[Reason, ...]
    slices: dict[str, int]
    spent: dict[str, float]
    protection: str
    branch: str  # of an isolated run
    step: int

    def as_json(self) -> dict[str, Any]:
        return self._asdict() | {"reasons": [reason._asdict() for reason in self.reasons]}


def _next_command(state: RunState, role: Role | None, slice: str, has_todo: bool, by_hand: bool) -> str:
    if state in AT_REST:
        return "fsm run" if has_todo else "fsm start, or fsm plan add"
    if role is not Role.PERSON:
        return "fsm submit --key KEY, or fsm next --take-over" if by_hand else "fsm run"
    return {
        RunState.DRAFT: "fsm confirm",
        RunState.BOOTSTRAP: "fsm confirm",
        RunState.GATE: f"fsm approve {slice}, or fsm reject {slice} --reason WHY",
        RunState.AWAITING_USER: "fsm answer TEXT",
    }.get(state, "fsm resume")


def status_of(where: Location, documents: dict[str, dict[str, Any]], step: int) -> Status:
    try:
        return _status_of(where, documents, step)
    except MALFORMED as error:
        raise malformed(where, error) from None


def malformed(where: Location, error: Exception) -> InputError:
    """For a journal whose checksums hold, but which this fsm did not write."""
    return InputError(f"{where.journal_file}: holds a record that this fsm cannot read: {error!r:.200}")


def _status_of(where: Location, documents: dict[str, dict[str, Any]], step: int) -> Status:
    run = documents.get(RUN_KEY, {})
    state, brief, claim = RunState(run.get("state", RunState.IDLE)), run.get("brief"), run.get("claim")
    role = next_role(
        state,
        has_brief=brief is not None,
        has_proposal=run.get("proposal") is not None,
        gate_is_unattended=run.get("unattended_gate", False),
    )
    counts = Counter(document["state"] for key, document in documents.items() if key.startswith(SLICE_PREFIX))
    has_todo = SliceState.TODO in counts or bool(run.get("current"))
    by_hand = claim is not None and claim["claimant"]["pid"] is None
    return Status(
        state=state,
        continuation=continuation(state, role),
        role=role,
        slice=run.get("current", ""),
        next=_next_command(state, role, run.get("current", ""), has_todo, by_hand),
        run=run.get("number", 0),
        mission=brief["mission"] if brief else run.get("request", ""),
        holder=claim["claimant"]["name"] if claim else "",
        question=(run.get("question") or {}).get("text", ""),
        reasons=tuple(Reason(**reason) for reason in run.get("refusal", ())),
        slices={name.value: counts[name] for name in SliceState if name in counts},
        spent=dict(run.get("spent", {})),
        protection="bubblewrap and comparison" if run.get("confined") else "comparison",
        branch=where.branch if run.get("isolated") else "",
        step=step,
    )


def read_status(where: Location) -> Status:
    journal = where.journal()
    journal.refresh()
    return status_of(where, journal.documents, journal.seq)
