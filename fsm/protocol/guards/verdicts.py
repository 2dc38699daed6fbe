"""What makes a review, an audit, a vote or a person's decision count."""

from fsm.errors import Action
from fsm.protocol.concerns import open_concerns
from fsm.protocol.events import Clear, CloseConcern, Review, RunStage, Vote
from fsm.protocol.faults import Evaluated, Weighed, criterion_ids, rejected_findings, weigh
from fsm.protocol.reports import Verdict
from fsm.protocol.step import Step, guard
from fsm.protocol.wording import listed, naming

SHORTEST_COMMIT = 7


@guard("wrong-commit", "Examine the commit that the prompt names, and name it in `commit`.")
def verdict_is_on_this_commit(step: Step, event: Evaluated) -> str | None:
    wanted = step.wave.head if isinstance(event, Vote) else step.attempt.commit
    named = event.report.commit.strip().lower()
    if not wanted or (len(named) >= SHORTEST_COMMIT and wanted.startswith(named)):
        return None
    return f"The report is on {named[:40]!r}, not on {wanted}."


@guard("verdict-contradicts", "Accept with no fault, or reject with at least one.")
def verdict_follows_from_faults(step: Step, event: Evaluated) -> str | None:
    faults = [*(repr(fault.what) for fault in event.report.all_faults), *rejected_findings(event)]
    if event.report.verdict is Verdict.REJECT:
        return None if faults else "The verdict rejects, yet it lists no fault."
    if isinstance(event, Review) and event.report.blockers:
        return "The verdict accepts, yet it lists blockers."
    return naming("The verdict accepts, yet it lists as faults", faults)


@guard("stage-stale", "Run `fsm run`, which runs the stage again.", Action.RUN)
def command_ran_on_this_work(step: Step, event: RunStage) -> str | None:
    wanted = step.machines.stages[step.subject.stage].command, step.attempt.proof.product
    return None if (event.outcome.command, event.outcome.product) == wanted else "It is another command's or tree's."


@guard(
    "stage-cannot-run",
    "Install what it needs, or change the stage in the policy and run `fsm confirm`. Then run `fsm run`.",
    Action.RUN,
)
def command_came_to_an_end(step: Step, event: RunStage) -> str | None:
    return None if event.outcome.ran else f"The stage {step.subject.stage} has no verdict: {event.outcome.failure()}"


def _baseless(step: Step, event: Evaluated) -> list[Weighed]:
    """All the faults, if nothing bears the rejection out."""
    faults = weigh(step, event) if event.report.verdict is Verdict.REJECT else []
    return [] if rejected_findings(event) or any(one.counts for one in faults) else faults


@guard(
    "fail-untied",
    "Name the `criterion` that it breaks, show it with a `command`, or list it under `concerns`.",
    about="A rejection needs a fault that names the criterion it breaks, or that a command shows.",
)
def failures_name_a_criterion(step: Step, event: Evaluated) -> str | None:
    untied = [repr(one.fault.what) for one in _baseless(step, event) if not one.doubt]
    return naming(f"These faults have no command, and name none of {listed(criterion_ids(step))}", untied)


@guard(
    "fault-not-shown",
    "If this work causes the fault, give a command that prints what is wrong and exits 1. It runs in a clean checkout, "
    "so put any script inline, and put `timeout 10` before what may hang. If the fault was there before, or you cannot "
    "show it, list it under `concerns`.",
    about="A fault's command must fail on this commit, and not in the same way without the work.",
)
def commands_show_their_faults(step: Step, event: Evaluated) -> str | None:
    doubted = (one for one in _baseless(step, event) if one.doubt)
    return "\n".join(f"{one.fault.what!r} is not shown, as {one.doubt}" for one in doubted) or None


@guard("unknown-concern", "Run `fsm concern list`.", Action.STATUS)
def concerns_are_open(step: Step, event: CloseConcern) -> str | None:
    known = {concern.id.lower() for concern in open_concerns(step.before)}
    return naming("These are not open concerns", [repr(id[:80]) for id in event.ids if id.lower() not in known])


@guard("finding-unruled", "Give one entry in `rulings` for each finding to rule on.")
def each_finding_is_ruled_on(step: Step, event: Review) -> str | None:
    due, ruled = list(step.subject.findings_to_rule_on), [one.finding.strip().upper() for one in event.report.rulings]
    if sorted(ruled) == sorted(due):
        return None
    return f"The findings are: {listed(due) or 'none'}. The report rules on: {listed(ruled) or 'none'}."


@guard("follow-up-cap", "Give your findings as `faults`, without `blockers`.")
def follow_ups_are_capped(step: Step, event: Review) -> str | None:
    if event.report.blockers and step.run.one_off:
        return "This run makes one commit, so no other slice can land first."
    capped = event.report.blockers and step.subject.depth >= step.run.policy.budgets.follow_up_depth
    return f"{step.subject_id} is a follow-up at depth {step.subject.depth}, the policy's limit." if capped else None


@guard("gate-attended", "A person decides with `fsm approve {slice}` or `fsm reject {slice}`.", Action.DECIDE)
def gate_is_unattended(step: Step, event: Clear) -> str | None:
    lane = step.attempt.lane
    return None if lane in step.run.policy.lanes.unattended else f"The policy lets no agent clear the `{lane}` lane."


@guard("verdicts-contradict", "Run `fsm plan show {slice}`, and cancel the slice if it is not wanted.", Action.PLAN)
def verdicts_allow_acceptance(step: Step, event: object) -> str | None:
    attempt = step.attempt
    lacks = any(
        not attempt.review_skipped if stage.is_built_in else stage.is_owed(step.run, step.subject)
        for stage in step.machines.stages.values()
        if stage.name not in attempt.verdicts
    )
    if attempt.rejected or attempt.needs_gate or lacks:
        return f"{step.subject_id} lacks a verdict that its lane needs, or one rejects it."
    return None
