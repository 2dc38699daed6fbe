"""What a run needs before work starts, and a slice before it is selected."""

import re

from fsm.errors import Action
from fsm.protocol.amending import amended
from fsm.protocol.briefs import split_id
from fsm.protocol.events import (
    Begin,
    Commit,
    Confirm,
    Do,
    DraftBrief,
    OpenWave,
    Propose,
    ProposeChecks,
    Rebase,
    Rebrief,
    Select,
    Survey,
)
from fsm.protocol.schedule import lacks_contract, lane_of, next_ready, next_to_start
from fsm.protocol.states import Kind, Lane
from fsm.protocol.step import Step, guard
from fsm.protocol.tasks import Brief
from fsm.protocol.wording import listed, naming

PLACEHOLDER = re.compile(
    r"\W*|todo|tbd|tbc|n/?a|none|x+|fixme|placeholder|lorem ipsum.*|<[^<>]*>|\[[^\[\]]*\]|\{\{[^{}]*\}\}",
    re.IGNORECASE | re.DOTALL,
)


def _is_placeholder(text: str) -> bool:
    return bool(PLACEHOLDER.fullmatch(text.strip().rstrip(".:")))


def _brief_problem(brief: Brief | None) -> str | None:
    if brief is None or not brief.acceptance:
        return "A brief needs a mission and at least one acceptance statement."
    placeholders = [repr(text) for text in (brief.mission, *brief.acceptance) if _is_placeholder(text)]
    return naming("The brief holds placeholders", placeholders)


@guard("brief-incomplete", "State the mission and what will be true when it is done, then try again.")
def brief_is_complete(step: Step, event: Propose | DraftBrief | Rebrief | Confirm) -> str | None:
    match event:
        case Propose(brief=None) | Do():
            return f"{event.request!r} is a placeholder." if _is_placeholder(event.request) else None
        case Propose():
            return _brief_problem(event.brief)
        case Rebrief(brief=None) if step.run.brief is None:
            return naming("These are placeholders", (repr(text) for text in event.add if _is_placeholder(text)))
        case Rebrief():
            return _brief_problem(amended(step.run, event).brief)
        case DraftBrief():
            return _brief_problem(event.report.brief)
    return _brief_problem(step.run.brief)


@guard("no-mission", "Start one with `fsm start`.", Action.START)
def run_is_a_mission(step: Step, event: Rebrief) -> str | None:
    return None if step.run.mission else "Only a mission has a brief."


@guard("unknown-statement", "Name one of the brief's ids, or leave the id out to add a statement.")
def statements_are_known(step: Step, event: Rebrief) -> str | None:
    known, named = step.run.statements, (*event.drop, *(split_id(text)[0] for text in event.add))
    return naming(
        f"The brief has {listed(known) or 'no statements'}, but not", (id for id in named if id and id not in known)
    )


@guard("head-moved", "Run `fsm run`, which goes on from the new head.", Action.RUN)
def head_is_as_known(step: Step, event: Select | OpenWave | Rebase | Commit) -> str | None:
    return None if event.head == step.run.target.head else f"The branch is no longer at {event.head[:10]}."


@guard("no-proposal", "Run `fsm run` to have some proposed, or write your own into .agent/policy.toml.", Action.RUN)
def checks_are_on_offer(step: Step, event: Confirm) -> str | None:
    return "No checks have been proposed." if step.run.checks_on_offer(event.policy) is None else None


@guard("no-checks", "Propose the command that runs this project's tests.")
def checks_are_proposed(step: Step, event: ProposeChecks) -> str | None:
    return None if event.report.checks or event.project_is_empty else "Only an empty project may go without checks."


@guard("check-cannot-run", "Use a command that runs in a fresh checkout. `fsm doctor` tries the policy's there.")
def checks_can_run(step: Step, event: ProposeChecks | Survey) -> str | None:
    return "\n".join(filter(None, (outcome.false_start() for outcome in event.checks))) or None


@guard(
    "broken-base",
    "Fix it, or change the checks and run `fsm confirm`; `fsm doctor` tries them. "
    "To go on regardless: `fsm waive broken-base --reason WHY`. Then run `fsm resume`.",
    Action.RESUME,
    waivable=True,
)
def baseline_can_show_breakage(step: Step, event: Survey) -> str | None:
    if step.run.one_off and lacks_contract(step.run, step.slices):
        return None  # it is asked again once the kind is known
    first = next_ready(step.run, step.slices)
    if first and first.task.kind in (Kind.FIX, Kind.SETUP):
        return None  # fixing this may be its very job, and its proof asks again
    started = (outcome for outcome in event.checks if not outcome.false_start())
    return "\n".join(filter(None, (outcome.blind_spot() for outcome in started))) or None


@guard("not-ready", "Run `fsm plan list` to see what is ready.", Action.PLAN)
def slice_is_next(step: Step, event: object) -> str | None:
    chosen = next_to_start(step.run, step.slices, step.jobs)
    return None if chosen and chosen.id == step.subject_id else f"{step.subject_id} is not the next slice to start."


@guard(
    "nested-repository",
    "Run fsm in that repository, or change the surfaces with `fsm plan edit {slice}`, then release it.",
    Action.PLAN,
)
def surfaces_are_in_this_repository(step: Step, event: Begin) -> str | None:
    return naming("These surfaces lie in a submodule or a nested repository, which no commit here holds", event.nested)


@guard("contract-incomplete", "Complete it with `fsm plan edit {slice}`.", Action.PLAN)
def contract_is_complete(step: Step, event: object) -> str | None:
    return naming(f"The contract of {step.subject_id} lacks", step.subject.task.missing_terms())


@guard(
    "no-other-family",
    "Name a reviewer of another family under [roles] in .agent/policy.toml and `fsm confirm`, "
    "or lower the lane with `fsm plan edit {slice} --lane approve`.",
    Action.CONFIRM,
)
def lane_can_be_staffed(step: Step, event: Select) -> str | None:
    if lane_of(step.run, step.subject.task) is not Lane.FULL:
        return None
    if event.implementer_family and set(event.reviewer_families) - {"", event.implementer_family}:
        return None
    return f"{step.subject_id} is in the `full` lane, and no reviewer is known to be of another model family."
