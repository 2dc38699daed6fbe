"""The test command that `fsm init` and `fsm check` take for a project."""

import json

import pytest

from fsm.runners.recording import guess_commands
from tests.runners.harness import write

PLAIN = {"tests/test_a.py": "def test_a(): pass"}
CLASSIC = "import unittest\nclass A(unittest.TestCase): pass"
PYTEST = "python3 -m pytest -q"


def package(test, **more):
    return {"package.json": json.dumps({"scripts": {"test": test}, **more})}


@pytest.mark.parametrize(
    "files, commands",
    [
        ({}, []),
        (PLAIN, [PYTEST]),
        ({**PLAIN, ".venv/bin/python": ""}, [".venv/bin/python -m pytest -q"]),
        ({**PLAIN, "uv.lock": ""}, ["uv run python -m pytest -q"]),
        (
            {**PLAIN, "uv.lock": "", "pyproject.toml": "[project.optional-dependencies]\ntest = ['pytest']"},
            ["uv run --extra test python -m pytest -q"],
        ),
        ({**PLAIN, "poetry.lock": ""}, ["poetry run python -m pytest -q"]),
        ({"tests/test_a.py": CLASSIC}, ["python3 -m unittest discover -s tests"]),
        ({"tests/test_a.py": CLASSIC, "tests/__init__.py": ""}, ["python3 -m unittest discover"]),
        ({"tests/test_a.py": CLASSIC, "requirements-dev.txt": "pytest"}, [PYTEST]),
        ({**PLAIN, "Makefile": "test:\n\tpytest"}, [PYTEST]),
        ({**PLAIN, "pyproject.toml": "", **package("jest", devDependencies={"jest": "30"})}, [PYTEST]),
        ({**PLAIN, "pyproject.toml": "", **package("pytest"), "node_modules/a": ""}, [PYTEST]),
        ({**PLAIN, "pyproject.toml": "", **package("jest"), "node_modules/a": ""}, [PYTEST, "npm test"]),
        ({**PLAIN, "go.mod": "module a", "a_test.go": "", **package("jest")}, ["go test ./..."]),
        ({**package("jest"), "scripts/test_release.py": ""}, ["npm test"]),
        ({**package("vitest"), "pnpm-lock.yaml": ""}, ["pnpm test"]),
        (package("mocha", packageManager="yarn@1.22.22"), ["yarn test"]),
        (package("jest --watchAll"), ["npx --no-install jest"]),
        (package("react-scripts test"), ["CI=true npm test"]),
        (package('echo "Error: no test specified" && exit 1'), []),
        (package("echo testing && node --test"), ["npm test"]),
        ({"package.json": "[broken"}, []),
        (
            {"package.json": "{}", "pnpm-workspace.yaml": "", "packages/a/package.json": '{"scripts":{"test":"jest"}}'},
            ["pnpm -r --no-bail test"],
        ),
        ({"Makefile": "test: build\n\t./run"}, ["make test"]),
    ],
)
def test_the_command_fits_the_project(tmp_path, monkeypatch, files, commands):
    for tool in ("uv", "poetry", "node", "pnpm", "yarn"):
        (write(tmp_path / "bin", {tool: ""}) / tool).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    (tmp_path / "project").mkdir()
    assert guess_commands(write(tmp_path / "project", files)) == commands
