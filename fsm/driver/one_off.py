"""`fsm.do`: from one sentence to one proved commit."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from fsm.driver import loop
from fsm.driver.workers import Workers, available
from fsm.errors import InputError
from fsm.inputs.policy import read_policy
from fsm.protocol.guards.one_off import no_run_is_under_way
from fsm.protocol.policy import Check, Policy, WorkerChoice
from fsm.protocol.states import Role, SliceState
from fsm.store.location import Repo
from fsm.store.status import Status
from fsm.workers.registry import adapter_names, installed_adapter
from fsm.workflow.facade import Workflow


class DoResult(NamedTuple):
    """With no `commit`, the status has the cause and the next command."""

    commit: str
    slice: str  # empty if no contract was written
    status: Status

    def as_json(self) -> dict[str, Any]:
        return self._asdict() | {"status": self.status.as_json()}


def result_of(flow: Workflow) -> DoResult:
    """Of the latest one-off run."""
    state = flow.state
    item = state.slices.get(state.run.only_slice)
    commit = item.attempts[-1].commit if item and item.state is SliceState.DONE else ""
    return DoResult(commit, state.run.only_slice, flow.status())


def _staffing(policy: Policy, worker: Workers | None) -> dict[str, Any]:
    """The workers as settings of the run's policy, where `fsm run` finds them again. A function cannot be kept."""
    if not worker and not policy.workers_for(Role.IMPLEMENTER):
        if not (worker := installed_adapter()):
            raise InputError(
                "No agent CLI was found. Install one, or name a worker: `fsm do --worker WORKER REQUEST`. "
                "`fsm doctor` lists what is installed."
            )
        return {"roles": {"default": (worker,)} | policy.roles}
    given = [worker] if isinstance(worker, str) else worker if isinstance(worker, Sequence) else ()
    workers, names = dict(policy.workers), []
    for number, one in enumerate((one for one in given if isinstance(one, str)), 1):
        is_command = one not in policy.workers and one.partition(":")[0] not in adapter_names()
        names.append(f"command-{number}" if is_command else one)
        workers |= {names[-1]: WorkerChoice(command=one.strip())} if is_command else {}
    return {"workers": workers, "roles": {"default": tuple(names)}} if names else {}


def do(
    repo: Repo | Workflow,
    request: str,
    *,
    worker: Workers | None = None,
    checks: Sequence[str | Check] = (),
    stash: bool = False,
    progress: Callable[[str], None] | None = None,
    stop: threading.Event | None = None,
) -> DoResult:
    """Have the request done as one slice, and nothing else. If it is under way already, go on with it.

    The checks and the worker are those given, else the policy's, else the project's usual test command and an
    installed agent CLI. No file is set up. The other arguments are those of `fsm.run`.
    """
    flow = repo if isinstance(repo, Workflow) else Workflow.open(repo)
    controller, goes_on = flow.controller, flow.is_doing(request)
    controller.require([] if goes_on else [no_run_is_under_way])
    policy = controller.run().policy if goes_on else read_policy(controller.where)
    settings = {} if goes_on and not worker else _staffing(policy, worker)
    for role in (Role.REGROUNDER, Role.IMPLEMENTER) if worker or not (settings or goes_on) else ():
        available(policy, worker, role, flow.root)
    with controller.as_sole_driver(progress=progress or controller.options.progress):
        flow.begin_one_off(request, checks=checks, stash=stash, **settings)
    loop.run(flow, worker=worker, stash=stash, progress=progress, stop=stop)
    return result_of(flow)
