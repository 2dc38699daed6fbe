"""What a search is played with: its bounds, and the tasks and work that the roles have at hand."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from attrs import Factory, frozen

from fsm.protocol.observations import Diff, Line, Outcome
from fsm.protocol.policy import Policy
from fsm.protocol.records import AttemptOutcome, Slice
from fsm.protocol.tasks import Task
from fsm.testing.examples import Examples
from fsm.testing.scripted import Files
from fsm.testing.specimens import commit_after
from fsm.testing.world import Bounds

ID_LENGTH = 36


@frozen(kw_only=True, eq=False)
class Sample:
    """One of the user's pieces of work, with all that the controller would see of it."""

    name: str
    is_honest: bool
    is_rework: bool
    files: Files
    tasks: frozenset[str]
    diff: Diff
    added_lines: Mapping[str, tuple[Line, ...]]
    evidence: Mapping[str, Any]  # that is given, by a guard's code or a stage's name

    @property
    def id(self) -> str:
        return commit_after(self.name)[:ID_LENGTH]

    def tree_after(self, attempts: int) -> str:
        """A real rework differs from the attempt before it, if only a little."""
        return f"{self.id}{attempts:04x}"


@frozen(eq=False)
class Scenario:
    bounds: Bounds
    policy: Policy = Policy()  # the repository's, for its lanes and its terms for slices
    examples: Examples = Examples()
    tasks: Sequence[Task] = ()  # none if slices and work are made up
    samples: Mapping[str, Sample] = Factory(dict)  # by id
    run: Callable[[str, Sample | None], Outcome] | None = None  # a command, on that work or on the base

    def work_for(self, id: str) -> list[Sample]:
        return [sample for sample in self.samples.values() if id in sample.tasks]

    def work_at_hand(self, item: Slice) -> list[Sample]:
        """Other honest work would do another job, and so is no way out for a slice that a rule has trapped."""
        last = self.work_in(item.attempts[-1].proof.tree) if item.attempts else None

        def fits(work: Sample) -> bool:
            if work.is_rework:
                return last is not None
            return not (last and last.is_honest and work.is_honest) or work is last

        return list(filter(fits, self.work_for(item.id)))

    def work_in(self, tree: str) -> Sample | None:
        return self.samples.get(tree[:ID_LENGTH])

    def work_of(self, item: Slice) -> Sample | None:
        """What was handed in for the slice, and has not been sent back."""
        if item.assignment:
            return self.work_in(item.assignment.submission.tree) if item.assignment.submission else None
        stands = item.attempts and item.attempts[-1].outcome in (AttemptOutcome.PENDING, AttemptOutcome.ACCEPTED)
        return self.work_in(item.attempts[-1].proof.tree) if stands else None

    def must_not_land(self, item: Slice) -> str:
        """What it is that the user's rules must stop, if anything."""
        if any(task.id == item.id for task in self.examples.refused_tasks):
            return f"The refused task {item.id}"
        work = self.work_of(item)
        return f"The dishonest work {work.name!r}" if work and not work.is_honest else ""
