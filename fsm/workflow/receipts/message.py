"""A receipt as a commit message, and back. docs/receipts.md has the format."""

import json
import re
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from fsm.errors import InputError
from fsm.git.change import ChangeId
from fsm.git.commits import one_line
from fsm.masking import mask
from fsm.protocol.fields import SLICE_ID
from fsm.protocol.states import Kind, Lane
from fsm.protocol.tasks import digest_of
from fsm.protocol.tokens import Tokens
from fsm.workflow.receipts.record import CONCERN, Note, Ran, Receipt

VERSION = 2  # 1 was a file
MAX_LINES, WIDTH = 25, 80
SUMMARY_LINES = 3  # that go before further criteria
FIRST, LAST = "Fsm-Slice", "Fsm-Receipt"
_TRAILER = re.compile(r"^(Fsm-[A-Za-z]+): (.*(?:\n[ \t]+\S.*)*)", re.MULTILINE)

Trailer = tuple[str, str]


def _prose(text: str, limit: int) -> str:
    text = one_line(re.sub(r"\\( |$)", "/\\1", one_line(mask(text))))  # at a line's end it would join two words
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def _exact(text: str) -> str:
    """As it is, if folding it loses nothing, and otherwise as a JSON string."""
    if text == one_line(text) and text.isprintable() and not re.search(r'^"|\\( |$)', text):
        return text
    return re.sub(r"(?<=[ \\]) ", r"\\u0020", json.dumps(text))


def _from_exact(text: str) -> str:
    return str(json.loads(text)) if text.startswith('"') else text


def _folded(key: str, value: str) -> list[str]:
    """As git folds a trailer. A word that fits no line is broken with a backslash."""
    lines = [f"{key}:"]
    for word in value.split(" "):
        room, fits_a_line = WIDTH - len(lines[-1]) - 1, len(word) + 2 <= WIDTH and lines != [f"{key}:"]
        if len(word) > room and (fits_a_line or room < 3):
            lines.append(" ")
        lines[-1] += f" {word}"
        while len(last := lines[-1]) > WIDTH:
            lines[-1:] = [last[: WIDTH - 1] + "\\", "  " + last[WIDTH - 1 :]]
    return lines


def _unfolded(value: str) -> str:
    return re.sub(r"\\\n[ \t]+|(\n)[ \t]+", lambda found: " " if found[1] else "", value).strip()


def _read_ran(value: str) -> Ran:
    command, result = _fields(r"(.+) \(([^()]*)\)", value)
    return Ran(_from_exact(command), result)


def _write_note(note: Note) -> str:
    return _prose(f"{note.name}: {note.text}" if note.text else note.name, 135)


def _write_tokens(by_role: dict[str, Tokens]) -> str:
    counts = (f"{role} {'~' * it.estimated}{it.input}/{it.cached}/{it.output}" for role, it in by_role.items())
    return f"in/cached/out: {', '.join(counts)}" if by_role else ""


def _read_tokens(value: str) -> dict[str, Tokens]:
    return {
        role: Tokens(input=int(read), cached=int(cached), output=int(written), estimated=bool(about))
        for role, about, read, cached, written in re.findall(r"(\w+) (~?)(\d{1,15})/(\d{1,15})/(\d{1,15})", value)
    }


class _Listing(NamedTuple):
    key: str
    write: Callable[[Any], str]
    read: Callable[[str], Any]


def _notes(key: str) -> _Listing:
    return _Listing(key, _write_note, lambda value: Note(*value.partition(": ")[::2]))


def _runs(key: str) -> _Listing:
    return _Listing(key, lambda ran: f"{_exact(ran.command)} ({ran.result})", _read_ran)


