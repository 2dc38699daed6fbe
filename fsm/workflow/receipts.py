"""The tracked record: a receipt for each attempt and each mission, and the ledger."""

import json
from collections.abc import Iterable
from typing import Any

from fsm.evidence.history import History
from fsm.protocol.records import Attempt, Run, Slice, State
from fsm.protocol.schedule import review_is_required
from fsm.protocol.states import EVALUATORS, Role
from fsm.store.codec import dump

RECEIPT_VERSION = 1
RECEIPTS = ".agent/receipts"
LEDGER = ".agent/metrics.jsonl"
SLICE_TRAILER = "Fsm-Slice"
CONTRACT_TRAILER = "Fsm-Contract"
OWN_TRAILER = "Fsm-Own"  # "set-up" or "receipt"


def receipt_path(slice: str, digest: str) -> str:
    return f"{RECEIPTS}/{slice}-{digest[:10]}.json"


def _as_file(value: dict[str, Any]) -> bytes:
    return (json.dumps({"version": RECEIPT_VERSION} | value, indent=2) + "\n").encode()


def attempt_receipt(run: Run, item: Slice, attempt: Attempt) -> bytes:
    turns = [turn for turn in attempt.turns if turn.role in EVALUATORS]
    about = {
        "review_required": review_is_required(run, attempt.lane),
        "independence_verified": all(turn.claimant.spawned for turn in turns) if turns else None,
        "waivers": dump(run.waivers + item.waivers),
    }
    return _as_file(dump(attempt) | about)


def ledger_row(item: Slice, attempt: Attempt) -> dict[str, Any]:
    turns = [turn for turn in attempt.turns if turn.role is Role.IMPLEMENTER]
    costs = [turn.cost for turn in turns if turn.cost is not None]
    return {
        "version": RECEIPT_VERSION,
        "slice": item.id,
        "contract": attempt.digest,
        "kind": attempt.contract.kind,
        "lane": attempt.lane,
        "worker": turns[-1].claimant.worker,
        "model": turns[-1].claimant.model,
        "attempts": len(turns),
        "seconds": round(sum(turn.seconds for turn in turns), 2),
        "cost": sum(costs) if costs else None,
        "red_gate": attempt.proof.red_gate,
        "claims": [result.command for result in attempt.proof.claims],
    }


def later_verdicts(state: State, ids: Iterable[str], history: History, tree: str) -> dict[str, bytes]:
    """The receipts in `tree` of these slices' latest attempts, with what has been said of them since."""
    latest = [(state.slices[id], state.slices[id].attempts[-1]) for id in ids]
    return {
        path: attempt_receipt(state.run, item, attempt)
        for item, attempt in latest
        if history.entry(tree, path := receipt_path(item.id, attempt.digest))
    }


def slice_files(state: State, attempt: Attempt, history: History) -> dict[str, bytes]:
    """What a slice's commit holds beside the work."""
    run, item = state.run, state.slices[attempt.contract.slice]
    basis = history.tree_of(attempt.contract.basis)
    rows = history.content(history.entry(basis, LEDGER)).splitlines()
    rows.append(json.dumps(ledger_row(item, attempt)).encode())
    return later_verdicts(state, run.unfiled, history, basis) | {
        receipt_path(item.id, attempt.digest): attempt_receipt(run, item, attempt),
        LEDGER: b"\n".join(rows) + b"\n",
    }


def mission_receipt(run: Run) -> dict[str, bytes]:
    assert run.wave, "a mission only closes on a wave"
    fields = {
        "brief": dump(run.brief),
        "judged": run.wave.head,
        "slices": run.accepted,
        "votes": dump(run.wave.votes),
        "independence_verified": all(vote.by.spawned for vote in run.wave.votes),
        "checks": dump(run.wave.checks),
        "waivers": dump(run.waivers),
        "spent": {name: getattr(run.spent, name) for name in ("turns", "seconds", "cost")},
    }
    return {f"{RECEIPTS}/missions/{run.wave.head[:10] or 'empty'}.json": _as_file(fields)}
