"""Which targets a `cargo test` command runs, and how to run one of them alone."""

import json
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from fsm.runners.invocation import Invocation

_PACKAGES = {"-p", "--package", "--workspace", "--all", "--exclude", "--manifest-path"}
_FEATURES = {"-F", "--features", "--all-features", "--no-default-features"}
_NAMED = {"--bin", "--example", "--test", "--bench"}
_TARGETS = _NAMED | {"--lib", "--doc", "--bins", "--examples", "--tests", "--benches", "--all-targets"}
_EVERYWHERE = {"--config", "-Z", "--locked", "--offline", "--frozen"}
_DISPLAY = {"-q", "--quiet", "-v", "-vv", "--verbose", "--color", "--message-format", "--no-fail-fast"}
_VALUED = _NAMED | {
    "-p", "--package", "--exclude", "--manifest-path", "-F", "--features", "--config", "-Z", "--color", "-j", "--jobs",
    "--message-format", "--profile", "--target", "--target-dir", "-C",
}  # fmt: skip
# These would hide the names, mix what tests print into them, or stop at the first failure.
_HARNESS_DISPLAY = {"-q", "--quiet", "--nocapture", "--no-capture", "--fail-fast", "--format", "--color"}


class Target(NamedTuple):
    package: str
    folder: Path
    kind: str  # lib, doc, bin, test, example or bench
    name: str
    source: Path

    @property
    def label(self) -> str:
        return f"{self.package} ({self.kind})" if self.is_library else f"{self.package} ({self.kind} {self.name})"

    @property
    def is_library(self) -> bool:
        return self.kind in {"lib", "doc"}


class Command:
    def __init__(self, arguments: Sequence[str]) -> None:
        self.toolchain = [word for word in arguments[:1] if word.startswith("+")]
        self.options: list[tuple[str, ...]] = []
        self.words: list[str] = []  # the subcommand, then the filter
        self.harness: list[str] = []
        words = iter(arguments[len(self.toolchain) :])
        for word in words:
            if word == "--":
                self.harness = list(_without_display(words))
            elif not word.startswith("-"):
                self.words.append(word)
            elif word in _VALUED:
                self.options.append((word, next(words, "")))
            elif word[:2] in _VALUED:
                self.options.append((word[:2], word[2:].removeprefix("=")))
            else:
                self.options.append(tuple(word.split("=", 1)))

    def has(self, *names: str) -> bool:
        return any(option[0] in names for option in self.options)

    def values(self, name: str) -> list[str]:
        return [option[-1] for option in self.options if option[0] == name]

    def whole(self) -> list[str]:
        return self._test(_DISPLAY, [])

    def alone(self, target: Target, features: str) -> list[str]:
        """With the features that it has in the whole run, where other members may switch some on."""
        scope = ["--manifest-path", str(target.folder / "Cargo.toml"), "--package", target.package]
        scope += [f"--{target.kind}"] if target.is_library else [f"--{target.kind}", target.name]
        scope += ["--no-default-features", f"--features={features}"]
        return self._test(_DISPLAY | _PACKAGES | _FEATURES | _TARGETS, scope)

    def query(self, subcommand: str, kept: set[str]) -> list[str]:
        return [*self.toolchain, subcommand, *self._spelled(kept | _EVERYWHERE)]

    def _test(self, dropped: set[str], added: list[str]) -> list[str]:
        kept = self._spelled({option[0] for option in self.options} - dropped)
        own = ["--no-fail-fast", "--message-format=json"]
        return [*self.toolchain, "test", *own, *kept, *added, *self.words[1:], "--", *self.harness]

    def _spelled(self, names: set[str]) -> list[str]:
        return ["=".join(option) for option in self.options if option[0] in names]


class Workspace:
    """Empty if cargo cannot read the manifests, which the run itself then reports."""

    def __init__(self, invocation: Invocation, command: Command) -> None:
        self._invocation = invocation
        self._command = command
        answer = invocation.ask(*command.query("metadata", {"--manifest-path"}), "--no-deps", "--format-version=1")
        metadata = json.loads(answer.stdout) if answer.returncode == 0 else {}
        self.root = Path(metadata.get("workspace_root", "."))
        self._members: list[dict[str, Any]] = metadata.get("packages", [])

    def target(self, manifest: str, described: dict[str, Any]) -> Target:
        """From cargo's description of it. A dependency's package goes by the name of its target."""
        package = next((member["name"] for member in self._members if member["manifest_path"] == manifest), None)
        kind = described["kind"][0] if described["kind"][0] in {"bin", "test", "example", "bench"} else "lib"
        source = Path(described["src_path"]).resolve()
        return Target(package or described["name"], Path(manifest).parent.resolve(), kind, described["name"], source)

    def libraries(self) -> dict[str, Target]:
        """By the name that heads their doctests."""
        return {target.name.replace("-", "_"): target for target, _ in self._targets() if target.kind == "doc"}

    def plan(self) -> dict[Target, str] | None:
        """The targets that the command tests, each with its features. None if cargo cannot tell."""
        shape = ["--depth=0", "--prefix=none", "--color=never", "--format={p}|{f}"]
        answer = self._invocation.ask(*self._command.query("tree", _PACKAGES | _FEATURES), *shape)
        if answer.returncode or not self._members:
            return None
        features = dict(re.findall(r"(?m)^(\S+) .*\|(\S*)", answer.stdout))
        return {
            target: features[target.package]
            for target, described in self._targets()
            if target.package in features
            and self._is_tested(target, described)
            and {name for name in described.get("required-features", []) if "/" not in name}
            <= set(features[target.package].split(","))
        }

    def holding(self, path: Path) -> set[Target]:
        """The targets that may take tests from this file or folder."""
        targets = [target for target, _ in self._targets()]
        if inside := {target for target in targets if target.source.is_relative_to(path)}:
            return inside
        around = [target for target in targets if path.is_relative_to(target.source.parent)]
        depth = max((len(target.source.parts) for target in around), default=0)
        return {target for target in around if len(target.source.parts) == depth}

    def _targets(self) -> Iterator[tuple[Target, dict[str, Any]]]:
        for member in self._members:
            for described in member["targets"]:
                if described["kind"] != ["custom-build"]:
                    target = self.target(member["manifest_path"], described)
                    yield target, described
                    if target.kind == "lib":
                        yield target._replace(kind="doc"), described

    def _is_tested(self, target: Target, described: dict[str, Any]) -> bool:
        command = self._command
        is_default = not command.has(*_TARGETS)
        if target.kind == "doc":
            # A filter before `--` makes cargo leave the doctests out.
            return described["doctest"] and (command.has("--doc") or (is_default and len(command.words) == 1))
        plural = {"lib": "--lib", "bin": "--bins", "example": "--examples", "bench": "--benches"}.get(target.kind, "")
        return (
            command.has("--all-targets", plural)
            or (described["test"] and (is_default or command.has("--tests")))
            or any(fnmatchcase(target.name, pattern) for pattern in command.values(f"--{target.kind}"))
        )


def _without_display(words: Iterator[str]) -> Iterator[str]:
    for word in words:
        if word in {"--format", "--color"}:
            next(words, None)
        elif word.partition("=")[0] not in _HARNESS_DISPLAY:
            yield word
