"""Who is asked next, given what one `fsm run` has seen of its workers."""

import time
from collections import Counter
from pathlib import Path

from fsm.driver.staff import Member, Workers, available, families, nobody_for
from fsm.protocol.policy import Policy
from fsm.protocol.records import Run
from fsm.protocol.states import Role
from fsm.workers.base import Fault, WorkerFailed

DEFAULT_LIMIT_SECONDS = 600  # for a usage limit that does not say when it lifts
BACK_OF_THE_LINE_SECONDS = 1800


class Roster:
    def __init__(self, given: Workers | None, root: Path) -> None:
        self._given, self._root = given, root
        self._limited_until: dict[Member, float] = {}
        self._failed_at: dict[Member, float] = {}
        self._gone: dict[Member, str] = {}

    def present(self, policy: Policy, role: Role) -> list[Member]:
        """In the order of the policy. InputError if there is nobody."""
        members = available(policy, self._given, role, self._root)
        if left := [member for member in members if member not in self._gone]:
            return left
        raise nobody_for(role, (self._gone[member] for member in members))

    def families(self, policy: Policy) -> dict[Role, tuple[str, ...]]:
        return families(policy, self._given, self._root, self._gone)

    def in_line(self, run: Run, role: Role) -> list[Member]:
        """One that failed lately goes to the back. Judges take the seats in turn, a new family first."""
        members, now = self.present(run.policy, role), time.time()
        votes = run.wave.votes if run.wave and role is Role.JUDGE else ()
        seated, first = Counter(vote.by.family for vote in votes), len(votes) % len(members)

        def place(member: Member) -> tuple[float, int, float]:
            failed_at = self._failed_at.get(member, 0.0)
            failed_at = failed_at if now - failed_at < BACK_OF_THE_LINE_SECONDS else 0.0
            # For a second family's vote, one that failed before is worth one more attempt.
            return failed_at if run.spent.failures else 0.0, seated[member.family], failed_at

        return sorted(members[first:] + members[:first], key=place)

    def free_at(self, member: Member) -> float:
        return self._limited_until.get(member, 0.0)

    def note(self, member: Member, failure: WorkerFailed) -> bool:
        """Remember the failure. True if it costs an attempt."""
        if failure.fault is Fault.USAGE_LIMIT:
            wait = DEFAULT_LIMIT_SECONDS if failure.retry_after is None else max(1.0, failure.retry_after)
            self._limited_until[member] = time.time() + wait
        elif failure.fault is Fault.MISSING:
            self._gone[member] = failure.detail
        elif failure.fault is not Fault.CANCELLED:
            self._failed_at[member] = time.time()
            return True
        return False
