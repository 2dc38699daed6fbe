"""A step under consideration, and the guards that may refuse it."""

import json
import re
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from inspect import iscoroutinefunction
from traceback import walk_tb
from typing import Any, NamedTuple, Protocol

from attrs import define, evolve

from fsm.errors import Action, FsmError, InputError, Reason
from fsm.protocol.events import Automatic, Land
from fsm.protocol.fields import MAX_PROSE
from fsm.protocol.observations import Line
from fsm.protocol.operations import Add
from fsm.protocol.records import (
    Activity,
    Assignment,
    Attempt,
    Comment,
    GuardRecord,
    Lease,
    Slice,
    State,
    Wave,
    replaced,
)
from fsm.protocol.reports import Report
from fsm.protocol.stages import Stage
from fsm.protocol.states import IN_FLIGHT, Role, RunState, SliceState

GUARD_FAILED = "guard-failed"
NOT_GATHERED = object()  # an observer's answer where the step is only rehearsed
DESCRIPTION_LENGTH = 200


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
    added: frozenset["Guard"]

    def guards(self) -> list["Guard"]: ...
    def move_slice(self, step: "Step", trigger: str, event: object) -> None: ...
    def next_for(self, step: "Step") -> Due | None: ...


class Observer(Protocol):
    """Gives the user's guards what takes I/O to know."""

    def added_lines(self, step: "Step", event: Any) -> Mapping[str, tuple[Line, ...]]: ...
    def evidence(self, guard: "Guard", step: "Step", event: Any) -> Any: ...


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
        self.observer: Observer | None = None
        self.mask: Callable[[str], str] = str  # for what the user's guards say
        self.event: object = None  # that the whole step is for
        self.evidence: Any = None  # of the guard that is being asked
        self.gathered: dict[str, str] = {}  # all such evidence, as JSON by the guard's code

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

    @property
    def added_lines(self) -> Mapping[str, tuple[Line, ...]]:
        """What the subject's work adds, for each changed path. Empty until work has been handed in."""
        return self._observer().added_lines(self, self.event)

    def _observer(self) -> Observer:
        if self.observer is None:
            raise InputError("it needs the repository, and the step was decided without an `observer`")
        return self.observer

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
        if guard not in self.machines.added:
            if cause := guard.check(self, event):
                self._note(guard, cause, guard.way_out)
        elif isinstance(event, Add) and self.subject_id not in self.slices:  # it is shown the slice that would be
            self.changed[self.subject_id] = Slice(task=evolve(event.task, id=self.subject_id), author=self.actor)
            self._ask_added(guard, event)
            del self.changed[self.subject_id]
        elif not (isinstance(event, Land) and event.has_moved):
            self._ask_added(guard, event)

    def consult(self, guards: Iterable["Guard"], event: object) -> None:
        for guard in guards:
            self.ask(guard, event)

    def _note(self, guard: "Guard", cause: str, way_out: str) -> None:
        reason = Reason(guard.code, cause, way_out.replace("{slice}", self.subject_id), guard.action)
        (self.exemptions if self.is_exempt(guard) else self.reasons).append(reason)

    def _ask_added(self, guard: "Guard", event: object) -> None:
        """The user's code may raise, or answer wrongly. That stops the step, and is no worker's fault."""
        try:
            if guard.evidence and not self._gather(guard, event):
                return
            cause = guard.check(self, event)
            if cause is not None and not (isinstance(cause, str) and (cause.strip() or not cause)):
                raise InputError(f"it returned {cause!r:.80}; a guard returns the cause as text, or None to pass")
        except (Exception, SystemExit) as error:
            # In a step that is refused already, the event may lack what the guard expects.
            if not (self.reasons or getattr(event, "is_cleanup", False)):
                self.reasons.append(guard.failure(error, self.mask))
            return
        finally:
            self.evidence = None
        if cause:
            scope = " --slice {slice}" * (self.subject_id in self.before.slices)
            waiving = f" Or a person runs `fsm waive {guard.code}{scope} --reason WHY`." * guard.waivable
            self._note(guard, self.mask(cause)[:MAX_PROSE], self.mask(guard.way_out) + waiving)
        if guard.is_rule and self.subject_id in self.slices:
            seen = self.gathered.get(guard.code, "")
            record = GuardRecord(description=guard.description, evidence=seen, waived=bool(cause))
            self.update_slice(guards=self.subject.guards | {guard.code: record})

    def _gather(self, guard: "Guard", event: object) -> bool:
        """False if the guard is not to be asked: evidence can be slow, so a step that is refused gets none."""
        self.evidence = NOT_GATHERED if self.reasons else self._observer().evidence(guard, self, event)
        if self.evidence is NOT_GATHERED:
            return False
        self.gathered[guard.code] = text = json.dumps(self.evidence, allow_nan=False)
        if len(text) > MAX_PROSE:
            raise InputError(f"its evidence is longer than the limit of {MAX_PROSE:,} characters of JSON")
        return True


