"""One row of a lifecycle table."""

from collections.abc import Callable
from typing import Any

from attrs import field, frozen

from fsm.protocol.events import Event
from fsm.protocol.step import Guard, Step

Effect = Callable[[Step, Any], None]


def _many(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


@frozen
class Row:
    """Of an event's rows, the first whose `when` holds is taken. Its guards then allow or refuse the step."""

    sources: tuple[str, ...] = field(converter=_many)  # states, or the names of stages
    event: type[Event] | str  # a name alone can only be part of another row's step
    target: str | None  # None stays in the state
    guards: tuple[Guard, ...] = field(default=(), converter=_many)
    effects: tuple[Effect, ...] = field(default=(), converter=_many)
    when: Callable[[Step, Any], bool] | None = field(default=None, kw_only=True)
    # Slice events and plan operations that belong to the step. Their guards count with the row's own.
    moves: tuple[str | Effect, ...] = field(default=(), converter=_many, kw_only=True)

    @property
    def trigger(self) -> str:
        return self.event if isinstance(self.event, str) else self.event.name
