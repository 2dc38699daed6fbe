"""A table, built into a `transitions` machine whose model is the step's draft."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from transitions import Machine, State

from fsm.protocol.events import Automatic
from fsm.protocol.rows import Effect, Row
from fsm.protocol.step import Guard, Step


class Trial:
    """One trigger's way through its event's rows. Every callback gets it."""

    def __init__(self, step: Step, event: object, *, only_asks: bool = False) -> None:
        self.step = step
        self.event = event
        self.only_asks = only_asks  # there is no evidence yet, so the guards are not asked
        self.row: Row | None = None
        self.earlier_reasons = len(step.reasons)


def _applies(row: Row, trial: Trial) -> bool:
    """Once a row's guards have refused, no later row is a way around them."""
    if trial.row is None and (row.when is None or row.when(trial.step, trial.event)):
        trial.row = row
    return trial.row is row


def _makes(move: str | Effect, trial: Trial) -> bool:
    if not trial.only_asks:
        trial.step.move(move, trial.event) if isinstance(move, str) else move(trial.step, trial.event)
    return True


def _notes(guard: Guard, trial: Trial) -> bool:
    """`transitions` stops at the first condition that fails, and a refusal should list all that is wrong."""
    if not trial.only_asks:
        trial.step.ask(guard, trial.event)
    return True


def _nothing_was_noted(trial: Trial) -> bool:
    return len(trial.step.reasons) == trial.earlier_reasons


def _takes(effect: Effect, trial: Trial) -> None:
    effect(trial.step, trial.event)


class Lifecycle(Machine):
    """No model is attached, since attaching is quadratic: each trigger is given its draft. So threads can share it."""

    def __init__(
        self,
        attribute: str,
        states: Iterable[str],
        rows: Sequence[Row],
        entering: Mapping[str, Sequence[Effect]],
        leaving: Effect,
    ) -> None:
        made = [
            State(
                str(name),
                on_enter=[partial(_takes, effect) for effect in entering.get(name, ())],
                on_exit=[partial(_takes, leaving)],
            )
            for name in states
        ]
        super().__init__(
            model=None, states=made, initial=made[0].name, auto_transitions=False, model_attribute=attribute
        )
        for row in rows:
            checks = [*(partial(_makes, move) for move in row.moves), *(partial(_notes, rule) for rule in row.guards)]
            self.add_transition(
                row.trigger,
                [str(source) for source in row.sources],
                row.target and str(row.target),
                conditions=[partial(_applies, row), *checks, _nothing_was_noted],
                before=[partial(_takes, effect) for effect in row.effects],
            )
        self.kinds = {row.event for row in rows if not isinstance(row.event, str)}
        own = {kind.name: kind for kind in self.kinds if issubclass(kind, Automatic)}
        self._automatic = [own[trigger] for trigger in self.events if trigger in own]

    def get_triggers(self, *states: Any) -> list[str]:
        """The library's answer, without its generator for each event: it asks this for every step that may be due."""
        names = {getattr(state, "name", state) for state in states}
        return [name for name, event in self.events.items() if not event.transitions.keys().isdisjoint(names)]

    def has_row(self, state: str, trigger: str) -> bool:
        return trigger in self.events and state in self.events[trigger].transitions

    def fire(self, trigger: str, trial: Trial) -> bool:
        """True if the draft went through. If guards stopped it, their reasons are in the draft."""
        has_row = self.has_row(getattr(trial.step, self.model_attribute), trigger)
        if went_through := has_row and bool(self.events[trigger].trigger(trial.step, trial)):
            trial.step.rows.append(trial.row)
        return went_through

    def automatic_step(self, step: Step) -> type[Automatic] | None:
        """The first of the controller's events that the machine would take, given the evidence."""
        state = getattr(step, self.model_attribute)
        offered = (kind for kind in self._automatic if self.has_row(state, kind.name))
        return next((it for it in offered if self._can_trigger(step, it.name, Trial(step, None, only_asks=True))), None)
