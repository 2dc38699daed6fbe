"""Version 1, which is only read: a file for each attempt and each mission, and a ledger."""

from typing import Any, NamedTuple

from attrs import evolve

from fsm.errors import InputError
from fsm.git.history import Entry, History
from fsm.protocol.records import Attempt, AttemptOutcome, Waiver
from fsm.reading import parse_json, within_limit
from fsm.store.codec import load
from fsm.store.upgrade import upgraded_attempt
from fsm.workflow.receipts.making import receipt_of
from fsm.workflow.receipts.record import Receipt

RECEIPT_VERSION = 1
RECEIPTS = ".agent/receipts"
LEDGER = ".agent/metrics.jsonl"
CONTRACT_TRAILER = "Fsm-Contract"
OWN_TRAILER = "Fsm-Own"  # "set-up" or "receipt"
MAX_RECEIPT = 20_000_000
_BESIDE_THE_ATTEMPT = ("version", "independence_verified", "waivers")


def receipt_path(slice: str, digest: str) -> str:
    return f"{RECEIPTS}/{slice}-{digest[:10]}.json"


def mission_path(judged: str) -> str:
    return f"{RECEIPTS}/missions/{judged[:10] or 'empty'}.json"


def _row_facts(attempt: Attempt) -> dict[str, Any]:
    return {
        "slice": attempt.contract.slice,
        "contract": attempt.digest,
        "kind": attempt.contract.kind,
        "lane": attempt.lane,
        "red_gate": attempt.proof.red_gate,
        "claims": [result.command for result in attempt.proof.claims],
    }


class ReceiptFile(NamedTuple):
    """An attempt's receipt, read back."""

    stored: dict[str, Any]  # digests are taken of this: a later release's records may have more fields
    attempt: Attempt

    @property
    def outcome(self) -> AttemptOutcome:
        unreviewed = self.attempt.outcome is AttemptOutcome.PENDING and not self.attempt.review_required
        return AttemptOutcome.ACCEPTED if unreviewed else self.attempt.outcome

    def as_receipt(self, source: str) -> Receipt:
        waivers = load(tuple[Waiver, ...], self.stored.get("waivers", []), f"{source}: waivers")
        return evolve(receipt_of(self.attempt, waivers), outcome=self.outcome)

    def rewrites(self, earlier: "ReceiptFile") -> list[str]:
        """The fields that `earlier` had settled, and that differ here."""
        old, new = earlier.attempt, self.attempt
        settled = ["contract", "digest", "lane", "proof"]
        settled += ["approval"] if old.approval else []
        settled += ["outcome"] if old.outcome is not AttemptOutcome.PENDING else []
        stages = [name for name, verdict in old.verdicts.items() if new.verdicts.get(name) != verdict]
        return [*(name for name in settled if getattr(old, name) != getattr(new, name)), *stages]


def read_versioned(data: bytes, source: str) -> dict[str, Any]:
    value = parse_json(within_limit(data.decode("utf-8-sig", errors="replace"), source, MAX_RECEIPT), source)
    if not isinstance(value, dict):
        raise InputError(f"{source}: must be a JSON object")
    if value.get("version") != RECEIPT_VERSION:
        found = f"{str(value['version'])[:20]} is unknown" if "version" in value else "is required"
        raise InputError(f"{source}: version: {found}; this fsm reads version {RECEIPT_VERSION}")
    return value


def stored_bytes(history: History, path: str, entry: Entry | None) -> bytes:
    if history.size(entry) > MAX_RECEIPT:
        raise InputError(f"{path}: is longer than the limit of {MAX_RECEIPT:,} bytes")
    return history.content(entry)


def read_receipt(history: History, path: str, entry: Entry | None) -> ReceiptFile:
    stored = read_versioned(stored_bytes(history, path, entry), path)
    fields = {name: value for name, value in stored.items() if name not in _BESIDE_THE_ATTEMPT}
    return ReceiptFile(stored, load(Attempt, upgraded_attempt(fields), path))


def ledger_lines(history: History, tree: str) -> list[bytes]:
    return [line for line in stored_bytes(history, LEDGER, history.entry(tree, LEDGER)).splitlines() if line.strip()]


def ledger_problem(history: History, basis: str, tree: str, attempt: Attempt) -> str | None:
    """Why the ledger in `tree` is not the one in `basis` with this attempt's row added."""
    old, new = ledger_lines(history, basis), ledger_lines(history, tree)
    if new[: len(old)] != old:
        return f"{LEDGER}: earlier rows were changed."
    if len(new) != len(old) + 1:
        return f"{LEDGER}: the commit adds {len(new) - len(old)} rows, not one."
    row = read_versioned(new[-1], f"{LEDGER}: row {len(new)}")
    wrong = [name for name, value in _row_facts(attempt).items() if row.get(name) != value]
    return f"{LEDGER}: the new row differs from the receipt in: {', '.join(wrong)}" if wrong else None
