"""Which files, and which parts of files, decide whether work passes."""

import ast
import configparser
import json
import re
import tomllib
from collections.abc import Callable
from pathlib import PurePosixPath

from fsm.protocol.paths import covered
from fsm.protocol.policy import Policy

WHOLE_FILES = (
    *(".github/workflows", ".gitlab-ci.yml", ".circleci", ".ci", "Jenkinsfile", "azure-pipelines.yml"),
    *(".husky", ".githooks", ".pre-commit-config.yaml", "lefthook.yml"),
    *("**/pytest.ini", "**/.pytest.ini", "**/pytest.toml", "**/.pytest.toml", "**/tox.ini", "**/noxfile.py"),
    *("**/mypy.ini", "**/.mypy.ini", "**/ruff.toml", "**/.ruff.toml", "**/.flake8", "**/.coveragerc"),
    *("**/sitecustomize.py", "**/usercustomize.py", "pytest.py", "pytest", "_pytest", "src/pytest.py", "src/pytest"),
    *("**/jest.config.*", "**/vitest.config.*", "**/.mocharc*", "**/eslint.config.*", "**/.eslintrc*", "**/.npmrc"),
)
PYTHON_TOOLS = ("pytest", "ruff", "mypy", "coverage", "pyright", "tox", "flake8", "pylint")
PYTEST_HOOK = re.compile(r"pytest_\w+|collect_ignore\w*")


def _pyproject(text: str) -> object:
    project = tomllib.loads(text)
    plugins = project.get("project", {}).get("entry-points", {}).get("pytest11")
    return [plugins, *(project.get("tool", {}).get(tool) for tool in PYTHON_TOOLS)]


def _setup_cfg(text: str) -> object:
    parser = configparser.RawConfigParser(strict=False)
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections() if any(tool in name for tool in PYTHON_TOOLS)}


def _package_json(text: str) -> object:
    package = json.loads(text or "{}")
    scripts = {name: run for name, run in package.get("scripts", {}).items() if re.search("test|lint|check", name)}
    return [scripts, *(package.get(key) for key in ("jest", "mocha", "ava", "eslintConfig"))]


def _conftest(text: str) -> object:
    """Fixtures are tests' own business. Hooks can rewrite outcomes."""
    statements = []
    for statement in ast.parse(text).body:
        names = (getattr(node, key, None) for node in ast.walk(statement) for key in ("name", "id", "asname"))
        if any(isinstance(name, str) and PYTEST_HOOK.fullmatch(name) for name in names):
            statements.append(ast.dump(statement))
    return statements


SECTIONS: dict[str, Callable[[str], object]] = {
    "pyproject.toml": _pyproject,
    "setup.cfg": _setup_cfg,
    "package.json": _package_json,
    "conftest.py": _conftest,
}


def _check_scripts(policy: Policy) -> list[str]:
    """Scripts that the checks call, as far as their words tell."""
    words = [
        word
        for command in (*(check.run for check in policy.checks), policy.checkout.setup)
        for word in re.split(r"[\s;&|()'\"]+", command)
    ]
    scripts = [
        word
        for word in words
        if word.endswith(".sh") or (word.startswith("./") and "." not in word[2:] and not word.endswith("/"))
    ]
    return scripts + [name for tool, name in (("make", "Makefile"), ("just", "justfile")) if tool in words]


def edits_gate(path: str, old: str, new: str, policy: Policy) -> bool:
    scripts = {script.removeprefix("./") for script in _check_scripts(policy)}
    if path in scripts or covered(path, WHOLE_FILES + policy.slices.protected):
        return True
    section = SECTIONS.get(PurePosixPath(path).name)
    try:
        return section is not None and section(old) != section(new)
    except (ValueError, SyntaxError, AttributeError, RecursionError, configparser.Error):
        return True  # what cannot be read cannot be cleared