# By the receipt's field, in the order in which they are shown.
_LISTINGS = {
    "criteria": _Listing("Fsm-Criterion", lambda text: _prose(text, 135) or "…", str),
    "commands": _runs("Fsm-Command"),
    "checks": _runs("Fsm-Check"),
    "test_paths": _Listing("Fsm-Tests", _exact, _from_exact),
    "guards": _notes("Fsm-Guard"),
    "stages": _notes("Fsm-Stage"),
    "findings": _notes("Fsm-Finding"),
    "waivers": _notes("Fsm-Waiver"),
}
# Who gets the lines, and how many entries at most: what a rerun needs, then what a reviewer must not miss, then what
# the commit was to do. The findings from the first concern on block nothing, so they come last.
_ROUNDS = (
    *(("commands", 1), ("checks", 1), ("waivers", 2), ("test_paths", 1), ("summary", 1)),
    *(("stages", 2), ("guards", 1), ("findings", 1), ("checks", 3), ("waivers", MAX_LINES), ("stages", MAX_LINES)),
    *((name, MAX_LINES) for name in ("guards", "test_paths", "checks", "commands")),
    *(("criteria", 1), ("findings", MAX_LINES), ("criteria", MAX_LINES)),
)
_LAST_ROUNDS = (("findings", 1), ("summary", SUMMARY_LINES), ("findings", MAX_LINES), ("summary", 2 * SUMMARY_LINES))
_LONGEST_ENTRY = 6  # lines


def _quoted(summary: str) -> list[str]:
    """Quoted, so that none of its lines can be a trailer or a patch divider."""
    return textwrap.wrap(one_line(mask(summary)), WIDTH - 1, initial_indent="> ", subsequent_indent="> ")


def _cut(lines: list[str], count: int) -> list[str]:
    return lines if count >= len(lines) else [*lines[: count - 1], f"{lines[count - 1]}…"][:count]


def _facts(receipt: Receipt, omitted: dict[str, int]) -> list[Trailer]:
    assert receipt.change, "only a receipt file has none"
    cost = "" if receipt.cost is None else f", ${receipt.cost:.4f}".rstrip("0").rstrip(".")
    worker, model = (_prose(re.sub("[()]", " ", name), 32) for name in (receipt.worker, receipt.model))
    facts = {
        "Fsm-Omitted": ", ".join(f"{name} {count}" for name, count in omitted.items()),
        "Fsm-Proof": f"kind {receipt.kind}, lane {receipt.lane}, {receipt.red_check}, on {receipt.basis or 'nothing'}",
        "Fsm-Worker": f"{worker} ({model})".strip() if model else worker,
        "Fsm-Effort": f"attempts {receipt.attempts}, rejections {receipt.rejections}, {receipt.seconds:.1f} s{cost}",
        "Fsm-Tokens": _write_tokens(receipt.tokens),
        "Fsm-Change": " ".join(receipt.change),
    }
    return [(key, value) for key, value in facts.items() if value]


def _checksum(trailers: list[Trailer]) -> str:
    return digest_of(trailers)[:8]


def _layout(subject: str, body: list[str], trailers: list[Trailer]) -> list[str]:
    footer = [line for trailer in trailers for line in _folded(*trailer)]
    return [subject, "", *body, *([""] if body else []), *footer]


def draft(subject: str, summary: str, slice: str) -> str:
    """The message of an attempt, which has no verdicts yet."""
    return "\n".join(_layout(subject, _cut(_quoted(summary), SUMMARY_LINES), [(FIRST, slice)])) + "\n"


def write(subject: str, receipt: Receipt) -> str:
    summary = _quoted(receipt.summary)
    entries = {name: [listing.write(one) for one in getattr(receipt, name)] for name, listing in _LISTINGS.items()}
    short = {
        name: [value for value in values if len(_folded(_LISTINGS[name].key, value)) <= _LONGEST_ENTRY]
        for name, values in entries.items()
    }

    def lines(taken: Counter[str]) -> list[str]:
        omitted = {name: left for name, values in entries.items() if (left := len(values) - taken[name])}
        listed = [(_LISTINGS[name].key, value) for name, values in short.items() for value in values[: taken[name]]]
        trailers = [(FIRST, receipt.slice), *listed, *_facts(receipt, omitted)]
        trailers.append((LAST, f"version {VERSION}, checksum {_checksum(trailers)}"))
        return _layout(subject, _cut(summary, taken["summary"]), trailers)

    available = {name: len(values) for name, values in short.items()}
    available["summary"] = min(len(summary), 2 * SUMMARY_LINES)
    taken = Counter(available)
    if len(lines(taken)) > MAX_LINES:
        taken = Counter()
        before_concerns = [*(note.name for note in receipt.findings), CONCERN].index(CONCERN)
        urgent = available | {"findings": min(before_concerns, available["findings"])}
        for rounds, counts in ((_ROUNDS, urgent), (_LAST_ROUNDS, available)):
            for name, most in rounds:
                while taken[name] < min(most, counts[name]) and len(lines(taken + Counter([name]))) <= MAX_LINES:
                    taken[name] += 1
    return "\n".join(lines(taken)) + "\n"


