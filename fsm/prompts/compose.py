"""A turn's prompt: first what is the same in every turn of its kind, so that it is cached, and then the turn's own."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from attrs import fields_dict

from fsm.prompts import duties
from fsm.prompts import run_sections as run
from fsm.prompts import slice_sections as its
from fsm.prompts.occasion import Facts, Observed, Occasion
from fsm.prompts.report_format import format_of
from fsm.prompts.rules import ADDING, guards_on, names_any, own_rules, stated
from fsm.prompts.text import block, clip, first
from fsm.protocol import reports
from fsm.protocol.machines import Machines
from fsm.protocol.records import State
from fsm.protocol.states import RunState, SliceState
from fsm.protocol.tasks import Task

Section = Callable[[Facts], str]
THIS_TURN = "# This turn"
CAUSE_ROOM = 4_000
REFUSAL_ROOM = 12_000


class Layout(NamedTuple):
    duty: duties.Duty
    standing: tuple[Section, ...] = ()  # as unchanging as the policy
    context: tuple[Section, ...] = ()
    news: tuple[Section, ...] = ()  # also for a model that has had the context
    unsaid: tuple[str, ...] = ()  # optional fields of the report that it has no use for, or is told of when it has


# A blocker that comes with no contract gets one from the planner.
_BLOCKERS_CONTRACT = tuple(f"blockers.{name}" for name in fields_dict(Task) if name not in ("title", "spec"))
_OF_A_COMMIT = (its.comments, its.proof, its.diff)
CLOSING = Layout(
    duties.CLOSING,
    context=(run.amendments, run.votes, run.plan, run.replanning),
    news=(run.findings,),
    unsaid=(*run.PLAN_CHANGES, "add.commands.covers", "notes"),
)
LAYOUTS: dict[type[reports.Report], Layout] = {
    reports.BriefReport: Layout(duties.BRIEF, context=(run.notes,)),
    reports.ChecksReport: Layout(duties.CHECKS, context=(run.notes, run.checks)),
    reports.PlanReport: Layout(
        duties.PLAN,
        standing=(run.size_limit, run.on_a_board, run.checks),
        context=(run.amendments, run.notes, run.baseline, run.shown_by_judges, run.plan, run.replanning),
        news=(run.findings,),
        unsaid=(*run.PLAN_CHANGES, "add.commands.covers"),
    ),
    reports.ContractReport: Layout(
        duties.CONTRACT,
        standing=(run.size_limit, run.checks),
        context=(run.notes, run.baseline, run.plan),
        news=(run.findings,),
        unsaid=("contract.commands.covers",),
    ),
    reports.WorkReport: Layout(
        duties.WORK,
        standing=(run.size_limit, its.trying, run.checks),
        context=(run.notes, run.old_failures, run.earlier_slices, run.later_slices, its.failing_now),
        news=(
            run.amendments,
            its.contract,
            its.what_to_show,
            its.earlier_work,
            its.shown_faults,
            its.comments,
            its.conflicts,
        ),
        unsaid=("disputes",),
    ),
    reports.ReviewReport: Layout(
        duties.REVIEW,
        standing=(its.one_commit,),
        context=(run.amendments, run.other_slices),
        news=(its.contract, *_OF_A_COMMIT, its.to_rule_on),
        unsaid=("rulings", *_BLOCKERS_CONTRACT),
    ),
    reports.AuditReport: Layout(
        duties.AUDIT, context=(run.amendments, run.other_slices), news=(its.contract, its.comments, its.diff)
    ),
    reports.StageReport: Layout(
        duties.STAGE, context=(run.amendments, run.other_slices), news=(its.stage, its.contract, *_OF_A_COMMIT)
    ),
    reports.ClearanceReport: Layout(
        duties.CLEARANCE, context=(run.amendments, run.other_slices), news=(its.contract, *_OF_A_COMMIT, its.verdicts)
    ),
    reports.VoteReport: Layout(
        duties.VOTE, context=(run.amendments, run.baseline, run.reviews, run.concerns, run.mission_diff)
    ),
}


def _turn(facts: Facts) -> str:
    """For programs that play a role, and for the commit that a verdict must name."""
    occasion, item = facts.occasion, facts.state.slices.get(facts.occasion.slice)
    position = item.stage or item.state if item else facts.run.state
    turn = {
        "role": occasion.role,
        "state": RunState.IMPLEMENT if position is SliceState.IN_PROGRESS else position,
        "report": occasion.report.name,
        "slice": occasion.slice,
        "commit": occasion.commit,
        "commits": len(item.attempts) if item else 0,
        "refusals": facts.state.activity(occasion.slice).failures,
    }
    return block("turn", turn)


def _refusal(facts: Facts) -> str:
    reasons = facts.state.activity(facts.occasion.slice).refusal
    rows = [{"code": one.code, "cause": clip(one.cause, CAUSE_ROOM), "way_out": one.way_out} for one in reasons]
    return block("last_refusal", first(rows, REFUSAL_ROOM), "fsm refused the last try. Correct this first:")


def _joined(parts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, parts))


def compose(machines: Machines, state: State, occasion: Occasion, observed: Observed) -> tuple[str, str]:
    """The full prompt, and a follow-up for a conversation that has had one for this role."""
    facts, report = Facts(machines, state, occasion, observed), occasion.report
    layout = CLOSING if state.run.state is RunState.CLOSING and report is reports.PlanReport else LAYOUTS[report]
    depth = facts.item.depth if occasion.slice else 0
    may_block = not state.run.one_off and depth < state.run.policy.budgets.follow_up_depth
    answer = format_of(report, layout.unsaid if may_block else (*layout.unsaid, "blockers"))
    guards = guards_on(machines, report, ADDING if report is reports.PlanReport else ())
    standing = [
        layout.duty.task,
        layout.duty.how,
        stated((guard for guard in guards if not names_any(guard, layout.unsaid)), "Rules:"),
        own_rules(machines, report),
        *(section(facts) for section in layout.standing),
        state.run.setup.prompts.get(occasion.role, ""),
        answer,
    ]
    context = [run.brief(facts), THIS_TURN, *(section(facts) for section in layout.context)]
    news = [section(facts) for section in (run.waivers, run.answers, *layout.news, _refusal, _turn)]
    news.append("Do the task, then answer with the JSON object alone.")
    diff = its.diff(facts)  # too large to say twice
    follow_up = [layout.duty.task, answer, *(part for part in news if part != diff)]
    return _joined([*standing, *context, *news]), _joined(follow_up)
