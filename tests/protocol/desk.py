"""Drives the machines with honest events, so that a test states only what it does differently."""

from contextlib import contextmanager

import pytest
from attrs import evolve

from fsm.errors import Refused
from fsm.protocol import events as on
from fsm.protocol import operations as ops
from fsm.protocol.machines import Machines
from fsm.protocol.observations import Tree
from fsm.protocol.policy import Policy
from fsm.protocol.records import Claimant, State
from fsm.protocol.reports import AuditReport, Decision, ReviewReport, Verdict, VoteReport
from fsm.protocol.schedule import next_ready
from fsm.protocol.states import Role, RunState
from fsm.testing import specimens
from fsm.testing.specimens import BRIEF, CHECK, CHECKS, GRADER, IMPLEMENTER, KEY, PRODUCT, WORK, commit_after, task

MACHINES = Machines()
PERSON = Role.PERSON


@contextmanager
def refused(*codes):
    """The step is refused for exactly these reasons, each with a cause and a way out."""
    with pytest.raises(Refused) as caught:
        yield
    assert sorted(caught.value.codes) == sorted(codes)
    assert all(reason.cause and reason.way_out for reason in caught.value.reasons)


class Desk:
    def __init__(self, machines=MACHINES, **policy):
        self.machines = machines
        self.policy = Policy(**{"checks": CHECKS, **policy})
        self.state = State()
        self.head = commit_after("")
        self.now = 0.0

    @property
    def run(self):
        return self.state.run

    @property
    def seen(self):
        return Tree(head=self.head)

    @property
    def chore(self):
        return self.machines.chore_due(self.state)

    def __getitem__(self, id):
        return self.state.slices[id]

    def fire(self, event):
        step = self.machines.decide(self.state, event, self.now)
        self.state = State(step.run, {**self.state.slices, **step.changed})
        if isinstance(event, on.SetUp | on.Commit | on.Close):
            self.head = step.run.head
        return self

    def person(self, kind, **fields):
        return self.fire(kind(actor=PERSON, **fields))

    def edit(self, *operations, actor=PERSON):
        return self.fire(on.EditPlan(actor=actor, operations=operations))

    def add(self, *tasks):
        return self.edit(*(ops.Add(item, ("scope", "release")) for item in tasks))

    def propose(self):
        return self.person(on.Propose, policy=self.policy, brief=BRIEF)

    def confirm(self):
        return self.person(on.Confirm, policy=self.policy, seen=self.seen)

    def wake(self):
        return self.person(on.Wake, policy=self.policy, seen=self.seen)

    def claim(self, claimant=None, actor=None, **fields):
        role = self.run.role
        if claimant is None:
            judge = Claimant(name=f"judge {len(self.run.wave.votes) + 1}") if role is Role.JUDGE else None
            claimant = judge or (IMPLEMENTER if role is Role.IMPLEMENTER else GRADER)
        return self.fire(on.TakeTurn(actor=actor or role, claimant=claimant, key=KEY, **fields))

    def submit(self, kind, **fields):
        """End the turn that is due, claiming it first if nobody has."""
        if not self.run.claim:
            self.claim()
        return self.fire(kind(**{"actor": self.run.claim.role, "key": KEY, "head": self.head, **fields}))

    def plan(self, **fields):
        return self.submit(on.Plan, report=evolve(specimens.EMPTY_PLAN, **fields))

    def evidence(self, **changes):
        return evolve(specimens.evidence(self.run.bench.digest, self.head), **changes)

    def prove(self, report=WORK, **changes):
        return self.submit(on.Prove, report=report, evidence=self.evidence(**changes))

    def grade(self, said=Verdict.ACCEPT, **changes):
        """Review, audit or vote, whichever is due."""
        kind, report = {
            Role.REVIEWER: (on.Review, ReviewReport),
            Role.AUDITOR: (on.Audit, AuditReport),
            Role.JUDGE: (on.Vote, VoteReport),
        }[self.run.role]
        commit = self.run.wave.head if kind is on.Vote else self[self.run.current].attempts[-1].commit
        return self.submit(kind, report=evolve(specimens.evaluation(report, commit, said), **changes))

    def do_chore(self, **changes):
        run, fresh = self.run, commit_after(self.head)
        fields = {
            on.SetUp: lambda: {"head": fresh},
            on.Survey: lambda: {"checks": (specimens.outcome(CHECK),)},
            on.Select: lambda: {
                "slice": next_ready(run, self.state.slices).id,
                "seen": self.seen,
                "implementer_family": IMPLEMENTER.family,
                "reviewer_families": (GRADER.family,),
            },
            on.Commit: lambda: {"commit": fresh, "parents": (run.bench.contract.basis,), "product": PRODUCT},
            on.OpenWave: lambda: {"seen": self.seen},
            on.VerifyStop: lambda: {"evidence": specimens.stop_evidence(self.head)},
            on.Close: lambda: {"evidence": specimens.stop_evidence(self.head), "receipt": fresh},
            on.Rest: lambda: {"head": self.head},
        }.get(self.chore, dict)()
        return self.fire(self.chore(**fields | changes))

    def settle(self):
        while self.chore:
            self.do_chore()
        return self

    def until(self, goal):
        """Go on honestly until this chore is due, or this state is reached with no chore due."""
        for _ in range(200):
            if self.chore is goal or (self.run.state == goal and not self.chore):
                return self
            self._go_on()
        raise AssertionError(f"{goal} was never reached")

    def _go_on(self):
        state = self.run.state
        if self.chore:
            self.do_chore()
        elif state is RunState.IMPLEMENT:
            self.prove()
        elif state is RunState.GATE:
            self.person(on.Decide, slice=self.run.current, verdict=Verdict.ACCEPT)
        elif state is RunState.RECONCILE:
            self.plan(decision=Decision.REOPEN if self[self.run.current].attempts[-1].rejected else Decision.ACCEPT)
        elif self.run.role is Role.REGROUNDER:
            self.plan()
        else:
            self.grade()

    def commit_elsewhere(self, *, lost=False):
        self.head = commit_after(self.head)
        return self.fire(on.Stale(head=self.head, commit_lost=lost))


def planning(**policy):
    """A confirmed mission that waits for its first plan."""
    return Desk(**policy).propose().confirm().settle()


def mission(goal, *tasks, **policy):
    return planning(**policy).plan(add=tasks or (task("a"),)).until(goal)


def board(goal, *tasks, **policy):
    return Desk(**policy).add(*tasks or (task("a"),)).wake().until(goal)


def reopened(*tasks, **policy):
    """A mission whose slice `a` was rejected by its reviewer and is back in `todo`."""
    return mission("review", *tasks, **policy).grade(Verdict.REJECT).until("reconcile").plan(decision=Decision.REOPEN)
