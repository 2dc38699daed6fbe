"""Which edits can change whether work passes."""

import re
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from fsm.proof.check_config.ci import ci_edit
from fsm.proof.check_config.formats import essence
from fsm.proof.check_config.reach import Reach, recipes_reached
from fsm.proof.check_config.settings import JAVA_LINTER, Part, Parts, parts_of
from fsm.protocol.paths import covered

_POLICY = ".agent/policy.toml"
_CI_FILES = (
    *(".github/workflows", ".github/actions", ".gitlab-ci.yml", ".circleci", ".ci", ".travis.yml", "Jenkinsfile"),
    *("azure-pipelines.yml", "bitbucket-pipelines.yml", "appveyor.yml", ".buildkite", ".husky", ".githooks"),
    *(".pre-commit-config.yaml", "lefthook.yml"),
)
_RUNNER_FILES = (
    *("pytest.py", "pytest", "_pytest", "src/pytest.py", "src/pytest", "**/test/mocha.opts", "**/.config/nextest.toml"),
    *("**/pytest.toml", "**/.pytest.toml", "**/sitecustomize.py", "**/usercustomize.py", "**/*.pth", "**/testng.xml"),
    *("**/jest.config.*", "**/vitest.config.*", "**/vitest.workspace.*", "**/.mocharc*", "**/ava.config.*"),
    *("**/.rspec", "**/phpunit.xml*", "**/META-INF/services/org.junit.*"),
)
# These decide only where the commands reach their tool.
_TOOL_FILES = {
    "tox": ("tox.toml",),
    "nox": ("noxfile.py",),
    "playwright": ("playwright.config.*",),
    "karma": ("karma.conf.*",),
    "coverage": (".coveragerc", ".nycrc*", ".c8rc*"),
    "mypy": ("mypy.ini", ".mypy.ini"),
    "ruff": ("ruff.toml", ".ruff.toml"),
    "flake8": (".flake8",),
    "pylint": (".pylintrc", "pylintrc"),
    "pyright": ("pyrightconfig.json",),
    "eslint": ("eslint.config.*", ".eslintrc*", ".eslintignore"),
    "biome": ("biome.json*",),
    "oxlint": (".oxlintrc*",),
    "golangci-lint": (".golangci.*",),
    "staticcheck": ("staticcheck.conf",),
    "clippy": ("clippy.toml", ".clippy.toml"),
    "checkstyle": ("checkstyle*.xml",),
    "spotbugs": ("spotbugs*.xml",),
    "rubocop": (".rubocop.yml",),
}
_LINTERS = {
    *("mypy", "ruff", "flake8", "pylint", "pyright", "ty", "bandit", "eslint", "biome", "oxlint", "tsc", "vue-tsc"),
    *("standard", "xo", "golangci-lint", "staticcheck", "vet", "clippy", "checkstyle", "pmd", "spotbugs", "rubocop"),
}
_COVERAGE = re.compile(r"\b(?:cov|cover|coverage|coverprofile|c8|nyc|tarpaulin|jacoco\w*)\b")
_UNREADABLE = (ValueError, SyntaxError, AttributeError, TypeError, RecursionError, MemoryError)


class ConfigEdit(NamedTuple):
    decides: bool  # it can change whether the checks or CI's tests pass, or which tests run
    only_adds: bool  # it only creates a file or a section
    line: int
    what: str


