"""Verdicts on commits that an earlier release put on the branch before their review. Their files say `pending`."""

import re
from collections.abc import Iterable

from fsm.git.history import History
from fsm.git.program import listed
from fsm.protocol.records import AttemptOutcome, State
from fsm.workflow.receipts.files import OWN_TRAILER, read_receipt, receipt_path

PURPOSE = "verdicts"
_LINE = re.compile(r"^Fsm-Verdict: (accepted|rejected|lost)\s+(\S+) ([0-9a-f]{10})\r?$", re.MULTILINE)


def messages_with(history: History, line: str, *commits: str) -> list[str]:
    """Those that have a line which starts so, oldest first."""
    options = ("--no-show-signature", "--encoding=UTF-8", "--format=%B", "-z", "--reverse", "--basic-regexp")
    return listed(history.root, "log", *options, f"--grep=^ *{line}", *commits, "--")


def verdicts_in(messages: Iterable[str]) -> dict[str, AttemptOutcome]:
    """By the path of the receipt file."""
    found = (line for text in messages for line in _LINE.findall(text))
    return {receipt_path(slice, digest): AttemptOutcome(outcome) for outcome, slice, digest in found}


def filed_verdicts(history: History, head: str) -> dict[str, AttemptOutcome]:
    return verdicts_in(messages_with(history, "Fsm-Verdict: ", head))


def message_owed(history: History, state: State, head: str) -> str:
    """For an empty commit that records the verdicts which the branch lacks. Empty if it lacks none."""
    tree, lines = history.tree_of(head), {}
    for item in state.slices.values():
        for attempt in item.attempts:
            if attempt.on_branch and attempt.outcome is not AttemptOutcome.PENDING:
                entry = history.entry(tree, path := receipt_path(item.id, attempt.digest))
                if entry and read_receipt(history, path, entry).outcome is AttemptOutcome.PENDING:
                    lines[path] = f"Fsm-Verdict: {attempt.outcome} {item.id} {attempt.digest[:10]}\n"
    filed = filed_verdicts(history, head) if lines else {}
    owed = "".join(line for path, line in lines.items() if path not in filed)
    return owed and f"chore: record the verdicts on earlier commits\n\n{OWN_TRAILER}: {PURPOSE}\n{owed}"
