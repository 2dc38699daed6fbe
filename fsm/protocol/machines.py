"""The tables, built into two `transitions` machines."""

from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from functools import partial

from attrs import evolve
from transitions import Machine

from fsm.errors import InputError, Reason, Refused
from fsm.protocol.events import Chore, Event
from fsm.protocol.records import State
from fsm.protocol.rows import Row
from fsm.protocol.states import Role, RunState, SliceState
from fsm.protocol.step import Guard, Moved, Step
from fsm.protocol.tables import SLICE, WORKFLOW


class _Traveller:
    """The model that a machine moves. One is made per trigger, since attaching every slice is quadratic."""

    def __init__(self, state: str, step: Step, event: object) -> None:
        self.state = state
        self.step = step
        self.event = event
        self.row: Row | None = None


def _applies(row: Row, traveller: _Traveller) -> bool:
    if traveller.row is None and (row.when is None or row.when(traveller.step, traveller.event)):
        traveller.row = row
    return traveller.row is row


def _guards_pass(row: Row, traveller: _Traveller) -> bool:
    # One callback for all of a row's guards, because `transitions` stops at the first that fails.
    step = traveller.step
    refusals = len(step.reasons)
    for move in row.moves:
        if isinstance(move, str):
            step.move(move, traveller.event)
        else:
            move(step, traveller.event)
    step.consult(row.guards, traveller.event)
    return len(step.reasons) == refusals


class _Lifecycle:
    def __init__(self, states: type[StrEnum], rows: Sequence[Row]) -> None:
        names = [state.value for state in states]
        self._machine = Machine(model=None, states=names, initial=names[0], auto_transitions=False)
        for row in rows:
            self._machine.add_transition(
                row.trigger,
                [source.value for source in row.sources],
                row.target.value if row.target else None,
                conditions=[partial(_applies, row), partial(_guards_pass, row)],
            )

    def trigger(self, name: str, traveller: _Traveller) -> bool:
        """True if the traveller went through. Its `row` stays None if no row leads on from its state."""
        event = self._machine.events.get(name)
        return bool(event and traveller.state in event.transitions and event.trigger(traveller, traveller))


class Machines:
    """Decides steps. `guards` adds rules to events by name; the tables themselves are shared and never change."""

    def __init__(
        self,
        guards: Mapping[str, Iterable[Guard]] | None = None,
        *,
        workflow: Sequence[Row] = WORKFLOW,
        slices: Sequence[Row] = SLICE,
    ) -> None:
        extra = {name: tuple(added) for name, added in (guards or {}).items()}
        on_workflow = {row.trigger for row in workflow}
        known = on_workflow | {row.trigger for row in slices}
        if unknown := sorted(set(extra) - known):
            raise InputError(f"guards: {unknown[0]!r} is not one of the events: {', '.join(sorted(known))}")
        self.workflow = tuple(evolve(row, guards=row.guards + extra.get(row.trigger, ())) for row in workflow)
        self.slices = tuple(
            row if row.trigger in on_workflow else evolve(row, guards=row.guards + extra.get(row.trigger, ()))
            for row in slices
        )
        self._workflow = _Lifecycle(RunState, self.workflow)
        self._slices = _Lifecycle(SliceState, self.slices)
        self._chores = {
            state: [
                (row.event, row.when)
                for row in self.workflow
                if state in row.sources and not isinstance(row.event, str) and issubclass(row.event, Chore)
            ]
            for state in RunState
        }

    def guards(self) -> list[Guard]:
        return list(dict.fromkeys(guard for row in (*self.workflow, *self.slices) for guard in row.guards))

    def chore_due(self, state: State) -> type[Chore] | None:
        """The controller's next step of its own, if the run is not waiting for a role or a person."""
        if state.run.claim:
            return None
        step = Step(self, state, Role.CONTROLLER, 0.0)
        return next((chore for chore, when in self._chores[state.run.state] if not when or when(step, None)), None)

    def decide(self, state: State, event: Event, now: float = 0.0) -> Step:
        """Return the step that the event makes, or raise `Refused`. `state` is never changed."""
        step = Step(self, state, event.actor, now)
        traveller = _Traveller(state.run.state.value, step, event)
        in_order = not isinstance(event, Chore) or self.chore_due(state) is type(event)
        if in_order and self._workflow.trigger(event.name, traveller):
            if traveller.state != state.run.state:
                step.update(state=RunState(traveller.state))
            self._take_effect(traveller)
        elif traveller.row is None:
            cause = f"`{event.name}` is not possible now. The run is in `{state.run.state}`."
            step.reasons.append(Reason("wrong-state", cause, "Run `fsm status` to see what leads on."))
        if step.reasons:
            raise Refused(dict.fromkeys(step.reasons))
        return step

    def move_slice(self, step: Step, trigger: str, event: object) -> None:
        id = step.subject_id
        if trigger != "add" and id not in step.slices:
            step.reasons.append(Reason("unknown-slice", f"There is no slice {id!r}.", "Run `fsm plan list`."))
            return
        source = SliceState.BACKLOG if trigger == "add" else step.subject.state
        traveller = _Traveller(source.value, step, event)
        if self._slices.trigger(trigger, traveller):
            if traveller.state != source:
                step.update_slice(state=SliceState(traveller.state))
            step.moves.append(Moved(id, trigger, source.value, traveller.state))
            self._take_effect(traveller)
        elif traveller.row is None:
            cause = f"`{trigger}` is not possible for {id}, which is in `{source}`."
            way_out = f"Run `fsm plan show {id}`. `fsm park` returns a slice that is being implemented to `todo`."
            step.reasons.append(Reason("wrong-slice-state", cause, way_out))

    @staticmethod
    def _take_effect(traveller: _Traveller) -> None:
        for effect in traveller.row.effects if traveller.row else ():
            effect(traveller.step, traveller.event)
