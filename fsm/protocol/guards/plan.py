"""What keeps the plan whole, and keeps an agent from undoing a person's choices."""

from graphlib import CycleError, TopologicalSorter

from attrs import evolve

from fsm.errors import Action
from fsm.protocol.events import Plan
from fsm.protocol.operations import Add, Edit, Update
from fsm.protocol.schedule import is_ready, open_slices, stated_lane
from fsm.protocol.states import UNRELEASED, Kind, Role
from fsm.protocol.step import Step, guard
from fsm.protocol.wording import listed, naming

MAX_SLICES = 20_000
OWN = "Cancel or withdraw only what a planner added and, unless the brief has just changed, nobody has worked on."
EDGES = "`needs` names slices that exist or that you add, with no cycle and none cancelled."


@guard(
    "duplicate-id",
    "Choose another id, or change the slice with `fsm plan edit {slice}`.",
    about="Each new slice has a unique id of lower-case letters, digits and hyphens.",
)
def id_is_free(step: Step, event: Add) -> str | None:
    return f"There already is a slice {step.subject_id!r}." if step.subject_id in step.slices else None


@guard("plan-too-large", "Split the work over several repositories or worktrees.")
def plan_has_room(step: Step, event: Add) -> str | None:
    return f"A plan holds at most {MAX_SLICES:,} slices." if step.next_order >= MAX_SLICES else None


@guard("dangling-edge", "Add the missing slice first, or leave the edge out.", about=EDGES)
def edges_lead_somewhere(step: Step, event: object) -> str | None:
    dangling = [
        f"{item.id} -> {need}" for item in step.changed.values() for need in item.task.needs if need not in step.slices
    ]
    cancelled = {move.slice for move in step.moves if move.event == "cancel"} if step.actor is Role.REGROUNDER else ()
    for item in open_slices(step.slices) if cancelled else ():
        dangling += [f"{item.id} -> {need} (cancelled)" for need in item.task.needs if need in cancelled]
    return naming("These edges lead to no slice", dangling)


@guard("cycle", "Leave out one edge of the cycle, or take it away with `fsm plan link --remove`.", about=EDGES)
def plan_has_no_cycle(step: Step, event: object) -> str | None:
    old = step.before.slices
    pending = [id for id, item in step.changed.items() if id not in old or item.task.needs != old[id].task.needs]
    if not pending:
        return None
    # An old slice can only lead back to a changed one if an old slice gained an edge.
    within = step.slices if any(id in old for id in pending) else step.changed
    graph: dict[str, list[str]] = {}
    while pending:
        if (id := pending.pop()) not in graph:
            graph[id] = [need for need in step.slices[id].task.needs if need in within]
            pending += graph[id]
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return f"These slices would wait for each other: {listed(reversed(error.args[1]))}"
    return None


@guard("unknown-exemption", "Allow only the codes that the message lists.")
def exemptions_are_known(step: Step, event: object) -> str | None:
    asked = {code for item in step.changed.values() for code in item.task.allow}
    known = {rule.code for rule in step.machines.guards() if rule.contract_may_allow} if asked else set()
    return naming(f"A contract can allow {listed(sorted(known))}, but not", sorted(asked - known))


@guard(
    "release-is-a-persons",
    "A person releases it with `fsm plan release {slice}`.",
    Action.RELEASE,
    about="Do not release a slice that is marked `only_a_person_may_release`.",
)
def may_release(step: Step, event: object) -> str | None:
    if step.subject.unread and step.actor is not Role.PERSON:
        return f"{step.subject_id} comes from an import, so only a person releases it."
    allowed = step.actor in (Role.PERSON, Role.CONTROLLER) or (step.actor is Role.REGROUNDER and step.run.mission)
    return None if allowed else "Only a person, or the regrounder of a confirmed mission, releases a slice."


@guard("released-by-a-person", "Post a comment, or ask a person to change it.", Action.ASK)
def chat_keeps_to_drafts(step: Step, event: object) -> str | None:
    released = step.actor is Role.CHAT and step.subject.state not in UNRELEASED
    return f"{step.subject_id} is released, so a chat cannot change it." if released else None


def _is_its_own(step: Step) -> bool:
    """A slice that was worked on stays as it is, unless a person has changed the brief that it was cut from."""
    replans = step.actor is Role.REGROUNDER and step.run.planning.brief_changed
    return step.subject.author is step.actor and (replans or not step.subject.attempts)


@guard(
    "not-yours-to-cancel",
    "Withdraw it, or ask a person to run `fsm plan cancel {slice}`.",
    Action.ASK,
    about=OWN,
)
def may_cancel(step: Step, event: object) -> str | None:
    if step.actor is Role.PERSON or _is_its_own(step):
        return None
    return f"{step.subject_id} was worked on, or someone else asked for it."


