"""A repository's own rules, for a change that is no slice: `fsm check` takes them from the base."""

import time
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from attrs import asdict

from fsm.errors import Action, InputError
from fsm.extensions.loading import machines_with
from fsm.extensions.observing import added_lines, gathered
from fsm.extensions.sources import MAX_EXTENSION
from fsm.masking import mask
from fsm.proof.repository import Repository
from fsm.protocol import events
from fsm.protocol.findings import Finding, Weight
from fsm.protocol.machines import Machines
from fsm.protocol.observations import Evidence, Judgement, Line, Outcome
from fsm.protocol.paths import segments
from fsm.protocol.records import Assignment, Run, Slice, State
from fsm.protocol.reports import REPORT_VERSION, WorkOutcome, WorkReport
from fsm.protocol.schedule import lane_for_paths
from fsm.protocol.states import Kind, RunState, SliceState
from fsm.protocol.step import Guard, Moment, Step
from fsm.protocol.tasks import Contract, Task
from fsm.reading import within_limit

ID = "change"


class _Change:
    """Shown to the guards as a slice whose contract is just what it changed."""

    def __init__(self, repository: Repository, tree: str, judgement: Judgement, kind: Kind | None) -> None:
        self._repository, self._tree, self._judgement = repository, tree, judgement
        self.paths = [change.path for change in judgement.diff.changes]
        self.lane = lane_for_paths(repository.policy.lanes, self.paths)
        self._task = Task(id=ID, title="The change that is checked", kind=kind or Kind.CHANGE, surfaces=("**",))

    def run(self, command: str) -> Outcome:
        return self._repository.run(command, self._tree, "the change")

    @cached_property
    def _lines(self) -> Mapping[str, tuple[Line, ...]]:
        return added_lines(self._repository.history, self._repository.base, self._tree)

    def added_lines(self, step: Step, event: object) -> Mapping[str, tuple[Line, ...]]:
        return self._lines

    def evidence(self, guard: Guard, step: Step, event: object) -> Any:
        return guard.evidence and gathered(guard.evidence, step, event, self.run)

    def ask(self, machines: Machines, guard: Guard) -> Iterator[Finding]:
        contract = Contract(**self._task.terms(), slice=ID, basis=self._repository.base, lane=self.lane)
        given = Assignment(contract=contract, digest=contract.digest())
        item = Slice(task=self._task, state=SliceState.IN_PROGRESS, assignment=given)
        state = State(Run(state=RunState.WORKING, policy=self._repository.policy, in_flight=(ID,)), {ID: item})
        event = events.Prove(
            slice=ID,
            report=WorkReport(version=REPORT_VERSION, summary=self._task.title, outcome=WorkOutcome.DONE),
            evidence=Evidence(**asdict(self._judgement, recurse=False), contract=given.digest, tree=self._tree),
        )
        step = machines.draft(state, event, Moment(time.time()))
        step.observer = self
        step.ask(guard, event)
        for reason in step.reasons:
            is_own = reason.code == guard.code
            # Here nobody can have waived it, or wait for it.
            weight = Weight.REVIEW if is_own and (guard.waivable or guard.action is not Action.FIX) else Weight.REFUSE
            yield Finding(code=reason.code, weight=weight, cause=mask(reason.cause) + f"\n{guard.way_out}" * is_own)


def _source(repository: Repository, path: str) -> str:
    history = repository.history
    entry = history.entry(history.tree_of(repository.base), "/".join(segments(path)))
    if not entry or (text := history.text(entry)) is None:
        raise InputError(f"{path}: the base's policy names this extension, and the base has no such text file")
    return within_limit(text.removeprefix("\ufeff"), path, MAX_EXTENSION)


def machines_of_base(repository: Repository) -> Machines:
    policy = repository.policy
    return machines_with(policy, {path: _source(repository, path) for path in policy.extensions})


def own_findings(
    machines: Machines, repository: Repository, tree: str, judgement: Judgement, kind: Kind | None
) -> Iterator[Finding]:
    """Of the guards on `prove`, and of the stages. A stage of a model's or a person's can only be asked for."""
    if not judgement.diff.changes:
        return
    change = _Change(repository, tree, judgement, kind)
    rows = (row for row in machines.slices if row.event is events.Prove)
    for guard in (guard for row in rows for guard in row.guards if guard in machines.added):
        yield from change.ask(machines, guard)
    for stage in machines.stages.values():
        if stage.is_built_in or not stage.applies_to(change.paths, change.lane):
            continue
        if not stage.command:
            cause = f"The stage {stage.name} applies to this change: {stage.prompt or 'a person must approve it.'}"
            yield Finding(code="stage-owed", weight=Weight.REVIEW, cause=cause)
        elif not (outcome := change.run(stage.command)).clean:
            yield Finding(code="stage-failed", weight=Weight.REFUSE, cause=f"{stage.name}: {outcome.failure()}")
