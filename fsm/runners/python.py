"""What pytest and unittest share: the start-up hook, and how a project starts its Python."""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from fsm.runners.base import Setting
from fsm.runners.hooked import HOOKS, HookedRunner

_NOT_THE_PROJECT = {"node_modules", "site-packages", "venv", "vendor", "third_party", "target", "build", "dist"}
_NOT_ITS_TESTS = {"testdata", "fixtures", "examples"}
_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py|tests?\.py")
PYTHON_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "pytest.ini", "requirements.txt", "Pipfile")
COMPILED_MANIFESTS = ("go.mod", "Cargo.toml", "pom.xml", "build.gradle", "build.gradle.kts")
_DEEPEST = 4


class PythonRunner(HookedRunner):
    def arm(self, setting: Setting, environment: Mapping[str, str]) -> dict[str, str]:
        hooks = [*environment.get("FSM_PYTHON_HOOKS", "").split(os.pathsep), str(HOOKS / "python_start.py")]
        listed = os.pathsep.join(dict.fromkeys(filter(None, hooks)))
        return super().arm(setting, environment) | {"FSM_PYTHON_HOOKS": listed}


def text_of(path: Path) -> str:
    return path.read_text(errors="replace") if path.is_file() else ""


def python_tests(root: Path) -> list[Path]:
    """From the root. Without a manifest only the usual places count: a script elsewhere makes no Python project."""
    is_project = any((root / name).is_file() for name in PYTHON_MANIFESTS)
    has_venv = any((root / name / "bin/python").exists() for name in (".venv", "venv"))
    if not is_project and not has_venv and any((root / name).is_file() for name in COMPILED_MANIFESTS):
        return []
    found = []
    for folder, folders, files in os.walk(root):
        place = Path(folder).relative_to(root)
        folders[:] = [
            name
            for name in sorted(folders)
            if not name.startswith(".") and name not in _NOT_THE_PROJECT | _NOT_ITS_TESTS
            if len(place.parts) < _DEEPEST and (is_project or place.parts or name in ("test", "tests"))
        ]
        found += [place / name for name in sorted(files) if _TEST_FILE.fullmatch(name)]
    return found


def launcher(root: Path) -> str:
    """The words that start the project's own Python."""
    for tool in ("uv", "poetry"):
        if (root / f"{tool}.lock").is_file() and shutil.which(tool):
            return f"{tool} run python"
    venvs = (f"{name}/bin/python" for name in (".venv", "venv"))
    return next((python for python in venvs if (root / python).exists()), "python3")


def uses_pytest(root: Path, tests: list[Path]) -> bool:
    if any((root / name).exists() for name in ("pytest.ini", "pytest.toml", "conftest.py")):
        return True
    if any((root / name / "bin/pytest").exists() for name in (".venv", "venv")):
        return True
    settings = [
        *(root / name for name in PYTHON_MANIFESTS),
        *root.glob("*requirements*.txt"),
        *root.glob("requirements/*"),
    ]
    if any(re.search(r"\bpytest\b", text_of(path)) for path in settings):
        return True
    sources = [text_of(root / path) for path in tests]
    if any(re.search(r"(?m)^(?:import pytest|from pytest|(?:async )?def test)", source) for source in sources):
        return True
    return not any(re.search(r"unittest|TestCase", source) for source in sources)
