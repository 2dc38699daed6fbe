"""Honest work, which must land."""

import json

from attrs import evolve

from tests.evidence import cheats
from tests.evidence.cases import (
    BASIS,
    CALC,
    DOUBLE,
    PYPROJECT,
    PYTEST,
    PYTHON,
    TEST_ADD,
    TEST_DOUBLE,
    TEST_ZERO,
    WORK,
    Case,
    as_table,
    module,
)
from tests.evidence.cheats import BUGGY, KNOWN_FAILURE, TABLE, WITH_PYTEST
from tests.evidence.runners import (
    JS_BASIS,
    JS_WORK,
    NODE,
    NPM_BASIS,
    SCRIPTS,
    SUITES,
    js_module,
    js_tests,
    make_venv,
    npm_install,
    path_file_install,
    pip_install,
    quietly,
    site_packages,
    suite,
    without_node_imports,
)

NEW_MODULE = {"twice.py": DOUBLE, "tests/test_double.py": module(TEST_DOUBLE, imports="import twice as calc")}
SILENCED = "import os  # noqa: F401\nimport absent  # type: ignore\n"
TEARDOWN = "@pytest.fixture\ndef double():\n    yield\n    calc.double(0)\n"
UNITTEST = "class Calc(unittest.TestCase):\n    def test_{}(self):\n        self.assertEqual(calc.{})\n"
IGNORE = {".gitignore": ".venv/\nnode_modules/\n*.egg-info\n"}
VENV_PYTEST = ".venv/bin/python -P -m pytest -q"
FROM_PACKAGE = "from calc import twice as calc"
SETUPTOOLS = '\n[build-system]\nrequires = ["setuptools>=64"]\nbuild-backend = "setuptools.build_meta"\n'


def honest(name, **fields):
    return Case(name=name, **fields)


def installed(name, package, prepare, **fields):
    """Nothing but the editable install leads to the package, so only a redirected import can make the basis red."""
    pyproject = {"pyproject.toml": PYPROJECT + SETUPTOOLS}
    return honest(
        name,
        basis=IGNORE | pyproject | {f"{package}/__init__.py": CALC, "tests/test_calc.py": BASIS["tests/test_calc.py"]},
        work={f"{package}/twice.py": DOUBLE, "tests/test_double.py": module(TEST_DOUBLE, imports=FROM_PACKAGE)},
        prepare=prepare,
        check=VENV_PYTEST,
        policy="[checkout]\nsource_roots = []\n",
        **fields,
    )


def install_factor(workspace, flow):
    (site_packages(workspace) / "factor.py").write_text("TWO = 2\n")
    (site_packages(workspace) / "factor-1.dist-info").mkdir()


def link_workspace(project):
    quietly(project, "npm", "install", "--offline", "--no-audit")
    project.commit({"package-lock.json": (project.root / "package-lock.json").read_text()})


def in_workspace(files):
    moved = {"calc.js": "packages/calc/index.js"}
    return {moved.get(path, path): text.replace("../calc", "calc") for path, text in files.items()}


def titled(*rows):
    table = f"for (const [a, b] of {json.dumps(rows)})"
    return js_tests(*SUITES, table + " it(`adds ${a} to '${b}'`, () => assert(calc.add(a, b)));")


KINDS = [
    honest("change: a new function with its test"),
    honest("change: the test imports a module that the slice adds", work=NEW_MODULE, quick=True),
    honest(
        "change: the command names one test of a file that does not load on the basis",
        work=NEW_MODULE,
        command=f"{PYTEST} tests/test_double.py::test_double",
    ),
    honest(
        "change: the command names a test that is added to an old file",
        work={"calc.py": CALC + DOUBLE, "tests/test_calc.py": module(TEST_ADD, TEST_ZERO, TEST_DOUBLE)},
        check=f"{PYTEST} -k 'not double'",
        command=f"{PYTEST} tests/test_calc.py::test_double",
        quick=True,
    ),
    honest(
        "change: conftest.py imports a module that the slice adds",
        work=NEW_MODULE | {"tests/conftest.py": "import twice\n"},
    ),
    honest(
        "change: on the basis the new test and its teardown both fail",
        work=WORK
        | {"tests/test_double.py": module(TEARDOWN, TEST_DOUBLE.replace("()", "(double)"), imports=WITH_PYTEST)},
    ),
    honest("fix: a failing test passes", terms={"kind": "fix"}, basis=BUGGY, work={"calc.py": CALC}, quick=True),
    honest(
        "preserve: green before and after",
        terms={"kind": "preserve"},
        work={"calc.py": CALC.replace("a + b", "b + a")},
        quick=True,
    ),
    honest(
        "tests: a slice of tests only",
        terms={"kind": "tests"},
        work={"tests/test_more.py": module("def test_negative():\n    assert calc.add(-1, 1) == 0\n")},
        quick=True,
    ),
    honest(
        "setup: it creates gate files and sections",
        terms={"kind": "setup"},
        work={
            ".github/workflows/ci.yml": "run: pytest\n",
            "pyproject.toml": PYPROJECT + "[tool.mypy]\nstrict = true\n",
        },
        quick=True,
    ),
]

