"""The verbs of one chat. Each may block, so the server calls them on a thread."""

import os
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from attrs import frozen

from fsm.driver import loop
from fsm.driver.staff import families
from fsm.errors import InputError, Reason, Refused
from fsm.hosts.chat import CLAIMANT
from fsm.inputs.policy import set_up_digest
from fsm.mcp.advice import CONTROLLER_GRADES
from fsm.protocol import events
from fsm.protocol.fields import choice, described, records, slice_id, text, texts
from fsm.protocol.guards import authority
from fsm.protocol.operations import Add, Edit, Note
from fsm.protocol.records import Claimant, Run
from fsm.protocol.schedule import lane_of, waits_for
from fsm.protocol.states import EVALUATORS, Role, SliceState
from fsm.protocol.tasks import Brief, Task, TaskEdit, digest_of
from fsm.store.codec import dump
from fsm.store.locks import Busy, hold
from fsm.workflow import turns
from fsm.workflow.facade import Workflow
from fsm.workflow.views import refresh_views

Result = dict[str, Any]
PAGE = 100


@frozen(kw_only=True)
class Nothing:
    pass


@frozen(kw_only=True)
class Proposal:
    brief: Brief = described("In the person's own terms. It is not a plan.")
    checks: tuple[str, ...] = texts("Shell commands that test the whole repository. Default: the policy's.")


@frozen(kw_only=True)
class Claiming:
    subagent: str = slice_id("Only when `next_task` asks for it: the name of the subagent that takes the turn.", "")
    family: str = text("Your model's family, such as anthropic or openai. The `full` lane needs it.", "")


@frozen(kw_only=True)
class Submission:
    key: str = text("The turn's key.")
    report: dict[str, Any] = described("Fits the schema at the end of the turn's prompt.")


@frozen(kw_only=True)
class Planning:
    add: tuple[Task, ...] = records("New slices. They wait in `scope` until a person releases them.")
    edit: tuple[TaskEdit, ...] = records("Changes to slices that are not released.")
    show: str = slice_id("Give this slice in full, with its comments.", "")
    state: SliceState | None = choice("List only these.", SliceState, None)
    after: str = slice_id(f"List from after this slice. A list holds {PAGE}.", "")


@frozen(kw_only=True)
class Verifying:
    stop: bool = described("Also check what a mission needs to end.", False)


def _is_grading(run: Run) -> bool:
    return run.role in EVALUATORS or (run.unattended_gate and run.role is Role.REGROUNDER)


