"""A person's acts on a run."""

from argparse import Namespace

from fsm.cli.output import Output, status_output
from fsm.cli.progress import open_flow
from fsm.errors import Refused
from fsm.workflow.controller import RUN_IN_PROGRESS
from fsm.workflow.facade import Workflow

DRIVER_STOP_SECONDS = 30


def approve(arguments: Namespace) -> Output:
    return status_output(open_flow().approve(arguments.slice, arguments.note, commit=arguments.commit))


def reject(arguments: Namespace) -> Output:
    return status_output(open_flow().reject(arguments.slice, arguments.reason, commit=arguments.commit))


def answer(arguments: Namespace) -> Output:
    return status_output(open_flow().answer(" ".join(arguments.text), slice=arguments.slice))


def waive(arguments: Namespace) -> Output:
    return status_output(open_flow().waive(arguments.code, arguments.reason, slice=arguments.slice))


def resume(_: Namespace) -> Output:
    return status_output(open_flow().resume())


def _once_the_driver_has_stopped(flow: Workflow) -> Output:
    try:
        with flow.controller.as_sole_driver(wait=DRIVER_STOP_SECONDS):
            flow.controller.settle()  # the driver may have been killed, or been on its way out
    except Refused as refusal:
        if RUN_IN_PROGRESS not in refusal.reasons:
            raise
        return status_output(flow.status(), "`fsm run` has not stopped yet. It saves unfinished edits when it does.")
    return status_output(flow.status())


def park(_: Namespace) -> Output:
    (flow := open_flow()).park()
    return _once_the_driver_has_stopped(flow)


def cancel(_: Namespace) -> Output:
    (flow := open_flow()).cancel()
    return _once_the_driver_has_stopped(flow)
