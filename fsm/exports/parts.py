"""Cutting the open slices into parts that can be worked on in different clones."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from heapq import heapreplace
from itertools import takewhile

from fsm.errors import InputError
from fsm.imports.entries import Progress
from fsm.imports.merging import progress_of
from fsm.protocol.paths import may_overlap, segments
from fsm.protocol.records import Slice
from fsm.protocol.schedule import footprint
from fsm.protocol.wording import listed

MAX_PARTS = 1_000


def cut(slices: Mapping[str, Slice], number: int, count: int) -> tuple[list[str], list[str]]:
    """The ids of one part, with all that they need, and notes on it. The order of the plan plays no role."""
    if not 1 <= number <= count <= MAX_PARTS:
        raise InputError(f"part: {number}/{count} must be K/N, with K from 1 to N, and N at most {MAX_PARTS:,}")
    work = _with_needs((id for id, item in slices.items() if progress_of(item) is Progress.OPEN), slices, _is_left)
    groups = sorted(_groups({id: slices[id] for id in work}), key=lambda group: (-len(group), group))
    loads, own = [(0, place) for place in range(1, count + 1)], []
    for group in groups:  # the largest that is left goes to the part that has least
        size, place = loads[0]
        heapreplace(loads, (size + len(group), place))
        own += group if place == number else []
    notes = []
    if groups and len(groups[0]) > -(-len(work) // count):
        notes.append(
            f"The parts are uneven, since edges or shared files join {len(groups[0])} slices: {listed(groups[0])}"
        )
    if bare := [id for id in own if not footprint(slices[id].task)]:
        notes.append(f"These have no surfaces yet, so they may touch another part's files: {listed(bare)}")
    if not own:
        notes.append(f"Part {number}/{count} is empty.")
    whole = _with_needs(own, slices, lambda _: True)
    return [id for id in slices if id in whole], notes


def _is_left(item: Slice) -> bool:
    return progress_of(item) in (Progress.OPEN, Progress.BACKLOG)


def _with_needs(ids: Iterable[str], slices: Mapping[str, Slice], counts: Callable[[Slice], bool]) -> set[str]:
    found, pending = set(), list(ids)
    while pending:
        if (id := pending.pop()) not in found:
            found.add(id)
            pending += (need for need in slices[id].task.needs if counts(slices[need]))
    return found


def _groups(work: Mapping[str, Slice]) -> list[list[str]]:
    leaders = {id: id for id in work}

    def leader(id: str) -> str:
        while leaders[id] != id:
            leaders[id] = leaders[leaders[id]]
            id = leaders[id]
        return id

    edges = [(id, need) for id, item in work.items() for need in item.task.needs if need in work]
    for ties in (edges, _sharing_files(work)):
        for one, other in ties:
            leaders[leader(one)] = leader(other)
    groups = defaultdict(list)
    for id in sorted(work):
        groups[leader(id)].append(id)
    return list(groups.values())


def _sharing_files(work: Mapping[str, Slice]) -> Iterator[tuple[str, str]]:
    """Two patterns can only overlap if the plain start of one begins the other's, so only those are compared."""
    owners: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for id, item in work.items():
        for pattern in footprint(item.task):
            start = tuple(takewhile(lambda name: not set(name) & set("*?["), segments(pattern)))
            yield id, owners[start].setdefault(pattern, id)
    for start, patterns in owners.items():
        above = [pair for depth in range(len(start) + 1) for pair in owners.get(start[:depth], {}).items()]
        for pattern, id in patterns.items():
            yield from ((id, other) for wider, other in above if may_overlap(pattern, wider))
