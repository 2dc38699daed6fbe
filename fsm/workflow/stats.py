"""Figures over the committed ledger and receipts. They need no journal, so a fresh clone gives the same."""

from collections import Counter
from typing import Any

from attrs import frozen

from fsm.errors import InputError
from fsm.git.history import History
from fsm.store.location import Location
from fsm.workflow.receipts import LEDGER, ledger_lines, read_receipt, read_versioned, receipt_path


@frozen
class _Commit:
    row: dict[str, Any]
    outcome: str
    cost: float | None  # of every role's turns
    seconds: float


def _read(history: History, tree: str, row: dict[str, Any]) -> _Commit:
    path = receipt_path(row["slice"], row["contract"])
    if (entry := history.entry(tree, path)) is None:  # a person deleted it
        return _Commit(row, "pending", row["cost"], row["seconds"])
    receipt = read_receipt(history, path, entry)
    costs = [turn.cost for turn in receipt.attempt.turns if turn.cost is not None]
    return _Commit(
        row, receipt.outcome, sum(costs) if costs else None, sum(turn.seconds for turn in receipt.attempt.turns)
    )


def _totals(commits: list[_Commit]) -> dict[str, Any]:
    outcomes = Counter(commit.outcome for commit in commits)
    outcomes["rejected"] += sum(commit.row.get("rejections", 0) for commit in commits)  # these never landed
    costs = [commit.cost for commit in commits if commit.cost is not None]
    return {
        "slices": len({commit.row["slice"] for commit in commits}),
        "commits": len(commits),
        **{outcome: outcomes[outcome] for outcome in ("accepted", "rejected", "pending")},
        "first_try": sum(commit.row["attempts"] == 1 for commit in commits),
        "attempts": sum(commit.row["attempts"] for commit in commits),
        "seconds": round(sum(commit.seconds for commit in commits), 1),
        "cost": round(sum(costs), 4) if costs else None,
    }


def stats(where: Location, branch: str = "") -> dict[str, Any]:
    commits = []
    with History(where.root) as history:
        tree = history.tree_of((branch and history.resolve(f"refs/heads/{branch}")) or history.head())
        for number, line in enumerate(ledger_lines(history, tree), 1):
            source = f"{LEDGER}: row {number}"
            try:
                commits.append(_read(history, tree, read_versioned(line, source)))
                _totals(commits[-1:])
            except (KeyError, TypeError) as error:
                raise InputError(f"{source}: is malformed: {error!r}") from None

    def grouped(field: str) -> dict[str, Any]:
        groups: dict[str, list[_Commit]] = {}
        for commit in commits:
            groups.setdefault(str(commit.row.get(field) or "unknown"), []).append(commit)
        return {name: _totals(group) for name, group in sorted(groups.items())}

    return {"total": _totals(commits), **{field: grouped(field) for field in ("lane", "worker", "model", "red_gate")}}
