"""Going on with a run that Ctrl-C or `fsm park` has parked."""

import sys
from argparse import Namespace

from fsm.cli.output import says_yes
from fsm.protocol.states import RunState
from fsm.store.driving import Driver, Driving, read_driving
from fsm.store.status import Status
from fsm.workflow.facade import Workflow


def offer_to_resume(flow: Workflow, arguments: Namespace) -> None:
    """Only a person who sees the question undoes a park, never a script or a cron job."""
    is_at_a_terminal = sys.stdin and sys.stdin.isatty() and sys.stderr.isatty() and not arguments.json
    if is_at_a_terminal and flow.status().state is RunState.PARKED and says_yes("The run is parked. Resume it?"):
        flow.resume()


def with_the_whole_way_on(flow: Workflow, arguments: Namespace, status: Status) -> Status:
    """For the text alone: `fsm resume` starts no worker."""
    if status.state is not RunState.PARKED:
        return status
    noted = read_driving(flow.controller.where)
    workers = arguments.worker or (noted.names if noted.driver is Driver.RUN else ())
    words = [status.next, "&&", Driving(Driver.RUN, tuple(workers)).command]
    words += [f"--jobs {jobs}"] if (jobs := getattr(arguments, "jobs", None)) else []
    words += [f"--{flag}" for flag in ("once", "stash") if getattr(arguments, flag, False)]
    return status._replace(next=" ".join(words))