class Chat:
    def __init__(self, root: Path, worker: Callable[[], str]) -> None:
        """`worker` gives the one to name in a new policy."""
        self.root, self._worker = root, worker
        self._held: tuple[str, turns.Turn] | None = None  # kept for a chat whose context has lost the key

    def open(self, progress: Callable[[str], None] = lambda _: None, stop: threading.Event | None = None) -> Workflow:
        flow = Workflow.open(self.root, as_chat=True, listeners=[lambda step: progress(f"{step.actor}: {step.event}")])
        flow._session.progress = progress
        flow._session.stop_requested = (stop or threading.Event()).is_set
        return flow

    def status(self, flow: Workflow, _: Nothing) -> Result:
        return {"status": flow.status().as_json()}

    def propose(self, flow: Workflow, given: Proposal) -> Result:
        flow.propose(given.brief, checks=given.checks, worker=self._worker())
        return {}

    def next_task(self, flow: Workflow, _: Nothing) -> Result:
        if not self._holding(flow):
            run = self._advance(flow)
            if _is_grading(run) and not run.claim and not (run.policy.host_evaluators and run.role in EVALUATORS):
                roles = {*EVALUATORS, run.role} if run.role in EVALUATORS else {Role.REGROUNDER}
                loop.run(flow, roles=roles)
        state = flow.state
        run, found = state.run, {"task": dump(state.slices[state.run.current].task)} if state.run.current else {}
        if self._holding(flow):
            return found | {"do": f"You hold the {run.role}'s turn. Finish it and call `submit`. `claim` repeats it."}
        if run.claim:
            flow._session.require([authority.no_turn_is_held])
        if run.role is None and flow.has_work_at_rest():
            return {
                "do": "Released slices are ready. If the person asked for a run, call `ask_person` with act `wake`."
            }
        if run.role is None or run.role is Role.PERSON:
            return found | {"reasons": flow.why() if flow.status().continuation == "blocked" else ()}
        if run.role in EVALUATORS and run.policy.host_evaluators:
            do = f"Start a new subagent as the {run.role}. It calls `claim` with a `subagent` name of its own."
            return found | {"do": do}
        return found | {"do": "Call `next_task`." if _is_grading(run) else f"Call `claim` for the {run.role}'s turn."}

    def claim(self, flow: Workflow, given: Claiming) -> Result:
        run = flow.state.run if self._holding(flow) else self._advance(flow)
        if run.role is None or run.role is Role.PERSON:
            raise Refused(flow.why())
        # A subagent's name counts for nothing else, or an implementer could hide behind one.
        is_subagent = bool(given.subagent) and run.role in EVALUATORS and run.policy.host_evaluators
        name = f"{CLAIMANT}/{given.subagent}" if is_subagent else CLAIMANT
        if not (self._holding(flow) and self._held and self._held[0] == name):
            who = Claimant(name=name, worker=CLAIMANT, family=given.family.strip().lower(), pid=os.getpid())
            if _is_grading(run) and not is_subagent:
                raise Refused(self._reasons_not_to_grade(flow, run, run.role, who))
            self._held = name, turns.claim(flow._session, run.role, who, own_checkout=is_subagent)
        turn = self._held[1].as_json()
        del turn["schema"]  # the prompt ends with it
        return {"turn": turn, "do": "Do as `turn.prompt` says in `turn.directory`, then call `submit` with `turn.key`."}

    def submit(self, flow: Workflow, given: Submission) -> Result:
        self._staff(flow)
        flow.submit(given.key, given.report)
        return {}

    def plan(self, flow: Workflow, given: Planning) -> Result:
        state = flow.state
        for name, id in {"show": given.show, "after": given.after}.items():
            if id and id not in state.slices:
                raise InputError(f"{name}: there is no slice {id!r}")
        ids = list(state.slices)
        ids = ids[ids.index(given.after) + 1 :] if given.after else ids
        if given.add or given.edit:
            ids = list(flow.plan._apply(*map(Add, given.add), *map(Edit, given.edit)).changed)
            refresh_views(flow._session)
            state = flow.state
        items = [state.slices[id] for id in ids if given.state in (None, state.slices[id].state)]
        result: Result = {"more": max(0, len(items) - PAGE)}
        result["slices"] = [
            {"id": item.id, "title": item.task.title, "state": item.state, "lane": lane_of(state.run, item.task)}
            | {"waits_for": waits_for(item, state.slices)}
            for item in items[:PAGE]
        ]
        if item := state.slices.get(given.show):
            result |= {"task": dump(item.task), "comments": [dump(comment) for comment in item.comments]}
        return result

    def comment(self, flow: Workflow, given: Note) -> Result:
        flow.plan.comment(given.id, given.text)
        return {}

    def verify(self, flow: Workflow, given: Verifying) -> Result:
        problems = flow.verify(stop=given.stop)
        return {"passed": not problems, "reasons": problems}

    def _holding(self, flow: Workflow) -> bool:
        """Whether this server gave out the turn that is held, and its lease is live."""
        claim = flow.state.run.claim
        return bool(self._held and claim and claim.key == digest_of(self._held[1].key) and time.time() <= claim.expires)

    def _staff(self, flow: Workflow) -> None:
        flow._session.families = families(flow.state.run.policy, None, flow.root)

    def _advance(self, flow: Workflow) -> Run:
        """Never between two turns of an `fsm run`, from which the chat would take the next one."""
        try:
            with hold(flow._session.where.private / "driver.lock", wait=1):
                pass
        except Busy:
            way_out = "Leave the run to it, and tell the person."
            raise Refused([Reason("run-in-progress", "`fsm run` is driving this run.", way_out)]) from None
        self._staff(flow)
        flow.advance()
        return flow.state.run

    def _reasons_not_to_grade(self, flow: Workflow, run: Run, role: Role, who: Claimant) -> tuple[Reason, ...]:
        by_subagent = run.policy.host_evaluators and role in EVALUATORS
        way_out = "Have a new subagent call `claim` with its `subagent` name." if by_subagent else CONTROLLER_GRADES
        own = Reason("chat-cannot-grade", f"The {role}'s turn is not for the chat that drives the run.", way_out)
        session = flow._session
        try:
            session.rehearse(events.TakeTurn(actor=role, claimant=who, key="", control=set_up_digest(session.where)))
        except Refused as refusal:
            return (*refusal.reasons, own)
        return (own,)
