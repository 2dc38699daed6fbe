"""What the roles hand back. A report is a claim: guards weigh it against what the controller saw."""

from enum import StrEnum
from typing import ClassVar

import attrs
from attrs import frozen

from fsm.protocol.fields import (
    MAX_PROSE,
    choice,
    described,
    records,
    slice_id,
    slice_ids,
    text,
    texts,
    version,
)
from fsm.protocol.policy import Check
from fsm.protocol.states import RunState
from fsm.protocol.tasks import Brief, Task, TaskEdit, Terms

REPORT_VERSION = 1
MAX_SCRIPT = 8_000
NOTES = "Up to 3 short, lasting facts about this repository that would save a later worker time."


class Mark(StrEnum):
    PASS = "pass"
    CONCERN = "concern"
    FAIL = "fail"


class Verdict(StrEnum):
    ACCEPT = "accept"
    REJECT = "reject"


class WorkOutcome(StrEnum):
    DONE = "done"
    BLOCKED = "blocked"
    DRIFT = "drift"
    BALLOONED = "ballooned"
    CANNOT_GO_RED = "cannot_go_red"


class ContractOutcome(StrEnum):
    READY = "ready"
    TOO_LARGE = "too_large"
    NOTHING_TO_DO = "nothing_to_do"


@frozen(kw_only=True)
class Grade:
    grade: Mark = choice("", Mark)
    reason: str = text("What you saw.")
    criterion: str = text("For a fail: what it breaks, as C1... (contract), B1..., 'brief' or F1... (finding).", "")


@frozen(kw_only=True)
class Rubric:
    contract_coverage: Grade
    correctness_risk: Grade
    verification_evidence: Grade
    docs_and_state_parity: Grade

    def marked(self, mark: Mark) -> dict[str, Grade]:
        grades: dict[str, Grade] = attrs.asdict(self, recurse=False)
        return {dimension: grade for dimension, grade in grades.items() if grade.grade is mark}


@frozen
class Fault:
    what: str = text("What is wrong, and where.")
    criterion: str = text("The id of what it breaks, such as C1 or B2, if any.", "")
    command: str = text(
        "Shows the fault: exits non-zero now, and 0 once it is fixed. "
        "fsm runs it from the root of a clean checkout, so put any script inline.",
        "",
        MAX_SCRIPT,
    )


@frozen(kw_only=True)
class Dispute:
    command: str = text("A reviewer's command, as it was given.", limit=MAX_SCRIPT)
    reason: str = text("Why correct work cannot make it pass.")


@frozen(kw_only=True)
class Ruling:
    finding: str = text("Its id, such as F1.")
    verdict: Verdict = choice("`accept` if the work is right as it is, `reject` if it must be redone.", Verdict)
    reason: str = text("What you saw.")


@frozen(kw_only=True)
class Report:
    name: ClassVar[str]
    version: int = version(REPORT_VERSION)
    summary: str = text("What you did or found, in a few sentences.", limit=MAX_PROSE)
    question: str = text("Only if you cannot go on without a person: one question. The rest is then unused.", "")


@frozen(kw_only=True)
class BriefReport(Report):
    name = "brief"
    brief: Brief | None = described("The brief that you drafted.", None)


@frozen(kw_only=True)
class ChecksReport(Report):
    name = "checks"
    checks: tuple[Check, ...] = records("The repository's checks. None for an empty project.", from_text=Check)
    notes: tuple[str, ...] = texts(NOTES)


@frozen(kw_only=True)
class PlanReport(Report):
    name = "plan"
    add: tuple[Task, ...] = records("New slices.")
    edit: tuple[TaskEdit, ...] = records("Changes to slices that are not done.")
    release: tuple[str, ...] = slice_ids("Slices to move from `backlog` or `scope` to `todo`.")
    withdraw: tuple[str, ...] = slice_ids("Slices to move from `todo` back to `scope`.")
    cancel: tuple[str, ...] = slice_ids("Slices that are no longer wanted.")
    next: str = slice_id("The ready slice to do next. Empty leaves it to priority and age.", "")
    notes: tuple[str, ...] = texts(NOTES)


