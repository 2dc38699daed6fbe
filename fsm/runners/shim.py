"""A runner that takes no options from the environment, so a script stands in front of its program."""

import json
import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from fsm.runners.base import INSIDE, Case, Runner, Setting
from fsm.runners.invocation import Invocation, came_to_its_end, read_cases, records

_ENTRY = "import sys; sys.path.insert(0, {root!r}); from {module} import RUNNER; sys.exit(RUNNER.stand_in())"


class ShimRunner(Runner):
    trigger: str  # a shell pattern: a call with no such argument goes to the real program without starting Python

    def runs_tests(self, arguments: Sequence[str]) -> bool:
        raise NotImplementedError

    def drive(self, invocation: Invocation, arguments: Sequence[str]) -> int:
        """Run the tests and record them. Returns the exit code."""
        raise NotImplementedError

    def started(self, setting: Setting) -> bool:
        return bool(records(setting))

    def finished(self, setting: Setting) -> bool:
        return all(map(came_to_its_end, records(setting)))

    def cases(self, setting: Setting) -> Iterator[Case]:
        for record in records(setting):
            yield from read_cases(record)

    def shadow(self, program: str, setting: Setting, environment: Mapping[str, str]) -> None:
        """Stand in front of a program on PATH, if it is installed."""
        if real := installed(program, setting, environment):
            write_shim(setting.bin / program, real, setting)
            self.intercept(setting.bin / program, setting)

    def intercept(self, shim: Path, setting: Setting) -> None:
        """Have a shim hand this runner the calls that hold its trigger."""
        terms = setting.scratch / "setting.json"
        terms.write_text(json.dumps(setting, default=str))
        entry = _ENTRY.format(root=str(Path(__file__).parents[2]), module=type(self).__module__)
        python = shlex.join([sys.executable, "-I", "-B", "-c", entry, str(terms)])
        branch = f'for word do case $word in {self.trigger}) exec {python} "$real" "$@" ;; esac; done'
        *head, last = shim.read_text().splitlines()
        shim.write_text("\n".join([*head, branch, last, ""]))

    def stand_in(self) -> int:
        """What the shim runs, in a process of its own."""
        terms, program, *arguments = sys.argv[1:]
        if INSIDE in os.environ or not self.runs_tests(arguments):
            os.execv(program, [program, *arguments])
        checkout, scratch, bin_, selection = json.loads(Path(terms).read_text())
        setting = Setting(Path(checkout), Path(scratch), Path(bin_), None if selection is None else tuple(selection))
        invocation = Invocation(setting, program)
        status = self.drive(invocation, arguments)
        invocation.close()
        return status


def installed(program: str, setting: Setting, environment: Mapping[str, str]) -> str | None:
    folders = [folder for folder in os.get_exec_path(environment) if folder != str(setting.bin)]
    found = shutil.which(program, path=os.pathsep.join(folders))
    return found and os.path.abspath(found)


def write_shim(shim: Path, real: str, setting: Setting, prelude: str = ":") -> None:
    """It leaves PATH first: a test's own calls are not the suite's, and a version manager would call it back."""
    own = shlex.quote(f":{setting.bin}:")
    lines = [
        "#!/bin/sh",
        f"real={shlex.quote(real)} own={own} folders=:$PATH:",
        'case $folders in *"$own"*) folders=${folders%%"$own"*}:${folders#*"$own"} ;; esac',
        "folders=${folders#:}",
        "PATH=${folders%:}",
        prelude,
        'exec "$real" "$@"',
    ]
    shim.write_text("\n".join([*lines, ""]))
    shim.chmod(0o755)
