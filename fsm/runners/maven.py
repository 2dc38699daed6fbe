"""Maven's Surefire and Failsafe, from the reports that this very run wrote."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from itertools import dropwhile
from pathlib import Path
from xml.etree import ElementTree

from fsm.runners.base import Case, Ending, UnreadableReport
from fsm.runners.invocation import Invocation, extended, plain, show
from fsm.runners.junit import junit_cases
from fsm.runners.jvm import JvmRunner, classes_in, file_of, is_searched, launcher, method_of, name_from

_TESTING = r"(?:test|package|integration-test|verify|install|deploy|\S*(?:surefire|failsafe)\S*:\S*test\S*)"
_SKIPPING = r"-D(?:skipTests|maven\.test\.skip)(?:=true)?"
_OVERRULED = {"-q", "--quiet", "-ff", "--fail-fast", "-fae", "--fail-at-end"}
_NO_REPORTS_IN = {"src", "classes", "test-classes"}  # a report there is some test's data
_GOAL_FAILED = re.compile(r"\[ERROR\] Failed to execute goal .*?on project (\S+): (.*)")
_NOT_BUILT = re.compile(r"\[INFO\] (.+?) \.* ?SKIPPED$")
_CRASH = re.compile(r"\[ERROR\] .*(?:The forked VM terminated without|There was a timeout|error in the forked process)")
_VERDICT = re.compile(r"\[INFO\] BUILD (?:SUCCESS|FAILURE)$|\[ERROR\] The build could not read")


class Maven(JvmRunner):
    name = "maven"
    read_from = "Surefire's reports"
    trigger = "-Dmaven.multiModuleProjectDirectory=*"
    build_files = ("pom.xml",)

    def guess(self, root: Path) -> str | None:
        return f"{launcher(root, 'mvnw', 'mvn')} -B test" if (root / "pom.xml").is_file() else None

    def is_named_in(self, command: str) -> bool:
        calls = re.findall(r"(?<![\w.-])mvnw?\s([^;&|]*)", command)
        return any(_asks_for_tests(call.split()) for call in calls)

    def runs_tests(self, arguments: Sequence[str]) -> bool:
        return _asks_for_tests(list(dropwhile(lambda word: not word.endswith(("Launcher", "WrapperMain")), arguments)))

    def drive(self, invocation: Invocation, arguments: Sequence[str]) -> int:
        options = ["--batch-mode", "--fail-at-end", "-Dsurefire.skipAfterFailureCount=0"]
        # A module's failure would skip those that depend on it. But a failing build must never be published.
        if "deploy" not in arguments:
            options.append("-Dmaven.test.failure.ignore=true")
        if invocation.setting.selection is not None:
            options += _narrowing(invocation)
        old = _reports(invocation.checkout)
        log = _Log()
        for line in invocation.stream([*(word for word in arguments if word not in _OVERRULED), *options]):
            show(line)
            log.read(plain(line).rstrip())
        tested, has_failed = set(), False
        for report, stamp in _reports(invocation.checkout).items():
            if old.get(report) != stamp and (module := _module_of(report, invocation.checkout)):
                tested.add(module)
                has_failed |= _record_report(invocation, report, module)
        for case in log.unloaded(invocation, tested):
            invocation.record(case)
        invocation.cut_short |= log.has_crashed or not log.has_verdict
        if not invocation.status and (has_failed or log.has_crashed):
            show("[ERROR] There are test failures. The build went on so that every module was tested.\n")
            return 1
        return invocation.status


class _Log:
    """Only the log tells of a module that did not get as far as its tests."""

    def __init__(self) -> None:
        self.has_crashed = False
        self.has_verdict = False
        self._errors: dict[str, str] = {}  # by module; what belongs to none is under ""
        self._speaker = ""
        self._skipped: list[str] = []

    def read(self, line: str) -> None:
        self.has_crashed |= bool(_CRASH.match(line))
        if line.startswith("[INFO] Reactor Summary"):
            self._skipped = []
        elif skipped := _NOT_BUILT.match(line):
            self._skipped.append(skipped[1])
        elif _VERDICT.match(line):
            self.has_verdict, self._errors, self._speaker = True, {}, ""
        elif failed := _GOAL_FAILED.match(line):
            message, is_whole, _ = failed[2].partition(" -> [Help")
            self._errors[failed[1]] = f"{message}\n"
            self._speaker = "" if is_whole else failed[1]
        elif line.startswith("[ERROR] -> [Help"):
            self._speaker = ""
        elif line.startswith("[ERROR] "):
            self._errors[self._speaker] = extended(self._errors.get(self._speaker, ""), f"{line[8:]}\n")

    def unloaded(self, invocation: Invocation, tested: set[Path]) -> Iterator[Case]:
        broken = {name: message for name, message in self._errors.items() if name}
        if invocation.status and not broken and not tested:
            yield Case(
                "the Maven build", Ending.UNLOADED, invocation.relative(Path()), message=self._errors.get("", "")
            )
        if not invocation.status or not broken:
            return
        modules = _modules(invocation.checkout)
        for name, message in broken.items():
            if modules.get(name) not in tested:
                yield _unloaded(invocation, name, modules.get(name), message)
        for title in self._skipped:
            name = title if title in modules else re.sub(r" \d\S*$", "", title)  # without its version
            message = f"not built, as {', '.join(broken)} failed: {next(iter(broken.values()))}"
            yield _unloaded(invocation, name, modules.get(name), message)


def _unloaded(invocation: Invocation, name: str, folder: Path | None, message: str) -> Case:
    path = invocation.relative(folder or Path())
    return Case(path if folder and path else name, Ending.UNLOADED, path, message=message)


def _asks_for_tests(words: Sequence[str]) -> bool:
    is_asked = any(re.fullmatch(_TESTING, word) for word in words)
    return is_asked and not any(re.fullmatch(_SKIPPING, word) for word in words)


def _narrowing(invocation: Invocation) -> list[str]:
    """By excluding the rest, since `-Dtest` would also run classes that the project leaves out."""
    classes = "|".join(map(re.escape, classes_in(invocation.selected())))
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=invocation.setting.scratch, delete=False) as file:
        # Surefire refuses "(?!". A selected name is consumed for good, which leaves nothing for the rest to match.
        file.write(f"%regex[(?:(?:{classes})\\.class)?+.+]\n")
    return [f"-Dsurefire.excludesFile={file.name}", f"-Dfailsafe.excludesFile={file.name}", "-DfailIfNoTests=false"]


def _record_report(invocation: Invocation, report: Path, module: Path) -> bool:
    """Returns whether a test in it failed."""
    suite = re.split(r"[$-]", report.stem.removeprefix("TEST-"))[0]
    has_failed = False
    try:
        for case in junit_cases(report):
            owner, _, test = case.name.partition("::")
            title = "" if test == owner else method_of(test)
            file = file_of(owner, module)
            if file == module and (file := file_of(suite, module)) != module:
                owner = f"{suite}::{owner}"  # some versions give a class's display name in place of its own
            name = name_from(invocation.relative(module), owner, test if title else "")
            invocation.record(case._replace(name=name, path=invocation.relative(file), title=title))
            has_failed |= case.ending is Ending.FAILED
    except UnreadableReport as error:
        show(f"[ERROR] {error}\n")
        invocation.cut_short = has_failed = True
    return has_failed


def _reports(checkout: Path) -> dict[Path, tuple[int, int]]:
    """Wherever the project has them written, each with what tells a new one from an old one."""
    files = (file for file in _files(checkout) if file.name.startswith("TEST-") and file.suffix == ".xml")
    return {file: (stat.st_ino, stat.st_ctime_ns) for file in files if (stat := file.lstat())}


def _module_of(report: Path, checkout: Path) -> Path | None:
    """None for a project that a test has set up inside the build folder."""
    module = next((folder for folder in report.parents if (folder / "pom.xml").is_file()), checkout)
    return module if module.is_relative_to(checkout) and "target" not in module.relative_to(checkout).parts else None


def _modules(checkout: Path) -> dict[str, Path]:
    """By both names that the log calls them."""
    found: dict[str, Path] = {}
    for pom in (file for file in _files(checkout) if file.name == "pom.xml" and _module_of(file, checkout)):
        try:
            project = ElementTree.parse(pom).getroot()
        except (ElementTree.ParseError, OSError):
            continue
        artifact = project.findtext("{*}artifactId", "").strip()
        found[artifact] = pom.parent
        found.setdefault(project.findtext("{*}name", "").strip().replace("${project.artifactId}", artifact), pom.parent)
    return found


def _files(checkout: Path) -> Iterator[Path]:
    for folder, inner, names in os.walk(checkout):
        skipped = _NO_REPORTS_IN if "pom.xml" in names else _NO_REPORTS_IN - {"src"}
        inner[:] = sorted(name for name in inner if is_searched(name) and name not in skipped)
        yield from (Path(folder, name) for name in sorted(names) if name.endswith(".xml"))


RUNNER = Maven()
