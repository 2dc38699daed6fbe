"""A person's acts on a run."""

from argparse import Namespace
from contextlib import suppress

from fsm.cli.output import Output, status_output
from fsm.cli.progress import open_flow
from fsm.store.locks import Busy, hold
from fsm.workflow.facade import Workflow

DRIVER_STOP_SECONDS = 30


def approve(arguments: Namespace) -> Output:
    return status_output(open_flow().approve(arguments.slice, arguments.note))


def reject(arguments: Namespace) -> Output:
    return status_output(open_flow().reject(arguments.slice, arguments.reason))


def answer(arguments: Namespace) -> Output:
    return status_output(open_flow().answer(" ".join(arguments.text)))


def waive(arguments: Namespace) -> Output:
    return status_output(open_flow().waive(arguments.code, arguments.reason, slice=arguments.slice))


def resume(_: Namespace) -> Output:
    return status_output(open_flow().resume())


def _once_the_driver_has_stopped(flow: Workflow) -> Output:
    from fsm.workflow.chores import UNFINISHED, advance

    with suppress(Busy), hold(flow._session.where.private / "driver.lock", wait=DRIVER_STOP_SECONDS):
        advance(flow._session, only=UNFINISHED)  # the driver may have been killed, or been on its way out
        return status_output(flow.status())
    return status_output(flow.status(), "`fsm run` has not stopped yet. It puts unfinished edits aside when it does.")


def park(_: Namespace) -> Output:
    (flow := open_flow()).park()
    return _once_the_driver_has_stopped(flow)


def cancel(_: Namespace) -> Output:
    (flow := open_flow()).cancel()
    return _once_the_driver_has_stopped(flow)
