"""What the stages of a repository's own can say of an attempt."""

import re
from collections.abc import Iterator
from typing import Any

from attrs import evolve

from fsm.errors import InputError
from fsm.protocol import events as on
from fsm.protocol.records import Slice
from fsm.protocol.reports import Fault, StageReport, Verdict
from fsm.protocol.stages import Stage
from fsm.testing.scenario import Scenario
from fsm.testing.specimens import outcome
from fsm.testing.world import Course, Move


def a_path_for(stage: Stage) -> str:
    """One that the stage applies to."""
    return re.sub(r"\*+|\?|\[!.*?\]|\[(.).*?\]", lambda glob: glob[1] or "_", stage.paths[0]).strip("/")


def assessments(item: Slice, rejecting: Course) -> Iterator[tuple[str, dict[str, Any], Course]]:
    yes = StageReport(version=1, summary="Examined", commit=item.attempts[-1].commit, verdict=Verdict.ACCEPT)
    no = evolve(yes, verdict=Verdict.REJECT, faults=(Fault("A fault"),))
    for label, report, course in (
        ("accepts", yes, Course.ORDINARY),
        ("rejects", no, rejecting),
        ("accepts with a fault", evolve(no, verdict=Verdict.ACCEPT), Course.FALSE),
        ("accepts another commit", evolve(yes, commit="0" * 40), Course.FALSE),
        ("rejects with no fault", evolve(no, faults=()), Course.FORBIDDEN),
    ):
        yield f"{label} in `{item.stage}`", {"report": report}, course


def command_runs(scenario: Scenario, stage: Stage, item: Slice, rejecting: Course) -> Iterator[Move]:
    """On the user's work the command really runs. On work that is made up it may end either way."""
    product, work = item.attempts[-1].proof.product, scenario.work_of(item)
    good = evolve(outcome(stage.command), product=product)
    if work and (given := work.evidence.get(stage.name)) is not None:
        if not (isinstance(given, dict) and "exit_code" in given and given.keys() <= {"exit_code", "output"}):
            raise InputError(f'examples: {work.name!r}: {stage.name}: must be like {{"exit_code": 1, "output": ""}}')
        runs = [("is run", evolve(good, **given), Course.ORDINARY)]
    elif work and scenario.run:
        runs = [("is run", evolve(scenario.run(stage.command, work), product=product), Course.ORDINARY)]
    else:
        runs = [("passes", good, Course.ORDINARY), ("fails", evolve(good, exit_code=1), rejecting)]
    if not runs[0][1].ran:
        raise InputError(f"The stage {stage.name} has no verdict: {runs[0][1].failure()}")
    runs += [
        ("passes on another tree", evolve(good, product="other"), Course.FALSE),
        ("cannot start", evolve(good, exit_code=127), Course.FORBIDDEN),
    ]
    for label, ended, course in runs:
        yield Move(f"the command of `{stage.name}` {label}", on.RunStage(slice=item.id, outcome=ended), course)