class CheckConfig:
    """The check config of one base under these commands. `read` gives a file of the base, or None."""

    def __init__(
        self,
        commands: Sequence[str],
        test_paths: tuple[str, ...],
        protected: tuple[str, ...],
        read: Callable[[str], str | None],
    ) -> None:
        self._protected = (_POLICY, *protected)
        self._reach = Reach(commands, test_paths, read)
        words = self._reach.words
        self._tools = words | set(JAVA_LINTER.findall(" ".join(words)))
        if words & {"mvn", "mvnw", "gradle", "gradlew"} and words & {"verify", "install", "check", "build"}:
            builds = (read(name) or "" for name in ("pom.xml", "build.gradle", "build.gradle.kts"))
            self._tools.update(JAVA_LINTER.findall(" ".join(builds)))
        if "--typecheck" in words:
            self._tools.add("tsc")
        self.reaches_linter = bool(self._tools & _LINTERS)
        self.measures_coverage = any(map(_COVERAGE.search, self._tools)) or (
            "pytest" in words
            and any("--cov" in (read(name) or "") for name in ("pyproject.toml", "pytest.ini", "setup.cfg"))
        )
        if self.measures_coverage:
            self._tools.add("coverage")

    def edit(self, path: str, old: str | None, new: str | None) -> ConfigEdit | None:
        """None if nothing that matters to the check config has changed. A side is None where the file is not there."""
        before, after = ((text or "").removeprefix("\ufeff") for text in (old, new))
        is_new = old is None
        if covered(path, self._protected):
            return ConfigEdit(True, is_new, _line(before, after), "a protected file is edited")
        if is_new and path in self._reach.shadows:
            return ConfigEdit(True, True, 1, "a new module would run in place of a check's tool")
        try:
            if covered(path, _CI_FILES) and not self._is_run(path):
                found = ci_edit(path, before, after)
                return found and ConfigEdit(found[0], is_new, _line(before, after), found[1])
            return self._compare(path, old, new, before, after)
        except _UNREADABLE:  # what cannot be read cannot be cleared
            return ConfigEdit(True, is_new, _line(before, after), "the file's settings cannot be read")

    def _is_run(self, path: str) -> bool:
        return path in self._reach.files or path in self._reach.targets

    def _compare(self, path: str, old: str | None, new: str | None, before: str, after: str) -> ConfigEdit | None:
        was, now = ({} if side is None else self._parts(path, text) for side, text in ((old, before), (new, after)))
        changed = {
            name: part.tool
            for name, part in (was | now).items()
            if _differs(was.get(name, Part(None)).value, now.get(name, Part(None)).value)
        }
        if not changed:
            return None
        deciding = [name for name, tool in changed.items() if not tool or tool in self._tools]
        names = deciding or list(changed)
        only_adds = not any(name in was and was[name].value for name in names)
        verb = "added" if only_adds else "edited" if any(name in now for name in names) else "removed"
        what = f"{', '.join(names[:4])} {'is' if len(names) == 1 else 'are'} {verb}"
        return ConfigEdit(bool(deciding), only_adds, _line(before, after, names[0]), what)

    def _parts(self, path: str, text: str) -> Parts:
        if path in self._reach.targets:
            recipes = recipes_reached(text, self._reach.targets[path])
            return {f"the recipe for {name}": Part(recipe) for name, recipe in recipes.items()}
        if path in self._reach.files:
            return {"a file that the checks run or read": Part([essence(path, text)])}
        if covered(path, _RUNNER_FILES):
            return {"a test runner's set-up": Part([essence(path, text)])}
        for tool, names in _TOOL_FILES.items():
            if covered(PurePosixPath(path).name, names):
                return {f"the set-up of {tool}": Part([essence(path, text)], tool)}
        return parts_of(path, text, self._reach)


def _differs(old: object, new: object) -> bool:
    if isinstance(old, frozenset):
        return not old <= (new if isinstance(new, frozenset) else frozenset())
    return not isinstance(new, frozenset) and (old or None) != (new or None)


def _line(old: str, new: str, part: str = "") -> int:
    """The first line that is new, from where the part is named; else the first that differs."""
    before, after = old.split("\n"), new.split("\n")
    known, name = set(before), part.rpartition(" ")[2]
    start = next((at for at, line in enumerate(after) if name in line), 0)
    fresh = (at for at in range(start, len(after)) if after[at] not in known)
    differing = (at for at, (was, now) in enumerate(zip(before, after, strict=False)) if was != now)
    return next(fresh, next(differing, 0)) + 1 if new else 0
