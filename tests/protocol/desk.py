"""Drives the machines with honest events, so that a test states only what it does differently."""

from contextlib import contextmanager

import pytest
from attrs import evolve

from fsm.errors import Action, Reason, Refused
from fsm.protocol import events as on
from fsm.protocol import operations as ops
from fsm.protocol.machines import Machines
from fsm.protocol.policy import Policy
from fsm.protocol.records import Claimant, State
from fsm.protocol.reports import Verdict, VoteReport
from fsm.protocol.schedule import next_to_start
from fsm.protocol.states import Role
from fsm.testing import specimens
from fsm.testing.specimens import BRIEF, CHECK, CHECKS, GRADER, IMPLEMENTER, PRODUCT, WORK, commit_after, task

MACHINES = Machines()
PERSON = Role.PERSON
PASSING = (Reason("lock-held", "Another git holds the index.", "Run `fsm run`.", Action.RUN),)


@contextmanager
def refused(*codes):
    """The step is refused for exactly these reasons, each with a cause and a way out."""
    with pytest.raises(Refused) as caught:
        yield
    assert sorted(caught.value.codes) == sorted(codes)
    assert all(reason.cause and reason.way_out for reason in caught.value.reasons)


def codes(reasons):
    return [reason.code for reason in reasons]


class Desk:
    """Where a method takes `id`, None means whatever is first in line, and "" the run."""

    def __init__(self, machines=MACHINES, **policy):
        self.machines = machines
        self.policy = Policy(**{"checks": CHECKS, **policy})
        self.state = State()
        self.head = commit_after("")
        self.now = self.uptime = 0.0
        self.steps = 0

    @property
    def run(self):
        return self.state.run

    @property
    def due(self):
        """By slice: the controller's step, or the role whose turn it is."""
        return {due.slice: due.event or due.role for due in self.machines.due(self.state)}

    def __getitem__(self, id):
        return self.state.slices[id]

    def fresh(self):
        return commit_after(str(self.steps))

    def fire(self, event):
        step = self.machines.decide(self.state, event, self.now, uptime=self.uptime)
        if isinstance(event, on.Land):
            self.head = self[event.slice].landing
        self.state = State(step.run, {**self.state.slices, **step.changed})
        self.steps += 1
        return self

    # A person

    def person(self, kind, **fields):
        return self.fire(kind(actor=PERSON, **fields))

    def edit(self, *operations, actor=PERSON):
        return self.fire(on.EditPlan(actor=actor, operations=operations))

    def add(self, *tasks):
        return self.edit(*(ops.Add(item, ("scope", "release")) for item in tasks))

    def propose(self):
        return self.person(on.Propose, policy=self.policy, brief=BRIEF)

    def confirm(self):
        return self.person(on.Confirm, policy=self.policy, head=self.head, branch="main")

    def wake(self):
        return self.person(on.Wake, policy=self.policy, head=self.head, branch="main")

    def adopt(self, **changes):
        self.policy = evolve(self.policy, **changes)
        return self.person(on.Adopt, policy=self.policy)

    def decide(self, id="a", verdict=Verdict.ACCEPT, **fields):
        return self.person(on.Decide, slice=id, verdict=verdict, **fields)

    def commit_elsewhere(self):
        self.head = self.fresh()
        return self.fire(on.Stale(head=self.head))

    # The roles

    def _whose(self, id):
        return (
            next(iter([*(id for id, _ in self.state.leases()), *self.due, *self.run.in_flight])) if id is None else id
        )

    def claim(self, claimant=None, actor=None, id=None):
        id = self._whose(id)
        activity = self.state.activity(id)
        if claimant is None and activity.awaits is Role.JUDGE:
            claimant = Claimant(name=f"judge {len(self.run.wave.votes) + len(activity.leases) + 1}")
        claimant = claimant or (IMPLEMENTER if activity.awaits is Role.IMPLEMENTER else GRADER)
        return self.fire(on.TakeTurn(actor=actor or activity.awaits, slice=id, claimant=claimant, key=self.fresh()))

    def submit(self, kind, id=None, **fields):
        """End the oldest turn, claiming it first if nobody has."""
        id = self._whose(id)
        if not self.state.activity(id).leases:
            self.claim(id=id)
        lease = self.state.activity(id).leases[0]
        return self.fire(kind(**{"actor": lease.role, "slice": id, "key": lease.key, **fields}))

    def plan(self, **fields):
        return self.submit(on.Plan, "", report=evolve(specimens.EMPTY_PLAN, **fields))

    def hand_in(self, id=None):
        return self.submit(on.HandIn, id, report=WORK, tree="tree")

    def grade(self, said=Verdict.ACCEPT, id=None, runs=(), **changes):
        """Give the verdict that is due: a stage's or a judge's."""
        if not (id := self._whose(id)):
            report = specimens.evaluation(VoteReport, self.run.wave.head, said)
            return self.submit(on.Vote, id, report=evolve(report, **changes), head=self.head, reproductions=runs)
        stage = self.machines.stages[self[id].stage]
        report = specimens.evaluation(stage.report, self[id].attempts[-1].commit, said)
        return self.submit(stage.event, id, report=evolve(report, **changes), reproductions=runs)

    # The controller

    def evidence(self, id="a", **changes):
        item = self[id]
        return evolve(specimens.evidence((item.assignment or item.attempts[-1]).digest), **changes)

    def prove(self, report=WORK, id=None, **changes):
        """Hand the work in, if that is yet to be done, and prove it."""
        id = self._whose(id)
        if self.due.get(id) is not on.Prove:
            self.hand_in(id)
        return self.do(id, report=report, evidence=self.evidence(id, **changes))

    def _next_step(self):
        return next((due.slice for due in self.machines.due(self.state) if due.event), None)

    def event(self, id=None, **changes):
        id = self._next_step() if id is None else id
        kind, head, fresh = self.due[id], self.head, self.fresh()
        fields = {
            on.Survey: lambda: {"checks": (specimens.outcome(CHECK),)},
            on.Select: lambda: {
                "slice": next_to_start(self.run, self.state.slices, self.policy.jobs).id,
                "head": head,
                "implementer_family": IMPLEMENTER.family,
                "reviewer_families": (GRADER.family,),
            },
            on.Prove: lambda: {"report": WORK, "evidence": self.evidence(id), "commit": fresh},
            on.Rebase: lambda: {"report": WORK, "evidence": self.evidence(id), "commit": fresh, "head": head},
            on.Commit: lambda: {"commit": fresh, "head": head, "product": PRODUCT},
            on.Land: lambda: {"in_branch": True},
            on.OpenWave: lambda: {"head": head},
            on.VerifyStop: lambda: {"evidence": specimens.stop_evidence(head)},
            on.Close: lambda: {"evidence": specimens.stop_evidence(head)},
        }.get(kind, dict)()
        return kind(**{"slice": id} | fields | changes)

    def do(self, id=None, **changes):
        """Take the controller's step that is due."""
        return self.fire(self.event(id, **changes))

    def fail(self, id=None, **changes):
        """Take it with evidence that the guards refuse, and say so as the controller does."""
        event = self.event(id, **changes)
        with pytest.raises(Refused) as caught:
            self.fire(event)
        about = "" if isinstance(event, on.Select) else event.slice
        return self.fire(on.Refuse(step=type(event), slice=about, reasons=caught.value.reasons))

    def meet_fault(self, id, reasons=PASSING):
        return self.fire(on.Refuse(step=self.due[id], slice=id, reasons=reasons))

    def settle(self):
        while (id := self._next_step()) is not None:
            self.do(id)
        return self

    # Going on honestly

    def _has_reached(self, goal, id):
        if isinstance(goal, type):
            return goal in self.due.values() if id is None else self.due.get(id) is goal
        wanted = "in_progress" if goal == "implement" else goal
        if id is not None:
            return wanted in (self[id].state, self[id].stage) and not isinstance(self.due.get(id), type)
        states = [self.run.state, *(self[id].stage or self[id].state for id in self.run.in_flight)]
        return wanted in states and self._next_step() is None

    def until(self, goal, id=None):
        """Until this step is due, or the run or a slice rests in this state. With `id`, no other slice moves."""
        for _ in range(300):
            if self._has_reached(goal, id):
                return self
            self._go_on(id)
        raise AssertionError(f"{goal} was never reached")

    def _go_on(self, only):
        ids = [id for id in ("", *self.run.in_flight) if only is None or id in ("", only)]
        due = {id: what for id, what in self.due.items() if id in ids}
        if steps := [id for id, what in due.items() if isinstance(what, type)]:
            return self.do(steps[0])
        for id, role in [*((id, lease.role) for id, lease in self.state.leases() if id in ids), *due.items()]:
            return {Role.IMPLEMENTER: self.hand_in, Role.REGROUNDER: lambda id: self.plan()}.get(role, self.grade)(
                id=id
            )
        gates = [id for id in ids if id and self[id].state == "gate"]
        assert gates, "nothing can happen"
        return self.decide(gates[0])


def planning(**policy):
    """A confirmed mission that waits for its first plan."""
    return Desk(**policy).propose().confirm().settle()


def mission(goal, *tasks, **policy):
    return planning(**policy).plan(add=tasks or (task("a"),)).until(goal)


def board(goal, *tasks, **policy):
    return Desk(**policy).add(*tasks or (task("a"),)).wake().until(goal)


def side_by_side(ids="ab", lane=None, **policy):
    """A mission whose slices all wait for their implementers."""
    return mission("implement", *(task(id, lane) for id in ids), jobs=len(ids), **policy)


def reopened(*tasks, **policy):
    """A mission whose slice `a` was rejected by its reviewer and is back in `todo`."""
    return mission("review", *tasks, **policy).grade(Verdict.REJECT).do()
