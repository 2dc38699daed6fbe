"""What makes a person's approval or rejection count."""

from fsm.errors import Action
from fsm.protocol.events import Decide
from fsm.protocol.guards.verdicts import SHORTEST_COMMIT
from fsm.protocol.step import Step, guard


@guard("not-the-commit-seen", "Read the commit that waits now (`fsm plan show {slice}`), then decide.", Action.DECIDE)
def decision_is_on_this_commit(step: Step, event: Decide) -> str | None:
    """A decision that names no commit is on the one that waits."""
    waiting = step.attempt.commit
    if event.commit is None or (len(event.commit) >= SHORTEST_COMMIT and waiting.startswith(event.commit)):
        return None
    if waiting.startswith(event.commit):
        return f"{event.commit!r} is too short to name a commit: give at least {SHORTEST_COMMIT} characters."
    return (
        f"The decision is on commit {event.commit[:12]!r}, but {step.subject_id} now waits with {waiting[:12]} "
        f"(attempt {len(step.subject.attempts)}). Nothing was decided."
    )
