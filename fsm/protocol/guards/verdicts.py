"""What makes a review, an audit, a vote or a person's decision count."""

import re

from fsm.errors import Action
from fsm.protocol.events import Assess, Audit, Clear, Review, RunStage, Vote
from fsm.protocol.reports import Mark, Verdict
from fsm.protocol.step import Step, guard
from fsm.protocol.wording import listed, naming

Evaluated = Review | Audit | Vote
SHORTEST_COMMIT = 7


@guard("wrong-commit", "Examine the commit that the prompt names, and name it in `commit`.")
def verdict_is_on_this_commit(step: Step, event: Evaluated | Assess) -> str | None:
    wanted = step.wave.head if isinstance(event, Vote) else step.attempt.commit
    named = event.report.commit.strip().lower()
    if not wanted or (len(named) >= SHORTEST_COMMIT and wanted.startswith(named)):
        return None
    return f"The report is on {named[:40]!r}, not on {wanted}."


@guard("verdict-contradicts", "Accept with no failed dimension, or reject with at least one.")
def verdict_follows_from_rubric(step: Step, event: Evaluated) -> str | None:
    failed = event.report.rubric.marked(Mark.FAIL)
    if event.report.verdict is Verdict.REJECT:
        return None if failed else "The verdict rejects, yet no dimension fails."
    if isinstance(event, Review) and event.report.blockers:
        return "The verdict accepts, yet it lists blockers."
    rulings = event.report.rulings if isinstance(event, Review) else ()
    rejected = [ruling.finding for ruling in rulings if ruling.verdict is Verdict.REJECT]
    return naming("The verdict accepts, yet these fail", [*failed, *rejected])


@guard("faults-contradict", "Accept with no fault, or reject with at least one.")
def only_a_rejection_lists_faults(step: Step, event: Assess) -> str | None:
    if event.report.verdict is Verdict.REJECT:
        return None if event.report.faults else "The verdict rejects, yet it lists no fault."
    return "The verdict accepts, yet it lists faults." if event.report.faults else None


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


@guard("fail-untied", "Name the criterion that it breaks, or grade it `concern`.")
def failures_name_a_criterion(step: Step, event: Evaluated) -> str | None:
    known = [f"C{n + 1}" for n in range(len(step.attempt.contract.criteria))] if step.subject_id else []
    known += step.subject.findings_to_rule_on if step.subject_id else ()
    if brief := step.run.brief:
        known += ["BRIEF", *(f"B{n + 1}" for n in range(len(brief.acceptance)))]
    failed = event.report.rubric.marked(Mark.FAIL)
    untied = [
        name for name, grade in failed.items() if not set(re.findall(r"\w+", grade.criterion.upper())) & set(known)
    ]
    return naming(f"A fail must name one of {listed(known)}; these do not", untied)


@guard("finding-unruled", "Give one entry in `rulings` for each finding to rule on.")
def each_finding_is_ruled_on(step: Step, event: Review) -> str | None:
    due, ruled = list(step.subject.findings_to_rule_on), [one.finding.strip().upper() for one in event.report.rulings]
    if sorted(ruled) == sorted(due):
        return None
    return f"The findings are: {listed(due) or 'none'}. The report rules on: {listed(ruled) or 'none'}."


@guard("follow-up-cap", "Give your findings as failed dimensions, without `blockers`.")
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