Check = Callable[[Step, Any], str | None]
Gather = Callable[[Step, Any], object] | str


@define(eq=False)
class Guard:
    """One rule. `check(step, event)` returns the cause of a refusal, or None."""

    code: str
    way_out: str
    check: Check
    waivable: bool = False
    contract_may_allow: bool = False
    action: Action = Action.FIX
    about: str = ""
    evidence: Gather | None = None  # a function like `check`, or a shell command
    is_rule: bool = True  # False keeps it out of prompts and receipts

    def __attrs_post_init__(self) -> None:
        if not (isinstance(self.code, str) and re.fullmatch(r"[\w.:-]{1,64}", self.code)):
            raise InputError(f"guard: the code {self.code!r:.80} must be up to 64 letters, digits, '-' or '_'")
        if iscoroutinefunction(self.check):
            raise InputError(
                f"guard {self.code}: is async, but a guard decides under the journal's lock. "
                "Give the async part as `evidence=`, and read `step.evidence` in a plain function."
            )
        self.code, self.action = self.code.lower(), Action(self.action)

    @property
    def description(self) -> str:
        name = getattr(self.check, "__name__", "<").replace("_", " ")
        stated = self.about or (self.check.__doc__ or "" if "<" not in name else "").strip().partition("\n")[0]
        return " ".join((stated or (self.code if "<" in name else name)).split())[:DESCRIPTION_LENGTH]

    def failure(self, error: BaseException, mask: Callable[[str], str]) -> Reason:
        """At the last line of the guard's own file that ran, or else at its first."""
        codes = [code for part in (self.check, self.evidence) if (code := getattr(part, "__code__", None))]
        places = [(code.co_filename, code.co_firstlineno) for code in codes[:1]]
        files = {code.co_filename for code in codes}
        ran = ((frame.f_code.co_filename, line) for frame, line in walk_tb(error.__traceback__))
        places += [place for place in ran if place[0] in files]
        place = "{}:{}: ".format(*places[-1]) if places else ""
        what = str(error) if isinstance(error, FsmError) else f"{type(error).__name__}: {error}"
        way_out = "Fix the guard, run `fsm confirm` if it is in an extension, and try again."
        return Reason(GUARD_FAILED, f"{place}the guard {self.code} failed: {mask(what)[:2_000]}", way_out, Action.RUN)


def guard(
    code: str,
    way_out: str,
    action: Action = Action.FIX,
    *,
    waivable: bool = False,
    contract_may_allow: bool = False,
    about: str = "",
    evidence: Gather | None = None,
) -> Callable[[Check], Guard]:
    """Make a guard of a function `(step, event) -> cause or None`.

    `about` describes it in one line, as its docstring or else its name would. What `evidence` gives, which is gathered
    outside the lock and recorded, is `step.evidence` in the guard.
    """
    may_waive = waivable or contract_may_allow
    return lambda check: Guard(code, way_out, check, may_waive, contract_may_allow, action, about, evidence)
