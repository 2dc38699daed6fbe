"""What can happen to a run or a slice. An event carries the evidence that its guards need."""

from typing import ClassVar

from attrs import Factory, frozen

from fsm.errors import Reason
from fsm.protocol.observations import Evidence, Outcome, Reproduction, StopEvidence
from fsm.protocol.operations import Operation
from fsm.protocol.policy import Check, Policy
from fsm.protocol.records import Claimant
from fsm.protocol.reports import (
    AuditReport,
    BriefReport,
    ChecksReport,
    ClearanceReport,
    ContractReport,
    Fault,
    PlanReport,
    ReviewReport,
    StageReport,
    Verdict,
    VoteReport,
    WorkReport,
)
from fsm.protocol.states import Role
from fsm.protocol.tasks import Brief
from fsm.protocol.tokens import Tokens


@frozen(kw_only=True)
class Event:
    name: ClassVar[str]  # the trigger in the tables
    actor: Role = Role.CONTROLLER
    slice: str = ""  # empty if it concerns the run
    is_cleanup: ClassVar[bool] = False  # it records another step's failure, so a guard that crashes cannot stop it


class Automatic(Event):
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


@frozen(kw_only=True)
class Adopt(Event):
    """A person takes the policy, the role files and the extensions as they are now."""

    name = "adopt"
    policy: Policy
    digest: str = ""
    prompts: dict[str, str] = Factory(dict)
    extensions: dict[str, str] = Factory(dict)  # digests, by path


@frozen(kw_only=True)
class Confirm(Adopt):
    name = "confirm"
    branch: str = ""
    head: str = ""
    autostash: bool = False


@frozen(kw_only=True)
class Wake(Confirm):
    name = "wake"
    isolated: bool = False


@frozen(kw_only=True)
class Do(Wake):
    name = "do"
    request: str


@frozen(kw_only=True)
class Rebrief(Event):
    name = "rebrief"
    brief: Brief | None = None  # a whole new one, or else:
    add: tuple[str, ...] = ()  # acceptance statements. One that starts with an id rewords that statement
    drop: tuple[str, ...] = ()  # ids


@frozen(kw_only=True)
class EditPlan(Event):
    name = "edit_plan"
    operations: tuple[Operation, ...]


@frozen(kw_only=True)
class Decide(Event):
    name = "decide"
    verdict: Verdict
    note: str = ""
    commit: str | None = None  # that the person saw, or its start


@frozen(kw_only=True)
class Answer(Event):
    name = "answer"
    text: str


@frozen(kw_only=True)
class Waive(Event):
    name = "waive"
    code: str
    reason: str


@frozen(kw_only=True)
class CloseConcern(Event):
    name = "close_concern"
    ids: tuple[str, ...]
    reason: str


class Park(Event):
    name = "park"


class Resume(Event):
    name = "resume"


class Cancel(Event):
    name = "cancel"


# The controller's steps for the run


@frozen(kw_only=True)
class SetUp(Automatic):
    """The confirmed checks are written into the policy file."""

    name = "set_up"
    digest: str = ""


@frozen(kw_only=True)
class Survey(Automatic):
    name = "survey"
    checks: tuple[Outcome, ...]


class Rescaffold(Automatic):
    name = "rescaffold"


class StartWork(Automatic):
    name = "start_work"


class Reground(Automatic):
    name = "reground"


@frozen(kw_only=True)
class Select(Automatic):
    name = "select"
    head: str
    implementer_family: str = ""
    reviewer_families: tuple[str, ...] = ()


@frozen(kw_only=True)
class OpenWave(Automatic):
    name = "open_wave"
    head: str


@frozen(kw_only=True)
class VerifyStop(Automatic):
    name = "verify_stop"
    evidence: StopEvidence


class Close(VerifyStop):
    name = "close"


class Rest(Automatic):
    name = "rest"


@frozen(kw_only=True)
class Stale(Event):
    """Somebody else moved the branch."""

    name = "stale"
    head: str
    changes: str = ""  # in a few lines, for the planner


class Retry(Event):
    """Lift the holds that were nobody's fault, to see whether their cause is gone."""

    name = "retry"


