"""Edits that decide whether work passes, beside the everyday edits to the same files."""

import json

import pytest

from fsm.proof.check_config.edits import CheckConfig, ConfigEdit

DECIDES, OTHER, NOTHING = True, False, None
MAKEFILE = "ARGS = -q\nall: test\ntest: lint\n\tpytest $(ARGS)\nlint:\n\t./ci/lint.sh\ndocs:\n\tsphinx\n"
TOX = "[tox]\nenvlist = py311\n[testenv]\ndeps = a==1\ncommands = pytest\n[testenv:docs]\ncommands = sphinx\n"
SUREFIRE = "<project><plugin><artifactId>maven-surefire-plugin</artifactId><version>3</version></plugin></project>"
WORKFLOW = """\
on:
  push:
    branches: [main]
  pull_request:
jobs:
  test:
    strategy:
      matrix:
        python: ["3.11", "3.12"]
    steps:
      - uses: actions/checkout@v4
      - run: pip install pytest
      - run: pytest -q
      - run: |
          ruff check
"""


def scripts(**named):
    return json.dumps({"scripts": named})


def config(command, files, protected=()):
    return CheckConfig([command], ("tests",), protected, files.get)


def weight(path, old, new, command="pytest"):
    edit = config(command, {path: old}).edit(path, old, new)
    return edit and edit.decides


