"""What a turn has used so far, as its worker reports it."""

from attrs import define

from fsm.errors import InputError
from fsm.protocol.tokens import Tokens


@define
class Usage:
    """None stands for not reported. `cost` is in US dollars."""

    tokens: Tokens | None = None
    cost: float | None = None

    def add(self, tokens: Tokens | None = None, cost: float | None = None) -> None:
        if cost is not None and not (isinstance(cost, int | float) and 0 <= cost < float("inf")):
            raise InputError("cost: must be a number from 0 up")
        if tokens:
            self.tokens = tokens + (self.tokens or Tokens())
        if cost is not None:
            self.cost = cost + (self.cost or 0)
