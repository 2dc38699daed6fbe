"""`node --test`, Jest, Vitest and Mocha, from the real tools."""

import json
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.runners.harness import endings, record, write
from tests.runners.tools import first_on_path, npm_packages

pytestmark = pytest.mark.runners

JEST, VITEST, MOCHA = ("jest@30.5.2", "jest-junit@17.0.0"), ("vitest@4.1.12", "vite@6.4.6"), ("mocha@11.8.0",)
WRAPPERS = ("pnpm@10.34.10", "c8@10.1.3", "tsx@4.23.16", "yarn@1.22.22")
NODE_22 = ("node@22.24.0",)
NODE_HEAD = 'const { describe, it, before } = require("node:test");'
HEADS = {
    "node": NODE_HEAD,
    "jest": "const before = beforeAll;",
    "vitest": 'import { describe, it, expect, beforeAll as before } from "vitest";',
    "mocha": "",
}
COMMANDS = {"node": "node --test", "jest": "jest -i", "vitest": "vitest", "mocha": "mocha"}
PASSES = 'it("one", () => {});'
CALC = """
    describe("calc", () => {
      it("adds", () => {});
      describe("deep", () => {
        it("breaks", () => { throw new RangeError("too far"); });
      });
      it.skip("later", () => {});
      it("twin", () => {});
      it("twin", () => { throw new Error("second"); });
    });
"""


class Tool(NamedTuple):
    name: str
    packages: tuple[str, ...] = ()
    node: tuple[str, ...] = ()

    def __str__(self):
        return "-".join((*self.packages[:1], *self.node)) or self.name

    def project(self, folder: Path, tests: dict[str, str]) -> Path:
        if self.packages:
            (folder / "node_modules").symlink_to(npm_packages(*self.packages))
        sources = {f"test/{name}.test.js": f"{HEADS[self.name]}\n{text}" for name, text in tests.items()}
        return write(folder, {"package.json": json.dumps({"scripts": {"test": COMMANDS[self.name]}}), **sources})

    def run(self, folder: Path, command: str = "", **options):
        node = [npm_packages(*self.node) / ".bin"] if self.node else []
        env = first_on_path(*node, folder / "node_modules/.bin")
        return record(folder, command or COMMANDS[self.name], env=env, timeout=60, **options)


NODE_TOOL, JEST_TOOL, VITEST_TOOL = Tool("node"), Tool("jest", JEST), Tool("vitest", VITEST)
MOCHA_TOOL = Tool("mocha", MOCHA)
USUAL = [NODE_TOOL, JEST_TOOL, VITEST_TOOL, MOCHA_TOOL]
VERSIONS = [
    *USUAL,
    Tool("node", node=NODE_22),
    Tool("jest", ("jest@29.7.0",)),
    Tool("vitest", ("vitest@1.6.1",)),
    Tool("mocha", ("mocha@9.2.2",)),
    Tool("mocha", ("mocha@12.0.3",), NODE_22),
]


@pytest.mark.parametrize("tool", VERSIONS, ids=str)
def test_results_by_name_for_the_selected_files(tmp_path, tool):
    tests = {"broken": "null.field;", "calc": CALC, "empty": "", "other": PASSES}
    selection = ("test/broken.test.js", "test/calc.test.js", "test/empty.test.js", "test/gone.test.js")
    code, output, report = tool.run(tool.project(tmp_path, tests), selection=selection)
    assert {name: case[1:5] for name, case in report.cases.items()} == {
        "test/broken.test.js": ("unloaded", "test/broken.test.js", "", "TypeError"),
        "test/calc.test.js::calc::adds": ("passed", "test/calc.test.js", "adds", ""),
        "test/calc.test.js::calc::deep::breaks": ("failed", "test/calc.test.js", "breaks", "RangeError"),
        "test/calc.test.js::calc::later": ("skipped", "test/calc.test.js", "later", ""),
        "test/calc.test.js::calc::twin": ("failed", "test/calc.test.js", "twin", "Error"),
        "test/calc.test.js::calc::twin[2]": ("passed", "test/calc.test.js", "twin", ""),
    }, output
    assert "too far" in report.cases["test/calc.test.js::calc::deep::breaks"].message
    assert "too far" in output
    assert code != 0
    assert (report.read_from, report.cut_short) == (tool.name, False)


@pytest.mark.parametrize("tool", USUAL, ids=str)
def test_an_empty_selection_is_no_error(tmp_path, tool):
    code, output, report = tool.run(tool.project(tmp_path, {"calc": CALC}), "npm test", selection=("gone",))
    assert (code, report.cases, report.reported, report.cut_short) == (0, {}, True, False), output


