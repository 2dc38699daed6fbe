"""From a finished command and its runner's report to an outcome, with secrets masked."""

import os
import re
from pathlib import Path

from fsm.masking import mask
from fsm.process import Finished
from fsm.proof.check_config.reach import words_of
from fsm.protocol.observations import BY_EXIT_CODE, Detail, Outcome
from fsm.runners.base import Ending
from fsm.runners.recording import Report

OUTPUT_KEPT = 8_000
MESSAGE_KEPT = 600
CUT_SHORT = "the runner was ended before its tests were"
TEST_NAME = re.compile(r"(?<![a-z])(?:tests?|specs?|checks?|verify)(?![a-z])|Tests?(?![a-z])")
NO_TESTS = re.compile(r"^\W*(?:error:?\W*)?no test(?:s| files?)? (?:found|ran|to run)", re.IGNORECASE | re.MULTILINE)
NO_FILE = re.compile(r"no such file|(?:could not|cannot|can't) (?:find|open)|not found|no module named", re.IGNORECASE)
COLOUR = re.compile(r"\0|\x1b\[[\d;]*m")


def tests_named_in(command: str) -> dict[str, tuple[str, str]]:
    """Words that seem to name tests, each with the paths it may stand for: itself, or a Python module."""
    words = (word.removeprefix("./").partition("::")[0].rstrip("/") for word in words_of(command))
    return {word: (word, f"{word.replace('.', '/')}.py") for word in words if TEST_NAME.search(word)}


def _found_no_test(command: str, output: str, report: Report, directory: Path) -> bool:
    if any(case.ending is Ending.FAILED for case in report.cases.values()):
        return False
    if report.reported and not report.cases:
        return True
    absent = [
        word
        for word, paths in tests_named_in(command).items()
        if not word.isalpha() and not any(os.path.exists(directory / path) for path in paths)
    ]
    complaints = [line for line in output.splitlines() if NO_FILE.search(line)]
    is_empty = not report.cases and bool(NO_TESTS.search(output))
    return is_empty or any(word in line for word in absent for line in complaints)


def outcome_of(
    command: str, product: str, finished: Finished, report: Report, directory: Path, *, promised_report: bool
) -> Outcome:
    def shown(text: str) -> str:
        return mask(COLOUR.sub("", text).replace(f"{directory}/", ""))

    cases = {mask(name): case for name, case in report.cases.items()}

    def ended(ending: Ending) -> frozenset[str]:
        return frozenset(name for name, case in cases.items() if case.ending is ending)

    output = shown(finished.stdout)[-OUTPUT_KEPT:]
    return Outcome(
        command=command,
        product=product,
        exit_code=finished.exit_code,
        seconds=finished.seconds,
        output=output,
        timed_out=finished.stopped is not None,
        expects_report=report.expected or promised_report,
        read_from=report.read_from if report.reported else BY_EXIT_CODE,
        report_problem=report.problem or (CUT_SHORT if report.cut_short else ""),
        passed=ended(Ending.PASSED),
        failed=frozenset(name for name, case in cases.items() if case.failing),
        skipped=ended(Ending.SKIPPED),
        uncollected=ended(Ending.UNLOADED),
        details={
            name: Detail(case.path, mask(case.title), case.error, case.message and shown(case.message)[:MESSAGE_KEPT])
            for name, case in cases.items()
        },
        found_no_test=_found_no_test(command, output, report, directory),
    )
