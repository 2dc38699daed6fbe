"""A step under consideration, and the guards that may refuse it."""

from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from attrs import define, evolve

from fsm.errors import Reason
from fsm.protocol.records import Attempt, Bench, Claim, Comment, Slice, State, Wave, replaced
from fsm.protocol.states import Role

if TYPE_CHECKING:
    from fsm.protocol.machines import Machines


class Moved(NamedTuple):
    """One slice's transition."""

    slice: str
    event: str
    source: str
    target: str


class Step:
    """A draft of the next state. It is thrown away unless every guard passes and the journal takes it."""

    def __init__(self, machines: "Machines", state: State, actor: Role, now: float) -> None:
        self.machines = machines
        self.before = state
        self.actor = actor
        self.now = now
        self.run = state.run
        self.changed: dict[str, Slice] = {}
        self.slices: Mapping[str, Slice] = ChainMap(self.changed, state.slices)  # type: ignore[arg-type]
        self.moves: list[Moved] = []
        self.reasons: list[Reason] = []
        self.exemptions: list[Reason] = []
        self.subject_id = state.run.current
        self.next_order = len(state.slices)

    def move(self, trigger: str, event: object = None) -> None:
        """Send the subject through the slice machine."""
        self.machines.move_slice(self, trigger, event)

    def update(self, **changes: Any) -> None:
        self.run = replaced(self.run, changes)

    def spend(self, **changes: Any) -> None:
        self.update(spent=evolve(self.run.spent, **changes))

    def update_slice(self, **changes: Any) -> None:
        self.changed[self.subject_id] = replaced(self.subject, changes)

    def update_attempt(self, **changes: Any) -> None:
        self.update_slice(attempts=(*self.subject.attempts[:-1], evolve(self.attempt, **changes)))

    def comment(self, author: str, text: str) -> None:
        self.update_slice(comments=(*self.subject.comments, Comment(author=str(author), text=text, at=self.now)))

    @property
    def subject(self) -> Slice:
        """The slice that is moving: the current one, unless a plan operation names another."""
        return self.changed.get(self.subject_id) or self.before.slices[self.subject_id]

    @property
    def attempt(self) -> Attempt:
        return self.subject.attempts[-1]

    @property
    def bench(self) -> Bench:
        assert self.run.bench, "only rows that leave `implement` read the bench"
        return self.run.bench

    @property
    def wave(self) -> Wave:
        assert self.run.wave, "only rows that leave `stop_wave` or `closing` read the wave"
        return self.run.wave

    @property
    def claim(self) -> Claim:
        assert self.before.run.claim, "only effects behind the key's guard read the claim"
        return self.before.run.claim

    def is_exempt(self, guard: "Guard") -> bool:
        if not guard.waivable:
            return False
        waivers = self.run.waivers + (self.subject.waivers if self.subject_id in self.slices else ())
        allowed = self.run.bench.contract.allow if self.run.bench and guard.contract_may_allow else ()
        return guard.code in allowed or any(waiver.code == guard.code for waiver in waivers)

    def consult(self, guards: Iterable["Guard"], event: object) -> None:
        """Ask every guard, so that a refusal lists all that is wrong."""
        for guard in guards:
            if cause := guard.check(self, event):
                reason = Reason(guard.code, cause, guard.way_out.replace("{slice}", self.subject_id))
                (self.exemptions if self.is_exempt(guard) else self.reasons).append(reason)


@define(eq=False)
class Guard:
    """One rule. `check(step, event)` returns the cause of a refusal, or None."""

    code: str
    way_out: str
    check: Callable[[Step, Any], str | None]
    waivable: bool = False
    contract_may_allow: bool = False


def guard(
    code: str, way_out: str, *, waivable: bool = False, contract_may_allow: bool = False
) -> Callable[[Callable[[Step, Any], str | None]], Guard]:
    """Make a guard of a function `(step, event) -> cause or None`."""
    return lambda check: Guard(code, way_out, check, waivable or contract_may_allow, contract_may_allow)
