"""Counting the lines that differ between two streams of bytes, in bounded memory."""

import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest

MAX_ALIGNED_LINES = 50_000
_MAX_UNMATCHED = 200_000
_BLOCK = 4096


def _count(chunks: Iterable[bytes]) -> int:
    lines, last = 0, b"\n"
    for last in filter(None, chunks):
        lines += last.count(b"\n")
    return lines + (not last.endswith(b"\n"))


def _hashes(chunks: Iterable[bytes]) -> Iterator[int]:
    """One for each line. A line is never held, since it may be the whole file."""
    running, is_open = 0, False
    for chunk in filter(None, chunks):
        *ended, rest = chunk.split(b"\n")
        if ended:
            yield zlib.crc32(ended[0], running)
            yield from map(zlib.crc32, ended[1:])
            running = 0
        running, is_open = zlib.crc32(rest, running), bool(rest)
    if is_open:
        yield ~running  # as for git, a line without its newline is another line


def _in_common(old: list[int], new: list[int]) -> int:
    """The length of the longest common subsequence, by Hyyrö's bit-parallel method, a block of `old` at a time."""
    shared = set(old) & set(new)
    old, new = [line for line in old if line in shared], [line for line in new if line in shared]
    if old == new:
        return len(old)
    common, carries = 0, [0] * len(new)
    for start in range(0, len(old), _BLOCK):
        block = old[start : start + _BLOCK]
        places: dict[int, int] = {}
        for at, line in enumerate(block):
            places[line] = places.get(line, 0) | 1 << at
        row = full = (1 << len(block)) - 1
        for at, line in enumerate(new):
            matches = row & places.get(line, 0)
            total = row + matches + carries[at]
            carries[at] = total >> len(block)
            row = (total | (row - matches)) & full
        common += len(block) - row.bit_count()
    return common


def _unmatched(old: Iterator[int], new: Iterator[int]) -> int:
    """Lines with no like on the other side, wherever they stand."""
    settled = 0
    balance: Counter[int] = Counter()
    while True:
        removed, added = list(islice(old, _BLOCK)), list(islice(new, _BLOCK))
        if not (removed or added):
            return settled + sum(map(abs, balance.values()))
        for lines, sign in (removed, -1), (added, 1):
            for line, times in Counter(lines).items():
                if left := balance.pop(line, 0) + sign * times:
                    balance[line] = left
        if len(balance) > _MAX_UNMATCHED:
            settled += sum(map(abs, balance.values()))
            balance.clear()


def added_and_removed(old: Iterable[bytes] | None, new: Iterable[bytes] | None) -> int:
    """As in a shortest diff. Past `MAX_ALIGNED_LINES` from the first change, a line that only moved is not counted."""
    if old is None or new is None:
        return _count(old or new or ())
    sides = _hashes(old), _hashes(new)
    first_change = next((pair for pair in zip_longest(*sides) if pair[0] != pair[1]), (None, None))
    before, after = (
        [] if line is None else [line, *islice(rest, MAX_ALIGNED_LINES)]
        for line, rest in zip(first_change, sides, strict=True)
    )
    if max(len(before), len(after)) <= MAX_ALIGNED_LINES:
        return len(before) + len(after) - 2 * _in_common(before, after)
    return _unmatched(chain(before, sides[0]), chain(after, sides[1])) or 2  # if none is new, one has moved
