"""The state that is saved: one run and the slices of the plan."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any, TypeVar

from attrs import Factory, frozen

from fsm.errors import Reason
from fsm.protocol.briefs import Amendment, by_id, with_ids
from fsm.protocol.findings import Finding, Weight
from fsm.protocol.observations import Outcome, Result
from fsm.protocol.policy import Check, Policy
from fsm.protocol.reports import Dispute, Evaluation, Grade, Mark, Rubric, Ruling, Verdict, WorkReport
from fsm.protocol.states import Lane, Role, RunState, SliceState
from fsm.protocol.tasks import Brief, Contract, Task
from fsm.protocol.tokens import Tokens


@frozen(kw_only=True)
class Comment:
    author: str
    text: str
    at: float


@frozen(kw_only=True)
class Waiver:
    code: str
    reason: str
    at: float


@frozen(kw_only=True)
class GuardRecord:
    """One of the user's own guards has let a slice through."""

    description: str
    evidence: str = ""  # as JSON, if it asks for any
    waived: bool = False


@frozen(kw_only=True)
class Claimant:
    """Who takes a turn."""

    name: str
    worker: str = ""
    model: str = ""
    family: str = ""
    driven: bool = False  # `fsm run` holds the turn
    spawned: bool = False  # the controller started it as a fresh process, so it is known to be independent
    confined: bool = False  # it runs under bubblewrap
    pid: int | None = None  # the process whose death frees the lease


@frozen(kw_only=True)
class Lease:
    """The right to hand in one report."""

    role: Role
    report: str
    claimant: Claimant
    key: str  # a digest: the key itself is never stored
    workspace: str
    commit: str  # that the workspace was given
    started: float
    uptime: float  # a clock that stands still while the machine sleeps
    seconds: float  # how long it lasts
    revision: int
    findings: int  # how many of the planner's it was shown


@frozen(kw_only=True)
class Activity:
    """Where the run, or one slice, stands with those who work on it."""

    awaits: Role | None = None  # the machines set it after each step, so that reading the status needs none
    leases: tuple[Lease, ...] = ()  # only judges hold several at once
    failures: int = 0  # turns in a row
    refusal: tuple[Reason, ...] = ()  # of the latest turn
    question: str = ""
    hold: tuple[Reason, ...] = ()  # why it cannot go on until a person has acted

    @property
    def is_stopped(self) -> bool:
        return bool(self.question or self.hold)


@frozen(kw_only=True)
class TurnRecord:
    role: Role
    claimant: Claimant
    started: float
    seconds: float
    cost: float | None
    tokens: Tokens | None = None
    refused: tuple[str, ...] = ()


@frozen(kw_only=True)
class ShownFault:
    """The controller saw its command fail, and the rework must make it pass."""

    what: str
    command: str
    output: str
    failed_tests: int = 0

    def is_fixed(self, outcome: Outcome, tolerated: frozenset[str]) -> bool:
        """Tolerated tests may go on failing, unless they are all that showed it."""
        return outcome.holds(tolerated) and not 0 < self.failed_tests <= len(outcome.failed)


@frozen(kw_only=True)
class Concern:
    """What an evaluator noted without rejecting for it."""

    id: str
    role: Role
    by: str
    slice: str  # empty for a judge's
    text: str
    command: str = ""  # that showed it, if it was a fault
    run: int = 0
    epoch: int = 0
    closed: str = ""  # why


@frozen(kw_only=True)
class Assessment:
    """A stage's or a judge's verdict."""

    by: Claimant
    commit: str
    verdict: Verdict
    summary: str
    rubric: Rubric | None = None  # if the report had one
    faults: tuple[str, ...] = ()
    shown: tuple[ShownFault, ...] = ()  # those of the faults that a command showed
    concerns: tuple[str, ...] = ()

    def _graded(self, mark: Mark) -> list[Grade]:
        """Earlier releases stored the rubric alone."""
        return list(self.rubric.marked(mark).values()) if self.rubric else []

    @property
    def all_faults(self) -> tuple[str, ...]:
        return self.faults or tuple(f"({grade.criterion}) {grade.reason}" for grade in self._graded(Mark.FAIL))

    @property
    def all_concerns(self) -> tuple[str, ...]:
        return self.concerns or tuple(grade.reason for grade in self._graded(Mark.CONCERN))

    @classmethod
    def of(cls, report: Evaluation, by: Claimant, commit: str) -> "Assessment":
        return cls(by=by, commit=commit, verdict=report.verdict, summary=report.summary, rubric=report.rubric)


@frozen(kw_only=True)
class Approval:
    by: str
    verdict: Verdict
    note: str
    unattended: bool = False


@frozen(kw_only=True)
class Proof:
    tree: str
    product: str
    summary: str
    subject: str = ""
    paths: tuple[str, ...]
    lines: int
    added: tuple[str, ...] = ()  # paths, and names of tests: a rework of this attempt may take them back
    red_gate: str  # "red", "green", "more tests", "carried over" or "none"
    before: tuple[Result, ...]
    checks: tuple[Result, ...]
    commands: tuple[Result, ...]
    claims: tuple[Result, ...]
    exemptions: tuple[Reason, ...]  # guards that said no and were allowed or waived
    tolerated: tuple[str, ...]  # what fails now, and failed twice on the basis
    findings: tuple[Finding, ...] = ()  # for review, and notes
    fixed: tuple[Result, ...] = ()  # of the commands that showed faults in earlier attempts
    disputes: tuple[Dispute, ...] = ()  # for those of them that still fail


