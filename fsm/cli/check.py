"""`fsm check`."""

import json
from argparse import Namespace
from pathlib import Path

from fsm.checking import check as checking
from fsm.checking.formats import as_markdown, as_sarif, as_text
from fsm.cli.output import Output, tell


def check(arguments: Namespace) -> Output:
    report = checking.check(
        ".", arguments.range, checks=arguments.check or (), kind=arguments.kind, staged=arguments.staged, progress=tell
    )
    sarif = json.dumps(as_sarif(report), indent=1)
    if arguments.sarif:
        Path(arguments.sarif).write_text(sarif + "\n")
    text = {"text": as_text(report), "markdown": as_markdown(report), "sarif": sarif}[arguments.format]
    return Output(report.as_json(), text, report.exit_code)
