"""The parts of shared settings files that belong to a test runner or a linter."""

import ast
import json
import re
import tomllib
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from xml.etree import ElementTree

from fsm.proof.check_config.formats import blocks_of, tokens_of
from fsm.proof.check_config.reach import Reach, code_lines, scripts_reached, sections_of

_PYTHON_TOOLS = ("ruff", "mypy", "coverage", "pyright", "flake8", "pylint", "black", "isort")
_PYTEST_HOOK = re.compile(
    r"pytest_(?!generate_tests|addoption|report_header|assertrepr_compare|make_parametrize_id)\w+|collect_ignore\w*"
)
# These work from any module that is loaded as a plugin, or that a conftest.py imports with a star.
_OUTCOME_HOOK = re.compile(
    r"\b(?:pytest_(?:plugins|(?:runtest|collect|pyfunc|pycollect|ignore_|session|cmdline)\w*)|load_tests)\b"
)
_STRICTNESS = re.compile(r'"(?:strict\w*|no(?:Implicit|Unused|Unchecked|Check)\w*|exclude)"\s*:\s*(?:\w+|\[[^][]*\])')
_ASSERTION_LIBRARY = re.compile(
    r"assert|testify|go-cmp|gomega|ginkgo|gotest|quicktest|check\.v1|matryer/is|chai|expect"
)
_TEST_PACKAGE = re.compile(r"assert|chai|expect|should|jest|vitest|mocha|supertest")
JAVA_LINTER = re.compile(r"checkstyle|pmd|spotbugs|spotless|jacoco")
_TEST_PROPERTY = re.compile(
    r"(?i:skip\.?(?:unit)?(?:tests?|ITs|exec)$|tests?\.?(?:skip|failure)|surefire\.(?!.*version)|failsafe\.(?!.*version))"
    r"|^(?:test|groups|excludedGroups|enableAssertions|failIfNoTests)$"
)
_GRADLE_TESTS = re.compile(
    r"(?:\b[tT]est(?:ing)?\b|[a-z]Test\b|\bcheck\b)[^{\n]{0,80}\{|\b(?:[tT]est|check)\b[\"')>]*\.\w"
    r"|ignoreFailures|excludedTaskNames"
)
_TOX_VERSIONS = re.compile(r"(?:env_?list|deps|base_?python|min_?version|requires|description|dependency_groups)\b")


class Part(NamedTuple):
    value: object  # false if the file has no such part; a frozenset may grow freely
    tool: str = ""  # the part counts only where the commands reach this tool


Parts = dict[str, Part]


def _at(data: Any, *keys: str) -> Any:
    for key in keys:
        data = data.get(key, {})
    return data


def _pytest_options(options: dict[str, Any]) -> dict[str, object]:
    """Without the options that only describe or display."""
    harmless = ("markers", "minversion", "log_", "console_output_style", "junit_", "cache_dir")
    return {key: value for key, value in options.items() if not key.startswith(harmless)}


def _pyproject(text: str, reach: Reach) -> Parts:
    project = tomllib.loads(text)
    pytest = dict(_at(project, "tool", "pytest"))
    options = pytest.pop("ini_options", {})
    parts = {f"tool.{tool}": Part(_at(project, "tool", tool), tool) for tool in _PYTHON_TOOLS}
    for table in reach.task_tables:
        tasks = _at(project, "tool", table)
        for holder in (tasks, *_at(tasks, "envs").values()):
            named = _at(holder, "scripts") | _at(holder, "tasks")
            parts |= {f"the task {name}": Part(task) for name, task in named.items() if name in reach.words}
    tox = _at(project, "tool", "tox")
    environments = {"": _at(tox, "env_run_base")} | _at(tox, "env")
    for name, settings in environments.items():
        kept = {key: value for key, value in settings.items() if not _TOX_VERSIONS.match(key)}
        parts[f"tool.tox {name}".strip()] = Part(kept, "tox")
    return parts | {
        "tool.pytest": Part(_pytest_options(pytest | options)),
        "pytest11": Part(_at(project, "project", "entry-points", "pytest11")),
    }


def _options(lines: list[str]) -> dict[str, list[str]]:
    options: dict[str, list[str]] = {}
    values: list[str] = []
    for line in lines:
        if not line[0].isspace():
            key, *rest = re.split("[=:]", line, maxsplit=1)
            values, line = options.setdefault(key.strip(), []), "".join(rest)
        values += line.split()
    return options


