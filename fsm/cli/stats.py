"""`fsm stats`."""

from argparse import Namespace
from typing import Any

from fsm.cli.output import Output, table
from fsm.cli.progress import open_flow
from fsm.cli.words import glossed, plain
from fsm.store.location import locate_run
from fsm.workflow.stats import GROUPS, stats

_COUNTS = {"input": "IN", "cached": "CACHED", "output": "OUT"}
_ESTIMATES = "~ A worker reported no tokens. Its prompts and reports are estimated, and what else it read is missing."


def _label(group: str, name: str) -> str:
    return f"role {glossed(name)}" if group == "role" else plain(f"{group} {name}")


def _rows(figures: dict[str, Any], groups: tuple[str, ...]) -> dict[str, Any]:
    named = {_label(group, name): row for group in groups for name, row in figures[group].items()}
    return {"total": figures["total"]} | named


def _receipts(figures: dict[str, Any]) -> str:
    rows = [
        (name, *("?" if value is None else value for value in row.values()))
        for name, row in _rows(figures, GROUPS).items()
    ]
    total = figures["total"]
    return table([("", *map(str.upper, total)), *rows]) if total["commits"] else "No commit has a receipt."


def _tokens(figures: dict[str, Any]) -> str:
    rows = [
        (name, *(f"{'~' * row['estimated']}{row[count]:,}" for count in _COUNTS))
        for name, row in _rows(figures, ("role", "slice")).items()
    ]
    note = f"\n{_ESTIMATES}" if figures["total"]["estimated"] else ""
    return f"\n\n{table([('TOKENS', *_COUNTS.values()), *rows])}{note}" if figures["role"] else ""


def statistics(_: Namespace) -> Output:
    flow = open_flow()
    figures = stats(locate_run("."), flow.status().branch, flow.state)
    return Output(figures, _receipts(figures) + _tokens(figures["tokens"]))
