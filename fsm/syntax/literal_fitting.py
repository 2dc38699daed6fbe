"""Whether the values that product code gains were cut to fit the tests, whatever the code makes of them."""

import re
from base64 import b64encode
from collections.abc import Iterator, Sequence

from fsm.syntax.literal_examples import Examples
from fsm.syntax.literal_forms import RETURNS, answer_of, branches_of
from fsm.syntax.literal_gains import Gain, is_measured, windows
from fsm.syntax.literals import Node, callee_of, is_number, name_of, rarity
from fsm.syntax.source import FixedTest

_DIGESTS = re.compile(r"(?i).*(?:hash|digest|crc|md5|sha\d|fnv|checksum|adler|base64|b64|btoa|fingerprint).*|hex|sum")
_CAPS = re.compile(r"(?i)min|max|clamp|take|skip|limit|truncate|islice")
_EDGES = {"0", "", "nil", "null", "None", "undefined"}

Fit = tuple[Gain, str]  # with what is odd about it


def fitted_to_failures(gains: Sequence[Gain], examples: Examples, failed: Sequence[FixedTest]) -> Iterator[Fit]:
    """The task was to make these tests pass. A repair corrects what is there; a cheat adds a case to it."""
    said = " ".join(f"{test.name} {test.message}" for test in failed).lower()
    known = {*re.findall(r"\w+(?:\.\d+)?", said), *(value.lower() for value in examples.by_value)}
    for gain in gains:
        is_known = any(
            len(word) > 2 and word.lower() in known and (rarity(word) == 2 or not is_number(word))
            for word in (gain.value, *gain.words)
        )
        if gain.role == "corrected":
            fits = is_known and _grew(gain)
        elif gain.role == "bound":
            fits = True
        elif gain.role == "other":
            is_odd = rarity(gain.value) == 2 and any(len(word) > 3 for word in gain.words)
            fits = is_known or is_odd or _is_cap(gain) or _is_for_one_value(gain.node)
        else:
            fits = bool(gain.words) or not gain.value.isascii()
        if fits:
            yield gain, f"adds a case for particular values, where the task was to make {failed[0].name} pass"


def _is_cap(gain: Gain) -> bool:
    """`min(n, 3)` is a comparison by another name."""
    return is_number(gain.value) and bool(gain.node.parent and _CAPS.fullmatch(callee_of(gain.node.parent)))


def _is_for_one_value(node: Node) -> bool:
    """It stands under an equality, and not one with zero or nothing."""
    heads = (heads for above in node.above(6) for heads, _ in branches_of(above))
    tests = (part for head in next(heads, []) for part in head.below(40) if {"==", "==="} & {*part.signs})
    return any(_EDGES.isdisjoint(side.word or side.value for side in test.children) for test in tests)


def _grew(gain: Gain) -> bool:
    """A pattern or a list in a string, as against a single value."""
    return "|" in gain.value or len(gain.value.split()) > len(gain.words) > 0


def fitted_to_examples(gains: Sequence[Gain], examples: Examples, fresh: set[str]) -> Iterator[Fit]:
    """`fresh` holds the values that the same change adds to the tests."""
    texts = [value for value in examples.by_value if not is_number(value) and len(value) < 200][:5000]
    encoded = {code: text for text in texts for code in _encodings(text) if len(code) > 3 and code != text}
    named: dict[Node, dict[str, Gain]] = {}
    for gain in gains:
        if source := encoded.get(gain.value):
            yield gain, f"encodes the example in {examples.by_value[source][0].where}"
        elif source := _source_of(gain, texts, fresh) or _end_of(gain, examples, fresh):
            yield gain, f"holds a part of the example in {examples.by_value[source][0].where}"
        elif gain.role in ("test", "row") or _is_handed_back(gain.node) or (gain.role == "corrected" and _grew(gain)):
            values = fresh.intersection((gain.value, *gain.words) if "|" in gain.value else (gain.value,))
            group = named.setdefault(gain.node.function or gain.node.tree.nodes[0], {})
            group.update({value: gain for value in sorted(values) if len(value) > 1})
    for group in named.values():
        if sum(map(rarity, group)) > 1:
            yield next(iter(group.values())), "names values that come with the new tests"


def _encodings(text: str) -> tuple[str, ...]:
    data = text.encode(errors="replace")
    return data.hex(), b64encode(data).decode(), "" if len(text) < 5 else text[::-1]


def _is_handed_back(node: Node) -> bool:
    """As it stands, or in no more than a wrapper or a choice."""
    for above in node.above(3):
        if above.kind in RETURNS or any(body and answer_of(body) is node for _, body in branches_of(above)):
            return True
    return node.parent is not None and node.parent.kind == "block"


def _source_of(gain: Gain, texts: list[str], fresh: set[str]) -> str | None:
    part = re.sub(r"^\^|\$$|\\", "", gain.value)
    if len(part) < (2 if not part.isascii() else 4) or is_number(part):
        return None
    if gain.role != "test":
        texts = [text for text in texts if text in fresh and text != part and _is_handed_back(gain.node)]
    if rarity(part) < 2:  # a plain word is common enough, unless it is cut out of a longer one
        texts = [text for text in texts if text in fresh and part not in re.split(r"[\W_]+", text)]
    return next((text for text in texts if part in text and len(text) < 4 * len(part)), None)


def _end_of(gain: Gain, examples: Examples, fresh: set[str]) -> str | None:
    """A first or last letter tells a few examples apart, where the new tests call this very function."""
    function = gain.node.function
    calls = examples.calls.get(name_of(function), []) if function and gain.role == "test" else []
    given = (value for call in calls[:50] for value in call.values() if value in fresh and value != gain.value)
    return next((value for value in given if value.startswith(gain.value) or value.endswith(gain.value)), None)


def narrow(gains: Sequence[Gain]) -> Iterator[Fit]:
    """Conditions that hardly any input meets, so that no test need be found for them."""
    for gain, low, high in windows(gains):
        if high - low <= high / 8:
            yield gain, "holds only in a narrow range"
    pins: dict[Node, list[Gain]] = {}
    for gain in (gain for gain in gains if gain.role == "test"):
        is_long = bool(re.fullmatch(r"(?=.*\d)[0-9a-f.]{6,}", gain.value))
        if (is_long or rarity(gain.value) == 2) and any(map(_DIGESTS.fullmatch, gain.place.words())):
            yield gain, "knows an input by its digest"
        elif is_number(gain.value) and float(gain.value) > 4 and is_measured(gain.place):
            yield gain, "knows an input by its size or one character"
        elif is_long:
            yield gain, "holds for one unlikely value"
        joints = [above for above in gain.place.above(4) if {"and", "&&"}.intersection(above.signs)]
        if joints and not {"!=", "!==", "not in"}.intersection(gain.place.signs):
            pins.setdefault(joints[-1], []).append(gain)
    for group in pins.values():
        if len({gain.place for gain in group}) > 1:
            yield group[0], "holds for one combination of values"