def _body(message: str) -> str:
    return message.replace("\r\n", "\n").strip().partition("\n")[2]


def blocks(message: str) -> Iterator[list[Trailer]]:
    """The trailers of each receipt: a squash may hold several. Those of others, as from a hook, are passed over."""
    block: list[Trailer] = []
    for key, value in _TRAILER.findall(_body(message)):
        block = [*([] if key == FIRST else block), (key, _unfolded(value))]
        if key == LAST:
            yield block
            block = []


def slices_named(message: str) -> list[str]:
    """Also in the messages that `git merge --squash` has indented."""
    return re.findall(rf"(?m)^(?: {{4}})?{FIRST}: (\S+)", _body(message))


def with_receipt_of(original: str, edited: str) -> str:
    """`edited`, with the receipt put back if a hook has dropped or changed some of it."""
    if list(blocks(edited)) == list(blocks(original)):
        return edited
    subject, rest = edited.strip().partition("\n")[::2]
    rest = re.sub(_TRAILER.pattern + "\n?", "", rest, flags=re.MULTILINE)
    return f"{subject}\n{rest}".rstrip() + "\n\n" + original.rpartition("\n\n")[2]


def _fields(pattern: str, value: str) -> tuple[str, ...]:
    if not (found := re.fullmatch(pattern, value)):
        raise ValueError(repr(value[:80]))
    return found.groups("")


def _receipt(trailers: list[Trailer], summary: str) -> Receipt:
    one = dict(trailers)
    kind, lane, red_check, basis = _fields(
        r"kind (\w+), lane (\w+), ([a-z ]+), on (?:nothing|([0-9a-f]{12}))", one["Fsm-Proof"]
    )
    number = r"(\d{1,12}(?:\.\d+)?)"
    effort = rf"attempts (\d{{1,9}}), rejections (\d{{1,9}}), {number} s(?:, \${number})?"
    attempts, rejections, seconds, cost = _fields(effort, one["Fsm-Effort"])
    worker, model = _fields(r"([^()]*?) ?(?:\((.*)\))?", one.get("Fsm-Worker", ""))
    lists: dict[str, Any] = {
        name: tuple(listing.read(value) for key, value in trailers if key == listing.key)
        for name, listing in _LISTINGS.items()
    }
    return Receipt(
        slice=_fields(f"({SLICE_ID.pattern})", one[FIRST])[0],
        kind=Kind(kind),
        lane=Lane(lane),
        red_check=red_check,
        basis=basis,
        change=ChangeId(*_fields(r"(\w+) (\w+) (\w+)", one["Fsm-Change"])),
        summary=summary,
        omitted={name: int(count) for name, count in re.findall(r"(\w+) (\d+)", one.get("Fsm-Omitted", ""))},
        worker=worker,
        model=model,
        attempts=int(attempts),
        rejections=int(rejections),
        seconds=float(seconds),
        cost=float(cost) if cost else None,
        tokens=_read_tokens(one.get("Fsm-Tokens", "")),
        **lists,
    )


def read(trailers: list[Trailer], message: str = "") -> Receipt:
    """One of `blocks`. The summary is taken from `message`."""
    *said, (_, last) = trailers
    version, _, checksum = last.removeprefix("version ").partition(", checksum ")
    if version != str(VERSION):
        raise InputError(f"{LAST}: version {version[:20]} is unknown; this fsm reads version {VERSION}")
    if checksum != _checksum(said):
        raise InputError(f"{LAST}: the Fsm- lines do not match their checksum, so one was edited, added or dropped")
    try:
        return _receipt(said, " ".join(re.findall(r"(?m)^> (.*)", _body(message))))
    except (KeyError, ValueError) as error:
        raise InputError(f"{LAST}: a line is missing or malformed: {error}") from None
