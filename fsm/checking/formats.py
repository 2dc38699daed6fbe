"""A check's report for a terminal, a pull request and code scanning."""

import re
import textwrap
from importlib import metadata
from itertools import takewhile
from typing import Any
from urllib.parse import quote

from fsm.checking.report import CheckReport, CheckVerdict
from fsm.markdown import MAX_LENGTH, code, fence
from fsm.proof.codes import CODES
from fsm.protocol.findings import Finding, Weight
from fsm.protocol.observations import Result

LINES_SHOWN = 14
HEADINGS = {
    CheckVerdict.PROVED: "Proved",
    CheckVerdict.NEEDS_REVIEW: "Needs review",
    CheckVerdict.REFUSED: "Refused",
}
WAYS_ON = {
    CheckVerdict.PROVED: "",
    CheckVerdict.NEEDS_REVIEW: "The checks pass. A person should read each `review` finding: it may well be meant.",
    CheckVerdict.REFUSED: "Put right what each `refuse` finding names, then run `fsm check` again.",
}
SARIF_LEVELS = {Weight.REFUSE: "error", Weight.REVIEW: "warning", Weight.NOTE: "note"}


def _subject(report: CheckReport) -> str:
    files = f"{len(report.paths):,} changed {'file' if len(report.paths) == 1 else 'files'}"
    return f"{report.head[:10] or 'your files'} against {report.base[:10] or 'no commit'}, {files}"


def _lines(finding: Finding) -> list[str]:
    """The first, the tests that are listed under it, and the end of any output that follows."""
    first, *rest = finding.cause.splitlines() or [""]
    tests = list(takewhile(lambda line: line.startswith("  "), rest))
    return [first, *tests, *rest[len(tests) :][-LINES_SHOWN:]]


def as_text(report: CheckReport) -> str:
    lines = [f"{result.command}: {result.tally}" for result in report.results]
    for finding in report.findings:
        lines += ["", f"{finding.weight} [{finding.code}] {finding.place}".rstrip()]
        lines.append(textwrap.indent("\n".join(_lines(finding)), "  "))
    lines += ["", f"{HEADINGS[report.verdict]}: {_subject(report)}.", WAYS_ON[report.verdict]]
    return "\n".join(lines).strip()


def _result_item(result: Result) -> str:
    return f"- {code(result.command)}: {result.tally}"


def as_markdown(report: CheckReport) -> str:
    parts = [f"### fsm check: {HEADINGS[report.verdict].lower()}", f"{_subject(report)}. {WAYS_ON[report.verdict]}"]
    parts.append("\n".join(map(_result_item, report.results)))
    length = sum(map(len, parts))
    for number, finding in enumerate(report.findings):
        cause = "\n".join(_lines(finding))
        place = f" in {code(finding.place)}" if finding.path else ""
        part = f"**{finding.weight}** `{finding.code}`{place}\n\n{fence(cause, 3)}text\n{cause}\n{fence(cause, 3)}"
        if (length := length + len(part) + 2) > MAX_LENGTH:
            parts.append(f"{len(report.findings) - number} more findings are in `fsm check --json`.")
            break
        parts.append(part)
    return "\n\n".join(filter(None, map(str.strip, parts)))


def as_sarif(report: CheckReport) -> dict[str, Any]:
    def result(finding: Finding) -> dict[str, Any]:
        # Code scanning takes no result without a file, so one about the whole change goes to its first.
        path = finding.path or next(iter(report.paths), ".")
        place = {
            "artifactLocation": {"uri": quote(path, errors="surrogateescape")},
            "region": {"startLine": finding.line or 1},
        }
        return {
            "ruleId": finding.code,
            "level": SARIF_LEVELS[finding.weight],
            "message": {"text": re.sub(r"[\\\[\]]", r"\\\g<0>", finding.cause)},  # or `[a](b)` would be a link
            "locations": [{"physicalLocation": place}],
        }

    codes = sorted({finding.code for finding in report.findings})
    rules = [
        {"id": name, "shortDescription": {"text": CODES.get(name, "A guard of this project's.")}} for name in codes
    ]
    tool = {"driver": {"name": "fsm", "version": metadata.version("completion-fsm"), "rules": rules}}
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": tool, "results": [result(finding) for finding in report.findings]}],
    }
