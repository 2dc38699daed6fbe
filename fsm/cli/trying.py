"""`fsm try`: an implementer's edits, put to the guards that run no command."""

from argparse import Namespace
from pathlib import Path

from fsm.cli.output import Output
from fsm.errors import Refused
from fsm.workflow.facade import Workflow

STILL_TO_COME = "No test or commit hook was run, nor a rule of this repository's own: those come after you answer."


def try_work(arguments: Namespace) -> Output:
    id, reasons = Workflow.open(".").controller.try_work(arguments.slice, Path.cwd())
    data = {"slice": id, "reasons": [reason._asdict() for reason in reasons]}
    if not reasons:
        return Output(data, f"The edits for {id} keep the rules. {STILL_TO_COME}")
    refusal = Refused(reasons)
    return Output(data, f"The edits for {id} would be refused. This try cost no attempt.\n{refusal}", refusal.exit_code)
