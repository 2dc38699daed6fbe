"""Hosts cut the middle out of a long result without a word to the server, so a long one is given in pages."""

import json
import secrets
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from typing import Any

from attrs import frozen

from fsm.errors import InputError
from fsm.protocol.fields import text

Result = dict[str, Any]
# Characters of JSON. Codex cuts at 12,000 with some models, and Gemini at 40,000.
CODEX_LIMIT, LIMIT = 9_500, 36_000
ROOM_FOR_WORDS = 500
KEPT = 20  # results; subagents read theirs side by side


@frozen(kw_only=True)
class Reading:
    page: str = text("The last result's `next_page`.")


def _size(value: object) -> int:
    return len(json.dumps(value))


def _cut(whole: str, room: int) -> tuple[str, str]:
    """After a line, where that does not waste much of the page."""
    end = bisect_right(range(min(len(whole), room) + 1), room, key=lambda end: _size(whole[:end])) - 1
    if end < len(whole):
        end = whole.rfind("\n", end // 2, end) + 1 or end
    return whole[:end], whole[end:]


def _pieces(rest: str, room: int) -> Iterator[str]:
    while rest:
        piece, rest = _cut(rest, room)
        yield piece


def _leading_to(page: str) -> Result:
    return {"do": f"This goes on. Before anything else, call `read_page` with page `{page}`.", "next_page": page}


class Pages:
    def __init__(self) -> None:
        self._kept: deque[dict[str, Result]] = deque(maxlen=KEPT)

    def first_of(self, whole: Result, client: str) -> Result:
        """A prompt goes on where it was cut. After it come the fields that were too long to stay."""
        limit = CODEX_LIMIT if client.lower().startswith("codex") else LIMIT
        if _size(whole) <= limit:
            return whole
        first, moved, room = dict(whole), "", limit - ROOM_FOR_WORDS
        if turn := whole.get("turn"):
            first["turn"] = turn | {"prompt": ""}
        for name in sorted(whole.keys() - {"do", "turn"}, key=lambda name: -_size(whole[name])):
            if _size(first) > room // 2:
                moved += f"\n\nThe result's `{name}`: {json.dumps(first.pop(name), ensure_ascii=False)}"
        first, rest = {**first, "reasons": first.get("reasons", [])}, ""
        if turn:
            first["turn"]["prompt"], rest = _cut(turn["prompt"], room - _size(first))
        pieces, name = list(_pieces(rest + moved, room - _size(whole["do"]))), secrets.token_hex(3)
        ids = [f"{name}-{number}-of-{len(pieces) + 1}" for number in range(2, len(pieces) + 2)]
        endings = [*map(_leading_to, ids[1:]), {"do": whole["do"]}]
        self._kept.append(
            {id: ending | {"reasons": [], "text": it} for id, ending, it in zip(ids, endings, pieces, strict=True)}
        )
        return first | _leading_to(ids[0])

    def read(self, given: Reading) -> Result:
        if page := next((pages[given.page] for pages in self._kept if given.page in pages), None):
            return page
        raise InputError(f"page: there is no page {given.page[:40]!r}. Repeat the call that gave the first one.")