class AttemptOutcome(StrEnum):
    PENDING = "pending"
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    LOST = "lost"  # it no longer fits the branch, or git no longer has it


@frozen(kw_only=True)
class Attempt:
    """One proved commit for a slice, with all that was later said about it."""

    contract: Contract
    digest: str
    lane: Lane  # the contract's, or higher for the paths that changed
    proof: Proof
    turns: tuple[TurnRecord, ...]
    commit: str = ""  # on a private ref, until it lands
    review_required: bool = True  # as it was when the work was proved, whichever run comes to review it
    review_skipped: bool = False
    verdicts: dict[str, Assessment] = Factory(dict)  # by stage
    approval: Approval | None = None
    blockers: tuple[Task, ...] = ()
    rulings: tuple[Ruling, ...] = ()
    dismissed: tuple[str, ...] = ()  # disputed commands that its review agreed are wrong
    gaps: tuple[str, ...] = ()
    outcome: AttemptOutcome = AttemptOutcome.PENDING
    on_branch: bool = False  # from a migrated store: it was committed there before its verdicts were known

    @property
    def rejected(self) -> bool:
        return any(said and said.verdict is Verdict.REJECT for said in (*self.verdicts.values(), self.approval))

    @property
    def needs_gate(self) -> bool:
        return self.lane is not Lane.AUTO and self.approval is None


@frozen(kw_only=True)
class Submission:
    """Work that was handed in and is yet to be proved."""

    report: WorkReport
    tree: str
    strays: tuple[str, ...] = ()


@frozen(kw_only=True)
class Assignment:
    """What an implementer is working on."""

    contract: Contract
    digest: str
    submission: Submission | None = None


@frozen(kw_only=True)
class Source:
    """What a plan file last said of a slice or the brief: it tells the file's later edits from those made here."""

    format: str = ""
    file: str = ""  # from the repository's root; empty for an export that was printed
    group: str = ""  # the feature, tag or file within which a task's id means something
    origin: str = ""
    title: str = ""
    body: str = ""  # digests of words: of its own description, and of all its text
    text: str = ""
    needs: tuple[str, ...] = ()
    digests: dict[str, str] = Factory(dict)  # of each other field that is set


@frozen(kw_only=True)
class SharedBrief:
    """The brief that goes with the plan. It outlives runs, and starts none."""

    brief: Brief | None = None
    sources: tuple[Source, ...] = ()


