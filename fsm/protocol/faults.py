"""Which of an evaluator's faults count: those that name what they break, and those that a command shows."""

import re
from typing import NamedTuple

from fsm.protocol.events import Assess, Audit, Review, Vote
from fsm.protocol.observations import OUTPUT_SHOWN, Reproduction
from fsm.protocol.records import ShownFault
from fsm.protocol.reports import Fault, Verdict
from fsm.protocol.step import Step

Evaluated = Review | Audit | Assess | Vote


class Weighed(NamedTuple):
    fault: Fault
    is_tied: bool  # to a criterion, or to what a stage asks
    shown: ShownFault | None
    doubt: str  # why its command does not show it
    is_untested: bool = False  # its command did not run to its end, so nothing speaks against it either

    @property
    def counts(self) -> bool:
        return self.is_tied or self.shown is not None

    @property
    def text(self) -> str:
        return f"({self.fault.criterion}) {self.fault.what}" if self.fault.criterion else self.fault.what


def criterion_ids(step: Step) -> list[str]:
    known = [f"C{n + 1}" for n in range(len(step.attempt.contract.criteria))] if step.subject_id else []
    known += step.subject.findings_to_rule_on if step.subject_id else ()
    if step.run.brief:
        known += ["BRIEF", *step.run.statements]
    return known


def rejected_findings(event: Evaluated) -> list[str]:
    rulings = event.report.rulings if isinstance(event, Review) else ()
    return [ruling.finding for ruling in rulings if ruling.verdict is Verdict.REJECT]


def _doubt(run: Reproduction | None, *, is_tied: bool) -> str:
    """What breaks a criterion is this work's to fix, even if it was broken before."""
    if run is None:
        return "its command was not run"
    if run.outcome.red and (is_tied or not run.failed_before):
        return ""
    if run.outcome.red:
        return f"it fails in the same way without this work: {run.outcome.failure()}"
    how = "passes" if run.outcome.clean else "did not run to its end, or found no test"
    return f"its command {how}: {run.outcome.failure()}"


def weigh(step: Step, event: Evaluated) -> list[Weighed]:
    known, runs = set(criterion_ids(step)), {run.outcome.command: run for run in event.reproductions}

    def weighed(fault: Fault) -> Weighed:
        is_tied = isinstance(event, Assess) or not known.isdisjoint(re.findall(r"\w+", fault.criterion.upper()))
        if not fault.command.strip():
            return Weighed(fault, is_tied, None, "")
        if doubt := _doubt(run := runs.get(fault.command), is_tied=is_tied):
            return Weighed(fault, is_tied, None, doubt, is_untested=not (run and run.outcome.ran))
        seen = runs[fault.command].outcome
        output = seen.output[-OUTPUT_SHOWN:].strip()
        shown = ShownFault(what=fault.what, command=fault.command, output=output, failed_tests=len(seen.failed))
        return Weighed(fault, is_tied, shown, "")

    return [weighed(fault) for fault in event.report.all_faults]
