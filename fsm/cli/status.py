"""`fsm status`, alone in its module because it must not import the machines."""

from argparse import Namespace

from fsm.cli.output import Output, status_output
from fsm.store.location import locate_run
from fsm.store.status import read_status


def status(_: Namespace) -> Output:
    return status_output(read_status(locate_run(".")))
