"""A repository whose commands can be run on any tree, once for each, in a private checkout."""

import json
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

from fsm import process
from fsm.checkout.checkout import Checkout
from fsm.errors import FsmError, InputError
from fsm.git.program import finish, start
from fsm.masking import mask
from fsm.proof.outcomes import outcome_of
from fsm.protocol.observations import CANNOT_RUN, Outcome
from fsm.protocol.policy import MAX_JOBS, Policy
from fsm.protocol.tasks import digest_of
from fsm.runners.recording import Recording
from fsm.runners.registry import PLUGINS
from fsm.store.codec import dump, load
from fsm.store.location import TURN_VARIABLE, locate

OUTPUT_READ = 2 << 20
TREES_REMEMBERED = 8 * MAX_JOBS  # a proof runs on a few trees, and its slice may be proved again to land
_AND_OR_QUOTED = re.compile(r"""&&|\\.|'[^']*'|"(?:\\.|[^"\\])*"|\[\[.*?\]\]|\(\(.*?\)\)|(?<!\S)#[^\n]*""", re.DOTALL)

Selection = tuple[str, ...] | None


class Interrupted(FsmError):
    """The run was parked or cancelled while a command ran."""


def forget_outcomes(saved: Path, keep: Collection[str] = ()) -> None:
    for folder in saved.glob("*"):
        if folder.name not in keep:
            shutil.rmtree(folder, ignore_errors=True)


def _marking_the_last_link(command: str, mark: Path) -> str:
    """In `tests && lint`, a failure that is tolerated would keep the linter from running, with no sign of it."""
    links = [found for found in _AND_OR_QUOTED.finditer(command) if found[0] == "&&"]
    if not links or "<<" in command:
        return command
    return f"{command[: links[-1].end()]} : > {shlex.quote(str(mark))} &&{command[links[-1].end() :]}"


class Repository:
    """`folder` is kept warm between uses, and `saved` holds results. Nothing else is written.

    Several may share `saved`. `installed` is as for `Checkout.prepare`.
    """

    def __init__(
        self,
        root: Path,
        policy: Policy,
        *,
        base: str,
        folder: Path,
        saved: Path,
        installed: Mapping[str, Path] | None = None,
        cancelled: Callable[[], bool] = process.never,
        progress: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.root, self.policy, self._installed = root, policy, installed
        self._saved, self._cancelled, self.progress = saved, cancelled, progress
        self._stack = ExitStack()
        self.checkout = self._stack.enter_context(Checkout(root, folder, policy.checkout, confine=policy.confine))
        self.history = self.checkout.history
        self.base = base  # the commit that HEAD names in the checkout

    def __enter__(self) -> "Repository":
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @cached_property
    def _dependencies(self) -> str:
        return self.checkout.prepare(self.base, self._installed)

    def files_holding(self, tree: str, words: Collection[str]) -> list[str]:
        """The text files of `tree` that hold any of these words."""
        patterns = "".join(f"{word}\n" for word in words if word and "\n" not in word)
        if not (tree and patterns):
            return []
        arguments = ("grep", "-l", "-z", "-I", "-F", "-f", "-", tree)
        search = start(self.checkout.git_dir, "--git-dir=.", *arguments, stdin=patterns.encode(errors="replace"))
        return [name.partition(":")[2] for name in finish(search, fine=(0, 1)).split("\0")[:-1]]

    def _file(self, command: str, tree: str, selection: Selection) -> Path:
        settings = [dump(self.policy.checks), dump(self.policy.checkout), *PLUGINS.versions()]
        return self._saved / self.history.product(tree) / digest_of([command, selection, settings, self._dependencies])

    def recall(self, command: str, tree: str, selection: Selection = None) -> Outcome | None:
        path = self._file(command, tree, selection)
        try:
            return load(Outcome, json.loads(path.read_text()), str(path))
        except (OSError, ValueError, InputError):  # absent, or cut short by a kill
            return None

    def remember(self, outcome: Outcome, tree: str, selection: Selection = None) -> Outcome:
        path = self._file(outcome.command, tree, selection)
        with suppress(FileNotFoundError):  # another process is forgetting outcomes, which only costs a run
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
                draft.write(json.dumps(dump(outcome)))
            os.replace(draft.name, path)
            if len(trees := list(self._saved.iterdir())) > TREES_REMEMBERED:
                for folder in sorted(trees, key=os.path.getmtime)[:-TREES_REMEMBERED]:
                    shutil.rmtree(folder, ignore_errors=True)
        return outcome

    def outcome(self, command: str, tree: str, label: str, selection: Selection = None) -> Outcome:
        """A saved result, of the whole command or this selection, or else a new one."""
        known = self.recall(command, tree) or (selection is not None and self.recall(command, tree, selection))
        return known or self.remember(self.run(command, tree, label, selection), tree, selection)

    def load(self, tree: str, branch: str = "") -> Path:
        assert self._dependencies is not None, "reading it has brought them up to date"
        self.checkout.load(tree, self.base, branch)
        return self.checkout.path

    def environment(self) -> dict[str, str]:
        return self.checkout.environment() | {TURN_VARIABLE: str(locate(self.root).common_dir)}

    def run(self, command: str, tree: str, label: str, selection: Selection = None) -> Outcome:
        self.progress(f"running on {label}: {command}")
        directory, product, checks = self.load(tree), self.history.product(tree), self.policy.checks
        environment = self.environment()
        if (setup := self.policy.checkout.setup) and (prepared := self.shell(setup, environment)).exit_code:
            output = f"[checkout] setup failed: {mask(prepared.stdout)[-2000:]}"
            return Outcome(command=command, product=product, exit_code=CANNOT_RUN[0], output=output)
        globs = tuple(check.report for check in checks if check.report)
        has_own_glob = any(check.report for check in checks if check.run == command)
        with tempfile.TemporaryDirectory(prefix="fsm-report-", ignore_cleanup_errors=True) as scratch:
            recording = Recording(directory, Path(scratch), command, selection, globs)
            reached = Path(scratch, "reached")
            marked = _marking_the_last_link(command, reached)
            finished = self.shell(marked, recording.environment(environment))
            report = recording.read(finished.stdout)
            if marked != command and not reached.exists() and report.failing and not report.problem:
                report = report._replace(problem="what follows `&&` did not run")
        return outcome_of(command, product, finished, report, directory, promised_report=has_own_glob)

    def shell(self, command: str, environment: dict[str, str]) -> process.Finished:
        finished = process.run(  # without pipefail, `pytest | tail` always passes
            ["bash", "-o", "pipefail", "-c", self.checkout.repointed(command)],
            cwd=self.checkout.path,
            env=environment,
            timeout=self.policy.budgets.check_minutes * 60,
            cancelled=self._cancelled,
            sandbox=self.checkout.sandbox(),
            merge_stderr=True,
            keep=OUTPUT_READ,
        )
        if finished.stopped == "cancelled":
            raise Interrupted("The run was stopped while a command ran. Run `fsm status`.")
        return finished
