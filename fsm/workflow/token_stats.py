"""Who used the tokens."""

from collections.abc import Iterable, Mapping
from typing import Any

from attrs import asdict

from fsm.protocol.records import State
from fsm.protocol.tokens import Tokens, sums

ByRole = Mapping[str, Tokens]


def token_stats(state: State, receipts: Iterable[tuple[str, ByRole]] = ()) -> dict[str, Any]:
    """As JSON. Receipts, each with its slice, stand in for the slices whose turns this journal has not seen."""
    turns = {id: sums((turn.role, turn.tokens) for turn in item.turns) for id, item in state.slices.items()}
    by_slice = {id: roles for id, roles in turns.items() if roles}
    for id, roles in receipts:
        if roles and not turns.get(id):
            by_slice[id] = sums([*by_slice.get(id, {}).items(), *roles.items()])
    by_role = sums(pair for roles in (state.run.tokens, *by_slice.values()) for pair in roles.items())
    return {
        "total": _total(by_role),
        "role": _each(by_role),
        "slice": {id: _total(roles) | {"role": _each(roles)} for id, roles in by_slice.items()},
    }


def _total(roles: ByRole) -> dict[str, Any]:
    return asdict(sum(roles.values(), Tokens()))


def _each(roles: ByRole) -> dict[str, Any]:
    return {role: asdict(tokens) for role, tokens in roles.items()}
