"""A step under consideration, and the guards that may refuse it."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

from attrs import define, evolve

from fsm.errors import Action, Reason
from fsm.protocol.events import Automatic
from fsm.protocol.records import Activity, Assignment, Attempt, Comment, Lease, Slice, State, Wave, replaced
from fsm.protocol.reports import Report
from fsm.protocol.stages import Stage
from fsm.protocol.states import IN_FLIGHT, Role, RunState, SliceState


class Moved(NamedTuple):
    """One slice's transition. A stage's name stands for `committed`."""

    slice: str
    event: str
    source: str
    target: str


class Due(NamedTuple):
    """What can happen next to one slice, or to the run: a step of the controller's, or a role's turn."""

    slice: str
    role: Role
    event: type[Automatic] | None = None
    report: type[Report] | None = None


class Moment(NamedTuple):
    now: float = 0.0
    uptime: float = 0.0  # 0 if unknown

    def since(self, lease: Lease) -> float:
        """Without the time that the machine slept. After a restart only the wall clock is left."""
        passed, awake = self.now - lease.started, self.uptime - lease.uptime
        return max(0.0, min(passed, awake) if self.uptime and lease.uptime and awake >= 0 else passed)


class Lifecycles(Protocol):
    """What a guard or an effect may ask of the machines."""

    stages: Mapping[str, Stage]

    def guards(self) -> list["Guard"]: ...
    def move_slice(self, step: "Step", trigger: str, event: object) -> None: ...
    def next_for(self, step: "Step") -> Due | None: ...


class Step:
    """A draft of the next state, and the model that both machines move.

    It is thrown away unless every guard passes and the journal takes it.
    """

    def __init__(
        self, machines: Lifecycles, state: State, actor: Role, moment: Moment, slice: str = "", jobs: int = 0
    ) -> None:
        self.machines = machines
        self.before = state
        self.actor = actor
        self.moment = moment
        self.now = moment.now
        self.jobs = jobs or state.run.policy.jobs
        self.run = state.run
        self.changed: dict[str, Slice] = {}
        self.slices: Mapping[str, Slice] = ChainMap(self.changed, state.slices)  # type: ignore[arg-type]
        self.moves: list[Moved] = []
        self.rows: list[object] = []  # of either table, that it went through
        self.reasons: list[Reason] = []
        self.exemptions: list[Reason] = []
        self.subject_id = slice
        self.lease: Lease | None = None  # of the turn that is ending
        self.next_order = len(state.slices)

    # The attributes through which `transitions` reads and sets a state

    @property
    def run_state(self) -> str:
        return self.run.state.value

    @run_state.setter
    def run_state(self, name: str) -> None:
        self.update(state=RunState(name))

    @property
    def slice_state(self) -> str:
        item = self.changed.get(self.subject_id) or self.before.slices.get(self.subject_id)
        return item.stage or item.state.value if item else SliceState.BACKLOG.value

    @slice_state.setter
    def slice_state(self, name: str) -> None:
        if name in self.machines.stages:
            self.update_slice(state=SliceState.COMMITTED, stage=name)
        else:
            self.update_slice(state=SliceState(name), stage="")

    # Reading the draft

    @property
    def subject(self) -> Slice:
        """The slice that is moving."""
        return self.changed.get(self.subject_id) or self.before.slices[self.subject_id]

    @property
    def activity(self) -> Activity:
        """The subject's or, if there is none, the run's."""
        return (self.subject if self.subject_id else self.run).activity

    @property
    def attempt(self) -> Attempt:
        return self.subject.attempts[-1]

    @property
    def assignment(self) -> Assignment:
        assert self.subject.assignment, "only rows that leave `selected` or `in_progress` read the assignment"
        return self.subject.assignment

    @property
    def wave(self) -> Wave:
        assert self.run.wave, "only rows that leave `stop_wave` or `closing` read the wave"
        return self.run.wave

    @property
    def in_flight(self) -> list[Slice]:
        return [self.slices[id] for id in self.run.in_flight]

    # Changing it

    @contextmanager
    def about(self, slice: str) -> Iterator[None]:
        outer, self.subject_id = self.subject_id, slice
        try:
            yield
        finally:
            self.subject_id = outer

    def move(self, trigger: str, event: object = None) -> None:
        """Send the subject through the slice machine."""
        self.machines.move_slice(self, trigger, event)

    def update(self, **changes: Any) -> None:
        self.run = replaced(self.run, changes)

    def update_setup(self, **changes: Any) -> None:
        self.update(setup=evolve(self.run.setup, **changes))

    def update_target(self, **changes: Any) -> None:
        self.update(target=evolve(self.run.target, **changes))

    def update_planning(self, **changes: Any) -> None:
        self.update(planning=evolve(self.run.planning, **changes))

    def update_slice(self, **changes: Any) -> None:
        self.changed[self.subject_id] = replaced(self.subject, changes)

    def update_attempt(self, **changes: Any) -> None:
        self.update_slice(attempts=(*self.subject.attempts[:-1], evolve(self.attempt, **changes)))

    def update_activity(self, **changes: Any) -> None:
        if (activity := evolve(self.activity, **changes)) != self.activity:
            (self.update_slice if self.subject_id else self.update)(activity=activity)

    def spend(self, **amounts: float) -> None:
        spent = self.run.spent
        self.update(spent=evolve(spent, **{name: getattr(spent, name) + more for name, more in amounts.items()}))

    def comment(self, author: str, text: str) -> None:
        self.update_slice(comments=(*self.subject.comments, Comment(author=str(author), text=text, at=self.now)))

    # Guards

    def is_exempt(self, guard: "Guard") -> bool:
        if not guard.waivable:
            return False
        item = self.slices.get(self.subject_id)
        waivers = self.run.waivers + (item.waivers if item else ())
        allowed = item.task.allow if item and item.state in IN_FLIGHT and guard.contract_may_allow else ()
        return guard.code in allowed or any(waiver.code == guard.code for waiver in waivers)

    def ask(self, guard: "Guard", event: object) -> None:
        """Note the guard's reason, if it has one."""
        if cause := guard.check(self, event):
            reason = Reason(guard.code, cause, guard.way_out.replace("{slice}", self.subject_id), guard.action)
            (self.exemptions if self.is_exempt(guard) else self.reasons).append(reason)

    def consult(self, guards: Iterable["Guard"], event: object) -> None:
        for guard in guards:
            self.ask(guard, event)


@define(eq=False)
class Guard:
    """One rule. `check(step, event)` returns the cause of a refusal, or None."""

    code: str
    way_out: str
    check: Callable[[Step, Any], str | None]
    waivable: bool = False
    contract_may_allow: bool = False
    action: Action = Action.FIX


def guard(
    code: str, way_out: str, action: Action = Action.FIX, *, waivable: bool = False, contract_may_allow: bool = False
) -> Callable[[Callable[[Step, Any], str | None]], Guard]:
    """Make a guard of a function `(step, event) -> cause or None`."""
    return lambda check: Guard(code, way_out, check, waivable or contract_may_allow, contract_may_allow, action)
