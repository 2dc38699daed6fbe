"""The verbs of one chat. Each may block, so the server calls them on a thread."""

import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from attrs import frozen

from fsm.driver import loop
from fsm.driver.workers import families
from fsm.errors import Action, InputError, Reason, Refused
from fsm.hosts.chat import CLAIMANT
from fsm.mcp.advice import WAYS_OUT, ForChat
from fsm.protocol import events
from fsm.protocol.fields import choice, described, number, records, slice_id, text, texts
from fsm.protocol.operations import Add, Edit, Note
from fsm.protocol.records import Claimant
from fsm.protocol.schedule import waits_for
from fsm.protocol.states import EVALUATORS, Role, SliceState
from fsm.protocol.step import Due
from fsm.protocol.tasks import Brief, Task, TaskEdit
from fsm.store.codec import dump
from fsm.workflow.facade import Workflow
from fsm.workflow.lanes import coming_run, shown_lane
from fsm.workflow.transition import Transition
from fsm.workflow.turns import Turn

Result = dict[str, Any]
PAGE = 100
WORK_THERE = (
    "Do as `turn.prompt` says, then call `submit` with `turn.key`. Your working directory for this turn is "
    "`turn.directory`: give file tools full paths under it, and `cd` there for each command. "
    "Edits elsewhere do not count."
)


@frozen(kw_only=True)
class Nothing:
    pass


@frozen(kw_only=True)
class Waiting:
    wait: int = number("The last result's `wait`, if it had one.", 0, 0)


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
    report: dict[str, Any] = described("In the format that the turn's prompt gives.")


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


def _is_grading(due: Due) -> bool:
    """A regrounder's turn on a slice is the clearing of its gate."""
    return due.role in EVALUATORS or (due.role is Role.REGROUNDER and bool(due.slice))


def _is_for_a_subagent(flow: Workflow, due: Due) -> bool:
    return due.role in EVALUATORS and flow.controller.run().policy.host_evaluators


def _turns_due(flow: Workflow) -> list[Due]:
    return [due for due in flow.controller.due() if due.report]


def _claimant(name: str, given: Claiming) -> Claimant:
    return Claimant(name=name, worker=CLAIMANT, family=given.family.strip().lower(), pid=os.getpid())


def _task_of(flow: Workflow, id: str) -> Result:
    return {"task": dump(flow.plan[id].task)} if id else {}


def _start_graders(flow: Workflow, dues: list[Due]) -> None:
    roles = {due.role for due in dues if _is_grading(due) and not _is_for_a_subagent(flow, due)}
    if roles.intersection(EVALUATORS):
        loop.run(flow, roles=EVALUATORS)
    elif roles and not any(due.role in roles and not _is_grading(due) for due in dues):  # planning is the chat's
        loop.run(flow, roles=roles)


def _reasons_not_to_grade(flow: Workflow, due: Due, who: Claimant) -> tuple[Reason, ...]:
    cause = f"The {due.role}'s turn is not for the chat that drives the run."
    own = ForChat("chat-cannot-grade", cause, WAYS_OUT[Action.DELEGATE], Action.DELEGATE)
    if _is_for_a_subagent(flow, due):
        own = ForChat(own.code, cause, "Have a new subagent call `claim` with its `subagent` name.", Action.CLAIM)
    return (*flow.controller.objections(events.TakeTurn(actor=due.role, slice=due.slice, claimant=who, key="")), own)


