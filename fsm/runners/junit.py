"""Test results by name, from JUnit XML."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.parsers import expat

from fsm.runners.base import Case, Ending, UnreadableReport

MAX_REPORT_BYTES = 200 << 20
MAX_SUITE_DEPTH = 100
MESSAGE_KEPT = 2_000
_CHUNK = 1 << 20
_SCRIPT = re.compile(r"(?:/.*|\S+)\.[cm]?[jt]sx?")
_NODE_CLASS = "test"  # Node gives every test this class, so only the suites around it tell it from its namesakes
_ERROR = re.compile(r"^(?:E\s+)?(?:[\w$]+\.)*([\w$]*(?:Error|Exception))\b", re.MULTILINE)


def check_size(path: Path) -> None:
    if (size := path.stat().st_size) > MAX_REPORT_BYTES:
        raise UnreadableReport(
            f"The test report {path.name} is too large: {size >> 20} MB, and the limit is {MAX_REPORT_BYTES >> 20} MB."
        )


def error_named_in(message: str) -> str:
    found = _ERROR.search(message)
    return found[1] if found else ""


def junit_cases(path: Path) -> Iterator[Case]:
    """Streams, and keeps none of the tests' output. A case's `path` is as the report spells it, if it does."""
    reader = _Reader()
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = reader.start, reader.end
    parser.CharacterDataHandler = reader.text
    try:
        check_size(path)
        with path.open("rb") as file:
            while chunk := file.read(_CHUNK):
                parser.Parse(chunk, False)
                yield from reader.take()
        parser.Parse(b"", True)
    except (expat.ExpatError, LookupError, ValueError, OSError) as error:
        raise UnreadableReport(f"The test report {path.name} is damaged: {error}.") from error
    yield from reader.take()


@dataclass
class _Mark:
    """A <failure>, <error> or <skipped>."""

    tag: str
    type: str
    message: str
    text: str = ""


@dataclass
class _Reader:
    suites: list[dict[str, str]] = field(default_factory=list)
    test: dict[str, str] | None = None
    marks: list[_Mark] = field(default_factory=list)
    open_mark: _Mark | None = None
    previous: str = ""
    ready: list[Case] = field(default_factory=list)

    def take(self) -> list[Case]:
        taken, self.ready = self.ready, []
        return taken

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "testsuite":
            self.suites.append(attributes)
            if len(self.suites) > MAX_SUITE_DEPTH:
                raise ValueError("suites are nested too deeply")
        elif tag == "testcase":
            self.test, self.marks = attributes, []
        elif tag in ("failure", "error", "skipped") and self.test is not None:
            self.open_mark = _Mark(tag, attributes.get("type", ""), attributes.get("message", "")[:MESSAGE_KEPT])
            self.marks.append(self.open_mark)

    def text(self, text: str) -> None:
        if self.open_mark:
            self.open_mark.text += text[: MESSAGE_KEPT - len(self.open_mark.text)]

    def end(self, tag: str) -> None:
        self.open_mark = None
        if tag == "testsuite":
            self.suites.pop()
        elif tag == "testcase" and self.test is not None:
            self._close(self.test)
            self.test = None

    def _close(self, test: dict[str, str]) -> None:
        owner, title = test.get("classname", ""), test.get("name", "")
        suites = [suite.get("name", "") for suite in self.suites]
        name = "::".join((owner, *(suites if owner == _NODE_CLASS else ()), title))
        # pytest lists a test twice if it fails and its teardown does too.
        is_echo = name == self.previous and any(mark.message.startswith("failed on teardown") for mark in self.marks)
        self.previous = name
        # Node and Vitest list a file that has no tests, or does not load, as if it were a test.
        is_file = (not suites or owner == title) and bool(_SCRIPT.fullmatch(title))
        mark = min(self.marks, key=_weight, default=None)
        # pytest leaves a nameless entry for the test that it was stopped in.
        if is_echo or (mark is None and (is_file or not title)):
            return
        files = (test.get("file"), title if is_file else None, *(suite.get("file") for suite in self.suites[::-1]))
        path = next(filter(None, files), owner if _SCRIPT.fullmatch(owner) else "")
        case = Case(name, Ending.PASSED, path, re.sub(r"(?<=\w)[\[(].*[\])]$", "", title.rpartition(" > ")[2]))
        if mark and mark.tag == "skipped":
            case = case._replace(ending=Ending.SKIPPED, message=mark.message or mark.text.strip())
        elif mark:
            unloaded = is_file or mark.message == "collection failure"
            message = (mark.text.strip() if unloaded else "") or mark.message or mark.text.strip()
            error = error_named_in(f"{mark.type}\n{mark.message}\n{mark.text}")
            case = case._replace(ending=Ending.UNLOADED if unloaded else Ending.FAILED, error=error, message=message)
        self.ready.append(case)


def _weight(mark: _Mark) -> int:
    """One subtest's failure beats another's skip. Only a todo of Node's may fail."""
    return 1 if mark.tag != "skipped" else 0 if mark.type == "todo" else 2
