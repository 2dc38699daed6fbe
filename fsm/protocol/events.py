"""What can happen to a run. An event carries the evidence that its guards need."""

from typing import ClassVar

from attrs import frozen

from fsm.errors import Reason
from fsm.protocol.observations import Evidence, Outcome, StopEvidence, Tree
from fsm.protocol.operations import Operation
from fsm.protocol.policy import Check, Policy
from fsm.protocol.records import Claimant, Shelf
from fsm.protocol.reports import (
    AuditReport,
    BriefReport,
    ChecksReport,
    ClearanceReport,
    PlanReport,
    ReviewReport,
    Verdict,
    VoteReport,
    WorkReport,
)
from fsm.protocol.states import Role
from fsm.protocol.tasks import Brief


@frozen(kw_only=True)
class Event:
    name: ClassVar[str]  # the trigger in the workflow table
    actor: Role = Role.CONTROLLER


class Chore(Event):
    """A step that the controller takes by itself, as soon as its row's condition holds."""


# A person's acts


@frozen(kw_only=True)
class Propose(Event):
    name = "propose"
    policy: Policy
    brief: Brief | None = None
    request: str = ""
    checks: tuple[Check, ...] | None = None  # instead of the policy's
    isolated: bool = False
    control: str = ""


@frozen(kw_only=True)
class Adopt(Event):
    """A person takes the set-up files as they are now."""

    name = "adopt"
    policy: Policy
    control: str = ""


@frozen(kw_only=True)
class Confirm(Adopt):
    name = "confirm"
    seen: Tree


@frozen(kw_only=True)
class Wake(Confirm):
    name = "wake"
    isolated: bool = False


@frozen(kw_only=True)
class Rebrief(Event):
    name = "rebrief"
    brief: Brief


@frozen(kw_only=True)
class EditPlan(Event):
    name = "edit_plan"
    operations: tuple[Operation, ...]


@frozen(kw_only=True)
class Decide(Event):
    name = "decide"
    slice: str
    verdict: Verdict
    note: str = ""


@frozen(kw_only=True)
class Answer(Event):
    name = "answer"
    text: str


@frozen(kw_only=True)
class Waive(Event):
    name = "waive"
    code: str
    reason: str
    slice: str = ""


class Park(Event):
    name = "park"


class Resume(Event):
    name = "resume"


class Cancel(Event):
    name = "cancel"


# The controller's own steps


@frozen(kw_only=True)
class SetUp(Chore):
    name = "set_up"
    head: str
    control: str = ""


@frozen(kw_only=True)
class Survey(Chore):
    name = "survey"
    checks: tuple[Outcome, ...]


class Rescaffold(Chore):
    name = "rescaffold"


@frozen(kw_only=True)
class ChecksBroken(Event):
    name = "checks_broken"
    reasons: tuple[Reason, ...]


class Outdate(Chore):
    name = "outdate"


class Exhaust(Chore):
    name = "exhaust"


@frozen(kw_only=True)
class Select(Chore):
    name = "select"
    slice: str
    seen: Tree
    implementer_family: str = ""
    reviewer_families: tuple[str, ...] = ()


@frozen(kw_only=True)
class Begin(Chore):
    name = "begin"
    before: tuple[Outcome, ...] = ()


@frozen(kw_only=True)
class SendBack(Event):
    name = "send_back"
    reasons: tuple[Reason, ...]


@frozen(kw_only=True)
class Reprove(Event):
    name = "reprove"
    evidence: Evidence
    report: WorkReport


@frozen(kw_only=True)
class Commit(Chore):
    name = "commit"
    commit: str
    parents: tuple[str, ...]
    product: str


@frozen(kw_only=True)
class CommitFailed(Event):
    name = "commit_failed"
    reasons: tuple[Reason, ...]


class Skip(Chore):
    name = "skip"


class Accept(Chore):
    name = "accept"


class Recall(Chore):
    name = "recall"


@frozen(kw_only=True)
class Stale(Event):
    name = "stale"
    head: str
    commit_lost: bool = False  # the commit under review is no longer in HEAD's history


@frozen(kw_only=True)
class Tidy(Chore):
    name = "tidy"
    shelf: Shelf | None = None


@frozen(kw_only=True)
class OpenWave(Chore):
    name = "open_wave"
    seen: Tree


@frozen(kw_only=True)
class VerifyStop(Chore):
    name = "verify_stop"
    evidence: StopEvidence


@frozen(kw_only=True)
class StopRefused(Event):
    name = "stop_refused"
    reasons: tuple[Reason, ...]


@frozen(kw_only=True)
class Close(VerifyStop):
    name = "close"
    receipt: str  # the commit on top of the judged HEAD


@frozen(kw_only=True)
class Rest(Chore):
    name = "rest"
    head: str


@frozen(kw_only=True)
class Block(Event):
    name = "block"
    reasons: tuple[Reason, ...]


@frozen(kw_only=True)
class Wait(Event):
    name = "wait"
    seconds: float


@frozen(kw_only=True)
class Expire(Event):
    name = "expire"
    holder_is_dead: bool = False


# A role's turn


@frozen(kw_only=True)
class TakeTurn(Event):
    name = "claim"
    claimant: Claimant
    key: str
    control: str = ""
    before: str = ""


@frozen(kw_only=True)
class TurnEnd(Event):
    key: str
    cost: float | None = None
    model: str = ""
    control: str = ""
    touched: tuple[str, ...] = ()  # what a role that may not write has changed
    head: str = ""


class Abandon(TurnEnd):
    """The turn ended through no fault of the role, so it costs no attempt."""

    name = "abandon"


@frozen(kw_only=True)
class Fail(TurnEnd):
    name = "fail"
    reasons: tuple[Reason, ...]


@frozen(kw_only=True)
class Ask(TurnEnd):
    name = "ask"
    text: str


@frozen(kw_only=True)
class DraftBrief(TurnEnd):
    name = "draft_brief"
    report: BriefReport


@frozen(kw_only=True)
class ProposeChecks(TurnEnd):
    name = "propose_checks"
    report: ChecksReport
    checks: tuple[Outcome, ...] = ()
    project_is_empty: bool = False


@frozen(kw_only=True)
class Plan(TurnEnd):
    name = "plan"
    report: PlanReport


@frozen(kw_only=True)
class Prove(TurnEnd):
    name = "prove"
    report: WorkReport
    evidence: Evidence


@frozen(kw_only=True)
class GiveUp(TurnEnd):
    name = "give_up"
    report: WorkReport


@frozen(kw_only=True)
class Review(TurnEnd):
    name = "review"
    report: ReviewReport


@frozen(kw_only=True)
class Audit(TurnEnd):
    name = "audit"
    report: AuditReport


@frozen(kw_only=True)
class Clear(TurnEnd):
    name = "clear"
    report: ClearanceReport


@frozen(kw_only=True)
class Vote(TurnEnd):
    name = "vote"
    report: VoteReport
