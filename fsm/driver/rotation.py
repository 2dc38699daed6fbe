"""Who is asked next, given what one `fsm run` has seen of its workers. All slices share their usage limits."""

import time
from collections import Counter
from pathlib import Path

from fsm.driver.workers import Candidate, Workers, available, families, nobody_for
from fsm.protocol.policy import Policy
from fsm.protocol.records import Run
from fsm.protocol.states import Role
from fsm.workers.base import Fault, WorkerFailed

DEFAULT_LIMIT_SECONDS = 600  # for a usage limit that does not say when it lifts
BACK_OF_THE_LINE_SECONDS = 1800


class Rotation:
    def __init__(self, given: Workers | None, root: Path) -> None:
        self._given, self._root = given, root
        self._limited_until: dict[Candidate, float] = {}
        self._failed_at: dict[Candidate, float] = {}
        self._gone: dict[Candidate, str] = {}

    def present(self, policy: Policy, role: Role) -> list[Candidate]:
        """In the order of the policy. InputError if there is nobody."""
        candidates = available(policy, self._given, role, self._root)
        if left := [candidate for candidate in candidates if candidate not in self._gone]:
            return left
        raise nobody_for(role, (self._gone[candidate] for candidate in candidates))

    def families(self, policy: Policy) -> dict[Role, tuple[str, ...]]:
        return families(policy, self._given, self._root, self._gone)

    def in_line(self, run: Run, role: Role, failures: int = 0) -> list[Candidate]:
        """One that failed lately goes to the back. Judges take the seats in turn, a new family first."""
        candidates, now = self.present(run.policy, role), time.time()
        judges = [vote.by for vote in run.wave.votes] if run.wave and role is Role.JUDGE else []
        judges += [lease.claimant for lease in run.activity.leases if lease.role is role is Role.JUDGE]
        seated, first = Counter(judge.family for judge in judges), len(judges) % len(candidates)

        def place(candidate: Candidate) -> tuple[float, int, float]:
            failed_at = self._failed_at.get(candidate, 0.0)
            failed_at = failed_at if now - failed_at < BACK_OF_THE_LINE_SECONDS else 0.0
            # For a second family's vote, one that failed before is worth one more attempt.
            return failed_at if failures else 0.0, seated[candidate.family], failed_at

        return sorted(candidates[first:] + candidates[:first], key=place)

    def free_at(self, candidate: Candidate) -> float:
        return self._limited_until.get(candidate, 0.0)

    def note(self, candidate: Candidate, failure: WorkerFailed) -> bool:
        """Remember the failure. True if it costs an attempt."""
        if failure.fault is Fault.USAGE_LIMIT:
            wait = DEFAULT_LIMIT_SECONDS if failure.retry_after is None else max(1.0, failure.retry_after)
            self._limited_until[candidate] = time.time() + wait
        elif failure.fault is Fault.MISSING:
            self._gone[candidate] = failure.detail
        elif failure.fault is not Fault.CANCELLED:
            self._failed_at[candidate] = time.time()
            return True
        return False
