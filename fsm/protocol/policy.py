"""A person's standing choices: the contents of `.agent/policy.toml`."""

from attrs import Factory, evolve, frozen

from fsm.errors import InputError
from fsm.protocol.fields import MAX_PROSE, choice, described, number, patterns, records, slice_id, text, texts, version
from fsm.protocol.states import WORKER_ROLES, Lane, Role, SliceState
from fsm.protocol.tokens import MOST_TOKENS

POLICY_VERSION = 1
MAX_JOBS = 64
MAX_STAGES = 20
FIRST = "prove"  # as `after`, it puts a stage before all others
BUILT_IN_STAGES = ("review", "audit")


@frozen
class Check:
    run: str = text("A shell command, run from the repository's root.")
    report: str = text("A glob for its JUnit or TAP files, if fsm does not know its runner.", "")


@frozen(kw_only=True)
class Lanes:
    lowest: Lane = choice("No slice runs in a lower lane.", Lane, Lane.AUTO)
    review_auto: bool | None = described("Review and audit the `auto` lane. Unset: in a mission only.", None)
    unattended: tuple[Lane, ...] = records("Lanes whose gate an agent may clear by posting its reasoning.")
    approve: tuple[str, ...] = patterns("Paths that raise a slice to the `approve` lane.")
    full: tuple[str, ...] = patterns("Paths that raise a slice to the `full` lane.")


@frozen(kw_only=True)
class Budgets:
    attempts: int = number("Refused or failed turns in a row, for one slice or for the run.", 3)
    reopenings: int = number("Times that one slice may be reopened.", 2, 0)
    follow_up_depth: int = number("How deep follow-ups of follow-ups may go.", 2, 0)
    replans: int = number("Planning turns in a row with no slice landed.", 6)
    turns: int = number("Workers started in a run.", 200)
    hours: float = number("Hours of model turns in a run.", 12.0, 0)
    cost: float = number("US dollars in a run, where the worker reports its cost.", 50.0, 0)
    tokens: int = number("Tokens in and out in a run. Ten cached ones count as one.", 25_000_000, 0, MOST_TOKENS)
    turn_minutes: float = number("Time for one turn.", 60.0, 0.001)
    stall_minutes: float = number("Time with no output, file change or CPU use that ends a turn.", 10.0, 0.001)
    check_minutes: float = number("Time for one check, command or claim.", 30.0, 0.001)
    wait_hours: float = number("Hours that a run may wait for usage limits to lift.", 8.0, 0)


@frozen(kw_only=True)
class Slices:
    max_files: int = number("A slice that changes more files returns to `scope`.", 50)
    max_lines: int = number("A slice that changes more lines returns to `scope`.", 3_000)
    test_paths: tuple[str, ...] = patterns(
        "What counts as a test, beside a contract's own test paths.",
        (
            *("**/tests", "**/test", "**/__tests__", "**/testdata", "**/conftest.py"),
            *("**/test_*.py", "**/*_test.*", "**/*.test.*", "**/*.spec.*", "**/test.*js"),
            *("**/test.ts", "**/test.py", "**/tests.py", "**/tests.rs"),
            *("**/__snapshots__", "**/__mocks__", "**/*.snap"),
        ),
    )
    companions: tuple[str, ...] = patterns(
        "Paths that any slice may touch. They do not count towards its size.",
        ("**/__init__.py", "**/*.lock", "**/package-lock.json", "**/pnpm-lock.yaml", "**/go.sum"),
    )
    protected: tuple[str, ...] = patterns("More files that decide whether the checks pass, beside the built-in ones.")
    caches: tuple[str, ...] = patterns(
        "Untracked paths that are never committed or blamed.",
        (
            *("**/__pycache__", "**/*.pyc", "**/.*_cache", "**/.hypothesis", "**/.coverage", "**/.tox"),
            *("**/*.egg-info", "**/node_modules", "**/.DS_Store"),
        ),
    )


@frozen(kw_only=True)
class CheckoutSettings:
    link: tuple[str, ...] = patterns(
        "More ignored folders and files to copy into the checkout.",
        (".venv", "venv", "node_modules"),
    )
    setup: str = text("A command that prepares that checkout before each command.", "")
    writable: tuple[str, ...] = texts(
        "Outside folders that confined workers and commands may write; of a tool, only its caches.",
        ("~/.cache", "~/.npm", "~/.cargo", "~/go", "~/.m2", "~/.gradle"),
    )
    source_roots: tuple[str, ...] = patterns("Folders put first on Python's import path.", ("src", "."))


