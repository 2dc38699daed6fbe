"""`go test`: its command line, and which packages it runs."""

import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from fsm.runners.base import Setting
from fsm.runners.go_events import Events
from fsm.runners.invocation import Invocation, show, source_of
from fsm.runners.shim import ShimRunner

_LOADING = {"tags", "mod", "modfile", "overlay"}  # these change which packages there are
_VALUED = _LOADING | {
    "C", "asmflags", "bench", "benchtime", "blockprofile", "blockprofilerate", "buildmode", "compiler", "count",
    "covermode", "coverpkg", "coverprofile", "cpu", "cpuprofile", "exec", "fuzz", "fuzzminimizetime", "fuzztime",
    "gccgoflags", "gcflags", "installsuffix", "ldflags", "list", "memprofile", "memprofilerate", "mutexprofile",
    "mutexprofilefraction", "o", "outputdir", "p", "parallel", "pgo", "pkgdir", "run", "shuffle", "skip", "timeout",
    "toolexec", "trace", "vet",
}  # fmt: skip
_RUNNING_NOTHING = {"c", "h", "help", "list", "n"}
_SWITCHES = {
    "a", "artifacts", "asan", "benchmem", "buildvcs", "cover", "failfast", "fullpath", "json", "linkshared",
    "modcacherw", "msan", "race", "short", "trimpath", "v", "work", "x",
}  # fmt: skip


class _Command(NamedTuple):
    flags: dict[str, str]
    packages: list[str]
    rest: list[str]  # from the first word that is meant for the test binary

    def spelled(self, names: set[str]) -> list[str]:
        return [f"-{name}={value}" for name, value in self.flags.items() if name in names]


class Go(ShimRunner):
    name = "go"
    read_from = "go test -json"
    trigger = "test"

    def guess(self, root: Path) -> str | None:
        if (root / "go.mod").is_file():
            return "go test ./..."
        # At the root of a workspace, `./...` matches no module.
        modules = re.findall(r'(?m)^\s*(?:use\s+)?"?(\./[^\s"]+)"?\s*(?://.*)?$', source_of(root / "go.work"))
        return shlex.join(["go", "test", *(f"{module.rstrip('/')}/..." for module in modules)]) if modules else None

    def is_named_in(self, command: str) -> bool:
        return bool(re.search(r"(?<![\w.-])go\s+(?:-C[= ]\s*\S+\s+)?test(?![\w-])", command))

    def arm(self, setting: Setting, environment: Mapping[str, str]) -> dict[str, str]:
        self.shadow("go", setting, environment)
        return {}

    def runs_tests(self, arguments: Sequence[str]) -> bool:
        command = _parse(arguments)
        return command is not None and not _RUNNING_NOTHING & command.flags.keys()

    def drive(self, invocation: Invocation, arguments: Sequence[str]) -> int:
        command = _parse(arguments)
        assert command
        move = command.spelled({"C"})
        listing = invocation.ask(
            *move, "list", "-e", "-find", "-f={{.ImportPath}}\t{{.Dir}}", *command.spelled(_LOADING), *command.packages
        )
        rows = (line.partition("\t") for line in listing.stdout.splitlines())
        folders = {package: Path(folder).resolve() for package, _, folder in rows if folder}
        packages = command.packages
        if invocation.setting.selection is not None and folders:
            selected = invocation.selected()
            chosen = [name for name, folder in folders.items() if any(_selects(path, folder) for path in selected)]
            if not chosen:
                show("go: no package is selected\n")
                return 0
            if len(chosen) < len(folders):
                packages = chosen
        events = Events(
            invocation,
            folders,
            as_json=command.flags.get("json", "false") != "false",
            verbose=command.flags.get("v", "false") != "false" or "bench" in command.flags,
        )
        # Any count turns the cache of results off.
        own = ["-json", "-count=1", "-failfast=false"]
        flags = command.spelled(command.flags.keys() - {"C", "json", "failfast", "v"})
        for line in invocation.stream([*move, "test", *own, *flags, *packages, *command.rest]):
            events.read(line)
        events.close(Path(command.flags.get("C", ".")))
        return invocation.status


def _parse(arguments: Sequence[str]) -> _Command | None:
    """None unless the subcommand is `test`."""
    flags: dict[str, str] = {}
    plain: list[str] = []
    rest: list[str] = []
    words = iter(arguments)
    for word in words:
        name, equals, value = word.lstrip("-").removeprefix("test.").partition("=")
        if word in {"--", "-args", "--args"}:
            rest += [word, *words]
        elif not word.startswith("-"):
            (rest if rest else plain).append(word)
        elif name in _VALUED:
            flags[name] = value if equals else next(words, "")
        elif name in _SWITCHES | _RUNNING_NOTHING:
            flags[name] = value if equals else "true"
        else:
            rest.append(word)
    return _Command(flags, plain[1:], rest) if plain[:1] == ["test"] else None


def _selects(path: Path, package: Path) -> bool:
    if path.is_relative_to(package / "testdata"):
        return True
    return package.is_relative_to(path) if path.is_dir() else path.parent == package


RUNNER = Go()
