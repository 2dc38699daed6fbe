"""Running checks, contract commands and claims in the disposable checkout, once per tree."""

import json
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

from attrs import evolve

from fsm import process
from fsm.errors import FsmError, InputError
from fsm.evidence.checkout import Checkout, import_environment
from fsm.evidence.confinement import sandbox_for
from fsm.evidence.git import clean_environment
from fsm.evidence.history import History
from fsm.evidence.junit import Tests, read_reports
from fsm.protocol.observations import CANNOT_RUN, Outcome
from fsm.protocol.policy import Policy
from fsm.protocol.tasks import digest_of
from fsm.store.codec import dump, load
from fsm.store.location import TURN_VARIABLE, Location

OUTPUT_KEPT = 8_000
PYTEST = re.compile(r"(?:^|[;&|(]|\s-m|\brun)\s*(?:\w+=\S*\s+)*(?:\S*/)?pytest(?=\s|$)")
PYTEST_USAGE_ERROR, PYTEST_NO_TESTS = 4, 5


class Interrupted(FsmError):
    """The run was parked or cancelled while a command ran."""


def forget_outcomes(where: Location, keep: str = "") -> None:
    for folder in (where.private / "outcomes").glob("*"):
        if folder.name != keep:
            shutil.rmtree(folder, ignore_errors=True)


class Commands:
    def __init__(
        self,
        where: Location,
        policy: Policy,
        history: History,
        *,
        cancelled: Callable[[], bool] = process.never,
        progress: Callable[[str], None] = lambda _: None,
    ) -> None:
        self._where, self._policy, self._history = where, policy, history
        self._cancelled, self._progress = cancelled, progress
        self._checkout = Checkout(where.root, where.outside / "proof", history)

    def run(self, command: str, tree: str, head: str, *, label: str, second_chance: bool = False) -> Outcome:
        """With `second_chance` an earlier failure on this tree is run again, and a pass is then marked flaky."""
        product = self._history.product(tree)
        report = next((check.report for check in self._policy.checks if check.run == command), "")
        saved = self._where.private / "outcomes" / product / digest_of([command, report, dump(self._policy.checkout)])
        earlier = _recall(saved)
        if earlier and (earlier.clean or not second_chance):
            return earlier
        self._progress(f"running on {label}: {command}")
        self._checkout.load(tree, head, self._policy.checkout)
        outcome = self._execute(command, report, product)
        if earlier and earlier.ran and (outcome.clean or earlier.failed - outcome.failed):
            outcome = evolve(outcome, flaky=True)
        saved.parent.mkdir(parents=True, exist_ok=True)
        saved.write_text(json.dumps(dump(outcome)))
        return outcome

    def _execute(self, command: str, report: str, product: str) -> Outcome:
        directory, settings = self._checkout.path, self._policy.checkout
        with tempfile.TemporaryDirectory(prefix="fsm-report-", ignore_cleanup_errors=True) as folder:
            fresh = Path(folder, "junit.xml")
            env = clean_environment() | import_environment(self._where.root, directory, settings)
            env |= {"FSM_REPORT": str(fresh), "PWD": str(directory), TURN_VARIABLE: str(self._where.common_dir)}
            env["PYTEST_ADDOPTS"] = f"{os.environ.get('PYTEST_ADDOPTS', '')} --junitxml={shlex.quote(str(fresh))}"
            if settings.setup and (prepared := self._shell(settings.setup, env)).exit_code:
                output = f"[checkout] setup failed: {prepared.stdout}"
                return Outcome(command=command, product=product, exit_code=CANNOT_RUN[0], output=output)
            for stale in (fresh, *self._reports(report)):
                stale.unlink(missing_ok=True)
            finished = self._shell(command, env)
            tests = read_reports([fresh, *self._reports(report)])
        is_pytest = bool(PYTEST.search(command)) and "--junit" not in command
        # A conftest.py that cannot import what the slice adds ends pytest as a usage error, and that is red.
        misused = (
            finished.exit_code == PYTEST_USAGE_ERROR and "ImportError while loading conftest" not in finished.stdout
        )
        found_nothing = (
            finished.exit_code == PYTEST_NO_TESTS or (misused and is_pytest) or (tests is not None and not any(tests))
        )
        return Outcome(
            command=command,
            product=product,
            exit_code=finished.exit_code,
            seconds=finished.seconds,
            output=finished.stdout.replace("\0", ""),
            timed_out=finished.stopped is not None,
            expects_report=is_pytest or bool(report) or "FSM_REPORT" in command,
            reported=tests is not None,
            found_no_test=found_nothing and not (tests and tests.failed),
            **(tests or Tests())._asdict(),
        )

    def _reports(self, pattern: str) -> list[Path]:
        return [path for path in self._checkout.path.glob(pattern) if path.is_file()] if pattern else []

    def _shell(self, command: str, env: dict[str, str]) -> process.Finished:
        finished = process.run(
            ["bash", "-o", "pipefail", "-c", command],  # without pipefail, `pytest | tail` always passes
            cwd=self._checkout.path,
            env=env,
            timeout=self._policy.budgets.check_minutes * 60,
            cancelled=self._cancelled,
            sandbox=sandbox_for(self._where, self._policy, self._checkout.path),
            merge_stderr=True,
            keep=OUTPUT_KEPT,
        )
        if finished.stopped == "cancelled":
            raise Interrupted("The run was stopped while a command ran. Run `fsm status`.")
        return finished


def _recall(path: Path) -> Outcome | None:
    try:
        return load(Outcome, json.loads(path.read_text()), str(path))
    except (OSError, ValueError, InputError):  # absent, or cut short by a kill
        return None
