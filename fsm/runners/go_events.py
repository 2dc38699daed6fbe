"""Reads the events of `go test -json` into cases, and shows them as plain `go test` would."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fsm.runners.base import Case, Ending
from fsm.runners.invocation import Invocation, extended, show, source_of

_ENDINGS = {"pass": Ending.PASSED, "fail": Ending.FAILED, "skip": Ending.SKIPPED}
_FRAME = re.compile(r"\s*(?:=== (?:RUN|PAUSE|CONT|NAME|ATTR)|--- (?:PASS|FAIL|SKIP):)")
_NOT_BUILT = re.compile(r"FAIL\t(\S+) \[(?:build|setup) failed\]")
_DEFINITION = re.compile(r"\bfunc\s+((?:Test|Example|Fuzz)\w*)\s*\(")
_MAX_SHOWN = 1 << 16


class _Package:
    def __init__(self) -> None:
        self.running: dict[str, str] = {}  # each test's output so far
        self.output = ""
        self.has_run_tests = False
        self.has_failed_tests = False
        self.has_verdict = False  # the binary's own last word, which an exit or a panic leaves out
        self.files: dict[str, Path] | None = None


class Events:
    def __init__(self, invocation: Invocation, folders: Mapping[str, Path], *, as_json: bool, verbose: bool) -> None:
        self._invocation = invocation
        self._folders = folders
        self._as_json = as_json
        self._verbose = verbose
        self._open: defaultdict[str, _Package] = defaultdict(_Package)
        self._ended: set[str] = set()
        self._build_errors: defaultdict[str, str] = defaultdict(str)
        self._building = ""  # before Go 1.24 errors come as text, under a heading
        self._text = ""

    def read(self, line: str) -> None:
        try:
            event = json.loads(line)
        except ValueError:
            event = None
        if not isinstance(event, dict) or "Action" not in event:
            show(line)
            self._read_text(line)
            return
        if self._as_json:
            show(line)
        if event["Action"] == "build-output":
            self._show(event["Output"])
            self._build_errors[event["ImportPath"]] = extended(self._build_errors[event["ImportPath"]], event["Output"])
        elif "Package" in event and event["Package"] not in self._ended:
            self._read_event(event)

    def close(self, directory: Path) -> None:
        self._invocation.cut_short |= bool(self._open)
        if self._invocation.status and not self._ended and not self._open:
            path = self._invocation.relative(directory)
            message = self._text or "".join(self._build_errors.values())
            self._invocation.record(Case(f"go test in {path or '.'}", Ending.UNLOADED, path, message=message))

    def _read_text(self, line: str) -> None:
        self._text = extended(self._text, line)
        if line.startswith("# "):
            self._building = line[2:].partition(" ")[0].strip("[]\n").removesuffix("_test")
        elif unbuilt := _NOT_BUILT.match(line):
            self._unloaded(unbuilt[1], self._build_errors[unbuilt[1]] or self._text)
        else:
            self._build_errors[self._building] = extended(self._build_errors[self._building], line)

    def _read_event(self, event: dict[str, Any]) -> None:
        name, test, action = event["Package"], event.get("Test", ""), event["Action"]
        package = self._open[name]
        if action == "run" and not test.startswith("Benchmark"):  # a benchmark that passes has no ending
            package.running[test] = ""
            package.has_run_tests = True
        elif action == "output":
            self._read_output(package, test, event["Output"])
        elif action in _ENDINGS and f"ok  \t{name}\t" in package.running.get(test, ""):
            # After an exit, the package's ending is given in the name of the test that was running.
            self._end_package(name, _ENDINGS[action], "")
        elif action in _ENDINGS and test in package.running:
            self._end_test(name, test, _ENDINGS[action])
        elif action in _ENDINGS and not test:
            self._end_package(name, _ENDINGS[action], event.get("FailedBuild", ""))

    def _read_output(self, package: _Package, test: str, text: str) -> None:
        if self._verbose or (test not in package.running and text != "PASS\n" and not _FRAME.match(text)):
            self._show(text)
        if test not in package.running:
            package.has_verdict |= text in {"PASS\n", "FAIL\n"}
            package.output = extended(package.output, text)
        elif not _FRAME.match(text) and len(package.running[test]) < _MAX_SHOWN:
            package.running[test] += text

    def _end_test(self, name: str, test: str, ending: Ending) -> None:
        package = self._open[name]
        output = package.running.pop(test)
        title = test.partition("/")[0]
        file = self._definitions(name).get(title)
        if ending is Ending.FAILED:
            package.has_failed_tests = True
            if not self._verbose:
                self._show(f"--- FAIL: {test}\n{output}")
        elif file is None and name in self._folders:
            return  # what `init` prints is taken for events, as the real ones have not begun
        path = self._invocation.relative(file) if file else self._folder(name)
        message = "" if ending is Ending.PASSED else output
        self._invocation.record(Case(f"{name}::{test}", ending, path, title, message=message))

    def _end_package(self, name: str, ending: Ending, failed_build: str) -> None:
        package = self._open[name]
        if package.has_run_tests and (package.running or not package.has_verdict):
            self._invocation.cut_short = True
        for test in list(package.running):
            self._end_test(name, test, Ending.FAILED)
        if ending is Ending.FAILED and not package.has_run_tests:
            self._unloaded(name, self._build_errors[failed_build or name] or package.output)
        elif ending is Ending.FAILED and not package.has_failed_tests:
            self._invocation.record(Case(name, Ending.FAILED, self._folder(name), message=package.output))
        elif not package.has_run_tests and not package.has_verdict and self._was_started(name):
            # By name, so that a package whose TestMain always leaves early can be a known failure.
            message = "the package exited before it ran its tests"
            self._invocation.record(Case(name, Ending.FAILED, self._folder(name), message=message))
        self._open.pop(name, None)
        self._ended.add(name)

    def _was_started(self, name: str) -> bool:
        """With coverage, a package that has no tests may be called "ok" too."""
        return "ok  \t" in self._open[name].output and bool(self._definitions(name))

    def _unloaded(self, name: str, message: str) -> None:
        if name not in self._ended:
            self._invocation.record(Case(name, Ending.UNLOADED, self._folder(name), message=message))
        self._open.pop(name, None)
        self._ended.add(name)

    def _definitions(self, name: str) -> dict[str, Path]:
        package = self._open[name]
        if package.files is None:
            files = sorted(self._folders[name].glob("*_test.go")) if name in self._folders else []
            package.files = {test: file for file in files for test in _DEFINITION.findall(source_of(file))}
        return package.files

    def _folder(self, name: str) -> str:
        return self._invocation.relative(self._folders[name]) if name in self._folders else ""

    def _show(self, text: str) -> None:
        if not self._as_json:
            show(text)
