"""What `fsm.check` gives back."""

from enum import StrEnum
from typing import Any

from attrs import frozen

from fsm.protocol.findings import Finding, Weight
from fsm.protocol.observations import Result
from fsm.store.codec import dump


class CheckVerdict(StrEnum):
    PROVED = "proved"
    NEEDS_REVIEW = "needs-review"
    REFUSED = "refused"


EXIT_CODES = {CheckVerdict.PROVED: 0, CheckVerdict.NEEDS_REVIEW: 3, CheckVerdict.REFUSED: 1}


@frozen(kw_only=True)
class CheckReport:
    base: str  # a commit; empty before the first
    head: str  # a commit; empty for the working tree or the index
    findings: tuple[Finding, ...]
    results: tuple[Result, ...]  # of the checks, on the change
    paths: tuple[str, ...]  # that changed

    @property
    def verdict(self) -> CheckVerdict:
        weights = {finding.weight for finding in self.findings}
        if Weight.REFUSE in weights:
            return CheckVerdict.REFUSED
        return CheckVerdict.NEEDS_REVIEW if Weight.REVIEW in weights else CheckVerdict.PROVED

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    def as_json(self) -> dict[str, Any]:
        return {"verdict": self.verdict, **dump(self)}
