"""One turn: claim it for the first worker that may have it, and record how it ended."""

import os
import secrets
import threading
import time
from contextlib import nullcontext, suppress

from fsm.driver.rotation import Rotation
from fsm.driver.worker_call import WorkerCalls, is_confined
from fsm.driver.workers import Candidate
from fsm.errors import FsmError, InputError, Reason, Refused
from fsm.proof.repository import Interrupted
from fsm.protocol import events
from fsm.protocol.records import Claimant, Run, Slice, replaced
from fsm.protocol.states import Lane, Role
from fsm.protocol.step import Due
from fsm.protocol.tokens import sums
from fsm.workers.base import WorkerFailed
from fsm.workflow.controller import Controller
from fsm.workflow.turns import Turn

SEE_THE_LOG = "Its output is in .agent/current/logs. `fsm doctor` checks the workers."


class Dispatcher:
    def __init__(self, controller: Controller, rotation: Rotation) -> None:
        self._controller, self._rotation = controller, rotation
        self._seating = threading.Lock()  # each judge is chosen knowing who sits already
        self._has_warned = False

    def _in_line(self, due: Due) -> list[tuple[Candidate, Claimant]]:
        """Those whom the guards would let have the turn. If they let nobody, all, so that the claim says why."""
        state = self._controller.state()
        item = state.slices.get(due.slice)
        run = replaced(state.run, {"policy": state.run.policy.in_stage(item.stage if item else "", due.role)})
        workers = self._rotation.in_line(run, due.role, state.activity(due.slice).failures)
        if item and item.assignment and item.contract.lane is Lane.FULL:
            workers = self._leaving_a_reviewer(item, workers)
        line = [(worker, self._claimant(state.run, due.role, worker)) for worker in workers]

        def is_allowed(claimant: Claimant) -> bool:
            event = events.TakeTurn(actor=due.role, slice=due.slice, claimant=claimant, key="")
            return not self._controller.objections(event)

        return [(worker, claimant) for worker, claimant in line if is_allowed(claimant)] or line

    def _leaving_a_reviewer(self, item: Slice, implementers: list[Candidate]) -> list[Candidate]:
        """A fallback from the last reviewer's own family would make a commit that nobody may review."""
        earlier = {by.family for by in item.implementers}
        reviewers = set(self._controller.options.families[Role.REVIEWER]) - earlier - {""}
        return [one for one in implementers if one.family and reviewers - {one.family}] or implementers

    def _claimant(self, run: Run, role: Role, worker: Candidate) -> Claimant:
        return Claimant(
            name=f"{worker.name}/{role}-{secrets.token_hex(3)}",
            worker=worker.name,
            model=worker.model,
            family=worker.family,
            driven=True,
            spawned=worker.is_process,
            confined=worker.is_process and is_confined(run.policy),
            pid=os.getpid(),
        )

    def free_at(self, due: Due) -> float:
        """When the first worker for this turn is past its usage limit."""
        return min(self._rotation.free_at(worker) for worker, _ in self._in_line(due))

    def take_turn(self, due: Due) -> None:
        controller = self._controller
        with self._seating if due.role is Role.JUDGE else nullcontext():
            free = [pair for pair in self._in_line(due) if self._rotation.free_at(pair[0]) <= time.time()]
            if not free:
                return
            worker, claimant = free[0]
            try:
                turn = controller.claim(due.slice, due.role, claimant)
            except Refused:
                if due in controller.due():
                    raise
                return  # it waits now, or another step came in between
        self._work(worker, turn)

    def _warn_if_unconfined(self, run: Run, worker: Candidate) -> None:
        if worker.is_process and run.policy.confine and not is_confined(run.policy) and not self._has_warned:
            self._has_warned = True
            self._controller.progress("protection: workspace only, as bubblewrap does not work here. See `fsm doctor`.")

    def _work(self, worker: Candidate, turn: Turn) -> None:
        controller = self._controller
        self._warn_if_unconfined(run := controller.run(), worker)
        calls, usage = WorkerCalls(controller, run.policy, turn.key), turn.usage

        def end(*reasons: Reason) -> None:
            try:
                controller.end_turn(turn.key, *reasons, usage=usage)
            except Refused:
                if controller.is_held(turn.key):  # one of the user's guards will not let it end
                    raise
                if usage.cost or usage.tokens:  # the turn was cut short, and what it used still counts
                    controller.charge(cost=usage.cost or 0.0, tokens=sums([(turn.role, usage.tokens)]))

        try:
            with controller.workspace(turn) as workspace:
                answer, model = calls.call(worker, turn, workspace)
        except WorkerFailed as failure:
            if self._rotation.note(worker, failure):
                end(Reason(f"worker-{failure.fault}", f"{worker.name}: {failure.detail}", SEE_THE_LOG))
            else:
                controller.progress(f"{worker.name}: {failure.summary}", turn.slice)
                end()
            return
        except Exception:
            with suppress(FsmError):  # the first error is the one to tell
                end()
            raise
        if not controller.is_held(turn.key):
            end()
            return
        try:
            controller.submit(turn.key, "" if answer is None else answer, usage=usage, model=model)
        except InputError as error:
            end(Reason("invalid-report", str(error), "Answer with one JSON object that fits the schema."))
        except Interrupted:
            end()
        except Refused as refusal:  # recorded as a rule, and the next prompt carries the reasons
            if controller.is_held(turn.key):
                end(*refusal.reasons)
