"""What a proof found. Guards, `fsm check` and reviewers all read these."""

from enum import StrEnum

from attrs import frozen

DISPUTED = "fault-disputed"


class Weight(StrEnum):
    REFUSE = "refuse"
    REVIEW = "review"  # someone must rule on it
    NOTE = "note"


@frozen(kw_only=True)
class Finding:
    code: str
    weight: Weight
    cause: str
    path: str = ""  # from the repository's root; empty if it concerns no one file
    line: int = 0  # from 1; 0 if unknown

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path

    @property
    def headline(self) -> str:
        first_line = self.cause.partition("\n")[0]
        return f"{self.weight} [{self.code}] {self.place}{': ' if self.path else ''}{first_line}"
