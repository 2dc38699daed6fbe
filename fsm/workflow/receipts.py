"""The tracked record: a receipt for each slice and each mission, and the ledger."""

import json
import re
from typing import Any, NamedTuple

from attrs import evolve

from fsm.errors import InputError
from fsm.git.commits import message
from fsm.git.history import Entry, History
from fsm.masking import mask_json
from fsm.protocol.records import Attempt, AttemptOutcome, Run, Slice, State
from fsm.protocol.reports import REPORT_VERSION, WorkOutcome, WorkReport
from fsm.protocol.stages import STAGES
from fsm.protocol.states import EVALUATORS, Role
from fsm.protocol.tasks import Contract
from fsm.reading import parse_json, within_limit
from fsm.store.codec import dump, load
from fsm.store.upgrade import upgraded_attempt

RECEIPT_VERSION = 1
RECEIPTS = ".agent/receipts"
LEDGER = ".agent/metrics.jsonl"
SLICE_TRAILER = "Fsm-Slice"
CONTRACT_TRAILER = "Fsm-Contract"
OWN_TRAILER = "Fsm-Own"  # "set-up" or "receipt"
MAX_RECEIPT = 20_000_000
_BESIDE_THE_ATTEMPT = ("version", "independence_verified", "waivers")


def receipt_path(slice: str, digest: str) -> str:
    return f"{RECEIPTS}/{slice}-{digest[:10]}.json"


def mission_path(judged: str) -> str:
    return f"{RECEIPTS}/missions/{judged[:10] or 'empty'}.json"


def slice_message(contract: Contract, digest: str, report: WorkReport) -> str:
    trailers = {SLICE_TRAILER: contract.slice, CONTRACT_TRAILER: digest}
    return message(f"{report.subject or contract.title} [{contract.slice}]", report.summary, trailers)


def with_trailers(text: str, attempt: Attempt) -> str:
    """A rebase changes the contract's digest, and a hook may have dropped either line."""
    for key, value in {SLICE_TRAILER: attempt.contract.slice, CONTRACT_TRAILER: attempt.digest}.items():
        subject, gap, body = text.partition("\n")
        body, found = re.subn(f"(?m)^{key}: .*$", f"{key}: {value}", body)
        text = f"{subject}{gap}{body}" if found else f"{text.rstrip()}\n\n{key}: {value}\n"
    return text


def report_of(attempt: Attempt) -> WorkReport:
    """What its implementer handed in."""
    said = attempt.proof
    claims = tuple(result.command for result in said.claims)
    return WorkReport(
        version=REPORT_VERSION, summary=said.summary, subject=said.subject, outcome=WorkOutcome.DONE, claims=claims
    )


def _as_file(value: dict[str, Any]) -> bytes:
    return (json.dumps({"version": RECEIPT_VERSION} | value, indent=2) + "\n").encode()


def attempt_receipt(run: Run, item: Slice, attempt: Attempt) -> bytes:
    turns = [turn for turn in attempt.turns if turn.role in EVALUATORS]
    about = {
        "independence_verified": all(turn.claimant.spawned for turn in turns) if turns else None,
        "waivers": dump(run.waivers + item.waivers),
    }
    fields = dump(attempt)
    del fields["on_branch"]
    verdicts = dict.fromkeys(stage.name for stage in STAGES) | fields.pop("verdicts")
    return _as_file(fields | verdicts | about)


def _row_facts(attempt: Attempt) -> dict[str, Any]:
    return {
        "slice": attempt.contract.slice,
        "contract": attempt.digest,
        "kind": attempt.contract.kind,
        "lane": attempt.lane,
        "red_gate": attempt.proof.red_gate,
        "claims": [result.command for result in attempt.proof.claims],
    }


def ledger_row(item: Slice, attempt: Attempt) -> dict[str, Any]:
    turns = [turn for turn in attempt.turns if turn.role is Role.IMPLEMENTER]
    costs = [turn.cost for turn in turns if turn.cost is not None]
    return {
        "version": RECEIPT_VERSION,
        **_row_facts(attempt),
        "worker": turns[-1].claimant.worker,
        "model": turns[-1].claimant.model,
        "attempts": len(turns),
        "rejections": sum(one.outcome is AttemptOutcome.REJECTED and not one.on_branch for one in item.attempts),
        "seconds": round(sum(turn.seconds for turn in turns), 2),
        "cost": sum(costs) if costs else None,
    }


def late_verdicts(state: State, history: History, tree: str) -> dict[str, bytes]:
    """For attempts that were on the branch before their verdicts: the receipts in `tree` that still lack them."""
    settled = (
        (item, attempt)
        for item in state.slices.values()
        for attempt in item.attempts
        if attempt.on_branch and attempt.outcome is not AttemptOutcome.PENDING
    )
    return {
        path: attempt_receipt(state.run, item, attempt)
        for item, attempt in settled
        if (entry := history.entry(tree, path := receipt_path(item.id, attempt.digest)))
        and read_receipt(history, path, entry).outcome is AttemptOutcome.PENDING
    }


def slice_files(run: Run, item: Slice, attempt: Attempt, history: History) -> dict[str, bytes]:
    """What a slice's commit holds beside the work."""
    rows = [
        *ledger_lines(history, history.tree_of(attempt.contract.basis)),
        json.dumps(ledger_row(item, attempt)).encode(),
    ]
    receipt = attempt_receipt(run, item, evolve(attempt, commit=""))  # a commit cannot hold its own id
    return {receipt_path(item.id, attempt.digest): receipt, LEDGER: b"\n".join(rows) + b"\n"}


def mission_receipt(run: Run) -> dict[str, bytes]:
    assert run.wave, "a mission only closes on a wave"
    fields = {
        "brief": mask_json(dump(run.brief)),
        "judged": run.wave.head,
        "slices": run.landed,
        "votes": dump(run.wave.votes),
        "independence_verified": all(vote.by.spawned for vote in run.wave.votes),
        "checks": dump(run.wave.checks),
        "waivers": dump(run.waivers),
        "spent": {name: getattr(run.spent, name) for name in ("turns", "seconds", "cost")},
    }
    return {mission_path(run.wave.head): _as_file(fields)}


class Receipt(NamedTuple):
    """An attempt's receipt, read back."""

    stored: dict[str, Any]  # digests are taken of this: a later release's records may have more fields
    attempt: Attempt

    @property
    def outcome(self) -> AttemptOutcome:
        unreviewed = self.attempt.outcome is AttemptOutcome.PENDING and not self.attempt.review_required
        return AttemptOutcome.ACCEPTED if unreviewed else self.attempt.outcome

    def rewrites(self, earlier: "Receipt") -> list[str]:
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


def read_receipt(history: History, path: str, entry: Entry | None) -> Receipt:
    stored = read_versioned(stored_bytes(history, path, entry), path)
    fields = {name: value for name, value in stored.items() if name not in _BESIDE_THE_ATTEMPT}
    return Receipt(stored, load(Attempt, upgraded_attempt(fields), path))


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
