"""The scout and the critic, whose advice is added to the implementer's or the regrounder's prompt."""

import time

from fsm.driver.rotation import Rotation
from fsm.driver.worker_call import WorkerCalls
from fsm.errors import InputError
from fsm.inputs.report import parse_report
from fsm.prompts.compose import block
from fsm.protocol.budgets import shared_budget_spent
from fsm.protocol.records import Run
from fsm.protocol.reports import AdviceReport
from fsm.protocol.states import Role, RunState
from fsm.protocol.wording import listed
from fsm.workers.base import WorkerFailed
from fsm.workflow.controller import Controller
from fsm.workflow.turns import Turn


class Advisers:
    def __init__(self, controller: Controller, rotation: Rotation) -> None:
        self._controller, self._rotation = controller, rotation
        self._latest: dict[str, tuple[object, str]] = {}  # by slice

    def advice(self, turn: Turn, calls: WorkerCalls) -> str:
        """Asked for once, and repeated when the turn is tried again. Without it the turn still goes ahead."""
        run, subject = self._controller.run(), object()
        if turn.writes and run.policy.scout:
            helper, subject = Role.SCOUT, turn.contract
        elif not turn.slice and run.state is RunState.REGROUND and run.policy.critic:
            helper, subject = Role.CRITIC, (run.revision, run.target.head, run.planning.findings, run.answers)
        else:
            return ""
        if self._latest.get(turn.slice, (None, ""))[0] != subject:
            try:
                advice = "\n\n" + block(f"advice_from_the_{helper}", self._ask(run, turn, helper, calls))
            except InputError as error:
                self._controller.progress(f"going on without the {helper}'s advice: {error}", turn.slice)
                advice = ""
            self._latest[turn.slice] = (subject, advice)
        return self._latest[turn.slice][1]

    def _ask(self, run: Run, turn: Turn, helper: Role, calls: WorkerCalls) -> str:
        """Of one worker only, so that the turn's lease has time for the role itself."""
        controller, rotation = self._controller, self._rotation
        worker = next((one for one in rotation.in_line(run, helper) if rotation.free_at(one) <= time.time()), None)
        if worker is None:
            raise InputError("its workers are at their usage limit")
        if spent := shared_budget_spent(run):
            raise InputError(spent)
        controller.charge(turns=1)
        controller.progress(f"asking the {helper}: {worker.name}", turn.slice)
        with controller.errand(turn, helper) as (errand, workspace):
            try:
                answer, _ = calls.call(worker, errand, workspace)
            except WorkerFailed as failure:
                rotation.note(worker, failure)
                raise InputError(failure.summary) from None
            if changed := workspace.changes():
                raise InputError(f"it changed {listed(changed, 5)}")
        return parse_report(AdviceReport, answer).summary