@pytest.mark.parametrize("tool", USUAL, ids=str)
def test_a_failing_hook_is_a_failure_and_its_tests_do_not_pass(tmp_path, tool):
    source = f'describe("db", () => {{ before(() => {{ throw new Error("no database"); }}); {PASSES} }});'
    _, output, report = tool.run(tool.project(tmp_path, {"a": source}))
    assert "passed" not in endings(report).values(), output
    failed = [case for case in report.cases.values() if case.ending == "failed"]
    assert any("no database" in case.message and case.path == "test/a.test.js" for case in failed), output


@pytest.mark.parametrize("tool", USUAL, ids=str)
def test_an_exit_never_looks_like_success(tmp_path, tool):
    _, output, report = tool.run(tool.project(tmp_path, {"a": f'it("exits", () => process.exit(0)); {PASSES}'}))
    # Vitest turns the call into an error.
    assert report.cut_short or endings(report)["test/a.test.js::exits"] == "failed", output


@pytest.mark.parametrize("tool", [NODE_TOOL, JEST_TOOL, VITEST_TOOL], ids=str)
def test_only_and_todo_pass_nothing_else(tmp_path, tool):
    tool.project(tmp_path, {"a": f'it.only("chosen", () => {{}}); {PASSES} it.todo("some day");'})
    command = {"node": "node --test --test-only", "vitest": "vitest --allowOnly"}.get(tool.name, "")
    report = tool.run(tmp_path, command).report
    assert [name for name, ending in endings(report).items() if ending != "skipped"] == ["test/a.test.js::chosen"]


@pytest.mark.parametrize("tool", [JEST_TOOL, VITEST_TOOL], ids=str)
def test_snapshots_are_not_written(tmp_path, tool):
    tool.project(tmp_path, {"a": 'it("looks", () => expect(1).toMatchSnapshot());'})
    assert endings(tool.run(tmp_path, f"{COMMANDS[tool.name]} -u").report) == {"test/a.test.js::looks": "failed"}
    assert not list(tmp_path.glob("test/**/*.snap"))


@pytest.mark.parametrize(
    "tool, command, name",
    [
        (NODE_TOOL, "node --test --test-reporter=junit --test-reporter-destination=$FSM_REPORT", "test::calc::adds"),
        (NODE_TOOL, "node --test --test-reporter=tap > $FSM_REPORT", "calc::adds"),
        (JEST_TOOL, "JEST_JUNIT_OUTPUT_FILE=$FSM_REPORT jest -i --reporters=jest-junit", "calc adds::calc adds"),
        (VITEST_TOOL, "vitest --reporter=junit --outputFile=$FSM_REPORT", "test/calc.test.js::calc > adds"),
        (MOCHA_TOOL, "mocha --reporter xunit --reporter-option output=$FSM_REPORT", "calc::adds"),
    ],
    ids=["node-junit", "node-tap", "jest", "vitest", "mocha"],
)
def test_a_report_of_the_commands_own_names_the_tests_and_none_counts_twice(tmp_path, tool, command, name):
    report = tool.run(tool.project(tmp_path, {"calc": CALC, "broken": "null.field;"}), command).report
    assert sorted(endings(report).values()) == ["failed", "failed", "passed", "passed", "skipped", "unloaded"], report
    assert report.cases[name][1:4] == ("passed", "test/calc.test.js", "adds")


def test_jest_keeps_the_configured_reporters_in_a_script_that_sets_node_options(tmp_path):
    package = {
        "type": "module",
        "scripts": {"test": "NODE_OPTIONS=--experimental-vm-modules jest -w 2"},
        "jest": {"reporters": ["jest-junit"]},
    }
    JEST_TOOL.project(tmp_path, {"a": f'import "node:fs"; {PASSES}', "b": 'import "./absent.js";'})
    report = JEST_TOOL.run(write(tmp_path, {"package.json": json.dumps(package)}), "npm test").report
    assert endings(report) == {"test/a.test.js::one": "passed", "test/b.test.js": "unloaded"}
    assert (tmp_path / "junit.xml").exists()


def test_vitest_reads_typescript_and_an_unhandled_error_is_a_failure(tmp_path):
    source = f'{HEADS["vitest"]} it("leaks", async (): Promise<void> => {{ Promise.reject(new Error("lost")); }});'
    report = VITEST_TOOL.run(write(VITEST_TOOL.project(tmp_path, {}), {"a.test.ts": source})).report
    assert endings(report) == {"a.test.ts::leaks": "passed", "a.test.ts::unhandled error": "failed"}


@pytest.mark.parametrize("options", ["--retries 2", "--parallel --jobs 2", "--no-deprecation"])
def test_mocha_with_es_modules(tmp_path, options):
    write(MOCHA_TOOL.project(tmp_path, {}), {"test/a.mjs": f'import "node:fs"; {PASSES} it("bad", () => null.field);'})
    report = MOCHA_TOOL.run(tmp_path, f"mocha {options}").report
    assert (endings(report), report.cut_short) == ({"test/a.mjs::one": "passed", "test/a.mjs::bad": "failed"}, False)


