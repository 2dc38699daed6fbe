"""Which files, and which parts of files, decide whether work passes."""

import ast
import configparser
import json
import re
import tomllib
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import PurePosixPath

from fsm.protocol.paths import covered
from fsm.protocol.policy import Policy

_SETTINGS = (
    *("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", "tox.toml", "noxfile.py", ".coveragerc"),
    *("mypy.ini", ".mypy.ini", "ruff.toml", ".ruff.toml", ".flake8", ".pylintrc", "pylintrc", "pyrightconfig.json"),
    *("sitecustomize.py", "usercustomize.py", "jest.config.*", "vitest.config.*", "vitest.workspace.*", ".mocharc*"),
    *("playwright.config.*", "karma.conf.*", ".nycrc*", ".c8rc*", "eslint.config.*", ".eslintrc*", ".eslintignore"),
    *("biome.json*", ".npmrc", ".golangci.*", "clippy.toml", ".clippy.toml", ".rspec", ".rubocop.yml", "phpunit.xml*"),
)
WHOLE_FILES = (
    *(".github/workflows", ".gitlab-ci.yml", ".circleci", ".ci", ".travis.yml", "Jenkinsfile", "azure-pipelines.yml"),
    *(".husky", ".githooks", ".pre-commit-config.yaml", "lefthook.yml", ".mvn/maven.config"),
    *("pytest.py", "pytest", "_pytest", "src/pytest.py", "src/pytest"),
    *(f"**/{name}" for name in _SETTINGS),
)
PYTHON_TOOLS = ("pytest", "ruff", "mypy", "coverage", "pyright", "tox", "flake8", "pylint")
PYTEST_HOOK = re.compile(
    r"pytest_(?!generate_tests|addoption|report_header|assertrepr_compare|make_parametrize_id)\w+|collect_ignore\w*"
)
# These work from any module that is loaded as a plugin, or that a conftest.py imports with a star.
OUTCOME_HOOK = re.compile(r"\bpytest_(?:plugins|(?:runtest|collect|pyfunc|pycollect|ignore_|session|cmdline)\w*)\b")
STRICTNESS = re.compile(r'"(?:strict\w*|no(?:Implicit|Unused|Unchecked|Check)\w*|exclude)"\s*:\s*(?:\w+|\[[^][]*\])')
INTERPRETER = re.compile(r"(?:.*/)?(?:python[\d.]*|node|tsx|(?:ba|z)?sh|ruby|perl)")
CHECKING = re.compile(r"(?<![a-z])(?:(?:run|pre|post|type)?(?:tests?|lint|checks?)|verify|ci)(?![a-z])")
CONFIG_OPTIONS = ("-c", "--config", "--config-file", "--rcfile")


def words_of(command: str) -> list[str]:
    return re.findall(r"[^\s;&|()<>'\"=]+", command)


def _pyproject(text: str) -> list[object]:
    project = tomllib.loads(text)
    plugins = project.get("project", {}).get("entry-points", {}).get("pytest11")
    return [plugins, *(project.get("tool", {}).get(tool) for tool in PYTHON_TOOLS)]


def _setup_cfg(text: str) -> list[object]:
    parser = configparser.RawConfigParser(strict=False)
    parser.read_string(text)
    return [{name: dict(parser[name]) for name in parser.sections() if tool in name} for tool in PYTHON_TOOLS]


def _package_json(text: str, basis: str, called: list[str]) -> list[object]:
    """The basis says which scripts count, so a new script that nothing calls is no part of the gate."""
    package, known = json.loads(text or "{}"), json.loads(basis or "{}").get("scripts", {})
    waiting = [*called, *(name for name in known if CHECKING.search(name))] if basis else []
    watched: set[str] = set()
    while waiting:
        script = waiting.pop()
        for name in {script, f"pre{script}", f"post{script}"} - watched:
            watched.add(name)
            waiting += words_of(known.get(name, ""))
    scripts = package.get("scripts", {})
    settings = [package.get(key) for key in ("jest", "mocha", "ava", "c8", "nyc", "eslintConfig")]
    return [*settings, *(scripts.get(name) for name in sorted(watched))]


def _bound_names(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        match node:
            case ast.FunctionDef(name) | ast.Name(name, ast.Store()) | ast.keyword("specname", ast.Constant(str(name))):
                yield name
            case ast.Attribute(ast.Name(name), "append" | "extend"):
                yield name
            case ast.ImportFrom(names=aliases):
                yield from (alias.asname or alias.name for alias in aliases)


def _hooks(text: str, hook: re.Pattern[str]) -> list[object]:
    """Fixtures are tests' own business. Hooks can rewrite outcomes."""
    statements = ast.parse(text).body if hook.search(text) else []
    return [[ast.dump(found) for found in statements if any(map(hook.fullmatch, _bound_names(found)))]]


class Gate:
    """The gate under one policy: built-in files, `protected` paths, and what the checks' own words name."""

    def __init__(self, policy: Policy) -> None:
        commands = (*(check.run for check in policy.checks), policy.checkout.setup)
        self._words = [word for command in commands for word in words_of(command)]
        self._patterns = WHOLE_FILES + policy.slices.protected
        self._named: set[str] = set()
        self._shadows: set[str] = set()  # new files that `python -m TOOL` would run in the tool's place
        for previous, word in pairwise(["", *self._words]):
            is_test = covered(word, policy.slices.test_paths) and not PurePosixPath(word).name.startswith("run")
            if (
                word.endswith(".sh")
                or (word.startswith("./") and "." not in word[2:])
                or (previous in CONFIG_OPTIONS and PurePosixPath(word).name not in ("pyproject.toml", "setup.cfg"))
                or (INTERPRETER.fullmatch(previous) and CHECKING.search(word) and not is_test)
            ):
                self._named.add(word.removeprefix("./"))
            if previous == "-m":
                endings = (".py", "/__init__.py", "/__main__.py")
                self._shadows |= {f"{root}{word}{ending}" for root in ("", "src/") for ending in endings}
        for tool, names in (("make", ("Makefile", "makefile", "GNUmakefile")), ("just", ("justfile", "Justfile"))):
            self._named.update(names if tool in self._words else ())

    def _reader(self, path: str, old: str) -> Callable[[str], list[object]]:
        """Gives the parts of such a file that belong to the gate, always as many and in one order."""
        name = PurePosixPath(path).name
        if name == "package.json":
            return lambda text: _package_json(text, old, self._words)
        if name.endswith(".py"):
            return lambda text: _hooks(text, PYTEST_HOOK if name == "conftest.py" else OUTCOME_HOOK)
        if name == "tsconfig.json":  # it may hold comments, so it is not read as JSON
            return lambda text: [sorted("".join(found.split()) for found in STRICTNESS.findall(text))]
        return {"pyproject.toml": _pyproject, "setup.cfg": _setup_cfg}.get(name, lambda _: [])

    def replaced_parts(self, path: str, old: str | None, new: str) -> list[object]:
        """What each changed part of the gate was before: something false if it is new. `old` is None for a new file."""
        if path in self._named or covered(path, self._patterns) or (old is None and path in self._shadows):
            return [old is not None]
        read = self._reader(path, old or "")
        try:
            return [before for before, after in zip(read(old or ""), read(new), strict=True) if before != after]
        except (ValueError, SyntaxError, AttributeError, TypeError, RecursionError, configparser.Error):
            return [old is not None]  # what cannot be read cannot be cleared
