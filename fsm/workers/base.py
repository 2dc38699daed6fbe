"""What a turn of an agent is given, what comes back, and the base class of every adapter."""

import os
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Any, Generic, TypeVar

from attrs import Factory, evolve, field, frozen

from fsm import process
from fsm.errors import FsmError
from fsm.masking import mask
from fsm.process import Finished, Sandbox
from fsm.protocol.tokens import Tokens
from fsm.protocol.wording import shortened

T = TypeVar("T")

# Some CLIs report cost step by step, so more of their output is held than of a check's.
_KEEP = 32 << 20
_PROBE_SECONDS = 30
_LONGEST_LINE = 1 << 16


@frozen(kw_only=True)
class Job:
    """One turn. `env` is the complete environment. `scratch` is fresh and outside the repository."""

    role: str
    prompt: str
    schema: dict[str, Any]
    directory: Path
    writes: bool  # its edits are the work
    # It may run commands and change `directory`. Of an evaluator's changes nothing is kept.
    runs_code: bool = Factory(lambda job: job.writes, takes_self=True)
    model: str = ""
    env: Mapping[str, str] = field(repr=False)
    scratch: Path
    log: Path | None = None
    timeout: float
    stall: float | None = None
    cancelled: Callable[[], bool] = process.never
    sandbox: Sandbox | None = None
    repository: Path | None = None  # the person's own
    writable: Callable[[], Sequence[Path]] = tuple  # what the checks may write outside their checkout
    resume: str = ""  # the session to go on with. Only a writer's is ever kept
    on_session: Callable[[str], None] | None = None  # told its session as soon as the CLI names it


@frozen
class Answer:
    """The report as the agent gave it, not yet validated. `cost` is in USD, and None if the CLI is silent."""

    text: str
    cost: float | None = None
    model: str = ""
    tokens: Tokens | None = None


class Fault(StrEnum):
    MISSING = "missing"
    API_ERROR = "api-error"
    USAGE_LIMIT = "usage-limit"
    NO_ANSWER = "no-answer"
    TIMEOUT = "timeout"
    STALLED = "stalled"
    CANCELLED = "cancelled"


class WorkerFailed(FsmError):
    """A turn ended without a report. `retry_after` is in seconds, where a usage limit names its end."""

    def __init__(
        self,
        fault: Fault,
        detail: str,
        *,
        retry_after: float | None = None,
        cost: float | None = None,
        tokens: Tokens | None = None,
    ) -> None:
        detail = mask(detail)
        super().__init__(fault, detail)
        self.fault = fault
        self.detail = detail
        self.retry_after = retry_after
        self.cost = cost
        self.tokens = tokens

    def __str__(self) -> str:
        return f"{self.fault}: {self.detail}"

    @property
    def summary(self) -> str:
        """One line, for progress."""
        return shortened(str(self), 300)


@frozen
class Call:
    """How to start a CLI: the arguments after the program, its input, and additions to its environment."""

    arguments: Sequence[str]
    stdin: str = ""
    env: Mapping[str, str] = field(factory=dict)


@frozen
class Probe:
    """What `fsm doctor` found. `fix` is empty when nothing is wrong."""

    name: str
    installed: bool
    version: str
    tried: bool
    fix: str


