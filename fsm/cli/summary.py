"""`fsm summary`."""

from argparse import Namespace

from fsm.cli.output import Output
from fsm.workflow.summary import page


def summary(arguments: Namespace) -> Output:
    text = page.summary(".", arguments.range)
    return Output({"markdown": text}, text)
