"""The ids of a brief's acceptance statements, and what an amendment changes.

A statement keeps its id for as long as the mission lasts. One that starts with an id, as in `B2: ...`, claims that id.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from attrs import evolve, frozen

from fsm.protocol.fields import MAX_LINE
from fsm.protocol.tasks import Brief

Statements = Mapping[str, str]  # by id, in the brief's order

_LABELLED = re.compile(r"(B[1-9]\d{0,5}):\s+(\S.*)", re.IGNORECASE | re.DOTALL)
_WORD = re.compile(r"\w+(?:[./'-]\w+)*")
REWORDED = 0.7  # the share of their words that two statements must have in common
LISTS = ("scope", "constraints", "risks")


@frozen(kw_only=True)
class BriefChange:
    part: str  # a statement's id, "mission", or the name of one of the other lists
    old: str = ""
    new: str = ""

    def __str__(self) -> str:
        old, new = " ".join(self.old.split()), " ".join(self.new.split())
        if old and new:
            return f"Reworded {self.part}: {new} (was: {old})"
        return f"Added {self.part}: {new}" if new else f"Dropped {self.part}: {old}"


@frozen(kw_only=True)
class Amendment:
    at: float
    changes: tuple[BriefChange, ...]

    def __str__(self) -> str:
        return "\n".join(map(str, self.changes))


def by_id(brief: Brief | None, ids: Sequence[str]) -> dict[str, str]:
    """A brief that was stored without ids counts from B1."""
    texts = brief.acceptance if brief else ()
    return dict(zip(ids or [f"B{number + 1}" for number in range(len(texts))], texts, strict=True))


def split_id(statement: str) -> tuple[str, str]:
    """The id that it claims, if any, and its words."""
    found = _LABELLED.fullmatch(statement.strip())
    return (found[1].upper(), found[2]) if found else ("", statement)


def with_ids(brief: Brief, ids: Sequence[str]) -> Brief:
    """For a file, from which another clone is to get the same ids. They are left out where counting gives them."""
    statements = by_id(brief, ids)
    if statements == by_id(brief, ()):
        return brief
    labelled = {f"{id}: {text}": text for id, text in statements.items()}
    return evolve(brief, acceptance=tuple(line if len(line) <= MAX_LINE else text for line, text in labelled.items()))


def _likeness(one: set[str], other: set[str]) -> float:
    shared = 2 * len(one & other) / max(1, len(one) + len(other))
    only_grew_or_shrank = shared > 0 and (one <= other or other <= one)
    return max(shared, REWORDED) if only_grew_or_shrank else shared


def _pairs(old: Statements, texts: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Each new statement's place with the id of an old one that it may be, likeliest first."""
    words = {text: set(_WORD.findall(text.casefold())) for text in (*old.values(), *texts)}
    scored = [
        (2.0 if text == was else _likeness(words[text], words[was]), place, id)
        for place, text in enumerate(texts)
        for id, was in old.items()
    ]
    return ((place, id) for score, place, id in sorted(scored, key=lambda pair: -pair[0]) if score >= REWORDED)


def identified(statements: Sequence[str], old: Statements, used: Iterable[str] = ()) -> dict[str, str]:
    """Give each statement the id that it claims, or that of the old one that it is or rewords, or else a new one."""
    claimed, texts = [split_id(one)[0] for one in statements], [split_id(one)[1] for one in statements]
    highest = max((int(id[1:]) for id in (*old, *used)), default=0)
    claims = [(place, id) for place, id in enumerate(claimed) if id in old or (id and int(id[1:]) > highest)]
    ids: dict[int, str] = {}
    for place, id in (*claims, *_pairs(old, texts)):
        if place not in ids and id not in ids.values():
            ids[place] = id
    highest = max([highest, *(int(id[1:]) for id in ids.values())])
    new = (place for place in range(len(texts)) if place not in ids)
    ids |= {place: f"B{number}" for number, place in enumerate(new, highest + 1)}
    return {ids[place]: text for place, text in enumerate(texts)}


def ids_in(amendments: Iterable[Amendment]) -> list[str]:
    return [change.part for one in amendments for change in one.changes if change.part not in ("mission", *LISTS)]


def differences(old: Brief, old_ids: Sequence[str], new: Brief, new_ids: Sequence[str]) -> tuple[BriefChange, ...]:
    """A new order is no difference."""
    was, now = {"mission": old.mission} | by_id(old, old_ids), {"mission": new.mission} | by_id(new, new_ids)
    changes = [BriefChange(part=part, old=was.get(part, ""), new=now.get(part, "")) for part in was | now]
    for name in LISTS:
        before, after = getattr(old, name), getattr(new, name)
        changes += [BriefChange(part=name, old=text) for text in before if text not in after]
        changes += [BriefChange(part=name, new=text) for text in after if text not in before]
    return tuple(change for change in changes if change.old.split() != change.new.split())
