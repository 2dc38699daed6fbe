"""The agent CLI's session in which each slice is being implemented. It means something on this machine alone."""

import json
from collections.abc import Callable
from pathlib import Path

from attrs import frozen

from fsm.checkout.files import delete, names_in, read, write
from fsm.errors import InputError
from fsm.protocol.tokens import Tokens
from fsm.store.codec import dump, load
from fsm.store.location import Location

_PREFIX, _SUFFIX = "conversation.", ".json"


@frozen(kw_only=True)
class Conversation:
    cli: str
    model: str
    directory: str  # the session names files by their full path, and most CLIs look for it there alone
    workspace: str
    session: str = ""
    is_briefed: bool = False  # the model has answered once, so it surely has the whole prompt
    tokens: Tokens = Tokens()  # the session's totals so far, where the CLI reports those
    cost: float = 0.0


class Conversations:
    def __init__(self, where: Location) -> None:
        self._folder = where.private

    def _file(self, slice: str) -> Path:
        return self._folder / f"{_PREFIX}{slice}{_SUFFIX}"

    def of(self, slice: str) -> Conversation | None:
        try:
            return load(Conversation, json.loads(read(self._file(slice))), slice)
        except (ValueError, InputError):  # none, or cut short: the next turn starts a new one
            return None

    def keep(self, slice: str, conversation: Conversation) -> None:
        write(self._file(slice), json.dumps(dump(conversation)))

    def forget(self, slice: str) -> None:
        delete(self._file(slice))

    def _slices(self) -> list[str]:
        names = (name for name in names_in(self._folder) if name.startswith(_PREFIX) and name.endswith(_SUFFIX))
        return [name.removeprefix(_PREFIX).removesuffix(_SUFFIX) for name in names]

    def keep_only(self, is_open: Callable[[str], bool]) -> None:
        for slice in self._slices():
            if not is_open(slice):
                self.forget(slice)

    def workspaces(self) -> dict[str, str]:
        """By slice."""
        return {slice: found.workspace for slice in self._slices() if (found := self.of(slice))}
