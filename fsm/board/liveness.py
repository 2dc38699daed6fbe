"""Whether anything is working on the run. The journal cannot say: a killed process writes nothing."""

from enum import StrEnum

import psutil

from fsm.protocol.records import Lease
from fsm.store.locks import is_held_elsewhere
from fsm.workflow.facade import Workflow
from fsm.workflow.turns import holder_is_dead


class Liveness(StrEnum):
    RUNNING = "running"
    SUSPENDED = "suspended"
    BY_HAND = "by hand"  # a chat, a program or a person holds a turn
    STOPPED = "stopped"


def _is_suspended(lease: Lease) -> bool:
    try:
        return lease.claimant.driven and psutil.Process(lease.claimant.pid).status() == psutil.STATUS_STOPPED
    except psutil.Error:
        return False


def liveness_of(flow: Workflow) -> Liveness:
    leases, lock = [lease for _, lease in flow.state.leases()], flow.controller.where.driver_lock
    if is_held_elsewhere(lock):
        return Liveness.SUSPENDED if any(map(_is_suspended, leases)) else Liveness.RUNNING
    is_taken = any(not (lease.claimant.driven or holder_is_dead(lease)) for lease in leases)
    return Liveness.BY_HAND if is_taken else Liveness.STOPPED
