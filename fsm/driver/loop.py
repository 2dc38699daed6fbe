"""`fsm.run`: work until a person is needed or the run ends."""

import threading
from collections.abc import Callable, Collection
from contextlib import suppress

from fsm import process
from fsm.driver.notify import Notifier
from fsm.driver.rotation import Rotation
from fsm.driver.scheduler import Scheduler
from fsm.driver.workers import Workers, functions_in
from fsm.errors import FsmError, InputError, Refused
from fsm.extensions.sources import changed_extensions
from fsm.inputs.policy import read_policy, set_up_digest
from fsm.protocol.guards import authority
from fsm.protocol.policy import MAX_JOBS
from fsm.protocol.states import RUNNING, WORKER_ROLES, Role, RunState, SliceState
from fsm.runners.registry import runners
from fsm.store.location import Repo
from fsm.store.status import Status
from fsm.workflow.callbacks import refuse_async, synchronous
from fsm.workflow.facade import Workflow


def _require_workers(flow: Workflow, rotation: Rotation, roles: Collection[Role]) -> None:
    """Before anything changes, so that a missing judge is not found out hours later."""
    controller, waking = flow.controller, flow.has_work_at_rest()
    run = controller.run()
    # A board may only have to land what a person has approved, which takes no worker.
    goes_on = run.activity.awaits not in (None, Role.PERSON)
    if waking or (goes_on and run.mission) or any(due.report for due in controller.due()):
        policy = read_policy(controller.where) if waking else run.policy
        for role in roles:
            if role is not Role.BOOTSTRAPPER or not policy.checks:
                rotation.present(policy, role)


def _tell_of_unconfirmed_policy(flow: Workflow) -> None:
    controller, run = flow.controller, flow.controller.run()
    for path in changed_extensions(controller.where, run.setup.extensions):
        controller.progress(f"{path} has changed; the confirmed version applies until `fsm confirm`")
    if run.confirmed and run.state in RUNNING and not run.setup.uncommitted:
        with suppress(InputError):
            if set_up_digest(controller.where) == run.setup.digest:
                return
        controller.progress("the policy or a role file has changed; the run keeps the old until `fsm confirm`")


def _drive(
    flow: Workflow, scheduler: Scheduler, catch_up: Callable[[], None] | None, *, stash: bool, isolate: bool
) -> None:
    controller = flow.controller
    controller.expire_leases(also_driven=True)  # we hold the lock that their driver held
    _tell_of_unconfirmed_policy(flow)
    if flow.has_work_at_rest():
        flow.wake(stash=stash, isolate=isolate)
    controller.retry()
    with controller.listening(scheduler.hear):
        scheduler.drive()
        seen = -1
        while catch_up and seen != controller.seq():
            catch_up()
            seen = controller.seq()
            scheduler.drive()


def _park(flow: Workflow, scheduler: Scheduler) -> None:
    controller = flow.controller
    controller.configure(stop_requested=lambda: True)
    scheduler.tasks.error = None
    scheduler.drain()
    controller.configure(stop_requested=process.never)
    if controller.run().state in RUNNING:
        with suppress(Refused):  # a chat may not park
            flow.park()
    controller.settle()


def run(
    repo: Repo | Workflow = ".",
    *,
    worker: Workers | None = None,
    jobs: int | None = None,
    once: bool = False,
    stash: bool = False,
    isolate: bool = False,
    roles: Collection[Role] | None = None,
    progress: Callable[[str], None] | None = None,
    stop: threading.Event | None = None,
) -> Status:
    """Work until the run ends, or all that is left needs a person. With no run going, start on the board.

    `worker` is a function of a `Turn`, an adapter's name or a shell command; a list of them in order of fallback;
    or a mapping from roles (and "default") to either. Without it the policy decides, as it does for `jobs`, the
    number of workers at once. With more than one, functions are called from threads. `once` stops after one slice,
    and `roles` when only other roles are due. Setting `stop`, like Ctrl-C, parks the run.
    """
    for function in functions_in(worker):
        refuse_async("worker", function)
    return drive(
        repo if isinstance(repo, Workflow) else Workflow.open(repo),
        worker,
        jobs=jobs,
        once=once,
        stash=stash,
        isolate=isolate,
        roles=roles,
        progress=progress and synchronous("progress", progress),
        stop_requested=stop.is_set if stop else None,
    )


def drive(
    flow: Workflow,
    worker: Workers | None,
    *,
    jobs: int | None,
    once: bool,
    stash: bool,
    isolate: bool,
    roles: Collection[Role] | None,
    progress: Callable[[str], object] | None,
    stop_requested: Callable[[], bool] | None,
    catch_up: Callable[[], None] | None = None,
) -> Status:
    """The loop of `run` and `arun`. `catch_up` waits for listeners, whose steps may give it more to do."""
    if jobs is not None and not (type(jobs) is int and 1 <= jobs <= MAX_JOBS):
        raise InputError(f"jobs: must be a whole number from 1 to {MAX_JOBS}")
    controller, roles = flow.controller, WORKER_ROLES if roles is None else roles
    if stash:
        controller.require([authority.by_a_person])
    with controller.as_sole_driver(
        progress=progress or controller.options.progress,
        stop_requested=stop_requested or controller.options.stop_requested,
        jobs=1 if once else jobs or 0,
        autostash=stash,
    ):
        rotation, notifier, first_step = Rotation(worker, flow.root), Notifier(flow), controller.seq()
        scheduler = Scheduler(controller, rotation, roles, once=once)
        _require_workers(flow, rotation, roles)
        runners()  # so that a broken plugin is found out before a turn is paid for
        try:
            _drive(flow, scheduler, catch_up, stash=stash, isolate=isolate)
            if controller.options.stop_requested():
                _park(flow, scheduler)
            else:
                controller.clean_up(always_save=True)
                if flow.status().continuation == "continue" and not controller.due():
                    controller.require_no_held_turn()
        except KeyboardInterrupt:
            _park(flow, scheduler)
            raise
        except Exception as error:
            scheduler.drain()
            if isinstance(error, FsmError):
                notifier.tell_of(error)
            raise
        status = flow.status()
        if status.continuation in ("await_user", "blocked") and status.step != first_step:
            notifier.tell_of(None)
        elif status.state is RunState.IDLE and any(
            move.target == SliceState.SCOPE and move.slice == step.slice
            for step in flow.log(first_step)
            for move in step.moves
        ):
            notifier.tell_of(Refused(flow.why()))
        return status
