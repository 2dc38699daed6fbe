"""What the controller saw for itself. `fsm.evidence` fills these in, and guards judge them."""

from attrs import Factory, frozen

CANNOT_RUN = (126, 127)  # the shell's codes for "not executable" and "not found"


@frozen(kw_only=True)
class Tree:
    """The working tree at one moment."""

    head: str = ""  # empty before the first commit
    branch: str = ""  # empty when HEAD is detached
    dirty: tuple[str, ...] = ()  # tracked files that differ from HEAD
    untracked: dict[str, str] = Factory(dict)  # path -> size and time
    hidden: dict[str, str] = Factory(dict)  # the same, for tracked files that git was told not to look at


@frozen(kw_only=True)
class Result:
    """What is kept of an outcome in the journal and the receipt."""

    command: str
    exit_code: int
    seconds: float
    read_from: str  # "junit" or "exit code"
    passed: int
    skipped: int
    failed: tuple[str, ...]
    flaky: bool


@frozen(kw_only=True)
class Outcome:
    """One command's run on one product tree."""

    command: str
    product: str
    exit_code: int
    seconds: float = 0.0
    output: str = ""
    timed_out: bool = False
    expects_report: bool = False
    reported: bool = False  # a fresh JUnit report was read
    passed: frozenset[str] = frozenset()
    failed: frozenset[str] = frozenset()
    skipped: frozenset[str] = frozenset()
    uncollected: frozenset[str] = frozenset()  # failures that are files which did not load, not tests
    found_no_test: bool = False  # it failed for want of a test file or a selection
    flaky: bool = False  # it failed on this tree before

    @property
    def ran(self) -> bool:
        return not self.timed_out and self.exit_code not in CANNOT_RUN

    @property
    def clean(self) -> bool:
        return self.ran and self.exit_code == 0 and not self.failed

    @property
    def red(self) -> bool:
        return self.ran and not self.clean and not self.found_no_test

    def result(self) -> Result:
        return Result(
            command=self.command,
            exit_code=self.exit_code,
            seconds=round(self.seconds, 2),
            read_from="junit" if self.reported else "exit code",
            passed=len(self.passed),
            skipped=len(self.skipped),
            failed=tuple(sorted(self.failed)[:50]),
            flaky=self.flaky,
        )


@frozen(kw_only=True)
class Change:
    """One path that differs between the basis and the new tree. A rename is two."""

    path: str
    lines: int = 0  # added and removed
    escapes: bool = False  # a symbolic link that leads out of the product


@frozen(kw_only=True)
class Inspection:
    """What reading a diff shows."""

    changes: tuple[Change, ...] = ()
    added: tuple[str, ...] = ()
    gate_edits: tuple[str, ...] = ()  # paths
    gate_additions: tuple[str, ...] = ()  # those of them that only create a file or a section
    suppressions: tuple[str, ...] = ()
    conditional_skips: tuple[str, ...] = ()  # suppressions too, unless the reports show that nothing more is skipped
    deleted_tests: tuple[str, ...] = ()
    deleted_scripts: tuple[str, ...] = ()  # files under the test paths that may each have been a test
    renamed_tests: dict[str, str] = Factory(dict)  # old name -> new name


@frozen(kw_only=True)
class Evidence:
    """Everything seen of an implementer's work."""

    contract: str  # the digest that it was gathered for
    tree: str  # the git tree to commit
    product: str
    seen: Tree
    diff: Inspection
    commits: int | None = 0  # since the basis; None if HEAD no longer descends from it
    strays: tuple[str, ...] = ()  # changes that no commit can hold
    settled: bool = True  # the working tree was the same after the commands ran
    after: dict[str, Outcome] = Factory(dict)  # checks, commands and claims, on the new tree
    before: dict[str, Outcome] = Factory(dict)  # the contract's commands, on the basis as its kind asks
    checks_before: dict[str, Outcome] = Factory(dict)


@frozen(kw_only=True)
class StopEvidence:
    seen: Tree
    product: str = ""
    checks: tuple[Outcome, ...] = ()
    problems: tuple[str, ...] = ()  # in the control plane
    missing: tuple[str, ...] = ()  # done slices whose receipt is not in HEAD