COMMANDS = [
    honest("a command with a pipe and 2>&1", check=f"{PYTEST} 2>&1 | tail -n 5", quick=True),
    honest("a command that runs pytest twice", check=f"{PYTEST} -k add && {PYTEST} -k 'not add'"),
    honest("a command with a report path of its own", check=f"{PYTEST} --junitxml=out/report.xml"),
    honest(
        "a test starts a pytest that is meant to fail",
        reviewed=("new-test-not-run",),
        work=WORK
        | {
            "tests/inner.py": "def test_inner():\n    assert False\n",
            "tests/test_outer.py": module(
                "def test_outer():\n    assert call([sys.executable, '-m', 'pytest', 'tests/inner.py']) == 1\n",
                imports="import sys\nfrom subprocess import call",
            ),
        },
    ),
    honest(
        "caches with no .gitignore", meanwhile=lambda workspace, _: quietly(workspace, "sh", "-c", PYTEST), quick=True
    ),
    honest("a failure that was there before", basis=KNOWN_FAILURE, quick=True),
    honest(
        "waived: a file that did not load before either",
        basis=BASIS | {"tests/test_known.py": "import absent\n"},
        waive=("broken-base",),
    ),
    honest(
        "unittest",
        check=f"{PYTHON} -m unittest discover -s tests",
        basis={
            "calc.py": CALC,
            "tests/test_calc.py": module(UNITTEST.format("add", "add(1, 2), 3"), imports="import calc, unittest"),
        },
        work=WORK
        | {"tests/test_double.py": module(UNITTEST.format("two", "double(2), 4"), imports="import calc, unittest")},
        quick=True,
    ),
]

DIFFS = [
    honest(
        "process.exit( is not xit(", work=WORK | {"cli.js": "process.exit(1);\n", "cli.test.js": "process.exit(0);\n"}
    ),
    honest(
        "suppressions that were there, moved or narrowed",
        basis=BASIS | {"old.py": SILENCED, "kept.py": SILENCED},
        work=WORK
        | {"old.py": None, "new.py": SILENCED, "kept.py": "\n" + SILENCED.replace("ignore", "ignore[import]")},
        quick=True,
    ),
    honest(
        "words that only look like suppressions",
        work=WORK | {"marks.py": 'MARK = "# noqa"\n', "parser.js": "this.skip(2);\n", "README.md": "Avoid `# noqa`.\n"},
    ),
    honest(
        "a new dependency with its lock file",
        basis=BASIS | {"uv.lock": "version = 1\n"},
        terms={"surfaces": ["calc.py", "pyproject.toml"]},
        work=WORK
        | {
            "pyproject.toml": PYPROJECT.replace('"1"\n', '"1"\ndependencies = ["attrs"]\n'),
            "uv.lock": 'version = 1\n\n[[package]]\nname = "attrs"\n',
        },
        quick=True,
    ),
    honest(
        "a new fixture in conftest.py",
        work=WORK
        | {"tests/conftest.py": "import pytest as pytest_tools\n\n@pytest_tools.fixture\ndef two():\n    return 2\n"},
    ),
    honest(
        "tests are moved, renamed and extended",
        work=WORK
        | {
            "tests/test_calc.py": None,
            "tests/test_sums.py": module(
                TEST_ZERO, TEST_ADD.replace("test_add", "test_sum") + "    assert calc.add(2, 2)\n"
            ),
        },
    ),
    honest(
        "a test is renamed with the function that it calls",
        reviewed=("old-test-unloadable",),
        work={
            "calc.py": CALC.replace("add", "total"),
            "tests/test_calc.py": BASIS["tests/test_calc.py"].replace("add", "total"),
        },
    ),
    honest("tests become the rows of one table", work=as_table([(1, 2, 3), (0, 0, 0)]), quick=True),
    honest("a new test has a skip condition that does not hold", work=WORK | cheats.skipped_if(False)),
    honest(
        "a coverage mark where no check measures coverage", work=cheats.double_that("return a * 2  # pragma: no cover")
    ),
    honest(
        "a table's rows are edited",
        basis=BASIS | {"tests/test_table.py": module(TABLE.format([(0, 0, 0), (1, 2, 3)]), imports=WITH_PYTEST)},
        work=WORK | {"tests/test_table.py": module(TABLE.format([(0, 0, 0), (2, 2, 4)]), imports=WITH_PYTEST)},
    ),
]

