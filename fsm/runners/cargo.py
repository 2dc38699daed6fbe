"""`cargo test`: unit tests, integration tests and doctests, of a package or a workspace."""

import json
import re
import subprocess
import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from fsm.runners.base import Case, Ending, Setting
from fsm.runners.cargo_targets import Command, Target, Workspace
from fsm.runners.invocation import Invocation, extended, plain, show, source_of
from fsm.runners.libtest import Report
from fsm.runners.shim import ShimRunner

# A project's configuration could otherwise hide or reword the lines that say which target runs.
_PLAIN = {
    "CARGO_TERM_QUIET": "false",
    "CARGO_TERM_VERBOSE": "false",
    "CARGO_TERM_COLOR": "never",
    "CARGO_TERM_PROGRESS_WHEN": "never",
    "RUST_TEST_NOCAPTURE": "0",
}
_BINARY = re.compile(r" +Running .*\(.*/([^/]+)\)$")
_DOCTESTS = re.compile(r" +Doc-tests (\S+)$")
_TARGET_FAILED = re.compile(r"error: (?:doc)?test failed, to rerun pass")
_DOCTEST = re.compile(r"(.+?) - (.*?) ?\(line \d+\)")


class Cargo(ShimRunner):
    name = "cargo"
    read_from = "cargo test"
    trigger = "test|t"

    def guess(self, root: Path) -> str | None:
        if not (root / "Cargo.toml").is_file():
            return None
        try:
            workspace = tomllib.loads(source_of(root / "Cargo.toml")).get("workspace")
        except tomllib.TOMLDecodeError:
            workspace = None
        is_needed = isinstance(workspace, dict) and "default-members" not in workspace
        return "cargo test --workspace" if is_needed else "cargo test"

    def is_named_in(self, command: str) -> bool:
        named = re.search(r"(?<![\w.-])cargo\s+(?:[+-]\S+\s+)*(?:test|t)(?![\w-])", command)
        return bool(named) and "--no-run" not in command

    def arm(self, setting: Setting, environment: Mapping[str, str]) -> dict[str, str]:
        self.shadow("cargo", setting, environment)
        return {}

    def runs_tests(self, arguments: Sequence[str]) -> bool:
        command = Command(arguments)
        only_tells = command.has("--no-run", "-h", "--help") or {"--list", "-h", "--help"} & set(command.harness)
        return command.words[:1] in (["test"], ["t"]) and not only_tells

    def drive(self, invocation: Invocation, arguments: Sequence[str]) -> int:
        command = Command(arguments)
        workspace = Workspace(invocation, command)
        if invocation.setting.selection is not None and (plan := workspace.plan()) is not None:
            wanted = {target for path in invocation.selected() for target in workspace.holding(path)}
            return _each_alone(invocation, command, workspace, {t: plan[t] for t in plan if t in wanted})
        whole = _Run(invocation, command, workspace, command.whole())
        if whole.has_tested or not whole.status:
            return whole.status
        # Cargo runs no test unless every target builds.
        plan = workspace.plan() if whole.has_compiled else None
        if plan:
            _each_alone(invocation, command, workspace, plan)
            for target in whole.errors.keys() - plan.keys():
                whole.record_unloaded(target)
        else:
            path = invocation.relative(workspace.root)
            invocation.record(Case(f"cargo test in {path or '.'}", Ending.UNLOADED, path, message=whole.first_errors()))
        return whole.status


def _each_alone(invocation: Invocation, command: Command, workspace: Workspace, plan: Mapping[Target, str]) -> int:
    status = 0
    for target, features in plan.items():
        run = _Run(invocation, command, workspace, command.alone(target, features))
        if run.status and not run.has_tested:
            run.record_unloaded(target)
        status = status or run.status
    return status