@frozen(kw_only=True)
class WorkerChoice:
    cli: str = text("An adapter's name, such as claude or codex.", "")
    command: str = text("Instead of `cli`: a shell command with the prompt on stdin, the report on stdout.", "")
    model: str = text("The model to ask the CLI for.", "")
    family: str = text("The model's family, where it cannot be told from `cli` and `model`.", "")

    def __attrs_post_init__(self) -> None:
        if bool(self.cli) == bool(self.command):
            raise InputError("needs either `cli` or `command`")


@frozen(kw_only=True)
class StageSettings:
    name: str = slice_id("Names the state that a slice is in meanwhile.")
    after: str = slice_id(f"`{FIRST}`, `review`, `audit`, or a stage listed above this one.", BUILT_IN_STAGES[-1])
    paths: tuple[str, ...] = patterns("It applies to work that changes one of these. With no `lanes` either: to all.")
    lanes: tuple[Lane, ...] = records("It applies to work in these lanes too.")
    run: str = text("A shell command that accepts the work by exiting 0.", "")
    prompt: str = text("Instead of `run`: what a model is to examine.", "", MAX_PROSE)
    role: Role | None = choice("With `prompt`: whose workers take it, `reviewer` (default) or `auditor`.", Role, None)
    person: bool = described("Instead of either: a person decides, with `fsm approve` or `fsm reject`.", False)

    def __attrs_post_init__(self) -> None:
        if sum(map(bool, (self.run.strip(), self.prompt.strip(), self.person))) != 1:
            raise InputError("needs exactly one of `run`, `prompt` and `person = true`")
        if self.role and not (self.prompt and self.role in (Role.REVIEWER, Role.AUDITOR)):
            raise InputError("role: goes with `prompt`, and is `reviewer` or `auditor`")


@frozen(kw_only=True)
class Policy:
    version: int = version(POLICY_VERSION, POLICY_VERSION)
    checks: tuple[Check, ...] = records("Run at every proof and on the final HEAD.", from_text=Check)
    judges: int = number("How many stop judges must agree.", 2, 1, 9)
    jobs: int = number("How many slices, or stop judges, work side by side.", 1, 1, MAX_JOBS)
    check_jobs: int = number("Proofs at once. Raise it if your suites share no port or database.", 1, 1, MAX_JOBS)
    notify: str = text("A command to run when a person is needed. It gets the status as JSON on stdin.", "")
    confine: bool = described("Run workers and checks under bubblewrap where it is present.", True)
    host_evaluators: bool = described("Let a chat's own subagents review, audit and judge over MCP.", False)
    extensions: tuple[str, ...] = patterns("Python files whose `GUARDS` add rules of your own.")
    stages: tuple[StageSettings, ...] = records("More steps between a slice's proof and its gate.", most=MAX_STAGES)
    workers: dict[str, WorkerChoice] = described("Named workers.", Factory(dict))
    roles: dict[str, tuple[str, ...]] = described(
        "For `default`, a role or a stage: workers or adapters by name, in order of fallback.", Factory(dict)
    )
    lanes: Lanes = Lanes()
    budgets: Budgets = Budgets()
    slices: Slices = Slices()
    checkout: CheckoutSettings = CheckoutSettings()

    def __attrs_post_init__(self) -> None:
        earlier = [FIRST, *BUILT_IN_STAGES]
        for stage in self.stages:
            if stage.name in ("", "default", *earlier, *SliceState, *Role):
                raise InputError(f"stages: {stage.name!r} is empty, or the name of a state, a role or another stage")
            if stage.after not in earlier:
                raise InputError(f"stages: {stage.name}: after: {stage.after!r} is not one of {', '.join(earlier)}")
            earlier.append(stage.name)
        known = ("default", *WORKER_ROLES, *(stage.name for stage in self.stages if stage.prompt))
        for name in self.roles:
            if name not in known:
                raise InputError(f"roles: {name!r} is not one of {', '.join(known)}")

    def workers_for(self, role: Role) -> tuple[str, ...]:
        return self.roles.get(role) or self.roles.get("default") or tuple(self.workers)

    def in_stage(self, stage: str, role: Role) -> "Policy":
        """With the stage's own workers, if it has any, in the place of its role's."""
        return evolve(self, roles=self.roles | {role: self.roles[stage]}) if self.roles.get(stage) else self