def _ini(text: str, reach: Reach) -> Parts:
    parts = {}
    for heading, lines in sections_of(text).items():
        options = _options(lines)
        if "pytest" in heading and not heading.startswith(("testenv", "mypy")):
            parts[f"[{heading}]"] = Part(_pytest_options(options))
        elif heading.startswith("testenv") or heading == "tox":
            kept = {key: value for key, value in options.items() if not _TOX_VERSIONS.match(key)}
            is_run = heading.partition(":")[2] in reach.words or ":" not in heading or heading.startswith("testenv:py")
            parts[f"[{heading}]"] = Part(kept, "tox" if is_run else heading)
        elif tool := next((tool for tool in _PYTHON_TOOLS if tool in heading), None):
            parts[f"[{heading}]"] = Part(options, tool)
    return parts


def _package_json(text: str, reach: Reach) -> Parts:
    package = json.loads(text or "{}")
    tools = {"jest": "", "mocha": "", "ava": "", "c8": "coverage", "nyc": "coverage", "eslintConfig": "eslint"}
    parts = {f'"{key}"': Part(package.get(key), tool) for key, tool in tools.items()}
    parts |= {f'the script "{name}"': Part(script) for name, script in scripts_reached(text, reach.scripts).items()}
    for table in ("dependencies", "devDependencies", "overrides", "resolutions"):
        for name, source in package.get(table, {}).items():
            if _TEST_PACKAGE.search(name) and str(source).startswith(("file:", "link:", "npm:", ".")):
                parts[f'the source of "{name}"'] = Part(source)
    return parts


