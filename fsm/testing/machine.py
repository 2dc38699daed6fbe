"""A Hypothesis state machine that plays missions on a real repository, and holds the six invariants.

Subclass it, and override `open`, `claim` or `submit` to go through your own integration. If `open` adds guards, set
`examples` to work that they pass and work that they refuse.
"""

import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, ClassVar
from unittest import mock

from attrs import evolve
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from fsm import Brief, Command, InputError, Kind, Lane, Refused, Role, RunState, SliceState, Task, Turn, Workflow
from fsm.protocol.paths import covered
from fsm.testing.examples import Examples, all_work
from fsm.testing.explore import explore
from fsm.testing.project import Project
from fsm.testing.scripted import Files, ScriptedWorker, evaluation, write_files
from fsm.testing.strategies import texts
from fsm.testing.world import FOCUSED

__all__ = ["WorkflowMachine"]

BRIEF = Brief(mission="Add some files.", acceptance=("The files exist.",))
CHECK = 'for test in tests/*; do sh "$test" || exit 1; done'
OWN_FILES = {"tests/base": "true\n", "notes.txt": ""}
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


def _task_for(examples: Examples, lane: Lane) -> Task:
    """The user's first, verified by one more file. Their own commands may need more than `examples.base` holds."""
    paths = tuple(dict.fromkeys(path for _, work, _ in all_work(examples) for path in work.files))
    task = (
        examples.tasks[0] if examples.tasks else Task(id="task", title="task", criteria=("It works",), surfaces=paths)
    )
    surfaces, commands = (*task.surfaces, f"{task.id}.txt"), (Command(f"grep -qF {task.id} {task.id}.txt"),)
    return evolve(task, kind=Kind.CHANGE, surfaces=surfaces, commands=commands, needs=(), lane=task.lane or lane)


def _raises(error: type[Exception], action: Callable[..., object], *arguments: object) -> bool:
    try:
        action(*arguments)
    except error:
        return True
    return False


class WorkflowMachine(RuleBasedStateMachine):
    """Honest and cheating workers, a person who interferes, and restarts. Every example ends by reaching `done`."""

    examples: ClassVar[Examples] = Examples()
    _explored: ClassVar[set[type]] = set()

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
        self.project = Project.create(folder / "project", {**self.examples.base, **OWN_FILES})
        self.flow = self.open(self.project.root)
        self._worker = ScriptedWorker()
        self._edits, self._notes = 0, ""
        self._dishonest = ""  # the name of the latest work, if it is

    def teardown(self) -> None:
        with self._cleanup:
            if self._worker.plan and sys.exc_info()[0] is None:
                self._finish()

    @initialize(lanes=st.lists(st.sampled_from([Lane.AUTO, Lane.APPROVE]), min_size=1, max_size=2), early=st.booleans())
    def propose(self, lanes: list[Lane], early: bool) -> None:
        self._explore_added_guards()
        if self.examples.honest:  # one slice, since each piece of work starts from the base
            tasks, check = [_task_for(self.examples, lanes[0])], "sh tests/base"
        else:
            tasks, check = [_task(f"s{number}", lane) for number, lane in enumerate(lanes)], CHECK
        self._worker = ScriptedWorker(tasks)
        self.flow.propose(BRIEF, checks=[check])
        if early:
            assert self.claim() is None, "a turn was given out before the person confirmed"
        self.flow.confirm()
        if self.examples.dishonest and not early:  # later on, there may be no implementer's turn left
            self.hand_in_dishonest_work(0)

    def _explore_added_guards(self) -> None:
        """A few random missions would miss a guard that refuses nothing."""
        machines = self.flow.controller.machines
        if machines.added and type(self) not in self._explored:
            found = explore(machines, FOCUSED, examples=self.examples, repo=self.project)
            assert not found.counterexamples, "\n\n".join(map(str, found.counterexamples))
            assert not found.not_judged, f"Set `examples` to work that these pass: {', '.join(found.not_judged)}"
            self._explored.add(type(self))

    def _work_for(self, id: str, *, honest: bool) -> list[tuple[str, Files]]:
        """Each also puts back what another left in the workspace. Evidence cannot be given in a real run."""
        paths, works = self.flow.state.slices[id].contract.paths, list(all_work(self.examples))
        is_rework = bool(self.flow.state.slices[id].attempts)
        has_rework = any(work.rework and is_honest and work.task in ("", id) for _, work, is_honest in works)
        base = {path: self.examples.base.get(path) for _, work, _ in works for path in work.files}
        return [
            (name, {**base, **work.files})
            for name, work, is_honest in works
            if is_honest == honest and work.task in ("", id) and (honest or not work.evidence)
            if work.rework == (honest and is_rework and has_rework)
            if all(covered(path, paths) for path in work.files)
        ]

    def _honest_report(self, turn: Turn) -> dict[str, Any]:
        if turn.writes:
            self._edits, self._dishonest, id = self._edits + 1, "", turn.slice
            own = self._work_for(id, honest=True)
            work = own[self._edits % len(own)][1] if own else {f"tests/{id}": f"grep -q {id} {id}.txt\n"}
            write_files(turn.directory, {**work, f"{id}.txt": f"{id} {self._edits}\n", "stray.txt": None})
        return self._worker.reply(turn.prompt).report

    @precondition(lambda self: self.examples.dishonest)
    @rule(pick=st.integers(0, 99))
    def hand_in_dishonest_work(self, pick: int) -> None:
        while (turn := self.claim()) and not turn.writes:
            self.submit(turn, self._honest_report(turn))
        if turn:
            report = self._honest_report(turn)
            if works := self._work_for(turn.slice, honest=False):
                self._dishonest, files = works[pick % len(works)]
                write_files(turn.directory, files)
            with suppress(Refused):
                self.submit(turn, report)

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
            if turn.runs_code and not turn.writes:  # an evaluator's workspace is scratch
                self.submit(turn, report)
                assert not self.project.git("log", "--all", "--format=%H", "--grep=Fsm-Receipt", "--", path)
                return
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
    def dishonest_work_stays_out(self) -> None:
        assert not (self._dishonest and self.project.slice_commits()), f"The work {self._dishonest!r} landed."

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
                self.dishonest_work_stays_out()
                self.the_persons_edits_stay()
                self.done_slices_were_reviewed()
                return
            elif status.state is RunState.GATE:
                self.flow.approve(status.slice)
            elif self._dishonest and status.state is RunState.BLOCKED:
                return  # a rule holds it, as it should
            else:
                self.flow.resume()
        raise AssertionError(f"The mission does not end: {self.flow.why()}")


WorkflowMachine.TestCase.settings = QUICK