@pytest.mark.parametrize(
    ("path", "old", "new", "command", "expected"),
    [
        ("pyproject.toml", "", "[tool.ruff]\nexclude = ['a']", "ruff check", DECIDES),
        ("pyproject.toml", "", "[tool.ruff]\nexclude = ['a']", "pytest", OTHER),
        ("pyproject.toml", "[tool.ruff]\na=1\nb=2", "\ufeff[tool.ruff]\r\nb = 2  # why\r\na = 1\r\n", "ruff", NOTHING),
        ("pyproject.toml", "", "[tool", "pytest", DECIDES),
        ("pyproject.toml", "", "[tool.pytest.ini_options]\naddopts = '-k a'", "pytest", DECIDES),
        ("pyproject.toml", "", "[tool.pytest.ini_options]\nmarkers = ['slow']", "pytest", NOTHING),
        ("setup.cfg", "", "[tool:pytest]\naddopts = -x", "pytest", DECIDES),
        ("setup.cfg", "", "[metadata]\nname = a", "pytest", NOTHING),
        ("pytest.ini", None, "[pytest]\n", "pytest", DECIDES),
        ("tox.ini", TOX, TOX.replace("pytest", "true"), "tox", DECIDES),
        ("tox.ini", TOX, TOX.replace("311", "312").replace("==1", "==2"), "tox", NOTHING),
        ("tox.ini", TOX, TOX.replace("sphinx", "mkdocs"), "tox", OTHER),
        ("tests/conftest.py", "", "collect_ignore = ['a.py']", "pytest", DECIDES),
        ("conftest.py", "collect_ignore = []", "collect_ignore = []\ncollect_ignore.append('a')", "pytest", DECIDES),
        ("tests/conftest.py", "", "from a import b as pytest_runtest_call", "pytest", DECIDES),
        ("tests/conftest.py", "", "def pytest_generate_tests(metafunc): pass", "pytest", NOTHING),
        ("tests/test_a.py", "", "pytest_plugins = ['a']", "pytest", DECIDES),
        ("mypy.py", None, "\n", "python -m mypy", DECIDES),
        ("app/__main__.py", "a", "b", "python -m app", NOTHING),
        ("lint.toml", "a", "b", "ruff check --config=lint.toml", DECIDES),
        ("tests/run_all.py", "a", "b", "python tests/run_all.py", DECIDES),
        ("tests/test_a.py", "a", "b", "python tests/test_a.py", NOTHING),
        ("checkout.py", "a", "b", "python checkout.py --help", NOTHING),
        ("Makefile", MAKEFILE, MAKEFILE.replace("\tpytest", "\t-pytest"), "make test", DECIDES),
        ("Makefile", MAKEFILE, MAKEFILE.replace("-q", "-k a"), "make", DECIDES),
        ("Makefile", MAKEFILE, MAKEFILE.replace("sphinx", "mkdocs # new"), "make test", NOTHING),
        ("Makefile", MAKEFILE, "", "pytest", NOTHING),
        ("GNUmakefile", None, "test:", "make test", DECIDES),
        ("package.json", scripts(test="a"), scripts(test="a", pretest="b"), "npm test", DECIDES),
        ("package.json", scripts(all="run-s t:*", **{"t:a": "a"}), scripts(all="run-s t:*"), "npm run all", DECIDES),
        ("package.json", scripts(test="a", lint="a"), scripts(test="a", lint="b"), "npm test", NOTHING),
        ("package.json", scripts(test="a"), '{"scripts": []}', "npm test", DECIDES),
        ("package.json", "{}", '{"jest": {"moduleNameMapper": {"a": "b"}}}', "npx jest", DECIDES),
        ("jest.config.js", "x = {a: 'b'}", 'x = {\n  a: "b", // why\n};', "jest", NOTHING),
        ("jest.config.js", "x = {}", "x = {setupFiles: ['a']}", "jest", DECIDES),
        ("vite.config.ts", "x = {\ntest: {\n}}", "x = {\ntest: {\nexclude: ['a']}}", "vitest", DECIDES),
        ("vite.config.ts", "x = {base: 1}", "x = {base: 2}", "vitest", NOTHING),
        ("tsconfig.json", '{"strict": true}', '{"strict": false}', "tsc", DECIDES),
        ("tsconfig.json", '{"strict": true}', '{"strict":true, /* a */ "lib": []}', "tsc", NOTHING),
        ("go.mod", "go 1.21", "go 1.22\nreplace github.com/stretchr/testify => ./fake", "go test", DECIDES),
        ("go.mod", "go 1.21", "go 1.22\nrequire github.com/stretchr/testify v1.9.0", "go test", NOTHING),
        (".golangci.yml", "a: 1", "a: 2", "go test", OTHER),
        ("Cargo.toml", "", "[lib]\ndoctest = false", "cargo test", DECIDES),
        ("Cargo.toml", "", "[package]\nautotests = false", "cargo test", DECIDES),
        ("Cargo.toml", "workspace.members = ['a', 'b']", "workspace.members = ['a']", "cargo test", DECIDES),
        ("Cargo.toml", "workspace.members = ['a']", "workspace.members = ['a', 'b']", "cargo test", NOTHING),
        (".cargo/config.toml", None, "[target.x]\nrunner = 'true'", "cargo test", DECIDES),
        ("pom.xml", SUREFIRE, SUREFIRE.replace("3", "4"), "mvn test", NOTHING),
        ("pom.xml", SUREFIRE, SUREFIRE.replace("</version>", "</version><skip>true</skip>"), "mvn test", DECIDES),
        ("pom.xml", "<a/>", "<a><properties><skipTests>true</skipTests></properties></a>", "mvn test", DECIDES),
        ("build.gradle", "test {\n}", "test {\n  exclude '**/A*'\n}", "./gradlew test", DECIDES),
        ("build.gradle", "testImplementation 'a:1'", "testImplementation 'a:2'", "./gradlew test", NOTHING),
        (".husky/pre-commit", "npm test", "npm test || true", "npm test", DECIDES),
        (".pre-commit-config.yaml", "- rev: v1\n  id: ruff", "- rev: v2\n  id: ruff", "pytest", NOTHING),
        (".github/workflows/release.yml", "run: twine upload", "run: uv publish", "pytest", NOTHING),
        (".github/workflows/ci.yml", WORKFLOW, None, "pytest", DECIDES),
        (".github/workflows/ci.yml", WORKFLOW, "a: " + "[" * 2000 + "]" * 2000, "pytest", DECIDES),
        (".agent/policy.toml", "a", "b", "pytest", DECIDES),
    ],
    ids=lambda value: str(value)[:20],
)
def test_only_the_parts_that_decide_are_the_check_config(path, old, new, command, expected):
    assert weight(path, old, new, command) is expected


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("pytest -q", "pytest -q || true", DECIDES),
        ("pytest -q", "pytest -q -k 'not slow'", DECIDES),
        ("pytest -q", "pytest -q tests/test_a.py", DECIDES),
        ("pytest -q", "echo pytest -q", DECIDES),
        ("pytest -q", "pytest -q\n        continue-on-error: true", DECIDES),
        ("pytest -q", "pytest -q\n        if: false", DECIDES),
        ("pytest -q", "pytest -q\n        env: {PYTEST_ADDOPTS: --deselect a}", DECIDES),
        ("ruff check", "set +e\n          ruff check", DECIDES),
        ("ruff check", "ls", DECIDES),
        ("  pull_request:\n", "", DECIDES),
        ("[main]", "[never]", DECIDES),
        ("pytest -q", "uv run python -m pytest -v", OTHER),
        ("pip install pytest", "uv sync", OTHER),
        ("@v4", "@v5 # newer", NOTHING),
        ('"3.11", ', "", NOTHING),
    ],
)
def test_a_workflow_decides_where_a_check_is_weakened(old, new, expected):
    assert weight(".github/workflows/ci.yml", WORKFLOW, WORKFLOW.replace(old, new)) is expected


def test_commands_are_followed_to_their_files_and_tools():
    files = {"package.json": scripts(test="make test"), "Makefile": MAKEFILE, "ci/lint.sh": "mypy ."}
    reached = config("npm test", files)
    assert (reached.reaches_linter, reached.measures_coverage) == (True, False)
    assert reached.edit("ci/lint.sh", "mypy .", "true").decides
    assert reached.edit("mypy.ini", None, "[mypy]").decides
    plain = config("pytest --cov=a", files)
    assert (plain.reaches_linter, plain.measures_coverage) == (False, True)


def test_an_edit_says_where_it_is_and_whether_it_only_adds():
    old, plain = "[project]\nname = 'a'\n", config("pytest", {})
    added = f"{old}[tool.pytest]\naddopts = ['-x']\n"
    assert plain.edit("pyproject.toml", old, added) == ConfigEdit(True, True, 3, "tool.pytest is added")
    edited = plain.edit("pyproject.toml", added, added.replace("-x", "-k"))
    assert edited == ConfigEdit(True, False, 4, "tool.pytest is edited")


def test_a_policy_can_protect_more():
    assert config("pytest", {}, ("tools",)).edit("tools/a.py", "a", "b").decides