@frozen(kw_only=True)
class ContractReport(Report):
    name = "contract"
    outcome: ContractOutcome = choice(
        "`too_large`: it needs several commits. `nothing_to_do`: the project does this already.",
        ContractOutcome,
        ContractOutcome.READY,
    )
    id: str = slice_id("A short name for the slice, such as paging-last-page.", "")
    contract: Terms | None = described("With `ready`: the one slice that does all that was asked.", None)
    notes: tuple[str, ...] = texts(NOTES)


@frozen(kw_only=True)
class WorkReport(Report):
    name = "work"
    outcome: WorkOutcome = choice(
        "All but `done` send the slice back to planning. `blocked`: something that it needs is missing. "
        "`drift`: the contract is wrong, or forbids a change that is needed. `ballooned`: too large for one slice. "
        "`cannot_go_red`: no test can fail before the change.",
        WorkOutcome,
    )
    claims: tuple[str, ...] = texts("With `done`, at least one: shell commands that you saw pass.")
    subject: str = text("The commit's subject, if the repository has a convention. Empty uses the title.", "", 200)
    disputes: tuple[Dispute, ...] = records("Only if a reviewer's command is itself wrong. The next review decides.")
    notes: tuple[str, ...] = texts(NOTES)


@frozen(kw_only=True)
class Evaluation(Report):
    commit: str = text("The commit that you examined.")
    verdict: Verdict = choice("`reject` needs a fault, and `accept` allows none.", Verdict)
    faults: tuple[Fault, ...] = records("What must be fixed. Each needs a `criterion` or a `command`.", from_text=Fault)
    concerns: tuple[str, ...] = texts("What a person should know, but need not stop the work.")
    # Another way to give faults and concerns. It is accepted, and left out of the schema.
    rubric: Rubric | None = attrs.field(default=None, metadata={"unlisted": True})

    @property
    def all_faults(self) -> tuple[Fault, ...]:
        failed = self.rubric.marked(Mark.FAIL).values() if self.rubric else ()
        return (*self.faults, *(Fault(grade.reason, grade.criterion) for grade in failed))

    @property
    def all_concerns(self) -> tuple[str, ...]:
        noted = self.rubric.marked(Mark.CONCERN).values() if self.rubric else ()
        return (*self.concerns, *(grade.reason for grade in noted))


@frozen(kw_only=True)
class ReviewReport(Evaluation):
    name = "review"
    blockers: tuple[Task, ...] = records("Rarely, with `reject`: slices that must land before this one.", most=10)
    rulings: tuple[Ruling, ...] = records("One for each of the prompt's findings to rule on.", most=2_000)


@frozen(kw_only=True)
class AuditReport(Evaluation):
    name = "audit"
    gaps: tuple[str, ...] = texts("Work that the brief needs and no slice in the plan covers.")


@frozen(kw_only=True)
class VoteReport(Evaluation):
    name = "vote"


@frozen(kw_only=True)
class ClearanceReport(Report):
    name = "clearance"
    verdict: Verdict = choice("Whether the slice may pass the gate without a person.", Verdict)
    reasoning: str = text("Why. It is posted on the slice and kept in the receipt.", limit=MAX_PROSE)


@frozen(kw_only=True)
class StageReport(Evaluation):
    name = "stage"
    faults: tuple[Fault, ...] = records("What must be fixed.", from_text=Fault)


REPORT_OF_STATE: dict[RunState, type[Report]] = {
    RunState.DRAFT: BriefReport,
    RunState.BOOTSTRAP: ChecksReport,
    RunState.REGROUND: PlanReport,
    RunState.STOP_WAVE: VoteReport,
    RunState.CLOSING: PlanReport,
}
_OTHERS: tuple[type[Report], ...] = (
    ContractReport,
    WorkReport,
    ReviewReport,
    AuditReport,
    ClearanceReport,
    StageReport,
)
REPORTS = {report.name: report for report in (*REPORT_OF_STATE.values(), *_OTHERS)}
