"""`fsm why`, `log` and `verify`."""

from argparse import Namespace
from collections import deque

from fsm.cli.output import Output, reasons_output, tell
from fsm.cli.progress import describe, open_flow
from fsm.errors import InputError, Reason
from fsm.inputs.policy import read_policy
from fsm.protocol.guards.authority import no_turn_is_held
from fsm.protocol.states import WORKER_ROLES
from fsm.store.driving import for_driver
from fsm.store.location import locate_run
from fsm.store.locks import is_held_elsewhere
from fsm.store.set_up import invalid_policy
from fsm.workflow.facade import Workflow


def _run_holds_the_turns(flow: Workflow) -> bool:
    """A turn that was taken by hand has no process, and may never be handed in."""
    pids = [lease.claimant.pid for _, lease in flow.state.leases()]
    return bool(pids) and None not in pids and is_held_elsewhere(flow.controller.where.driver_lock)


def why(_: Namespace) -> Output:
    flow = open_flow()
    status = flow.status()
    reasons = [for_driver(reason, status.driver) for reason in flow.why()]
    output = reasons_output(reasons, f"Nothing is in the way. Next: {status.next}", 0)
    if not _run_holds_the_turns(flow):
        return output
    others = [str(reason) for reason in reasons if reason.code != no_turn_is_held.code]
    working = "`fsm run` is working." if others else "`fsm run` is working. There is nothing for you to do."
    return output._replace(text="\n".join([working, *others]))


def log(arguments: Namespace) -> Output:
    if arguments.follow is not None:
        if arguments.json or arguments.slice or arguments.last is not None:
            raise InputError("--follow prints a worker's own output, so it does not go with --json, --slice or --last")
        from fsm.cli.follow import follow

        return follow(open_flow(), arguments.follow.lower())
    if arguments.last is not None and arguments.last < 0:
        raise InputError("--last: must be 0 or more")
    id = (arguments.slice or "").lower()
    wanted = (step for step in open_flow().log() if not id or id in (step.slice, *(move.slice for move in step.moves)))
    steps = deque(wanted, arguments.last)
    if arguments.json:
        return Output({"steps": [step.as_json() for step in steps]}, "")
    return Output(None, "\n".join(f"{step.seq:>5}  {describe(step)}" for step in steps) or "No steps yet.")


def _unknown_workers() -> list[Reason]:
    """Only here, since finding out loads the installed adapters."""
    from fsm.driver.workers import candidates_for

    policy = read_policy(locate_run("."))
    try:
        for role in WORKER_ROLES:
            candidates_for(policy, None, role)
    except InputError as error:
        return [invalid_policy(error)]
    return []


def verify(arguments: Namespace) -> Output:
    if arguments.range:
        if arguments.stop or arguments.repair:
            raise InputError("--range reads commits only, so it does not go with --stop or --repair")
        from fsm.cli.commit_range import verify_range

        return verify_range(arguments)
    if arguments.rerun:
        raise InputError("--rerun goes with --range")
    if arguments.repair:
        tell(open_flow().controller.repair())
    sound = "The mission may end." if arguments.stop else "The policy and the saved state are consistent."
    return reasons_output(open_flow().verify(stop=arguments.stop) or _unknown_workers(), sound, 1)
