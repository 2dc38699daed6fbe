"""pytest: a plugin that the start-up hook adds, or else a JUnit report that PYTEST_ADDOPTS asks for."""

import re
import shlex
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path

from fsm.runners.base import Case, Setting
from fsm.runners.junit import junit_cases
from fsm.runners.python import PythonRunner, launcher, python_tests, text_of, uses_pytest

_NAMED = re.compile(r"(?:^|[;&|(]|\s-m|\brun)\s*(?:\w+=\S*\s+)*(?:\S*/)?py\.?test(?=\s|$)")
_OWN_REPORT = re.compile(r"""--junit-?xml[= ]+["']?([^\s"';&|]+)""")


class Pytest(PythonRunner):
    name = "pytest"
    read_from = "junit"

    def guess(self, root: Path) -> str | None:
        tests = python_tests(root)
        if not tests or not uses_pytest(root, tests):
            return None
        python = launcher(root)
        if python.startswith("uv ") and (option := _uv_option(root)):
            python = f"uv run {option} python"
        return f"{python} -m pytest -q"

    def is_named_in(self, command: str) -> bool:
        return bool(_NAMED.search(command))

    def arm(self, setting: Setting, environment: Mapping[str, str]) -> dict[str, str]:
        # The plugin takes these out again, so that they neither replace the project's report nor reach its tests.
        options = shlex.join(["--continue-on-collection-errors", f"--junitxml={_fallback(setting)}"])
        theirs = environment.get("PYTEST_ADDOPTS", "").replace(environment.get("FSM_PYTEST_FALLBACK", ""), "")
        added = {"PYTEST_ADDOPTS": f"{options} {theirs}".strip(), "FSM_PYTEST_FALLBACK": options}
        return super().arm(setting, environment) | added

    def started(self, setting: Setting) -> bool:
        return super().started(setting) or _fallback(setting).exists()

    def cases(self, setting: Setting) -> Iterator[Case]:
        yield from super().cases(setting)
        if _fallback(setting).exists():
            for case in junit_cases(_fallback(setting)):
                yield case._replace(path=case.path or module_file(setting.checkout, case.name))


def reports_named_in(command: str) -> list[str]:
    """They are all that there is when a tool such as tox starts pytest in an environment of its own."""
    return _OWN_REPORT.findall(command)


def module_file(checkout: Path, name: str) -> str:
    """The file behind a name such as `tests.test_calc.TestAdd::test_one`, or `::tests.test_calc`."""
    owner, _, title = name.partition("::")
    parts = (owner or title).split(".")
    if not all(re.fullmatch(r"[\w -]{1,200}", part) for part in parts):
        return ""
    paths = ("/".join(parts[:length]) + ".py" for length in range(len(parts), 0, -1))
    return next((path for path in paths if (checkout / path).is_file()), "")


def _fallback(setting: Setting) -> Path:
    return setting.scratch / "junit.xml"


def _uv_option(root: Path) -> str:
    """`uv run` installs the project's dependencies and its `dev` group, but pytest may be listed elsewhere."""
    try:
        project = tomllib.loads(text_of(root / "pyproject.toml"))
    except tomllib.TOMLDecodeError:
        return ""
    groups, extras = project.get("dependency-groups", {}), project.get("project", {}).get("optional-dependencies", {})
    if re.search(r"pytest|include-group", str(groups.get("dev"))):
        return ""
    for option, lists in (("--group", groups), ("--extra", extras)):
        for name in sorted(lists, key=lambda name: "test" not in name):
            if "pytest" in str(lists[name]):
                return f"{option} {shlex.quote(name)}"
    return ""


RUNNER = Pytest()