def test_mocha_with_typescript_and_only(tmp_path):
    files = {"test/a.ts": f'it.only("chosen", (): void => {{}}); {PASSES}', "test/b.ts": 'import "./absent";'}
    loader = npm_packages(*WRAPPERS) / "tsx/dist/cjs/index.cjs"
    run = MOCHA_TOOL.run(write(MOCHA_TOOL.project(tmp_path, {}), files), f"mocha --require {loader} 'test/*.ts'")
    assert endings(run.report) == {"test/a.ts::chosen": "passed", "test/b.ts": "unloaded"}, run.output
    assert run.exit_code == 1


def test_a_file_that_does_not_load_in_a_parallel_mocha_is_unloaded(tmp_path):
    report = MOCHA_TOOL.run(MOCHA_TOOL.project(tmp_path, {"a": "null.field;"}), "mocha --parallel --jobs 2").report
    assert list(endings(report).values()) == ["unloaded"]


@pytest.mark.parametrize("tool", [NODE_TOOL, Tool("node", node=NODE_22)], ids=str)
def test_node_subtests_todo_and_a_file_that_throws_half_way(tmp_path, tool):
    table = """
        it("table", async (t) => { await t.test("row", () => null.field); await t.test("fine", () => {}); });
        it("unfinished", { todo: true }, () => null.field);
        describe("empty", () => {});
    """
    _, output, report = tool.run(tool.project(tmp_path, {"a": table, "b": f"{PASSES} null.field;"}))
    found = endings(report)
    assert found.pop("test/b.test.js") in ("failed", "unloaded"), output
    assert {name: ending for name, ending in found.items() if name != "test/b.test.js::one"} == {
        "test/a.test.js::table": "failed",
        "test/a.test.js::table::row": "failed",
        "test/a.test.js::table::fine": "passed",
        "test/a.test.js::unfinished": "skipped",
    }
    assert not report.cut_short


def test_a_runner_that_a_test_starts_is_left_alone(tmp_path):
    outer = """
        it("outer", () => {
          const { NODE_TEST_CONTEXT, ...env } = process.env;
          const { status } = require("child_process").spawnSync("node", ["--test", "inner.js"], { env });
          require("assert").equal(status, 1);
        });
    """
    write(NODE_TOOL.project(tmp_path, {"a": outer}), {"inner.js": f'{NODE_HEAD} it("inner", () => null.field);'})
    assert endings(NODE_TOOL.run(tmp_path, selection=("test",)).report) == {"test/a.test.js::outer": "passed"}


@pytest.mark.parametrize(
    "command", ["pnpm test", "yarn test", "c8 node --test", "tsx --test test/a.test.js", "node test/a.test.js"]
)
def test_node_is_reached_behind_other_tools(tmp_path, command):
    env = first_on_path(npm_packages(*WRAPPERS) / ".bin")
    code, output, report = record(NODE_TOOL.project(tmp_path, {"a": PASSES}), command, env=env)
    assert (code, endings(report), report.cut_short) == (0, {"test/a.test.js::one": "passed"}, False), output


def test_node_without_isolation(tmp_path):
    tool = Tool("node", node=NODE_22)
    run = tool.run(tool.project(tmp_path, {"a": PASSES}), "node --test --experimental-test-isolation=none")
    assert (endings(run.report), run.report.cut_short) == ({"test/a.test.js::one": "passed"}, False)


def test_the_packages_of_a_workspace_are_told_apart(tmp_path):
    write(tmp_path, {"package.json": "{}", "pnpm-workspace.yaml": "packages: [packages/*]"})
    for name in "ab":
        NODE_TOOL.project(tmp_path / "packages" / name, {"a": PASSES})
    report = record(tmp_path, "pnpm -r test", env=first_on_path(npm_packages(*WRAPPERS) / ".bin")).report
    assert endings(report) == {f"packages/{name}/test/a.test.js::one": "passed" for name in "ab"}


@pytest.mark.parametrize(
    ("tool", "option"), [(JEST_TOOL, "--bail"), (VITEST_TOOL, "--bail=1"), (MOCHA_TOOL, "--bail")], ids=str
)
def test_a_failure_never_stops_the_other_tests(tmp_path, tool, option):
    both = f'describe("all", () => {{ it("breaks", () => {{ throw new Error("no"); }}); {PASSES} }});'
    code, _, report = tool.run(tool.project(tmp_path, {"a": both, "b": both}), f"{COMMANDS[tool.name]} {option}")
    assert code and sorted(endings(report).values()) == ["failed", "failed", "passed", "passed"]
