"""Records what unittest's text runner runs, and applies the selection."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any

from .record import INSIDE, Record, begin, describe

NO_TESTS_RAN = 5
ENDINGS = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSubTest": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}
FIXTURE = re.compile(r"(\w+) \((.+)\)")  # as in "setUpClass (tests.test_calc.Add)"


def attach(unittest: Any) -> None:
    if INSIDE in os.environ:
        return
    session = Session(unittest)
    _around(unittest.TestProgram, "__init__", session.main)
    _around(unittest.TextTestRunner, "run", session.run)
    _around(unittest.TestLoader, "loadTestsFromName", session.load)
    _around(unittest.loader, "_make_failed_import_test", _note_cause)


def _around(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    original = getattr(owner, name)
    setattr(owner, name, wraps(original)(lambda *args, **kwargs: wrapper(original, *args, **kwargs)))


def _note_cause(make: Callable[..., Any], *args: Any) -> Any:
    """unittest keeps only the text of the exception."""
    suite, message = make(*args)
    for test in suite:
        test.fsm_cause = sys.exc_info()[1]
    return suite, message


class Session:
    def __init__(self, unittest: Any) -> None:
        self._unittest = unittest
        self._record: Record | None = None
        self._running = self._finished = False

    @contextmanager
    def _recording(self) -> Iterator[None]:
        record = begin("FSM_RECORD_UNITTEST")
        if record is None:
            yield
            return
        self._record, self._finished = record, False
        try:
            yield
        finally:
            record.close(self._finished)
            self._record = None

    def main(self, original: Callable[..., None], *args: Any, **kwargs: Any) -> None:
        """Starts before the tests are imported, which may be where the process exits."""
        with self._recording():
            try:
                original(*args, **kwargs)
            except SystemExit as stop:
                if self._record and self._record.terms.narrows and self._finished and stop.code == NO_TESTS_RAN:
                    raise SystemExit(0) from None
                raise

    def load(self, original: Callable[..., Any], loader: Any, name: str, module: Any = None) -> Any:
        """Left alone, a named module with anything but an ImportError would stop the others."""
        if not self._record or self._running or module is not None:
            return original(loader, name, module)
        try:
            suite = original(loader, name, module)
        except Exception:
            suite, _ = self._unittest.loader._make_failed_import_test(name, loader.suiteClass)
        for test in _flat(suite):
            if hasattr(test, "fsm_cause"):
                test.fsm_module = name
        return suite

    def run(self, original: Callable[..., Any], runner: Any, test: Any) -> Any:
        if self._running:
            return original(runner, test)
        with self._recording():
            if not self._record:
                return original(runner, test)
            results = Results(self._record)
            if results.plan(test) is None:
                test = self._unittest.TestSuite()
            runner.failfast = False  # or a known failure would hide all that follows it
            make_result = runner._makeResult
            runner._makeResult = lambda: results.watch(make_result())
            self._running = True
            try:
                result = original(runner, test)
            finally:
                self._running = False
                del runner._makeResult
            self._finished = not (result.shouldStop and result.wasSuccessful())
            return result


class Results:
    def __init__(self, record: Record) -> None:
        self._record = record
        self._planned: dict[str, dict[str, str]] = {}
        self._current: dict[str, str] = {}

    def plan(self, test: Any) -> Any:
        """Takes out what is not selected, in place, as a suite may be of the project's own class."""
        if hasattr(test, "_tests"):
            test._tests = [inner for inner in test._tests if self.plan(inner) is not None]
            return test
        if not hasattr(test, "id"):
            return test
        place = self._place(test)
        if not self._record.terms.leads_to_selection(place["path"]):
            return None
        self._planned[test.id()] = place
        return test

    def watch(self, result: Any) -> Any:
        for method, ending in ENDINGS.items():
            setattr(result, method, partial(self._add, getattr(result, method), method, ending))
        result.stopTest = partial(self._stop, result.stopTest)
        return result

    def _add(self, original: Callable[..., None], method: str, ending: str, test: Any, *details: Any) -> None:
        original(test, *details)
        detail = details[-1] if details else None
        is_subtest = hasattr(test, "test_case")
        if (method == "addSubTest" and detail is None) or self._current.get("ending") == "failed":
            return
        outcome = {"ending": ending, "message": "unexpected success" if method == "addUnexpectedSuccess" else ""}
        if method == "addExpectedFailure":
            outcome["message"] = "expected to fail"
        elif isinstance(detail, tuple):
            cause = getattr(test, "fsm_cause", None) or detail[1]
            outcome.update(error=type(cause).__name__, message=describe(cause))
        elif detail:
            outcome["message"] = str(detail)
        if type(test).__name__ == "_ErrorHolder":
            self._fixture(test.id(), outcome)
        elif type(test).__name__ == "_FailedTest":
            self._current = {**outcome, "ending": "unloaded"}
        elif not (is_subtest and self._current):
            self._current = outcome

    def _stop(self, original: Callable[..., None], test: Any) -> None:
        original(test)
        if self._current:
            self._record.case(**(self._planned.get(test.id()) or self._place(test)), **self._current)
        self._current = {}

    def _fixture(self, description: str, outcome: dict[str, str]) -> None:
        """A set-up that fails or skips does so for all its tests, which unittest then leaves out."""
        match = FIXTURE.fullmatch(description)
        fixture, owner = match.groups() if match else (description, "")
        places = [place for name, place in self._planned.items() if name.startswith(owner + ".")]
        if not places or not fixture.startswith("setUp"):
            places = [{"name": f"{owner}::{fixture}", "path": places[0]["path"] if places else "", "title": fixture}]
        for place in places:
            self._record.case(**place, **outcome)

    def _place(self, test: Any) -> dict[str, str]:
        terms, kind = self._record.terms, type(test)
        if kind.__module__ == "unittest.loader":  # stands for a module that failed or was skipped on import
            module = getattr(test, "fsm_module", test._testMethodName)
            path = terms.relative(_source_of(module))
            return {"name": "::" + (_dotted(path) or module), "path": path}
        if hasattr(test, "_dt_test"):
            path, name = terms.relative(test._dt_test.filename or os.sep), test._dt_test.name
            title = name.rpartition(".")[2] if path.endswith(".py") else name
            return {"name": f"{_dotted(path)}::{name}", "path": path, "title": title}
        path = terms.relative(getattr(sys.modules.get(kind.__module__), "__file__", None) or os.sep)
        owner = f"{kind.__module__}.{kind.__qualname__}."
        name = test.id()[len(owner) :] if test.id().startswith(owner) else test.id()
        title = getattr(test, "_testMethodName", name)
        return {"name": f"{_dotted(path) or kind.__module__}.{kind.__qualname__}::{name}", "path": path, "title": title}


def _flat(test: Any) -> list[Any]:
    return [leaf for inner in test._tests for leaf in _flat(inner)] if hasattr(test, "_tests") else [test]


def _dotted(path: str) -> str:
    return re.sub(r"\.py$", "", path).replace("/", ".")


def _source_of(name: str) -> str:
    """The file or package of a module that is not imported. The name may go on to a class and a method."""
    parts = name.split(".")
    for length in range(len(parts), 0, -1):
        for folder in sys.path:
            stem = os.path.join(folder, *parts[:length])
            if os.path.isfile(stem + ".py"):
                return stem + ".py"
            if length == len(parts) and os.path.isdir(stem):
                return stem
    return os.sep