class _Run:
    """Runs cargo once, and records each target's tests."""

    def __init__(self, invocation: Invocation, command: Command, workspace: Workspace, arguments: list[str]) -> None:
        self.has_compiled = False
        self.has_tested = False
        self.errors: dict[Target, str] = {}
        self._invocation = invocation
        self._root = workspace.root
        self._workspace = workspace
        self._as_json = any("json" in value for value in command.values("--message-format"))
        self._waiting = workspace.libraries()  # each leaves when it starts, so that printed text cannot start it again
        self._binaries: dict[Target, str] = {}
        self._current: tuple[Target, Report] | None = None
        self._complaint = ""  # cargo's own, or rustdoc's, from the first error on
        self._has_failed = False
        for line in invocation.stream(arguments, _PLAIN):
            self._read(line)
        self._end_target()
        self.status = invocation.status

    def first_errors(self) -> str:
        return "".join(self.errors.values()) or self._complaint

    def record_unloaded(self, target: Target) -> None:
        message = self.errors.get(target) or self.first_errors()
        path = self._invocation.relative(target.folder)
        self._invocation.record(Case(target.label, Ending.UNLOADED, path, message=message))

    def _read(self, line: str) -> None:
        if not self.has_tested and line.startswith('{"reason":'):
            if self._as_json:
                show(line)
            try:
                self._read_build(json.loads(line))
            except (ValueError, KeyError):
                show(line)  # a procedural macro may print anything
            return
        show(line)
        line = plain(line).rstrip("\r\n")
        heading = _BINARY.match(line) or _DOCTESTS.match(line)
        if heading and heading[1] in self._waiting:
            self._end_target()
            target = self._waiting.pop(heading[1])
            self._current = target, Report(is_doc=target.kind == "doc")
            self.has_tested = True
            return
        self._has_failed |= bool(_TARGET_FAILED.match(line))
        if self._complaint or line.startswith("error"):
            self._complaint = extended(self._complaint, f"{line}\n")
        if self._current:
            self._current[1].read(line)

    def _read_build(self, event: dict[str, Any]) -> None:
        self.has_compiled = True
        if event["reason"] == "compiler-artifact" and event["executable"] and event["profile"]["test"]:
            target = self._workspace.target(event["manifest_path"], event["target"])
            self._waiting[Path(event["executable"]).name] = target
            self._binaries[target] = event["executable"]
        elif event["reason"] == "compiler-message":
            text = event["message"]["rendered"] or ""
            if not self._as_json:
                show(text)
            if event["message"]["level"].startswith("error"):
                target = self._workspace.target(event["manifest_path"], event["target"])
                self.errors[target] = extended(self.errors.get(target, ""), text)

    def _end_target(self) -> None:
        if self._current:
            target, report = self._current
            endings, is_complete = report.endings(lambda: self._list_tests(target))
            self._invocation.cut_short |= report.has_begun and not is_complete
            for name, ending in endings.items():
                message = "" if ending is Ending.PASSED else report.messages.get(name, "")
                self._invocation.record(self._case(target, name)._replace(ending=ending, message=message))
            if self._has_failed and target.kind == "doc" and not report.has_begun:
                self.record_unloaded(target)
            elif self._has_failed and Ending.FAILED not in endings.values():
                path = self._invocation.relative(target.source)
                self._invocation.record(Case(target.label, Ending.FAILED, path, message=self._complaint))
        self._current, self._has_failed = None, False
        self._complaint = "" if self.has_tested else self._complaint

    def _case(self, target: Target, name: str) -> Case:
        if target.kind == "doc" and (doctest := _DOCTEST.match(name)):
            # Older versions of cargo give the file from the package, and newer ones from the workspace.
            file = next((f for base in (self._root, target.folder) if (f := base / doctest[1]).exists()), target.source)
            path = self._invocation.relative(file)
            title = re.sub(r"<.*>", "", doctest[2].rpartition("::")[2])
            return Case(f"{target.label}::{doctest[2] or path}", Ending.PASSED, path, title)
        parts = name.split("::")
        file = _module_file(target.source, tuple(parts[:-1]))
        # A macro may turn a function into a module of cases.
        title = next((part for part in reversed(parts) if part in _functions(file)), parts[-1])
        return Case(f"{target.label}::{name}", Ending.PASSED, self._invocation.relative(file), title)

    def _list_tests(self, target: Target) -> set[str] | None:
        if target not in self._binaries:
            return None
        try:
            listing = subprocess.check_output(
                [self._binaries[target], "--list"], cwd=target.folder, stdin=subprocess.DEVNULL, errors="replace"
            )
        except (OSError, subprocess.CalledProcessError):
            return None
        return set(re.findall(r"(?m)^(.+): (?:test|bench\w*)$", listing))


@cache
def _module_file(root: Path, modules: tuple[str, ...]) -> Path:
    file, folder = root, root.parent
    for module in (name.removeprefix("r#") for name in modules):
        folder /= module
        if re.search(rf"\bmod\s+(?:r#)?{re.escape(module)}\s*\{{", source_of(file)):
            continue
        file = next((path for path in (folder.parent / f"{module}.rs", folder / "mod.rs") if path.is_file()), file)
    return file


@cache
def _functions(file: Path) -> set[str]:
    return set(re.findall(r"\bfn\s+([\w#]+)", source_of(file)))


RUNNER = Cargo()