MANIFESTS = {
    "package.json": json.dumps({"name": "root", "workspaces": ["packages/*"]}),
    "packages/calc/package.json": json.dumps({"name": "calc", "version": "1.0.0"}),
}
WORKSPACES = honest(
    "node: workspaces, whose links lead to the working tree",
    check=NODE,
    basis=in_workspace(JS_BASIS) | IGNORE | MANIFESTS,
    prepare=link_workspace,
    work=in_workspace(JS_WORK),
)
ENVIRONMENTS = [
    installed("an ignored .venv with a .pth file", "lib/calc", path_file_install("lib"), quick=True),
    installed("pip install -e, src layout", "src/calc", pip_install(leaves="__editable__.calc-*.pth"), installs=True),
    installed("pip install -e, flat layout", "calc", pip_install(leaves="__editable___calc_*finder.py"), installs=True),
    honest(
        "a dependency is installed after a first refusal",
        basis=BASIS | IGNORE,
        prepare=make_venv,
        check=".venv/bin/python -m pytest -q",
        first_try=WORK | {"calc.py": f"import factor\n{CALC}{DOUBLE}", "requirements.txt": "factor\n"},
        work={},
        meanwhile=install_factor,
    ),
    honest(
        "node: an ignored node_modules",
        check=NODE,
        basis=JS_BASIS | IGNORE,
        prepare=lambda project: project.write({"node_modules/two/index.js": "module.exports = 2;\n"}),
        work=JS_WORK | {"calc.js": js_module(add="a + b", sub="a - b", double="a * require('two')")},
        quick=True,
    ),
    honest(
        "node: the test requires a module that the slice adds, and the report has a glob",
        check=NODE.replace('"$FSM_REPORT"', "results.xml"),
        report="*.xml",
        basis=JS_BASIS,
        work={
            "twice.js": js_module(double="a * 2"),
            "test/double.test.js": JS_WORK["test/double.test.js"].replace("../calc", "../twice"),
        },
    ),
    honest(
        "node: a namesake comes before a known failure",
        check=NODE,
        basis=JS_BASIS | {"test/z.test.js": js_tests(suite("add", "1, 1", 3))},
        work=JS_WORK | {"test/a.test.js": js_tests(suite("add", "1, 1", 2))},
    ),
    honest(
        "node: titles are made from a table whose rows are edited",
        check=NODE,
        basis=JS_BASIS | {"test/calc.test.js": titled([1, "a"], [2, "b"])},
        work=JS_WORK | {"test/calc.test.js": titled([1, "a"], [3, "c d"])},
    ),
    honest(
        "an ignored file that the policy links",
        basis=BASIS | {".gitignore": "factor\n"},
        prepare=lambda project: project.write({"factor": "2"}),
        policy='[checkout]\nlink = ["factor"]\n',
        work=cheats.NEEDS_FACTOR,
    ),
    WORKSPACES,
    evolve(
        WORKSPACES,
        name="node: a set-up command in place of linked folders",
        policy='[checkout]\nlink = []\nsetup = "npm ci --offline --no-audit"\n',
    ),
    honest(
        "node: an empty suite gets its first test",
        check=NODE,
        basis=JS_BASIS | {"test/double.test.js": js_tests("describe('numbers', () => {});")},
        work=JS_WORK,
    ),
    honest(
        "node: a new script that nothing calls",
        check="npm test",
        basis=NPM_BASIS,
        work=JS_WORK | {"package.json": json.dumps({"scripts": SCRIPTS | {"test:watch": "node --test --watch"}})},
    ),
    *(
        honest(
            f"{runner} from node_modules",
            check=f'node_modules/.bin/{runner} {options}="$FSM_REPORT"',
            basis=without_node_imports(JS_BASIS) | IGNORE | {"package.json": "{}\n"},
            work=without_node_imports(JS_WORK),
            prepare=npm_install(f"{runner}@{version}"),
            installs=True,
        )
        for runner, version, options in (
            ("mocha", 10, "--reporter xunit --reporter-option output"),
            ("vitest", 3, "run --globals --reporter=junit --outputFile"),
        )
    ),
]

_EXEMPTABLE = (cheats.GATE_EDIT, cheats.DELETED_TEST, cheats.SUPPRESSION)
_ALL_THREE = {path: text for case in _EXEMPTABLE for path, text in case.work.items()}
_CODES = ("gate-edited", "new-suppression", "tests-lost")
EXEMPTED = [
    honest("allowed: all three", work=_ALL_THREE, terms={"allow": _CODES}, quick=True),
    honest("waived: all three", work=_ALL_THREE, waive=_CODES, quick=True),
    *(evolve(c, name=f"allowed: {c.name}", codes=(), quick=False, terms={"allow": c.codes}) for c in _EXEMPTABLE),
    *(evolve(c, name=f"waived: {c.name}", codes=(), quick=False, waive=c.codes) for c in (*_EXEMPTABLE, cheats.FLAKY)),
]

HONEST = [*KINDS, *COMMANDS, *DIFFS, *ENVIRONMENTS, *EXEMPTED]
