"""The runners that fsm ships, and those of the entry point group `fsm.runners`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from fsm.plugins import Plugins
from fsm.runners import cargo, go, gradle, jest, maven, mocha, node_test, pytest, unittest, vitest
from fsm.runners.base import Case, Ending, Runner, Setting, UnreadableReport

_BUILT_IN: tuple[Runner, ...] = (
    pytest.RUNNER,
    unittest.RUNNER,
    node_test.RUNNER,
    jest.RUNNER,
    vitest.RUNNER,
    mocha.RUNNER,
    go.RUNNER,
    cargo.RUNNER,
    maven.RUNNER,
    gradle.RUNNER,
)
PLUGINS = Plugins("fsm.runners", "test runner", Runner, [runner.name for runner in _BUILT_IN])


def runners() -> list[Runner]:
    """InputError if a plugin is broken: without it, its projects would quietly be judged by exit codes alone."""
    return [*_BUILT_IN, *map(_Plugin, PLUGINS.names())]


class _Plugin(Runner):
    """Checks what another package's runner gives, and names that package when it fails."""

    def __init__(self, entry: str) -> None:
        self._entry, self._runner = entry, PLUGINS.load(entry)
        self.name = f"plugin-{quote(entry, safe='')}"  # of its scratch folder
        self.read_from = entry

    @contextmanager
    def _blamed(self, method: str) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            if isinstance(error, UnreadableReport) and method in ("cases", "finished"):
                raise
            raise PLUGINS.fault(self._entry, f"failed in {method}(): {type(error).__name__}: {error}") from error

    def guess(self, root: Path) -> str | None:
        with self._blamed("guess"):
            return _text(self._runner.guess(root) or "") or None

    def is_named_in(self, command: str) -> bool:
        with self._blamed("is_named_in"):
            return bool(self._runner.is_named_in(command))

    def arm(self, setting: Setting, environment: Mapping[str, str]) -> dict[str, str]:
        with self._blamed("arm"):
            variables = self._runner.arm(setting, dict(environment))
            return {_text(name): _text(value) for name, value in variables.items()}

    def started(self, setting: Setting) -> bool:
        with self._blamed("started"):
            return bool(self._runner.started(setting))

    def finished(self, setting: Setting) -> bool:
        with self._blamed("finished"):
            return bool(self._runner.finished(setting))

    def cases(self, setting: Setting) -> Iterator[Case]:
        with self._blamed("cases"):
            return iter([_checked(case) for case in self._runner.cases(setting)])


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"it gave {value!r:.80} in place of text")
    return value


def _checked(case: Case) -> Case:
    """Endings are compared by identity, so the plain text "failed" would count as no failure."""
    if not isinstance(case, Case):
        raise TypeError(f"it gave {case!r:.80} in place of a Case")
    # A name read from a file may hold half of a surrogate pair, which could not be stored or printed.
    name, _, *details = (_text(value).encode(errors="backslashreplace").decode() for value in case)
    return Case(name, Ending(case.ending), *details)
