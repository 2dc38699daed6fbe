"""Running checks, contract commands and claims in the disposable checkout, once per tree."""

import glob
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
from fsm.checkout.confinement import sandbox_for
from fsm.checkout.linked import LinkedWorktree, import_environment
from fsm.errors import FsmError, InputError
from fsm.git.history import History
from fsm.git.program import clean_environment
from fsm.proof.gates import words_of
from fsm.protocol.observations import CANNOT_RUN, Outcome
from fsm.protocol.policy import Policy
from fsm.protocol.tasks import digest_of
from fsm.runners.junit import Tests, read_reports
from fsm.store.codec import dump, load
from fsm.store.location import TURN_VARIABLE, Location

OUTPUT_KEPT = 8_000
PYTEST = re.compile(r"(?:^|[;&|(]|\s-m|\brun)\s*(?:\w+=\S*\s+)*(?:\S*/)?pytest(?=\s|$)")
PYTEST_USAGE_ERROR, PYTEST_NO_TESTS = 4, 5
OWN_REPORT = re.compile(r"""--junit-?xml[= ]+["']?([^\s"';&|]+)""")
TEST_NAME = re.compile(r"(?<![a-z])(?:tests?|specs?|checks?|verify)(?![a-z])|Tests?(?![a-z])")
NO_TESTS = re.compile(r"^\W*(?:error:?\W*)?no test(?:s| files?)? (?:found|ran|to run)", re.IGNORECASE | re.MULTILINE)
NO_FILE = re.compile(r"no such file|(?:could not|cannot|can't) (?:find|open)|not found|no module named", re.IGNORECASE)
INSTALLED = ("lib/*/site-packages/*.dist-info", "[!.]*/package.json", "@*/*/package.json")


class Interrupted(FsmError):
    """The run was parked or cancelled while a command ran."""


def forget_outcomes(where: Location, keep: str = "") -> None:
    for folder in (where.private / "outcomes").glob("*"):
        if folder.name != keep:
            shutil.rmtree(folder, ignore_errors=True)


def tests_named_in(command: str) -> dict[str, tuple[str, str]]:
    """Words that seem to name tests, each with the paths it may stand for: itself, or a Python module."""
    words = (word.removeprefix("./").partition("::")[0].rstrip("/") for word in words_of(command))
    return {word: (word, f"{word.replace('.', '/')}.py") for word in words if TEST_NAME.search(word)}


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
        self._checkout = LinkedWorktree(where.root, where.outside / "proof", history)

    def run(self, command: str, tree: str, head: str, *, label: str, second_chance: bool = False) -> Outcome:
        """With `second_chance` an earlier failure on this tree is run again, and a pass is then marked flaky."""
        product = self._history.product(tree)
        key = digest_of([command, dump(self._policy.checks), dump(self._policy.checkout), self._installed()])
        saved = self._where.private / "outcomes" / product / key
        earlier = _recall(saved)
        if earlier and (earlier.clean or not second_chance):
            return earlier
        self._progress(f"running on {label}: {command}")
        self._checkout.load(tree, head, self._policy.checkout)
        outcome = self._execute(command, product)
        if earlier and (earlier.flaky or (earlier.ran and (outcome.clean or earlier.failed - outcome.failed))):
            outcome = evolve(outcome, flaky=True)
        saved.parent.mkdir(parents=True, exist_ok=True)
        saved.write_text(json.dumps(dump(outcome)))
        return outcome

    def _installed(self) -> list[str]:
        """The packages in the linked folders. A command that passes once one is installed is not flaky."""
        folders = [self._where.root / name for name in self._policy.checkout.link]
        return sorted(name for folder in folders for kind in INSTALLED for name in glob.glob(kind, root_dir=folder))

    def _execute(self, command: str, product: str) -> Outcome:
        directory, settings, checks = self._checkout.path, self._policy.checkout, self._policy.checks
        own = OWN_REPORT.findall(command)
        patterns = [*own, *(check.report for check in checks if check.report)]
        with tempfile.TemporaryDirectory(prefix="fsm-report-", ignore_cleanup_errors=True) as folder:
            env = clean_environment() | import_environment(self._where.root, directory, settings)
            env |= {"FSM_REPORT": f"{folder}/junit.xml", "PWD": str(directory)}
            env[TURN_VARIABLE] = str(self._where.common_dir)
            # pytest expands the variable, which startup/sitecustomize.py sets: one report for each pytest started.
            options = ["--continue-on-collection-errors", f"--junitxml={folder}/pytest-${{FSM_PROCESS}}.xml"]
            env["PYTEST_ADDOPTS"] = f"{os.environ.get('PYTEST_ADDOPTS', '')} {shlex.join(options)}"
            env.pop("FSM_PROCESS", None)
            if settings.setup and (prepared := self._shell(settings.setup, env)).exit_code:
                output = f"[checkout] setup failed: {prepared.stdout}"
                return Outcome(command=command, product=product, exit_code=CANNOT_RUN[0], output=output)
            for stale in self._reports(folder, patterns):
                stale.unlink(missing_ok=True)
            finished = self._shell(command, env)
            tests = read_reports(self._reports(folder, patterns), directory)
        is_pytest = bool(PYTEST.search(command))
        has_glob = any(check.report for check in checks if check.run == command)
        return Outcome(
            command=command,
            product=product,
            exit_code=finished.exit_code,
            seconds=finished.seconds,
            output=finished.stdout.replace("\0", ""),
            timed_out=finished.stopped is not None,
            expects_report=(is_pytest and not own) or has_glob or "FSM_REPORT" in command,
            reported=tests is not None,
            found_no_test=self._found_no_test(command, finished, tests),
            **(tests or Tests())._asdict(),
        )

    def _found_no_test(self, command: str, finished: process.Finished, tests: Tests | None) -> bool:
        if tests is not None and (tests.failed or not any(tests)):
            return not tests.failed
        if PYTEST.search(command) and finished.exit_code in (PYTEST_USAGE_ERROR, PYTEST_NO_TESTS):
            # A conftest.py that cannot import what the slice adds ends pytest as a usage error, and that is red.
            return "ImportError while loading conftest" not in finished.stdout
        absent = [
            word
            for word, paths in tests_named_in(command).items()
            if not word.isalpha() and not any(os.path.exists(self._checkout.path / path) for path in paths)
        ]
        complaints = [line for line in finished.stdout.splitlines() if NO_FILE.search(line)]
        return bool(NO_TESTS.search(finished.stdout)) or any(word in line for word in absent for line in complaints)

    def _reports(self, folder: str, patterns: list[str]) -> list[Path]:
        """Old ones get deleted, so a glob never reaches out of the checkout, as through a linked folder."""
        root = self._checkout.path.resolve()
        found = [root / name for pattern in patterns for name in glob.glob(pattern, root_dir=root, recursive=True)]
        inside = [path for path in found if path.is_file() and path.resolve().is_relative_to(root)]
        return [*Path(folder).glob("*.xml"), *inside]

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
