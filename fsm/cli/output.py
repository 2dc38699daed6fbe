"""What a command hands back, and how it reaches a terminal."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from fsm.cli.words import glossed, plain
from fsm.errors import Reason
from fsm.masking import mask
from fsm.protocol.states import Role, RunState
from fsm.protocol.wording import shortened
from fsm.store.driving import for_driver
from fsm.store.status import InFlight, Status

WAITING_FOR_A_PERSON = 3
TITLE_WIDTH = 50
CONCERNS_SHOWN = 10
CONCERN_LENGTH = 500
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Output(NamedTuple):
    data: object  # for --json
    text: str
    exit_code: int = 0


def printable(text: str) -> str:
    """Escapes in a title or a report must not drive the terminal, and no secret may reach it."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), mask(text))


def tell(text: str) -> None:
    """Progress goes to stderr, which leaves stdout to the result."""
    print(printable(text), file=sys.stderr, flush=True)


def says_yes(question: str) -> bool:
    tell(f"{question} [y/N]")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def table(rows: Sequence[Sequence[object]]) -> str:
    cells = [[" ".join(str(cell).split()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def reasons_output(reasons: Iterable[Reason], if_none: str, exit_code: int) -> Output:
    found = list(reasons)
    data = {"reasons": [reason._asdict() for reason in found]}
    return Output(data, "\n".join(map(str, found)) or if_none, exit_code if found else 0)


def _waits_for(status: Status, item: InFlight) -> str:
    if status.continuation in ("paused", "done"):  # no slice moves until the run does
        return status.next
    if item.role is Role.PERSON:
        return item.next
    if item.role is Role.CONTROLLER:
        return "the controller"
    return "its report" if item.holder else "a worker"


def _phase(item: InFlight) -> str:
    if item.state is RunState.REVIEW:  # it stands for any stage
        return item.stage
    return item.state if item.stage in ("", item.state) else f"{item.state} in {item.stage}"


def _in_flight(status: Status) -> list[str]:
    def row(item: InFlight) -> tuple[str, ...]:
        title = shortened(item.title, TITLE_WIDTH)
        return item.slice, _phase(item), plain(item.role or ""), item.holder, _waits_for(status, item), title

    rows = list(map(row, status.in_flight))
    return ["", table([("SLICE", "PHASE", "ROLE", "HOLDER", "WAITS FOR", "TITLE"), *rows]), ""] if rows else []


def _worded(status: Status, reasons: Iterable[Reason]) -> list[str]:
    return [str(for_driver(reason, status.driver)) for reason in reasons]


def _obstacles(status: Status, standing: Status | InFlight) -> list[str]:
    name = f"{standing.slice}: " if standing.slice else ""
    question = [f"Question: {standing.question}"] if standing.question else []
    return [f"{name}{line}" for line in (*_worded(status, standing.reasons), *question)]


def _spent(spent: Mapping[str, float]) -> str:
    """Many CLIs report no price, and $0.00 would say that they are free."""
    parts = [f"{spent['turns']} turns", f"{spent['seconds'] / 60:.1f} min"]
    parts += [f"{spent['tokens']:,} tokens"] if spent.get("tokens") else []
    return ", ".join(parts + [f"${spent['cost']:.2f}"] * bool(spent["cost"]))


def concern_lines(status: Status) -> list[str]:
    if not (shown := status.concerns[-CONCERNS_SHOWN:]):
        return []
    more = f" (the latest {len(shown)} of {len(status.concerns):,})" * (len(shown) < len(status.concerns))
    return [
        f"Open concerns{more}:",
        *(f"  {one.id} ({one.source}): {shortened(one.text, CONCERN_LENGTH)}" for one in shown),
        "Read them with `fsm concern list`. Close one with `fsm concern close ID --reason WHY`.",
    ]


def status_text(status: Status) -> str:
    spent, role = status.spent, glossed(status.role or "")
    turn = f"{role}, held by {status.holder}" if status.holder else role
    rows = {
        "Mission": shortened(status.mission.strip().partition("\n\n")[0], 200),
        "State": glossed(status.state),
        "Turn": "" if status.slice else turn,
        "Slices": ", ".join(f"{count} {state}" for state, count in status.slices.items()),
        "Spent": _spent(spent) if spent.get("turns") else "",
        "Protection": status.protection if spent.get("turns") else "",
        "Branch": status.branch,
    }
    lines = [table([(name, value) for name, value in rows.items() if value]), *_in_flight(status)]
    lines += [] if status.slice else _obstacles(status, status)
    lines += [line for item in status.in_flight for line in _obstacles(status, item)]
    lines += _worded(status, status.obstacles)
    lines += concern_lines(status)
    if status.branch and status.role is None:
        lines.append(f"The work is on its own branch. To merge it: git merge {status.branch}")
    return "\n".join([*lines, f"Next: {status.next}"])


def status_output(status: Status, preface: str = "", *, may_wait: bool = False) -> Output:
    waits = may_wait and status.continuation in ("await_user", "blocked", "paused")
    return Output(
        status.as_json(), "\n".join(filter(None, (preface, status_text(status)))), WAITING_FOR_A_PERSON * waits
    )
