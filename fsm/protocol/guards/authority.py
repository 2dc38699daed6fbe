"""Who may take a step, and when."""

from fsm.errors import Action
from fsm.protocol.events import Expire, TakeTurn, TurnEnd, Waive
from fsm.protocol.states import EVALUATORS, Lane, Role, SliceState
from fsm.protocol.step import Step, guard
from fsm.protocol.wording import listed, naming

OBJECTION = "objection-stands"
ANOTHER_SESSION = "or claim from another session with `fsm next --as NAME`."


@guard("person-only", "Ask a person to do it with the `fsm` command, outside any agent's turn.", Action.ASK)
def by_a_person(step: Step, event: object) -> str | None:
    return None if step.actor is Role.PERSON else f"Only a person may do this, and the caller is: {step.actor}."


@guard("nested-run", "Finish your own turn and hand back its report.")
def not_from_inside_a_turn(step: Step, event: object) -> str | None:
    outside = step.actor in (Role.PERSON, Role.CHAT, Role.CONTROLLER)
    return None if outside else "A role cannot start a run, edit the plan or act as a person."


@guard("turn-held", "Wait for its report. If it will never come, run `fsm next --take-over`.", Action.WAIT)
def no_turn_is_held(step: Step, event: object) -> str | None:
    """Judges sit side by side, as far as there are seats."""
    if not step.activity.leases or step.machines.next_for(step):
        return None
    lease = step.activity.leases[0]
    return f"{lease.claimant.name} holds the {lease.role}'s turn{f' on {step.subject_id}' * bool(step.subject_id)}."


@guard("wrong-role", "Run `fsm status` to see whose turn it is.", Action.STATUS)
def role_is_due(step: Step, event: TakeTurn) -> str | None:
    due = step.machines.next_for(step)
    if due is None:
        return None if step.activity.leases else f"No turn is due for {step.subject_id or 'the run'}."
    if due.event:
        return f"The controller must `{due.event.name}` first."
    return None if step.actor is due.role else f"It is the {due.role}'s turn, not the {step.actor}'s."


@guard("own-work", f"Let `fsm run` start the evaluator, {ANOTHER_SESSION}", Action.DELEGATE)
def grader_did_not_implement(step: Step, event: TakeTurn) -> str | None:
    if step.actor not in EVALUATORS and not (step.subject_id and step.subject.state is SliceState.GATE):
        return None
    graded = [step.subject_id] if step.subject_id else step.run.landed
    own = [id for id in graded if any(by.name == event.claimant.name for by in step.slices[id].implementers)]
    return naming(f"{event.claimant.name} cannot grade what it implemented", own)


@guard("same-judge", f"Let `fsm run` start the judge, {ANOTHER_SESSION}", Action.DELEGATE)
def judge_has_not_voted(step: Step, event: TakeTurn) -> str | None:
    if step.actor is not Role.JUDGE or not step.run.wave:
        return None
    seated = [*(vote.by for vote in step.wave.votes), *(lease.claimant for lease in step.activity.leases)]
    has_a_seat = any(judge.name == event.claimant.name for judge in seated)
    return f"{event.claimant.name} has already voted in this wave, or is about to." if has_a_seat else None


@guard(
    "same-family",
    "Name a reviewer of another family under [roles] in .agent/policy.toml, then `fsm confirm`.",
    Action.CONFIRM,
)
def reviewer_is_of_another_family(step: Step, event: TakeTurn) -> str | None:
    is_review = step.actor is Role.REVIEWER and step.subject_id and step.subject.stage
    if not is_review or step.attempt.lane is not Lane.FULL:
        return None
    families = {by.family for by in step.subject.implementers}
    if event.claimant.family and event.claimant.family not in families:
        return None
    return (
        f"The `full` lane needs a reviewer of another known model family. The reviewer's is "
        f"{event.claimant.family or 'unknown'}, the implementer's {listed(f or 'unknown' for f in sorted(families))}."
    )


@guard("stale-key", "Take a new turn with `fsm next`.", Action.CLAIM)
def key_is_current(step: Step, event: TurnEnd) -> str | None:
    return None if step.lease else "This key was used already, or never belonged to this turn."


def _ran_out(step: Step) -> bool:
    return step.lease is not None and step.moment.since(step.lease) > step.lease.seconds


@guard("lease-expired", "Take a new turn with `fsm next`. The edits are kept.", Action.CLAIM)
def lease_is_live(step: Step, event: TurnEnd) -> str | None:
    return "The turn's lease ran out." if _ran_out(step) else None


@guard("wrong-report", "Hand back the report whose schema came with the turn.")
def report_is_the_one_asked_for(step: Step, event: TurnEnd) -> str | None:
    lease, report = step.lease, getattr(event, "report", None)
    if lease and report and report.name != lease.report:
        return f"The {lease.role} owes a `{lease.report}` report, not a `{report.name}` report."
    return None


@guard("lease-live", "Wait for its report, or have a person run `fsm next --take-over`.", Action.WAIT)
def lease_is_forfeit(step: Step, event: Expire) -> str | None:
    if step.lease is None or event.holder_is_dead or _ran_out(step) or step.actor is Role.PERSON:
        return None
    return f"{step.lease.claimant.name} still holds the {step.lease.role}'s turn."


@guard("wrote-outside-role", "Answer again without changing, staging or committing anything.")
def nothing_was_written(step: Step, event: TurnEnd) -> str | None:
    """An evaluator runs the code, so its workspace is scratch: its verdict is on the commit."""
    return None if step.actor in EVALUATORS else naming("This turn changed what it may only read", event.touched)


@guard("not-waivable", "Fix the cause instead. `fsm why` shows it.", Action.STATUS)
def code_is_waivable(step: Step, event: Waive) -> str | None:
    codes = sorted({OBJECTION} | {rule.code for rule in step.machines.guards() if rule.waivable})
    return None if event.code in codes else f"{event.code!r} is not one of the waivable codes: {listed(codes)}."