@frozen(kw_only=True, slots=False)
class Slice:
    task: Task
    state: SliceState = SliceState.BACKLOG
    stage: str = ""  # the one that it is in, while it is `committed`
    order: int = 0
    author: Role = Role.PERSON
    origin: str = ""  # its identity in the file that it was imported from
    sources: tuple[Source, ...] = ()  # the plan files that hold it, the latest last
    unread: bool = False  # an import wrote to it, and no person has released it since
    depth: int = 0  # 1 for a review's blocker, 2 for a blocker's blocker
    revision: int = 0  # of the plan, when a person or a chat last changed it
    comments: tuple[Comment, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    guards: dict[str, GuardRecord] = Factory(dict)  # by code, since it last left `todo`
    turns: tuple[TurnRecord, ...] = ()
    attempts: tuple[Attempt, ...] = ()
    assignment: Assignment | None = None  # from selection until the work is proved
    activity: Activity = Activity()
    landing: str = ""  # the commit that the branch is about to be moved to
    sent_back: bool = False  # it is in `scope` because it could not be done as it was

    @property
    def id(self) -> str:
        return self.task.id

    @property
    def contract(self) -> Contract:
        """Of a slice in flight."""
        return (self.assignment or self.attempts[-1]).contract

    @property
    def unaccepted_on_branch(self) -> tuple[Attempt, ...]:
        return tuple(one for one in self.attempts if one.on_branch and one.outcome is not AttemptOutcome.ACCEPTED)

    @property
    def under_review(self) -> tuple[Attempt, ...]:
        """All that accepting the latest attempt accepts."""
        return (*(one for one in self.attempts[:-1] if one.on_branch), *self.attempts[-1:])

    @property
    def findings_to_rule_on(self) -> dict[str, Finding]:
        found = dict.fromkeys(finding for attempt in self.under_review for finding in attempt.proof.findings)
        return {f"F{n}": one for n, one in enumerate((one for one in found if one.weight is Weight.REVIEW), 1)}

    @property
    def shown_faults(self) -> tuple[ShownFault, ...]:
        """What its work must fix, and keep fixed."""
        owed: dict[str, ShownFault] = {}
        for attempt in self.attempts:
            owed = {command: fault for command, fault in owed.items() if command not in attempt.dismissed}
            owed |= {fault.command: fault for said in attempt.verdicts.values() for fault in said.shown}
        return tuple(owed.values())

    @property
    def implementers(self) -> list[Claimant]:
        return [turn.claimant for turn in self.turns if turn.role is Role.IMPLEMENTER]

    def count(self, outcome: AttemptOutcome) -> int:
        return sum(attempt.outcome is outcome for attempt in self.attempts)


@frozen(kw_only=True)
class Baseline:
    """What failed before any work. It only ever shrinks."""

    tests: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()  # checks that fail without naming a test, where a person has waived that


@frozen(kw_only=True)
class Wave:
    epoch: int
    head: str
    votes: tuple[Assessment, ...] = ()
    checks: tuple[Result, ...] | None = None  # set once the stop verifier has passed
    reconciled: bool = False


@frozen(kw_only=True)
class Spent:
    """By all slices together."""

    turns: int = 0
    seconds: float = 0.0
    cost: float = 0.0
    waited: float = 0.0
    tokens: int = 0  # as the budget counts them


@frozen(kw_only=True)
class Setup:
    """What a person confirmed beside the policy, and what is known of the checks."""

    digest: str = ""  # of the policy file and the role files
    prompts: dict[str, str] = Factory(dict)  # the role files, by role
    extensions: dict[str, str] = Factory(dict)  # digests, by path. They outlast the run
    uncommitted: bool = False  # the confirmed checks may not be in the policy file yet
    proposal: tuple[Check, ...] | None = None
    checks_deferred: bool = False  # an empty project has none yet
    baseline: Baseline | None = None
    confined: bool = False  # as the latest turn was


@frozen(kw_only=True)
class Target:
    """Where slices land."""

    branch: str = ""  # empty for a detached HEAD
    head: str = ""  # as the run last saw it
    isolated: bool = False
    own_branch: str = ""  # of the latest isolated run, which the next one goes on with
    autostash: bool = False


@frozen(kw_only=True)
class Planning:
    findings: tuple[str, ...] = ()  # what the regrounder has yet to answer
    preferred: str = ""
    objection: str = ""  # a "no" that nothing has answered yet
    shown: tuple[ShownFault, ...] = ()  # by judges: the mission does not end while one of these fails
    replans: int = 0  # since the branch last moved
    brief_changed: bool = False  # since the regrounder last planned. No slice lands meanwhile


@frozen(kw_only=True, slots=False)
class Run:
    """What concerns the whole. Each slice carries its own contract, turns and verdicts."""

    state: RunState = RunState.IDLE
    number: int = 0
    mission: bool = False
    one_off: bool = False  # from `fsm do`: one request, one slice, and nothing else
    only_slice: str = ""  # that slice, once it has a contract
    request: str = ""  # the sentence from which a brief, or a one-off's contract, is drafted
    brief: Brief | None = None
    brief_ids: tuple[str, ...] = ()  # of its acceptance statements
    amendments: tuple[Amendment, ...] = ()
    shared: SharedBrief = SharedBrief()
    confirmed: bool = False
    policy: Policy = Policy()
    setup: Setup = Setup()
    target: Target = Target()
    planning: Planning = Planning()
    activity: Activity = Activity()
    epoch: int = 0
    revision: int = 0
    answers: tuple[Comment, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    concerns: tuple[Concern, ...] = ()  # they outlast the run
    wave: Wave | None = None
    in_flight: tuple[str, ...] = ()  # with those that are held in `todo`
    queue: tuple[str, ...] = ()  # the merge queue
    landed: tuple[str, ...] = ()
    spent: Spent = Spent()
    tokens: dict[str, Tokens] = Factory(dict)  # by role, over all runs: those that no slice's turn holds

    @property
    def statements(self) -> dict[str, str]:
        """The brief's acceptance statements, by id."""
        return by_id(self.brief, self.brief_ids)

    @property
    def brief_to_share(self) -> Brief | None:
        return with_ids(self.brief, self.brief_ids) if self.brief else self.shared.brief

    def checks_on_offer(self, policy: Policy) -> tuple[Check, ...] | None:
        """What confirming would put in place of the old checks. A person's own edit goes before any proposal."""
        return policy.checks if policy.checks and policy.checks != self.policy.checks else self.setup.proposal


@frozen
class State:
    run: Run = Run()
    slices: Mapping[str, Slice] = Factory(dict)

    def activity(self, slice: str) -> Activity:
        """A slice's or, with no id, the run's."""
        return (self.slices[slice] if slice else self.run).activity

    def activities(self) -> list[tuple[str, Activity]]:
        return [(id, self.activity(id)) for id in ("", *self.run.in_flight)]

    def leases(self) -> list[tuple[str, Lease]]:
        return [(id, lease) for id, activity in self.activities() for lease in activity.leases]


Saved = TypeVar("Saved", Run, Slice)


def replaced(record: Saved, changes: dict[str, Any]) -> Saved:
    """`attrs.evolve` for the two wide records that every step copies. They have no validators to run again."""
    copy = object.__new__(type(record))
    vars(copy).update(vars(record), **changes)
    assert len(vars(copy)) == len(vars(record)), f"not all of these are fields: {list(changes)}"
    return copy