def _bound_names(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        match node:
            case ast.FunctionDef(name) | ast.Name(name, ast.Store()) | ast.keyword("specname", ast.Constant(str(name))):
                yield name
            case ast.Attribute(ast.Name(name), "append" | "extend"):
                yield name
            case ast.ImportFrom(names=aliases):
                yield from (alias.asname or alias.name for alias in aliases)


def _names_markers(statement: ast.stmt) -> bool:
    body = statement.body if isinstance(statement, ast.FunctionDef) else [statement]
    return all(ast.unparse(line).startswith("config.addinivalue_line('markers'") for line in body)


def _hooks(text: str, hook: re.Pattern[str]) -> Parts:
    """Fixtures are tests' own business. Hooks can rewrite outcomes."""
    found: dict[str, list[str]] = {}
    for statement in ast.parse(text).body if hook.search(text) else []:
        if (name := next(filter(hook.fullmatch, _bound_names(statement)), None)) and not _names_markers(statement):
            found.setdefault(name, []).append(ast.dump(statement))
    return {name: Part(statements) for name, statements in found.items()}


def _cargo(text: str, _: Reach) -> Parts:
    cargo = tomllib.loads(text)
    parts = {
        "autotests": Part(_at(cargo, "package", "autotests") is False),
        "members": Part(frozenset(_at(cargo, "workspace", "members"))),
        "default-members": Part(_at(cargo, "workspace", "default-members")),
        "exclude": Part(_at(cargo, "workspace", "exclude")),
        "the default features": Part(frozenset(_at(cargo, "features", "default"))),
        "profile.test": Part(_at(cargo, "profile", "test")),
        "lints": Part(_at(cargo, "lints") or _at(cargo, "workspace", "lints"), "clippy"),
    }
    for key in ("debug-assertions", "overflow-checks"):
        parts[key] = Part(_at(cargo, "profile", "dev", key) is False)
    for name, source in (_at(cargo, "patch", "crates-io") | _at(cargo, "dev-dependencies")).items():
        if _ASSERTION_LIBRARY.search(name) and isinstance(source, dict):
            parts[f"the source of {name}"] = Part(source.get("path"))
    for kind, targets in (("lib", [_at(cargo, "lib")]), *((kind, cargo.get(kind, [])) for kind in ("bin", "test"))):
        for target in targets:
            kept = {key: False for key in ("test", "doctest", "harness") if target.get(key) is False}
            if kind == "test":
                kept |= {key: target[key] for key in ("path", "required-features") if key in target}
            parts[f"{kind} {target.get('name', '') if kind != 'lib' else ''}".strip()] = Part(kept)
    return parts


def _cargo_config(text: str, _: Reach) -> Parts:
    config = tomllib.loads(text)
    runners = {name: target["runner"] for name, target in _at(config, "target").items() if "runner" in target}
    build = {key: value for key, value in _at(config, "build").items() if key.startswith("rust")}
    return {"runner": Part(runners), "[build]": Part(build), "[env]": Part(_at(config, "env"))}


def _go_mod(text: str, _: Reach) -> Parts:
    lines = [line.partition("//")[0].split() for line in text.split("\n")]
    replaced = [line for line in lines if "=>" in line and _ASSERTION_LIBRARY.search(" ".join(line))]
    ignored = blocks_of(text, re.compile(r"^ignore\b"))
    return {"replace": Part([[word for word in line if not re.match(r"v\d", word)] for line in replaced] + ignored)}


def _settings_in(element: ElementTree.Element) -> list[tuple[str, str]]:
    named = [(child.tag, " ".join((child.text or "").split())) for child in element.iter()]
    return [(tag, text) for tag, text in named if text and tag not in ("version", "groupId", "artifactId", "id")]


def _pom(text: str, _: Reach) -> Parts:
    project = ElementTree.fromstring(text.strip() or "<project/>")
    for element in project.iter():
        element.tag = element.tag.rpartition("}")[2]
    found: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for plugin in project.iter("plugin"):
        name, settings = plugin.findtext("artifactId", ""), _settings_in(plugin)
        if linter := JAVA_LINTER.search(name):
            found.setdefault((name, linter[0]), []).extend(settings)
        elif name.endswith(("surefire-plugin", "failsafe-plugin")):
            found.setdefault((name, ""), []).extend(settings)
        elif name.endswith("compiler-plugin"):
            hiding = [pair for pair in settings if re.match(r"skip|test(?:Ex|In)clude|phase", pair[0])]
            found.setdefault((name, ""), []).extend(hiding)
    properties = [child for holder in project.iter("properties") for child in holder]
    for element in (*properties, *project.iter("testSourceDirectory")):
        if _TEST_PROPERTY.search(element.tag) or element.tag == "testSourceDirectory":
            found.setdefault((element.tag, ""), []).extend(_settings_in(element))
    modules = frozenset(module.text for module in project.iter("module"))
    return {name: Part(value, tool) for (name, tool), value in found.items()} | {"modules": Part(modules)}


def _gradle(text: str, _: Reach) -> Parts:
    included = frozenset(token for block in blocks_of(text, re.compile(r"^\s*include\b(?!.*[*/])")) for token in block)
    return {"the test task": Part(blocks_of(text, _GRADLE_TESTS)), "include": Part(included)}


def _options_that(pattern: str) -> Callable[[str, Reach], Parts]:
    return lambda text, _: {
        "an option for tests": Part([line.split() for line in code_lines(text) if re.search(pattern, line)])
    }


_READERS: dict[str, Callable[[str, Reach], Parts]] = {
    "pyproject.toml": _pyproject,
    **dict.fromkeys(("setup.cfg", "tox.ini"), _ini),
    # Even an empty one takes the place of the settings in other files.
    **dict.fromkeys(("pytest.ini", ".pytest.ini"), lambda text, reach: _ini(text, reach) | {"pytest.ini": Part(True)}),
    "package.json": _package_json,
    "tsconfig.json": lambda text, _: {"strictness": Part(sorted(map(tokens_of, _STRICTNESS.findall(text))), "tsc")},
    ".npmrc": _options_that(r"node-options|shell"),
    "conftest.py": lambda text, _: _hooks(text, _PYTEST_HOOK),
    "Cargo.toml": _cargo,
    **dict.fromkeys(("go.mod", "go.work"), _go_mod),
    **dict.fromkeys(("go.env", ".env", ".envrc"), _options_that(r"GOFLAGS|PYTEST_|NODE_OPTIONS")),
    "pom.xml": _pom,
    **dict.fromkeys(("maven.config", "jvm.config", "gradle.properties"), _options_that(r"(?i)test|fail|-fn|-pl\b")),
    "junit-platform.properties": _options_that(r"."),
}


def parts_of(path: str, text: str, reach: Reach) -> Parts:
    """Raises what the format's parser raises."""
    name = PurePosixPath(path).name
    if name in _READERS:
        return _READERS[name](text, reach)
    if path.endswith((".cargo/config", ".cargo/config.toml")):
        return _cargo_config(text, reach)
    if name.endswith((".gradle", ".gradle.kts")):
        return _gradle(text, reach)
    if name.startswith("vite.config."):
        return {"test": Part(blocks_of(text, re.compile(r"\b(?:test|alias)[\"']?\s*:")))}
    return _hooks(text, _OUTCOME_HOOK) if name.endswith(".py") else {}