class Chat:
    def __init__(self, root: Path, worker: Callable[[], str]) -> None:
        """`worker` gives the one to name in a new policy."""
        self.root, self._worker = root, worker
        self._given: dict[str, Turn] = {}  # by claimant, for a chat whose context has lost the key

    def open(self, progress: Callable[[str], None] = lambda _: None, stop: threading.Event | None = None) -> Workflow:
        def tell(step: Transition) -> None:
            progress(f"{step.actor}: {step.event} {step.slice}".rstrip())

        flow = Workflow.open(self.root, as_chat=True, listeners=[tell])
        flow.controller.configure(progress=progress, stop_requested=(stop or threading.Event()).is_set)
        return flow

    def status(self, flow: Workflow, _: Nothing) -> Result:
        return {"status": flow.status().as_json()}

    def propose(self, flow: Workflow, given: Proposal) -> Result:
        flow.propose(given.brief, checks=given.checks, worker=self._worker())
        return {}

    def next_task(self, flow: Workflow, _: Waiting) -> Result:
        if turn := self._held(flow, CLAIMANT):
            do = f"You hold the {turn.role}'s turn. Finish it and call `submit`. `claim` repeats it."
            return _task_of(flow, turn.slice) | {"do": do}
        _start_graders(flow, self._advance(flow))
        dues = _turns_due(flow)
        if due := next((due for due in dues if _is_for_a_subagent(flow, due)), None):
            do = f"Start a new subagent as the {due.role}. It calls `claim` with a `subagent` name of its own."
            do += " It needs a shell, to run the code in the turn's directory."
            return _task_of(flow, due.slice) | {"do": do}
        if due := next((due for due in dues if not _is_grading(due)), None):
            return _task_of(flow, due.slice) | {"do": f"Call `claim` for the {due.role}'s turn."}
        if names := [name for name in self._given if self._held(flow, name)]:
            return {"do": f"These subagents must call `submit` first: {', '.join(names)}. `claim` repeats a turn."}
        if not dues:
            flow.controller.require_no_held_turn()
        if flow.has_work_at_rest():
            return {
                "do": "Released slices are ready. If the person asked for a run, call `ask_person` with act `wake`."
            }
        status = flow.status()
        return _task_of(flow, status.slice) | {"reasons": flow.why() if status.continuation == "blocked" else ()}

    def claim(self, flow: Workflow, given: Claiming) -> Result:
        turn = (self._subagents_turn(flow, given) if given.subagent else None) or self._own_turn(flow, given)
        fields = turn.as_json()
        del fields["schema"]  # the prompt gives the format
        return {"turn": fields, "do": WORK_THERE}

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
            ids = flow.controller.edit_plan(*map(Add, given.add), *map(Edit, given.edit))
            state = flow.state
        items = [state.slices[id] for id in ids if given.state in (None, state.slices[id].state)]
        run = coming_run(flow.controller.where, state.run)
        result: Result = {"more": max(0, len(items) - PAGE)}
        result["slices"] = [
            {"id": item.id, "title": item.task.title, "state": item.state, "lane": shown_lane(run, item)}
            | {"waits_for": waits_for(item, state.slices)}
            for item in items[:PAGE]
        ]
        if item := state.slices.get(given.show):
            result |= {"task": dump(item.task), "comments": [dump(comment) for comment in item.comments]}
        return result

    def comment(self, flow: Workflow, given: Note) -> Result:
        flow.controller.edit_plan(given)
        return {}

    def verify(self, flow: Workflow, given: Verifying) -> Result:
        problems = flow.verify(stop=given.stop)
        return {"passed": not problems, "reasons": problems}

    def _held(self, flow: Workflow, name: str) -> Turn | None:
        """The turn that this server gave out under that name, while its lease is live."""
        turn = self._given.get(name)
        return turn if turn and flow.controller.is_held(turn.key) else None

    def _staff(self, flow: Workflow) -> None:
        flow.controller.configure(families=families(flow.controller.run().policy, None, flow.root))

    def _advance(self, flow: Workflow) -> list[Due]:
        """Never between two turns of an `fsm run`, from which the chat would take the next one."""
        self._staff(flow)
        with flow.controller.as_sole_driver():
            flow.controller.advance()
        return _turns_due(flow)

    def _subagents_turn(self, flow: Workflow, given: Claiming) -> Turn | None:
        """Its name counts only for grading, or an implementer could hide behind one."""
        who = _claimant(f"{CLAIMANT}/{given.subagent}", given)
        if turn := self._held(flow, who.name):
            return turn
        due = next((due for due in self._advance(flow) if _is_for_a_subagent(flow, due)), None)
        return self._take(flow, due, who) if due else None

    def _own_turn(self, flow: Workflow, given: Claiming) -> Turn:
        if turn := self._held(flow, CLAIMANT):
            return turn
        who, dues = _claimant(CLAIMANT, given), self._advance(flow)
        if due := next((due for due in dues if not _is_grading(due)), None):
            return self._take(flow, due, who)
        raise Refused(_reasons_not_to_grade(flow, dues[0], who) if dues else flow.why())

    def _take(self, flow: Workflow, due: Due, who: Claimant) -> Turn:
        turn = self._given[who.name] = flow.controller.claim(due.slice, due.role, who, inside=True)
        return turn
