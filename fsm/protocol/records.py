"""The state that is saved: one run and the slices of the plan."""

from collections.abc import Mapping
from typing import Any, TypeVar

from attrs import Factory, frozen

from fsm.errors import Reason
from fsm.protocol.findings import Finding, Weight
from fsm.protocol.observations import Result
from fsm.protocol.policy import Check, Policy
from fsm.protocol.reports import Evaluation, Rubric, Ruling, Verdict
from fsm.protocol.states import Lane, Role, RunState, SliceState, next_role
from fsm.protocol.tasks import Brief, Contract, Task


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
class Claimant:
    name: str
    worker: str = ""
    model: str = ""
    family: str = ""
    driven: bool = False  # `fsm run` holds the turn
    spawned: bool = False  # the controller started it as a fresh process, so it is known to be independent
    confined: bool = False  # it runs under bubblewrap
    pid: int | None = None  # the process whose death frees the lease


@frozen(kw_only=True)
class Claim:
    role: Role
    report: str
    claimant: Claimant
    key: str  # a digest: the key itself is never stored
    started: float
    expires: float
    revision: int
    epoch: int
    before: str  # a fingerprint of the directory, for a role that may not write


@frozen(kw_only=True)
class TurnRecord:
    role: Role
    claimant: Claimant
    started: float
    seconds: float
    cost: float | None
    refused: tuple[str, ...] = ()


@frozen(kw_only=True)
class Assessment:
    """A reviewer's, auditor's or judge's verdict."""

    by: Claimant
    commit: str
    verdict: Verdict
    summary: str
    rubric: Rubric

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


@frozen(kw_only=True)
class Attempt:
    """One commit for a slice, with all that was later said about it."""

    contract: Contract
    digest: str
    lane: Lane  # the contract's, or higher for the paths that changed
    proof: Proof
    turns: tuple[TurnRecord, ...]
    commit: str = ""
    review_required: bool = True  # as it was when the work was proved, whichever run comes to review it
    review_skipped: bool = False
    review: Assessment | None = None
    audit: Assessment | None = None
    approval: Approval | None = None
    blockers: tuple[Task, ...] = ()
    rulings: tuple[Ruling, ...] = ()
    gaps: tuple[str, ...] = ()
    outcome: str = "pending"  # then "accepted", "rejected" or "lost"

    @property
    def rejected(self) -> bool:
        return any(said and said.verdict is Verdict.REJECT for said in (self.review, self.audit, self.approval))

    @property
    def needs_gate(self) -> bool:
        return self.lane is not Lane.AUTO and self.approval is None


@frozen(kw_only=True)
class Shelf:
    """Unfinished edits, saved under a recovery ref."""

    ref: str
    basis: str


@frozen(kw_only=True, slots=False)
class Slice:
    task: Task
    state: SliceState = SliceState.BACKLOG
    order: int = 0
    author: Role = Role.PERSON
    origin: str = ""  # its identity in the file that it was imported from
    depth: int = 0  # 1 for a review's blocker, 2 for a blocker's blocker
    revision: int = 0  # of the plan, when a person or a chat last changed it
    comments: tuple[Comment, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    turns: tuple[TurnRecord, ...] = ()
    attempts: tuple[Attempt, ...] = ()
    shelf: Shelf | None = None

    @property
    def id(self) -> str:
        return self.task.id

    @property
    def was_red(self) -> bool:
        return any(attempt.proof.red_gate == "red" for attempt in self.attempts)

    @property
    def findings_to_rule_on(self) -> dict[str, Finding]:
        """Earlier attempts stay in history, so accepting the latest accepts what was found in them too."""
        found = dict.fromkeys(finding for attempt in self.attempts for finding in attempt.proof.findings)
        return {f"F{n}": one for n, one in enumerate((one for one in found if one.weight is Weight.REVIEW), 1)}

    @property
    def implementers(self) -> list[Claimant]:
        return [turn.claimant for turn in self.turns if turn.role is Role.IMPLEMENTER]


@frozen(kw_only=True)
class Bench:
    """The working tree's side of the slice being implemented."""

    contract: Contract
    digest: str
    branch: str
    untracked: dict[str, str]
    hidden: dict[str, str]
    worker_head: str  # HEAD when the implementer last handed back
    intent: Attempt | None = None  # proved, and not yet known to be committed
    proved_twice: bool = False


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
class Question:
    text: str
    asked_in: RunState


@frozen(kw_only=True)
class Spent:
    turns: int = 0
    seconds: float = 0.0
    cost: float = 0.0
    waited: float = 0.0
    failures: int = 0  # in a row
    replans: int = 0  # since the last commit


@frozen(kw_only=True, slots=False)
class Run:
    state: RunState = RunState.IDLE
    number: int = 0
    mission: bool = False
    request: str = ""  # the sentence from which a brief is drafted
    brief: Brief | None = None
    confirmed: bool = False
    isolated: bool = False  # it works in a worktree of its own
    policy: Policy = Policy()
    control: str = ""  # digest of the set-up files that the person confirmed
    needs_set_up: bool = False
    proposal: tuple[Check, ...] | None = None
    checks_deferred: bool = False  # an empty project has none yet
    baseline: Baseline | None = None
    head: str = ""
    epoch: int = 0
    revision: int = 0
    findings: tuple[str, ...] = ()  # what the regrounder has yet to answer
    preferred: str = ""
    current: str = ""  # the slice between selection and reconciliation
    bench: Bench | None = None
    leftover: Bench | None = None  # an abandoned bench, whose edits are still in the tree
    unattended_gate: bool = False
    claim: Claim | None = None
    confined: bool = False  # as the latest turn was
    refusal: tuple[Reason, ...] = ()
    question: Question | None = None
    answers: tuple[Comment, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    wave: Wave | None = None
    objection: str = ""  # a "no" that nothing has answered yet
    accepted: tuple[str, ...] = ()
    unfiled: tuple[str, ...] = ()  # slices whose receipts lack later verdicts
    spent: Spent = Spent()

    def checks_on_offer(self, policy: Policy) -> tuple[Check, ...] | None:
        """What confirming would put in place of the old checks. A person's own edit goes before any proposal."""
        return policy.checks if policy.checks and policy.checks != self.policy.checks else self.proposal

    @property
    def role(self) -> Role | None:
        return next_role(
            self.state,
            has_brief=self.brief is not None,
            has_proposal=self.proposal is not None,
            gate_is_unattended=self.unattended_gate,
        )


@frozen
class State:
    run: Run = Run()
    slices: Mapping[str, Slice] = Factory(dict)


Saved = TypeVar("Saved", Run, Slice)


def replaced(record: Saved, changes: dict[str, Any]) -> Saved:
    """`attrs.evolve` for the two wide records that every step copies. They have no validators to run again."""
    copy = object.__new__(type(record))
    vars(copy).update(vars(record), **changes)
    assert len(vars(copy)) == len(vars(record)), f"not all of these are fields: {list(changes)}"
    return copy
