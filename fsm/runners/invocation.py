"""One start of a tool behind a shim: runs the real program, and writes down its results as they come."""

import json
import os
import re
import select
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from fsm.runners.base import INSIDE, Case, Ending, Setting, UnreadableReport

MAX_MESSAGE = 2000
_MAX_LINE = 1 << 20
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


class Invocation:
    def __init__(self, setting: Setting, program: str) -> None:
        self.setting = setting
        self.program = program
        self.checkout = setting.checkout.resolve()
        self.status = 0  # of the latest `stream`
        self.cut_short = False
        self.concerns_tests = True  # some tools tell only by running
        descriptor, name = tempfile.mkstemp(".running", dir=setting.scratch)
        self._path = Path(name)
        self._file = os.fdopen(descriptor, "w", buffering=1)

    def stream(self, arguments: Sequence[str], variables: Mapping[str, str] | None = None) -> Iterator[str]:
        """The lines of both its outputs, in the order in which they were written."""
        with subprocess.Popen(
            [self.program, *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={**os.environ, INSIDE: "1", **(variables or {})},
            close_fds=False,  # make's job server
        ) as process:
            yield from (line.decode(errors="replace") for line in _lines(process))
        self.status = process.returncode if process.returncode >= 0 else 128 - process.returncode
        self.cut_short |= process.returncode < 0

    def ask(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [self.program, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )

    def relative(self, path: Path) -> str:
        """From the checkout's root. Empty for the root itself, and for what lies outside."""
        path = path.resolve()
        return "/".join(path.relative_to(self.checkout).parts) if path.is_relative_to(self.checkout) else ""

    def selected(self) -> list[Path]:
        """The part of the selection that exists."""
        return [path for name in self.setting.selection or () if (path := self.checkout / name).exists()]

    def record(self, case: Case) -> None:
        name, message = (text.replace(f"{self.checkout}/", "") for text in (case.name, plain(case.message)))
        print(json.dumps(case._replace(name=name, message=message.strip()[:MAX_MESSAGE])), file=self._file)

    def close(self) -> None:
        self._file.close()
        if self.concerns_tests:
            self._path.rename(self._path.with_suffix(".cut" if self.cut_short else ".ended"))
        else:
            self._path.unlink()


def _lines(process: subprocess.Popen[bytes]) -> Iterator[bytes]:
    """Until the process ends, not the pipe: a server that a test left running may hold that open."""
    assert process.stdout
    rest = b""
    while True:
        has_ended = process.poll() is not None
        if select.select([process.stdout], [], [], 0 if has_ended else 0.1)[0]:
            if not (chunk := os.read(process.stdout.fileno(), 1 << 16)):
                break
            *lines, rest = (rest + chunk).split(b"\n")
            yield from (line + b"\n" for line in lines)
            if len(rest) > _MAX_LINE:
                yield rest
                rest = b""
        elif has_ended:
            break
    if rest:
        yield rest


def records(setting: Setting) -> list[Path]:
    return sorted(path for path in setting.scratch.glob("*") if path.suffix in {".running", ".cut", ".ended"})


def came_to_its_end(record: Path) -> bool:
    return record.suffix == ".ended"


def read_cases(record: Path) -> Iterator[Case]:
    try:
        with record.open() as file:
            while (line := file.readline(_MAX_LINE * 8)).endswith("\n"):
                name, ending, *rest = json.loads(line)
                yield Case(name, Ending(ending), *rest)
    except (OSError, TypeError, ValueError) as error:
        raise UnreadableReport(f"the record of a test run is damaged: {error}") from None


def show(text: str) -> None:
    sys.stdout.buffer.write(text.encode(errors="replace"))
    sys.stdout.buffer.flush()


def plain(text: str) -> str:
    return _COLOUR.sub("", text)


def extended(message: str, text: str) -> str:
    """Only the start of a message is kept, however much is printed."""
    return message + text if len(message) < MAX_MESSAGE else message


def source_of(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