@frozen(kw_only=True)
class Charge(Event):
    """What was spent outside any lease: on a turn that was cut short, or waiting."""

    name = "charge"
    is_cleanup = True
    turns: int = 0
    cost: float = 0.0
    tokens: dict[str, Tokens] = Factory(dict)  # by role
    waited: float = 0.0


# The controller's steps for a slice


@frozen(kw_only=True)
class Begin(Automatic):
    name = "begin"
    before: tuple[Outcome, ...] = ()
    nested: tuple[str, ...] = ()  # surfaces that lie in another repository


@frozen(kw_only=True)
class Prove(Automatic):
    name = "prove"
    report: WorkReport
    evidence: Evidence
    commit: str = ""


@frozen(kw_only=True)
class RunStage(Automatic):
    """A stage's command has run on the work."""

    name = "run_stage"
    outcome: Outcome


class Pass(Automatic):
    name = "pass"


class Reopen(Automatic):
    name = "reopen"


class Accept(Automatic):
    name = "accept"


@frozen(kw_only=True)
class Rebase(Prove):
    """The accepted work, put on the branch's head and proved there."""

    name = "rebase"
    head: str
    conflicts: tuple[str, ...] = ()


@frozen(kw_only=True)
class Commit(Automatic):
    name = "commit"
    commit: str
    head: str  # its parent
    product: str


@frozen(kw_only=True)
class Land(Automatic):
    name = "land"
    in_branch: bool
    has_moved: bool = False  # the user's guards were asked before the branch moved, and cannot take that back


class Requeue(Event):
    """The branch moved on before the commit could land."""

    name = "requeue"


class Lose(Event):
    """git no longer has the slice's commits."""

    name = "lose"


# For either


class Exhaust(Automatic):
    name = "exhaust"


@frozen(kw_only=True)
class Refuse(Event):
    """A step of the controller's, or its claim of a turn, was refused. The tables say where that leads."""

    name = "refuse"
    is_cleanup = True
    step: type[Event]
    reasons: tuple[Reason, ...]


# A role's turn


@frozen(kw_only=True)
class TakeTurn(Event):
    name = "claim"
    claimant: Claimant
    key: str
    workspace: str = ""
    commit: str = ""


@frozen(kw_only=True)
class TurnEnd(Event):
    key: str
    cost: float | None = None
    tokens: Tokens | None = None
    model: str = ""
    touched: tuple[str, ...] = ()  # what a role that may not write has changed


@frozen(kw_only=True)
class Expire(TurnEnd):
    name = "expire"
    is_cleanup = True
    holder_is_dead: bool = False


class Abandon(TurnEnd):
    """The turn ended through no fault of the role, so it costs no attempt."""

    name = "abandon"
    is_cleanup = True


@frozen(kw_only=True)
class Fail(TurnEnd):
    name = "fail"
    is_cleanup = True
    reasons: tuple[Reason, ...]
    shown: tuple[Fault, ...] = ()  # those of a refused verdict's faults that their commands did show


@frozen(kw_only=True)
class Ask(TurnEnd):
    name = "ask"
    text: str
    summary: str = ""  # of the turn so far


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
class DraftContract(TurnEnd):
    name = "draft_contract"
    report: ContractReport


@frozen(kw_only=True)
class HandIn(TurnEnd):
    name = "hand_in"
    report: WorkReport
    tree: str
    strays: tuple[str, ...] = ()


@frozen(kw_only=True)
class GiveUp(TurnEnd):
    name = "give_up"
    report: WorkReport


@frozen(kw_only=True)
class Evaluate(TurnEnd):
    """An evaluator's verdict, with what the controller saw of the commands in it."""

    reproductions: tuple[Reproduction, ...] = ()


@frozen(kw_only=True)
class Review(Evaluate):
    name = "review"
    report: ReviewReport


@frozen(kw_only=True)
class Audit(Evaluate):
    name = "audit"
    report: AuditReport


@frozen(kw_only=True)
class Assess(Evaluate):
    """A model's verdict in one of the policy's stages."""

    name = "assess"
    report: StageReport


@frozen(kw_only=True)
class Clear(TurnEnd):
    name = "clear"
    report: ClearanceReport


@frozen(kw_only=True)
class Vote(Evaluate):
    name = "vote"
    report: VoteReport
    head: str  # of the branch, as the vote comes in
