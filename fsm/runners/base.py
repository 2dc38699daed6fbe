"""What every runner gives, and how a test's result is named."""

from collections.abc import Iterator, Mapping
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

INSIDE = "FSM_INSIDE_RUNNER"  # set for a runner's children, so that any runner that its tests start is left alone


class Ending(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"  # also todo, ignored and expected failures
    UNLOADED = "unloaded"  # no test, but a file, package or crate that did not load or build


class Case(NamedTuple):
    """One test's result in one run."""

    name: str  # the same in every run and tree: no absolute path, line number, address or duration
    ending: Ending
    path: str = ""  # from the checkout's root: the file, or else the narrowest folder known to hold it
    title: str = ""  # as its definition spells it: the function's name without parameters, or the innermost title
    error: str = ""  # the class of the exception that failed it, where the language has one
    message: str = ""  # the start of its failure, or why it was skipped

    @property
    def failing(self) -> bool:
        """It failed, or did not load."""
        return self.ending in (Ending.FAILED, Ending.UNLOADED)


class Setting(NamedTuple):
    """One run of one command."""

    checkout: Path
    scratch: Path  # empty, writable and this runner's own
    bin: Path  # first on PATH, for a program that stands in front of the real one
    selection: tuple[str, ...] | None  # run only the tests in these files or folders, of those the command would run


class UnreadableReport(Exception):
    """A report is damaged, or past a limit. The text names the cause."""


class Runner:
    """It hooks in through the environment, so it is reached behind any script, and is inert where it is not run.

    A plugin defines at least `started` and `cases`, and is known by the name of its entry point.
    """

    name: str
    read_from: str  # what a receipt says that the results were read from

    def guess(self, root: Path) -> str | None:
        """The command that this project's people type to run their tests with it, if they do."""
        return None

    def is_named_in(self, command: str) -> bool:
        """Whether the command plainly starts it, so that a run without results is a fault."""
        return False

    def arm(self, setting: Setting, environment: Mapping[str, str]) -> dict[str, str]:
        """Prepare a run. Returns the variables to set."""
        return {}

    def started(self, setting: Setting) -> bool:
        """After the run: whether the command reached this runner."""
        raise NotImplementedError

    def finished(self, setting: Setting) -> bool:
        """Whether each time it started it also came to its own end, and was not cut short by an exit."""
        return True

    def cases(self, setting: Setting) -> Iterator[Case]:
        """May raise `UnreadableReport`."""
        raise NotImplementedError