@guard(
    "owes-rework",
    "Leave it in `todo`, or ask a person to run `fsm plan withdraw {slice}`.",
    Action.ASK,
    about=OWN,
)
def may_withdraw(step: Step, event: object) -> str | None:
    if step.actor is Role.REGROUNDER and step.run.mission and step.subject.author is Role.PERSON:
        return f"A person released {step.subject_id}, and the mission would end without it."
    owed = step.actor is not Role.PERSON and step.subject.attempts and not _is_its_own(step)
    return f"{step.subject_id} was reopened, and the mission would end without its rework." if owed else None


@guard("plan-changed", "Read the plan again and answer for it as it is now.")
def edit_is_on_current_revision(step: Step, event: object) -> str | None:
    lease, before = step.lease, step.before.slices.get(step.subject_id)
    outdated = step.actor is Role.REGROUNDER and lease and before and before.revision > lease.revision
    return f"A person changed {step.subject_id} during this turn." if outdated else None


@guard(
    "lane-lowered",
    "Keep the lane, or raise it. A person can use `fsm plan edit {slice} --lane`.",
    about="Lower no lane.",
)
def lane_is_not_lowered(step: Step, event: Edit) -> str | None:
    task = step.subject.task
    old = stated_lane(step.run, task)
    new = stated_lane(step.run, evolve(task, lane=None)) if event.clear_lane else event.changes.lane
    lowered = step.actor is not Role.PERSON and new and new.height < old.height
    return f"{step.subject_id} is in the `{old}` lane, and no agent lowers a lane." if lowered else None


@guard(
    "terms-dropped",
    "Keep them and add your own beside them, or ask the person.",
    about="An edit replaces a whole field. On a slice that a person added, repeat its criteria, locks and `needs` "
    "word for word, keep the commands and the kind, and add no `allow`. On a planner's slice that was worked on, "
    "repeat the criteria, locks and `needs` too, unless the brief has just changed.",
)
def given_terms_are_kept(step: Step, event: Edit) -> str | None:
    item = step.subject
    if step.actor is Role.PERSON or _is_its_own(step):
        return None
    new = event.changes.applied_to(item.task)
    dropped = [
        repr(term)
        for name in ("criteria", "locked_paths", "locked_decisions", "needs")
        for term in getattr(item.task, name)
        if term not in getattr(new, name)
    ]
    if item.author is Role.PERSON and step.actor is Role.REGROUNDER:
        # On a board's `auto` lane no reviewer would see that the proof was made easier.
        old, kept = item.task, {command.run for command in new.commands}
        dropped += [f"`{command.run}`" for command in old.commands if command.run not in kept]
        dropped += [f"the guard {code}" for code in new.allow if code not in old.allow]
        kind_was_chosen = old.kind is not Kind.CHANGE or not old.missing_terms()
        dropped += [f"the kind {old.kind}"] if kind_was_chosen and new.kind is not old.kind else []
    return naming(f"A person or a review set these on {item.id}, and the edit drops them", dropped)


@guard(
    "contract-frozen",
    "A person can amend it with `fsm plan edit {slice} --amend`, which keeps the edits.",
    Action.ASK,
    about="Change no slice that is under way, unless the brief has just changed.",
)
def contract_is_untouched(step: Step, event: Edit) -> str | None:
    old = step.subject.task
    new = event.changes.applied_to(old)
    same = not event.clear_lane and (new.terms(), new.lane, new.needs) == (old.terms(), old.lane, old.needs)
    return None if same else f"The contract of {old.id} was frozen when it was selected."


@guard("amendment-incomplete", "Keep criteria, surfaces and commands; change edges after `fsm park`.")
def amendment_is_complete(step: Step, event: Edit) -> str | None:
    new = event.changes.applied_to(step.subject.task)
    edges = ["its edges as they were"] if new.needs != step.subject.task.needs else []
    return naming("The amended contract would lack", new.missing_terms() + edges)


@guard("not-imported", "Release it with `fsm plan release {slice}` and let it be proved.")
def finished_elsewhere(step: Step, event: object) -> str | None:
    is_import = isinstance(event, Add | Update) and event.origin
    return None if is_import else "Only an import can bring in a slice as done."


@guard(
    "next-not-ready",
    "Name a released slice whose prerequisites are done, or leave `next` empty.",
    about="`next` is empty, or a released slice whose `needs` are done.",
)
def chosen_slice_is_ready(step: Step, event: Plan) -> str | None:
    chosen = step.slices.get(event.report.next)
    known = chosen and all(need in step.slices for need in chosen.task.needs)
    if not event.report.next or (chosen and known and is_ready(chosen, step.slices)):
        return None
    return f"{event.report.next!r} is not a ready slice."
