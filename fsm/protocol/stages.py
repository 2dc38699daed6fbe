"""What a proved commit goes through before its gate. The slice table gets a state and rows for each stage."""

from collections.abc import Iterable, Iterator

from attrs import frozen

from fsm.protocol.events import Assess, Audit, Decide, Review, RunStage
from fsm.protocol.paths import covered
from fsm.protocol.policy import FIRST, Policy, StageSettings
from fsm.protocol.records import Run, Slice
from fsm.protocol.reports import AuditReport, Report, ReviewReport, StageReport
from fsm.protocol.schedule import review_is_required
from fsm.protocol.states import Lane, Role


@frozen
class Stage:
    name: str
    role: Role
    report: type[Report] | None  # None if no model takes it
    event: type[Review | Audit | Assess | RunStage | Decide]  # that carries the verdict
    paths: tuple[str, ...] = ()
    lanes: tuple[Lane, ...] = ()
    command: str = ""
    prompt: str = ""

    @property
    def is_built_in(self) -> bool:
        return self.event in (Review, Audit)

    def applies_to(self, paths: Iterable[str], lane: Lane) -> bool:
        return not (self.paths or self.lanes) or lane in self.lanes or any(covered(path, self.paths) for path in paths)

    def is_owed(self, run: Run, item: Slice) -> bool:
        """Whether the slice's latest attempt needs this stage's verdict, and has none."""
        attempt = item.attempts[-1]
        if self.name in attempt.verdicts:
            return False
        if self.is_built_in:
            return attempt.review_required or review_is_required(run, attempt.lane)
        return self.applies_to((path for one in item.under_review for path in one.proof.paths), attempt.lane)


# They are taken in order, and the first rejection ends the attempt.
STAGES = (
    Stage("review", Role.REVIEWER, ReviewReport, Review),
    Stage("audit", Role.AUDITOR, AuditReport, Audit),
)


def _stage(given: StageSettings) -> Stage:
    if given.run:
        return Stage(given.name, Role.CONTROLLER, None, RunStage, given.paths, given.lanes, command=given.run)
    if given.person:
        return Stage(given.name, Role.PERSON, None, Decide, given.paths, given.lanes)
    role = given.role or Role.REVIEWER
    return Stage(given.name, role, StageReport, Assess, given.paths, given.lanes, prompt=given.prompt)


def stages_of(policy: Policy) -> tuple[Stage, ...]:
    """Stages that follow the same one keep the policy's order."""

    def following(name: str) -> Iterator[Stage]:
        for given in policy.stages:
            if given.after == name:
                yield _stage(given)
                yield from following(given.name)

    return (*following(FIRST), *(one for stage in STAGES for one in (stage, *following(stage.name))))
