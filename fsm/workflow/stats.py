"""Figures over a branch's receipts. They need no journal, so a fresh clone gives the same, but for some tokens."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from fsm.errors import InputError
from fsm.git.history import History
from fsm.protocol.records import AttemptOutcome, State
from fsm.store.location import Location
from fsm.workflow.receipts import files, message
from fsm.workflow.receipts.late_verdicts import filed_verdicts, messages_with
from fsm.workflow.receipts.reading import receipt_in_file, receipts_of_message
from fsm.workflow.token_stats import ByRole, token_stats

GROUPS = ("lane", "worker", "model", "red_gate")


class _Commit(NamedTuple):
    slice: str
    groups: tuple[object, ...]
    attempts: int
    rejections: int
    tokens: ByRole
    outcome: str
    cost: float | None  # of every role's turns
    seconds: float


def _in_messages(history: History, head: str) -> Iterator[_Commit]:
    texts = messages_with(history, f"{message.LAST}: ", head)
    # A commit that was cherry-picked and then merged is there twice.
    receipts = {(it.slice, it.basis, it.change): it for text in texts for it in receipts_of_message(text)}
    for it in receipts.values():
        groups = (it.lane, it.worker, it.model, it.red_check)
        yield _Commit(it.slice, groups, it.attempts, it.rejections, it.tokens, it.outcome, it.cost, it.seconds)


def _in_ledger(history: History, head: str) -> Iterator[_Commit]:
    tree = history.tree_of(head)
    lines = files.ledger_lines(history, tree)
    late = filed_verdicts(history, head) if lines else {}
    for number, line in enumerate(lines, 1):
        source = f"{files.LEDGER}: row {number}"
        row = files.read_versioned(line, source)
        try:
            it = receipt_in_file(history, tree, files.receipt_path(row["slice"], row["contract"]), late)
            spent = (it.outcome, it.cost, it.seconds) if it else (AttemptOutcome.PENDING, row["cost"], row["seconds"])
            commit = _Commit(
                row["slice"], tuple(map(row.get, GROUPS)), row["attempts"], row.get("rejections", 0), {}, *spent
            )
            _totals([commit])
        except (KeyError, TypeError) as error:
            raise InputError(f"{source}: is malformed: {error!r}") from None
        yield commit


def _totals(commits: list[_Commit]) -> dict[str, Any]:
    outcomes = Counter(commit.outcome for commit in commits)
    outcomes["rejected"] += sum(commit.rejections for commit in commits)  # these never landed
    costs = [commit.cost for commit in commits if commit.cost is not None]
    return {
        "slices": len({commit.slice for commit in commits}),
        "commits": len(commits),
        **{outcome: outcomes[outcome] for outcome in ("accepted", "rejected", "pending")},
        "first_try": sum(commit.attempts == 1 for commit in commits),
        "attempts": sum(commit.attempts for commit in commits),
        "seconds": round(sum(commit.seconds for commit in commits), 1),
        "cost": round(sum(costs), 4) if costs else None,
    }


def stats(where: Location, branch: str = "", state: State | None = None) -> dict[str, Any]:
    """`state` adds the tokens that no receipt holds: the planner's, the judges', and those of unfinished slices."""
    with History(where.root) as history:
        head = (branch and history.resolve(f"refs/heads/{branch}")) or history.head()
        commits = [*_in_ledger(history, head), *_in_messages(history, head)] if head else []

    def grouped(index: int) -> dict[str, Any]:
        groups: dict[str, list[_Commit]] = {}
        for commit in commits:
            groups.setdefault(str(commit.groups[index] or "unknown"), []).append(commit)
        return {name: _totals(group) for name, group in sorted(groups.items())}

    tokens = token_stats(state or State(), ((commit.slice, commit.tokens) for commit in commits))
    return {"total": _totals(commits), **{name: grouped(index) for index, name in enumerate(GROUPS)}, "tokens": tokens}
