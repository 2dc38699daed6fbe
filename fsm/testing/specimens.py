"""The smallest honest records that take a run from start to end, with no repository behind them."""

import hashlib
from functools import cache

from attrs import evolve

from fsm.errors import Reason
from fsm.protocol.findings import Finding, Weight
from fsm.protocol.observations import Change, Diff, Evidence, Outcome, Reproduction, StopEvidence
from fsm.protocol.policy import Check
from fsm.protocol.records import Claimant
from fsm.protocol.reports import (
    AuditReport,
    Fault,
    Grade,
    Mark,
    PlanReport,
    ReviewReport,
    Rubric,
    Verdict,
    VoteReport,
    WorkOutcome,
    WorkReport,
)
from fsm.protocol.states import Lane
from fsm.protocol.tasks import Brief, Command, Task

CHECK, COMMAND, CLAIM = "run-checks", "run-slice-tests", "run-claim"
SHOWING = "show-fault"
CHECKS = (Check(CHECK),)
PRODUCT, KEY = "product", "key"
SOURCE, RISKY_SOURCE = "src/code.py", "src/risky.py"
BRIEF = Brief(mission="Greet by name", acceptance=("The greeting holds the name",))
IMPLEMENTER = Claimant(name="author", family="one")
GRADER = Claimant(name="grader", family="other")
REASONS = (Reason("example", "Something went wrong.", "Try again."),)
WORK = WorkReport(version=1, summary="Done", outcome=WorkOutcome.DONE, claims=(CLAIM,))
EMPTY_PLAN = PlanReport(version=1, summary="Planned")


def commit_after(parent: str) -> str:
    return hashlib.sha256(parent.encode()).hexdigest()[:40]


@cache
def task(id: str, lane: Lane | None = None, needs: tuple[str, ...] = ()) -> Task:
    """No two overlap."""
    surfaces, commands = (f"src/{id}",), (Command(COMMAND),)
    return Task(id=id, title=id, criteria=("It works",), surfaces=surfaces, commands=commands, lane=lane, needs=needs)


@cache
def outcome(command: str, exit_code: int = 0) -> Outcome:
    return Outcome(command=command, product=PRODUCT, exit_code=exit_code)


def evidence(contract: str, path: str = SOURCE) -> Evidence:
    """Red before, green after, and one file changed."""
    return Evidence(
        contract=contract,
        tree="tree",
        product=PRODUCT,
        diff=Diff(changes=(Change(path=path, lines=1),)),
        after={command: outcome(command) for command in (CHECK, COMMAND, CLAIM, SHOWING)},
        before={COMMAND: outcome(COMMAND, 1)},
    )


def found(good: Evidence, code: str, weight: Weight = Weight.REFUSE) -> Evidence:
    return evolve(good, findings=(*good.findings, Finding(code=code, weight=weight, cause="Seen")))


def reproduction(exit_code: int = 1, before: int = 0) -> Reproduction:
    now, earlier = (evolve(outcome(SHOWING, code), output="KeyError" * bool(code)) for code in (exit_code, before))
    return Reproduction(outcome=now, before=earlier)


def stop_evidence(head: str) -> StopEvidence:
    return StopEvidence(head=head, product=PRODUCT, checks=(outcome(CHECK),), shown=(outcome(SHOWING),))


@cache
def rubric(mark: Mark = Mark.PASS, criterion: str = "") -> Rubric:
    fine = Grade(grade=Mark.PASS, reason="Seen")
    return Rubric(
        contract_coverage=Grade(grade=mark, reason="Seen", criterion=criterion),
        correctness_risk=fine,
        verification_evidence=fine,
        docs_and_state_parity=fine,
    )


@cache
def evaluation(
    kind: type[ReviewReport | AuditReport | VoteReport], commit: str, verdict: Verdict = Verdict.ACCEPT
) -> ReviewReport | AuditReport | VoteReport:
    faults = () if verdict is Verdict.ACCEPT else (Fault("Seen", "B1" if kind is VoteReport else "C1"),)
    return kind(version=1, summary="Examined", commit=commit, verdict=verdict, faults=faults)
