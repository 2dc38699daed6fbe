"""One process's record of its tests, in the form that fsm.runners.hooked reads."""

from __future__ import annotations

import json
import os
import time

INSIDE = "FSM_INSIDE_RUNNER"
MESSAGE_KEPT = 2000
# Tests mock these, and fake the file system.
_write, _dumps = os.write, json.dumps


class Terms:
    """The checkout, and the selection in it."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        with open(os.path.join(folder, "setting.json")) as file:
            setting = json.load(file)
        self.checkout: str = setting["checkout"]
        self.bin: str = setting["bin"]
        self.narrows = setting["selection"] is not None
        self._selected = [os.path.normpath(os.path.join(self.checkout, path)) for path in setting["selection"] or ()]

    def relative(self, path: object) -> str:
        """Empty for a file outside the checkout."""
        for spelling in (os.path.abspath(str(path)), os.path.realpath(str(path))):
            if _within(spelling, self.checkout):
                return os.path.relpath(spelling, self.checkout)
        return ""

    def selects(self, relative: str) -> bool:
        path = os.path.normpath(os.path.join(self.checkout, relative))
        return not self.narrows or any(_within(path, selected) for selected in self._selected)

    def leads_to_selection(self, relative: str) -> bool:
        path = os.path.normpath(os.path.join(self.checkout, relative))
        return self.selects(relative) or any(_within(selected, path) for selected in self._selected)


class Record:
    def __init__(self, folder: str) -> None:
        self.terms = Terms(folder)
        path = os.path.join(folder, f"{time.time_ns()}-{os.getpid()}.jsonl")
        self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        self._add({"start": True})
        # A runner that a test starts is not part of the suite.
        self._path = os.environ.get("PATH", os.defpath)
        os.environ.update({INSIDE: "1", "PATH": self._path.replace(self.terms.bin + os.pathsep, "")})

    def case(self, name: str, ending: str, path: str, title: str = "", error: str = "", message: str = "") -> None:
        message = message[:MESSAGE_KEPT]
        self._add({"name": name, "ending": ending, "path": path, "title": title, "error": error, "message": message})

    def close(self, finished: bool) -> None:
        if finished:
            self._add({"end": True})
        os.close(self._file)
        os.environ.pop(INSIDE, None)
        os.environ["PATH"] = self._path

    def _add(self, entry: dict[str, object]) -> None:
        _write(self._file, (_dumps(entry) + "\n").encode())


def begin(variable: str) -> Record | None:
    """None for a runner that a test has started."""
    folder = os.environ.get(variable, "")
    return Record(folder) if INSIDE not in os.environ and os.path.isdir(folder) else None


def describe(error: BaseException) -> str:
    try:
        if type(error).__name__ == "DocTestFailure":  # its own text is the name of its test
            example, got = vars(error)["example"], vars(error)["got"]
            return f"Expected: {example.want.strip()}, got: {got.strip()}\nfrom >>> {example.source.strip()}"
        return f"{type(error).__name__}: {error}"
    except Exception:  # the project's own __str__
        return type(error).__name__


def _within(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)
