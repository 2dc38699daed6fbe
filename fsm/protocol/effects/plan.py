"""Plan operations, each sent through the slice machine."""

from collections.abc import Iterable

from attrs import evolve

from fsm.errors import Action, Reason
from fsm.protocol.events import EditPlan, Plan
from fsm.protocol.operations import Add, Edit, Link, Move, Note, Operation, Track, Update
from fsm.protocol.records import SharedBrief, Slice, replaced
from fsm.protocol.schedule import lane_of
from fsm.protocol.states import IN_FLIGHT, OPEN, UNRELEASED, Role, RunState
from fsm.protocol.step import Step
from fsm.protocol.tasks import Contract, TaskEdit

# Every other slice event belongs to a row of the workflow, whose guards an operation would get around.
BY_HAND = ("scope", "release", "withdraw", "cancel", "import_done")


def free_id(step: Step, wanted: str = "") -> str:
    if wanted and wanted not in step.slices:
        return wanted
    stem, number = (f"{wanted[:56]}-", 2) if wanted else ("s", step.next_order + 1)
    while f"{stem}{number}" in step.slices:
        number += 1
    return f"{stem}{number}"


def operate(step: Step, operations: Iterable[Operation], actor: Role | None = None) -> None:
    outer = step.subject_id, step.actor
    step.actor = actor or step.actor
    for operation in operations:
        _operate(step, operation)
    step.subject_id, step.actor = outer


def _operate(step: Step, operation: Operation) -> None:
    match operation:
        case Add(then=triggers) | Update(then=triggers) if not set(triggers) <= set(BY_HAND):
            _refuse_by_hand(step, triggers)
        case Move(event=trigger) if trigger not in BY_HAND:
            _refuse_by_hand(step, (trigger,))
        case Add():
            step.subject_id = operation.task.id or free_id(step)
            refusals = len(step.reasons)
            for trigger in ("add", *operation.then):
                if len(step.reasons) == refusals:
                    step.move(trigger, operation)
        case Edit():
            step.subject_id = operation.changes.id
            step.move("amend" if operation.amend else "edit", operation)
        case Link():
            old = step.slices[operation.id].task.needs if operation.id in step.slices else ()
            kept = tuple(need for need in old if need not in operation.needs)
            _operate(step, Edit(TaskEdit(id=operation.id, needs=kept if operation.remove else old + operation.needs)))
        case Move():
            step.subject_id = operation.id
            step.move(operation.event, operation)
            if operation.note and operation.id in step.slices:
                step.comment(step.actor, operation.note)
        case Note():
            step.subject_id = operation.id
            step.move("comment", operation)
        case Update():
            _update(step, operation)
        case Track() if operation.id in step.slices:  # if it is not, its `Add` was refused
            step.subject_id = operation.id
            step.update_slice(sources=operation.sources)
        case SharedBrief():
            step.update(shared=operation)


def _update(step: Step, update: Update) -> None:
    step.subject_id = update.id
    if step.slice_state not in UNRELEASED:
        step.move("withdraw", update)  # refuses a slice that has started since the file was read
    if update.edit:
        _operate(step, update.edit)
    for text in update.comments:
        _operate(step, Note(update.id, text))
    for trigger in update.then:
        step.move(trigger, update)
    if update.id in step.slices:
        step.update_slice(origin=step.subject.origin or update.origin, unread=True)


def _refuse_by_hand(step: Step, triggers: Iterable[str]) -> None:
    cause = f"A slice cannot be moved by hand with: {', '.join(repr(t) for t in triggers if t not in BY_HAND)}"
    step.reasons.append(
        Reason("status-by-hand", cause, "Release, withdraw or cancel it. `fsm run` does the rest.", Action.PLAN)
    )


def apply_operations(step: Step, event: EditPlan) -> None:
    operate(step, event.operations)