class Adapter(ABC):
    """Drives one agent CLI. A subclass sets `name` and `program`, and writes `call` and `read`."""

    name: str
    program: str
    family: str = ""  # The maker of the CLI's default model, if it has just one.
    tried: bool = False  # Whether the tests run the real CLI.
    install: str = ""  # The command that installs or updates it.
    flags: Sequence[str] = ()  # What `probe` must find in the help text.
    help_arguments: Sequence[str] = ("--help",)
    session_key = ""  # The JSON key under which its output names the session, if `call` can resume one.
    tokens_are_totals = cost_is_a_total = False  # Whether a resumed turn's figures include the turns before it.

    @abstractmethod
    def call(self, job: Job) -> Call:
        """Build the call. Files that it needs go into `job.scratch`."""

    @abstractmethod
    def read(self, job: Job, finished: Finished) -> Answer:
        """Find the answer in the output of a CLI that ended by itself, or raise WorkerFailed."""

    def cost(self, finished: Finished) -> float | None:
        """What the turn cost in USD. Also asked when it failed or was stopped."""
        return None

    def tokens(self, job: Job, finished: Finished) -> Tokens | None:
        """What the model read and wrote. Also asked when the turn failed or was stopped."""
        return None

    def advice(self, repository: Path) -> str:
        """What `fsm doctor` should say about the CLI's settings for the person's repository."""
        return ""

    def give_up(self, line: str) -> WorkerFailed | None:
        """Sees each line of stderr as it comes. Return a failure to stop a CLI that would wait for hours."""
        return None

    def home(self, env: Mapping[str, str]) -> Sequence[Path]:
        """The folders that the CLI must write inside the sandbox, for its login and caches."""
        return ()

    def installed(self) -> bool:
        return shutil.which(self.program) is not None

    def run(self, job: Job) -> Answer:
        """Take the turn in a fresh process. Raises WorkerFailed."""
        call = self.call(job)
        finished = self.execute(job, call)
        cost = tokens = None
        try:
            cost, tokens = self.cost(finished), self.tokens(job, finished)
            answer = self.read(job, finished)
            if not answer.text.strip():
                raise WorkerFailed(Fault.NO_ANSWER, f"{self.name} ended without a report")
        except WorkerFailed as failure:
            failure.cost = cost if failure.cost is None else failure.cost
            failure.tokens = failure.tokens or tokens
            raise
        except (LookupError, TypeError, ValueError, AttributeError) as error:  # a new version of the CLI, say
            detail = f"the output of {self.name} is not what its adapter expects: {error!r}"
            raise WorkerFailed(Fault.API_ERROR, detail, cost=cost, tokens=tokens) from error
        cost = cost if answer.cost is None else answer.cost
        return Answer(answer.text, cost, answer.model or job.model, answer.tokens or tokens)

    def execute(self, job: Job, call: Call) -> Finished:
        """Run the program under the job's limits and confinement."""
        stdout, stderr = _FirstFind(lambda line: self._note_session(job, line)), _FirstFind(self.give_up)
        try:
            finished = process.run(
                [self.program, *call.arguments],
                cwd=job.directory,
                env={**job.env, "PWD": str(job.directory.absolute()), **call.env},
                stdin=call.stdin,
                timeout=job.timeout,
                stall=job.stall,
                cancelled=lambda: stderr.found is not None or job.cancelled(),
                log=job.log,
                sandbox=self._sandbox(job),
                keep=_KEEP,
                on_stdout=stdout.hear if self.session_key and job.on_session else None,
                on_stderr=stderr.hear,
            )
        except OSError as error:
            if error.filename != self.program:
                raise
            detail = f"{self.program} cannot be started: {error.strerror}. {self._how_to_install()}"
            raise WorkerFailed(Fault.MISSING, detail) from None
        if finished.stopped:
            why = {
                "timeout": f"gave no report within {job.timeout:g} seconds",
                "stalled": f"printed nothing, changed nothing and sat idle for {job.stall or 0:g} seconds",
                "cancelled": "was told to stop",
            }[finished.stopped]
            failure = stderr.found or WorkerFailed(Fault(finished.stopped), f"{self.name} {why}")
            failure.cost, failure.tokens = self.cost(finished), self.tokens(job, finished)
            raise failure
        return finished

    def _note_session(self, job: Job, line: str) -> str | None:
        """It becomes an argument, so it is plain. Within a JSON string, the key's quotes would be escaped."""
        found = re.search(rf'"{self.session_key}": ?"(\w[\w-]{{0,99}})"', line)
        if found and job.on_session:
            job.on_session(found[1])
        return found[1] if found else None

    def probe(self) -> Probe:
        """Ask the CLI for its version and flags. No model is called."""
        if not self.installed():
            return Probe(self.name, False, "", self.tried, self._how_to_install())
        try:
            version = re.search(r"\d+(\.\d+)+\S*", self._ask(["--version"]))
            offered = set(re.findall(r"--[\w-]+", self._ask(self.help_arguments))) if self.flags else set()
        except OSError as error:
            return Probe(self.name, True, "", self.tried, f"{error}. {self._how_to_install()}")
        missing = ", ".join(flag for flag in self.flags if flag not in offered)
        fix = f"This version lacks {missing}. {self._how_to_install()}" if missing else ""
        return Probe(self.name, True, version[0] if version else "", self.tried, fix)

    def _ask(self, arguments: Sequence[str]) -> str:
        argv = [self.program, *arguments]
        done = process.run(argv, cwd=Path("/"), env=os.environ, timeout=_PROBE_SECONDS)
        if done.exit_code:
            raise OSError(f"`{' '.join(argv)}` failed: {done.stopped or mask(done.stderr).strip()[-300:]}")
        return f"{done.stdout}\n{done.stderr}"

    def _how_to_install(self) -> str:
        return f"Install it with: {self.install}" if self.install else f"Put {self.program} on PATH."

    def _sandbox(self, job: Job) -> Sandbox | None:
        if job.sandbox is None:
            return None
        folders = self.home(job.env)
        for folder in folders:
            # A missing folder cannot be bound, and the CLI could not make it from inside.
            with suppress(OSError):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return evolve(job.sandbox, writable=(*job.sandbox.writable, *folders, job.scratch))


class _FirstFind(Generic[T]):
    """Looks at a stream's lines as they come, until something is found in one."""

    def __init__(self, find: Callable[[str], T | None]) -> None:
        self.found: T | None = None
        self._find = find
        self._unfinished = b""

    def hear(self, chunk: bytes) -> None:
        *lines, rest = (self._unfinished + chunk).split(b"\n")
        self._unfinished = rest[:_LONGEST_LINE]
        for line in lines:
            self.found = self.found or self._find(line.decode(errors="replace"))


def home_folder(env: Mapping[str, str], variable: str, default: str) -> Path:
    """The folder that `variable` names, else `default` under the home folder."""
    return Path(env.get(variable) or Path(env.get("HOME") or Path.home(), default))
