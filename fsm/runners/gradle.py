"""Gradle's test tasks, through an init script that is given on the command line."""

import json
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fsm.runners.base import Case, Ending
from fsm.runners.invocation import Invocation, show
from fsm.runners.jvm import JvmRunner, classes_in, file_of, launcher, method_of, name_from

_ENDINGS = {"SUCCESS": Ending.PASSED, "FAILURE": Ending.FAILED, "SKIPPED": Ending.SKIPPED}
_RUNNING_NOTHING = {"-v", "--version", "-h", "-?", "--help", "--stop", "--status", "-m", "--dry-run"}
_OVERRULED = {"--daemon", "--no-daemon", "--continue", "--no-continue", "--fail-fast", "--configuration-cache"}
_OPTIONS = (
    "--continue",
    "--no-daemon",
    "-Pkotlin.compiler.execution.strategy=in-process",
    # A cached configuration has no listeners. Unlike the switch, the property is harmless to old versions.
    "-Dorg.gradle.configuration-cache=false",
    "-Dorg.gradle.unsafe.configuration-cache=false",
    f"--init-script={Path(__file__).with_name('gradle_listener.gradle')}",
)


class Gradle(JvmRunner):
    name = "gradle"
    read_from = "Gradle's test events"
    trigger = "-Dorg.gradle.appname=*"
    build_files = ("settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts")

    def guess(self, root: Path) -> str | None:
        if not any((root / name).is_file() for name in self.build_files):
            return None
        return f"{launcher(root, 'gradlew', 'gradle')} test"

    def is_named_in(self, command: str) -> bool:
        named = re.search(r"(?<![\w.-])gradlew?\s(?:[^;&|]*[\s:])?(?:test|check|build)(?![\w:-])", command)
        return bool(named) and not re.search(r"(?:-x|--exclude-task)\s+(?:test|check)\b", command)

    def runs_tests(self, arguments: Sequence[str]) -> bool:
        return not _RUNNING_NOTHING.intersection(arguments)

    def drive(self, invocation: Invocation, arguments: Sequence[str]) -> int:
        folder = Path(tempfile.mkdtemp(dir=invocation.setting.scratch))
        if invocation.setting.selection is not None:
            (folder / "classes").write_text("\n".join(classes_in(invocation.selected())), encoding="utf-8")
        events = folder / "events"
        events.touch()
        kept = [word for word in arguments if word not in _OVERRULED]
        for line in invocation.stream([*kept, *_OPTIONS, f"-Dfsm.gradle.folder={folder}"]):
            show(line)
        kinds = set()
        with events.open(encoding="utf-8", errors="replace") as file:
            for event in (json.loads(line) for line in file if line.endswith("\n")):
                kinds.add(event["kind"])
                if event["kind"] in {"test", "unloaded"}:
                    invocation.record(_case(invocation, event))
        invocation.cut_short |= "cut" in kinds or "end" not in kinds
        invocation.concerns_tests = kinds != {"end"}
        return invocation.status


def _case(invocation: Invocation, event: dict[str, Any]) -> Case:
    module = Path(event["folder"])
    if event["kind"] == "unloaded":
        return Case(event["task"], Ending.UNLOADED, invocation.relative(module), message=event["message"])
    return Case(
        name_from(event["task"], event["owner"], event["name"]),
        _ENDINGS[event["result"]],
        invocation.relative(file_of(event["owner"], module)),
        method_of(event["name"]),
        event["error"].rpartition(".")[2],
        event["message"],
    )


RUNNER = Gradle()