def _stop_those_concerned(step: Step, event: Plan) -> None:
    """After a change to the brief, a slice under way that the plan changes goes back to `todo`, with its edits."""
    report = event.report
    named = {*(edit.id for edit in report.edit), *report.withdraw, *report.cancel}
    for item in step.in_flight:
        if item.id in named and item.state in IN_FLIGHT and not item.landing:
            with step.about(item.id):
                step.move("put_back")
                step.update_activity(hold=(), failures=0, refusal=())
                step.comment(step.actor, f"Stopped, because the brief changed. {report.summary}")


def apply_report(step: Step, event: Plan) -> None:
    report = event.report
    if step.run.planning.brief_changed:
        _stop_those_concerned(step, event)
    onward = ("scope", "release") if step.run.mission else ("scope",)
    moves = {"release": report.release, "withdraw": report.withdraw, "cancel": report.cancel}
    already_released = {task.id for task in report.add} if step.run.mission else set()
    already_released |= {id for id in report.release if id in step.slices and step.slices[id].state in OPEN}
    operate(
        step,
        [
            *(Add(task, onward) for task in report.add),
            *map(Edit, report.edit),
            *(
                Move(id, trigger, report.summary if trigger != "release" else "")
                for trigger, ids in moves.items()
                for id in ids
                if id and not (trigger == "release" and id in already_released)
            ),
        ],
    )


def revise(step: Step, event: object) -> None:
    """Count the revision. A change to released work also starts a new epoch, which voids older votes."""
    revision, material = step.run.revision + 1, False
    for id, item in list(step.changed.items()):
        old = step.before.slices.get(id)
        if old is None or old.task is not item.task or old.state is not item.state:
            material = material or item.state in OPEN or (old is not None and old.state in OPEN)
            if isinstance(event, EditPlan):
                step.changed[id] = replaced(item, {"revision": revision})
    answered = material and step.actor is Role.PERSON
    step.update(revision=revision, epoch=step.run.epoch + material)
    if answered and step.run.planning.objection:
        step.update_planning(objection="")


def tell_planner(step: Step, finding: str) -> None:
    findings = step.run.planning.findings
    already_shown = max((lease.findings for lease in step.run.activity.leases), default=0)
    if finding not in findings[already_shown:]:
        step.update_planning(findings=(*findings, finding))


def note_plan(step: Step, event: Plan) -> None:
    assert step.lease, "the row's guards"
    planning = step.run.planning
    revise(step, event)
    step.update_planning(preferred=event.report.next)
    if step.run.state is RunState.REGROUND:  # the turn answers only the findings that it was shown
        step.update_planning(findings=planning.findings[step.lease.findings :], replans=planning.replans + 1)
        step.update_planning(brief_changed=False)  # a change during the turn would have ended it


def insert(step: Step, event: Add) -> None:
    step.changed[step.subject_id] = Slice(
        task=event.task if event.task.id else evolve(event.task, id=step.subject_id),
        order=step.next_order,
        author=step.actor,
        origin=event.origin,
        unread=bool(event.origin),
        depth=event.depth,
    )
    step.next_order += 1


def change_task(step: Step, event: Edit) -> None:
    task = event.changes.applied_to(step.subject.task)
    step.update_slice(task=evolve(task, lane=None) if event.clear_lane else task)


def note_released(step: Step, event: object) -> None:
    step.update_slice(unread=False)


def contract_for(step: Step, basis: str) -> Contract:
    task = step.subject.task
    companions = step.run.policy.slices.companions
    return Contract(**task.terms(), slice=task.id, basis=basis, lane=lane_of(step.run, task), companions=companions)


def amend_contract(step: Step, event: Edit) -> None:
    change_task(step, event)
    contract = contract_for(step, step.assignment.contract.basis)
    step.comment(step.actor, f"Amended contract {step.assignment.digest[:10]} to {contract.digest()[:10]}.")
    step.update_slice(assignment=evolve(step.assignment, contract=contract, digest=contract.digest()))


def post_comment(step: Step, event: Note) -> None:
    step.comment(step.actor, event.text)
