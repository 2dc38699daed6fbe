"""What a proved commit goes through before its gate. The slice table gets a state and rows for each stage."""

from attrs import frozen

from fsm.protocol.events import Audit, Review
from fsm.protocol.reports import AuditReport, Evaluation, ReviewReport
from fsm.protocol.states import Role


@frozen
class Stage:
    name: str
    role: Role
    report: type[Evaluation]
    event: type[Review | Audit]  # that carries the report


# They are taken in order, and the first rejection ends the attempt.
STAGES = (
    Stage("review", Role.REVIEWER, ReviewReport, Review),
    Stage("audit", Role.AUDITOR, AuditReport, Audit),
)
