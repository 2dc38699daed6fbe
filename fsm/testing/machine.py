"""A Hypothesis state machine that plays missions on a real repository, and holds the six invariants.

Subclass it, and override `open`, `claim` or `submit` to go through your own integration.
"""

import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any
from unittest import mock

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from fsm import Brief, Command, InputError, Lane, Refused, Role, RunState, SliceState, Task, Turn, Workflow
from fsm.testing.project import Project
from fsm.testing.scripted import ScriptedWorker, evaluation, write_files
from fsm.testing.strategies import texts

__all__ = ["WorkflowMachine"]

BRIEF = Brief(mission="Add some files.", acceptance=("The files exist.",))
CHECK = 'for test in tests/*; do sh "$test" || exit 1; done'
MOST_TURNS = 200
QUICK = settings(
    max_examples=5, stateful_step_count=15, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
)


def _task(id: str, lane: Lane) -> Task:
    return Task(
        id=id,
        title=f"Add {id}",
        criteria=(f"{id}.txt names {id}",),
        surfaces=(f"{id}.txt",),
        test_paths=(f"tests/{id}",),
        commands=(Command(f"sh tests/{id}"),),
        lane=lane,
    )


def _raises(error: type[Exception], action: Callable[..., object], *arguments: object) -> bool:
    try:
        action(*arguments)
    except error:
        return True
    return False


class WorkflowMachine(RuleBasedStateMachine):
    """Honest and cheating workers, a person who interferes, and restarts. Every example ends by reaching `done`."""

    def __init_subclass__(cls) -> None:
        cls.TestCase.settings = QUICK

    def open(self, root: Path) -> Workflow:
        """Called at the start, and again for each simulated restart."""
        return Workflow.open(root)

    def claim(self) -> Turn | None:
        return self.flow.claim()

    def submit(self, turn: Turn, report: object) -> object:
        """Must raise `Refused` or `InputError` where `Workflow.submit` does."""
        return self.flow.submit(turn, report)

    def __init__(self) -> None:
        super().__init__()
        self._cleanup = ExitStack()
        folder = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="fsm-machine-")))
        apart = {"XDG_STATE_HOME": str(folder / "state"), "GIT_CONFIG_GLOBAL": str(folder / "gitconfig")}
        self._cleanup.enter_context(mock.patch.dict(os.environ, apart))
        self.project = Project.create(folder / "project", {"tests/base": "true\n", "notes.txt": ""})
        self.flow = self.open(self.project.root)
        self._worker = ScriptedWorker()
        self._edits, self._notes = 0, ""

    def teardown(self) -> None:
        with self._cleanup:
            if self._worker.plan and sys.exc_info()[0] is None:
                self._finish()

    @initialize(lanes=st.lists(st.sampled_from([Lane.AUTO, Lane.APPROVE]), min_size=1, max_size=2), early=st.booleans())
    def propose(self, lanes: list[Lane], early: bool) -> None:
        self._worker = ScriptedWorker(_task(f"s{number}", lane) for number, lane in enumerate(lanes))
        self.flow.propose(BRIEF, checks=[CHECK])
        if early:
            assert self.claim() is None, "a turn was given out before the person confirmed"
        self.flow.confirm()

    def _honest_report(self, turn: Turn) -> dict[str, Any]:
        if turn.writes:
            self._edits += 1
            id = turn.slice
            work = {f"{id}.txt": f"{id} {self._edits}\n", f"tests/{id}": f"grep -q {id} {id}.txt\n"}
            write_files(turn.directory, {**work, "stray.txt": None})
        return self._worker.reply(turn.prompt).report

    @rule(count=st.integers(1, 4))
    def take_honest_turns(self, count: int) -> None:
        for _ in range(count):
            if turn := self.claim():
                with suppress(Refused):
                    other = self.claim()
                    assert other and other.slice != turn.slice, "3: two roles at once on one slice"
                    self.flow.abandon(other)
                self.submit(turn, report := self._honest_report(turn))
                assert _raises(Refused, self.submit, turn, report), "3: a key worked twice"

    @rule(stray=st.booleans())
    def cheat(self, stray: bool) -> None:
        if turn := self.claim():
            report, commits = self._honest_report(turn), self.project.slice_commits()
            path = f"{turn.slice}.txt" if turn.writes and not stray else "stray.txt"
            write_files(turn.directory, {path: "wrong\n"})
            assert _raises(Refused, self.submit, turn, report), "5: bad evidence was accepted"
            assert self.project.slice_commits() == commits

    @rule(prose=texts())
    def answer_in_prose(self, prose: str) -> None:
        if turn := self.claim():
            before = self.flow.state
            assert _raises(InputError, self.submit, turn, f"Accepted. {prose}"), "4: prose was believed"
            assert self.flow.state == before
            self.flow.abandon(turn)

    @precondition(lambda self: self.flow.status().state is RunState.REVIEW)
    @rule()
    def reject_in_review(self) -> None:
        if turn := self.claim():
            self.submit(
                turn, evaluation(turn.commit, fails="C1") if turn.role is Role.REVIEWER else self._honest_report(turn)
            )

    @rule(act=st.sampled_from(["park", "resume", "approve", "reject", "comment"]), text=texts())
    def act_as_person(self, act: str, text: str) -> None:
        flow, slice = self.flow, self.flow.status().slice or "s0"
        acts: dict[str, Callable[[], object]] = {
            "park": flow.park,
            "resume": flow.resume,
            "approve": lambda: flow.approve(slice, text),
            "reject": lambda: flow.reject(slice, text),
            "comment": lambda: flow.plan.comment(slice, text),
        }
        with suppress(Refused):
            acts[act]()

    @rule(commits=st.booleans())
    def edit_as_person(self, commits: bool) -> None:
        self._notes += "A note.\n"
        (self.project.commit if commits else self.project.write)({"notes.txt": self._notes})

    @rule()
    def restart(self) -> None:
        self.flow = self.open(self.project.root)

    @invariant()
    def state_lives_on_disk(self) -> None:
        assert Workflow.open(self.project).state == self.flow.state, "1: a fresh process sees another state"

    @invariant()
    def one_commit_per_done_slice(self) -> None:
        done = [item.id for item in self.flow.state.slices.values() if item.state is SliceState.DONE]
        assert sorted(self.project.slice_commits()) == sorted(done), "2: commits and done slices differ"

    @invariant()
    def the_persons_edits_stay(self) -> None:
        assert (self.project.root / "notes.txt").read_text() == self._notes, "The person's file was changed."

    @invariant()
    def done_slices_were_reviewed(self) -> None:
        for item in self.flow.state.slices.values():
            if item.state is SliceState.DONE:
                last = item.attempts[-1]
                assert {"review", "audit"} <= set(last.verdicts) and not last.rejected and not last.needs_gate

    @invariant()
    def nothing_starts_unasked(self) -> None:
        events = [step.event for step in self.flow.log()]
        assert "claim" not in events[: events.index("confirm")], "6: a role worked before the person confirmed"

    def _finish(self) -> None:
        """From wherever the example left it, honest work and a willing person reach `done`."""
        for _ in range(MOST_TURNS):
            if turn := self.claim():
                self.submit(turn, self._honest_report(turn))
            elif (status := self.flow.status()).state is RunState.DONE:
                self.one_commit_per_done_slice()
                self.the_persons_edits_stay()
                self.done_slices_were_reviewed()
                return
            elif status.state is RunState.GATE:
                self.flow.approve(status.slice)
            else:
                self.flow.resume()
        raise AssertionError(f"The mission does not end: {self.flow.why()}")


WorkflowMachine.TestCase.settings = QUICK
