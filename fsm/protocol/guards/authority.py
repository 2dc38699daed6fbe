"""Who may take a step, and when."""

from fsm.protocol.events import Event, Expire, TakeTurn, TurnEnd, Waive
from fsm.protocol.states import EVALUATORS, Lane, Role, SliceState
from fsm.protocol.step import Step, guard
from fsm.protocol.wording import listed, naming

OBJECTION = "objection-stands"


@guard("person-only", "Ask a person to do it with the `fsm` command, outside any agent's turn.")
def by_a_person(step: Step, event: object) -> str | None:
    return None if step.actor is Role.PERSON else f"Only a person may do this, and the caller is: {step.actor}."


@guard("nested-run", "Finish your own turn and hand back its report.")
def not_from_inside_a_turn(step: Step, event: object) -> str | None:
    outside = step.actor in (Role.PERSON, Role.CHAT, Role.CONTROLLER)
    return None if outside else "A role cannot start a run, edit the plan or act as a person."


@guard("turn-held", "Wait for its report. If it will never come, run `fsm next --take-over`.")
def no_turn_is_held(step: Step, event: Event) -> str | None:
    claim = step.run.claim
    return f"{claim.claimant.name} holds the {claim.role}'s turn." if claim else None


@guard("wrong-role", "Run `fsm status` to see whose turn it is.")
def role_is_due(step: Step, event: TakeTurn) -> str | None:
    if step.run.role is Role.PERSON:
        return "The run is waiting for a person."
    if chore := step.machines.chore_due(step.before):
        return f"The controller must `{chore.name}` first."
    return None if step.actor is step.run.role else f"It is the {step.run.role}'s turn, not the {step.actor}'s."


@guard("own-work", "Let `fsm run` start the evaluator, or claim from another session with `fsm next --as NAME`.")
def grader_did_not_implement(step: Step, event: TakeTurn) -> str | None:
    if step.run.role not in EVALUATORS and not step.run.unattended_gate:
        return None
    if step.run.current:
        graded = [step.run.current]
    else:  # a commit that was never accepted is in the judged HEAD too
        unaccepted = (item.id for item in step.slices.values() if item.attempts and item.state is not SliceState.DONE)
        graded = [*step.run.accepted, *unaccepted]
    own = [id for id in graded if any(by.name == event.claimant.name for by in step.slices[id].implementers)]
    return naming(f"{event.claimant.name} cannot grade what it implemented", own)


@guard("same-judge", "Let `fsm run` start the judge, or claim from another session with `fsm next --as NAME`.")
def judge_has_not_voted(step: Step, event: TakeTurn) -> str | None:
    votes = step.run.wave.votes if step.run.wave and step.run.role is Role.JUDGE else ()
    voted = any(vote.by.name == event.claimant.name for vote in votes)
    return f"{event.claimant.name} has already voted in this wave." if voted else None


@guard("same-family", "Name a reviewer of another family under [roles] in .agent/policy.toml, then `fsm confirm`.")
def reviewer_is_of_another_family(step: Step, event: TakeTurn) -> str | None:
    if step.run.role is not Role.REVIEWER or step.attempt.lane is not Lane.FULL:
        return None
    families = {by.family for by in step.subject.implementers}
    if event.claimant.family and event.claimant.family not in families:
        return None
    return (
        f"The `full` lane needs a reviewer of another known model family. The reviewer's is "
        f"{event.claimant.family or 'unknown'}, the implementer's {listed(f or 'unknown' for f in sorted(families))}."
    )


@guard(
    "policy-changed",
    "A person reads `git diff .agent`, then adopts it with `fsm confirm` or undoes it with `git restore .agent`.",
)
def set_up_files_are_as_confirmed(step: Step, event: TakeTurn | TurnEnd) -> str | None:
    changed = step.run.confirmed and event.control != step.run.control
    return ".agent/policy.toml or .agent/roles changed after a person confirmed them." if changed else None


@guard("stale-key", "Take a new turn with `fsm next`.")
def key_is_current(step: Step, event: TurnEnd) -> str | None:
    claim = step.run.claim
    return None if claim and claim.key == event.key else "This key was used already, or never belonged to this turn."


@guard("lease-expired", "Take a new turn with `fsm next`. The edits are kept.")
def lease_is_live(step: Step, event: TurnEnd) -> str | None:
    claim = step.run.claim
    return "The turn's lease ran out." if claim and step.now > claim.expires else None


@guard("wrong-report", "Hand back the report whose schema came with the turn.")
def report_is_the_one_asked_for(step: Step, event: TurnEnd) -> str | None:
    claim, report = step.run.claim, getattr(event, "report", None)
    if claim and report and report.name != claim.report:
        return f"The {claim.role} owes a `{claim.report}` report, not a `{report.name}` report."
    return None


@guard("lease-live", "Wait for its report, or have a person run `fsm next --take-over`.")
def lease_is_forfeit(step: Step, event: Expire) -> str | None:
    claim = step.run.claim
    if claim is None:
        return "No turn is held."
    forfeit = event.holder_is_dead or step.now > claim.expires or step.actor is Role.PERSON
    return None if forfeit else f"{claim.claimant.name} still holds the {claim.role}'s turn."


@guard("wrote-outside-role", "Answer again without changing, staging or committing anything.")
def nothing_was_written(step: Step, event: TurnEnd) -> str | None:
    return naming("This turn changed what it may only read", event.touched)


@guard("commit-in-flight", "Run `fsm run` to finish the commit, then try again.")
def no_commit_is_in_flight(step: Step, event: object) -> str | None:
    bench = step.run.bench
    return "A proved slice is being committed." if bench and bench.intent else None


@guard("edits-left-over", "Run `fsm run`, which first saves them under a recovery ref.")
def no_edits_are_left_over(step: Step, event: Event) -> str | None:
    return "The last run's unfinished edits are still in the tree." if step.run.leftover else None


@guard("not-waivable", "Mend the cause instead. `fsm why` shows it.")
def code_is_waivable(step: Step, event: Waive) -> str | None:
    if event.slice and event.slice not in step.slices:
        return f"There is no slice {event.slice!r}."
    codes = sorted({OBJECTION} | {rule.code for rule in step.machines.guards() if rule.waivable})
    return None if event.code in codes else f"{event.code!r} is not one of the waivable codes: {listed(codes)}."
