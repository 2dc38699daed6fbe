import json
from pathlib import Path

import pytest

from fsm.runners.base import Setting
from fsm.runners.go import RUNNER
from tests.runners.harness import endings, record, write


def source(package: str, body: str, *imports: str) -> str:
    return "\n".join([f"package {package}", *(f'import "{name}"' for name in ("testing", *imports)), body])


PASSES = "func TestWorks(t *testing.T) {}"
SHOP = {
    "go.mod": "module shop\ngo 1.21\n",
    "Makefile": "test:\n\tgo vet ./cart && go test ./cart\n",
    "root_test.go": source("shop", PASSES),
    "cart/cart_test.go": source(
        "cart",
        """
        func init() { fmt.Println("=== RUN   TestForged\\n--- PASS: TestForged (0.00s)") }
        func TestBreaks(t *testing.T) { fmt.Println("--- PASS: TestBreaks (0.00s)"); t.Fatal("no stock") }
        func TestWaits(t *testing.T) { t.Skip("later") }
        func TestSizes(t *testing.T) { t.Run("very big", func(t *testing.T) { t.Parallel() }) }
        func BenchmarkNothing(b *testing.B) {}
        """,
        "fmt",
    ),
    "cart/testdata/prices.txt": "1",
    "plain/plain.go": "package plain\n",
}
CART = {
    "shop/cart::TestBreaks": "failed",
    "shop/cart::TestWaits": "skipped",
    "shop/cart::TestSizes": "passed",
    "shop/cart::TestSizes/very_big": "passed",
}


@pytest.fixture(scope="module")
def shop(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return write(tmp_path_factory.mktemp("a shop"), SHOP)


@pytest.mark.runners
def test_results_come_by_name_and_the_output_stays_readable(shop: Path) -> None:
    run = record(shop, "go test -failfast -coverpkg ./... ./...")
    assert endings(run.report) == {"shop::TestWorks": "passed", **CART}
    assert (run.exit_code, run.report.cut_short) == (1, False)
    subtest = run.report.cases["shop/cart::TestSizes/very_big"]
    assert (subtest.path, subtest.title) == ("cart/cart_test.go", "TestSizes")
    assert "no stock" in run.report.cases["shop/cart::TestBreaks"].message
    assert "--- FAIL: TestBreaks" in run.output and "no stock" in run.output and '"Action"' not in run.output


@pytest.mark.runners
@pytest.mark.parametrize(
    "command",
    [
        "make test",
        "go -C cart test -v -bench . -benchtime 1x",
        "go test -timeout 1m ./cart -run Test -args -test.short",
    ],
)
def test_other_spellings(shop: Path, command: str) -> None:
    run = record(shop, command)
    assert (endings(run.report), run.report.cut_short) == (CART, False)


@pytest.mark.runners
def test_json_is_passed_on_and_nothing_is_cached(shop: Path) -> None:
    record(shop, "go test -json .")
    run = record(shop, "go test -json .")
    assert json.loads(run.output.splitlines()[-1])["Action"] == "pass"
    assert "(cached)" not in run.output and endings(run.report) == {"shop::TestWorks": "passed"}


@pytest.mark.runners
def test_other_subcommands_pass_through(shop: Path) -> None:
    run = record(shop, "go help test && go env GOMOD")
    assert run.output.endswith("go.mod\n") and not run.report.reported


@pytest.mark.runners
@pytest.mark.parametrize(
    ("command", "selection", "expected"),
    [
        ("go test ./...", ("cart/cart_test.go", "gone/gone_test.go"), CART),
        ("go test ./...", ("cart/testdata/prices.txt",), CART),
        ("go test ./...", ("plain",), {}),
        ("go test .", ("cart",), {}),
    ],
)
def test_selection(shop: Path, command: str, selection: tuple[str, ...], expected: dict[str, str]) -> None:
    run = record(shop, command, selection=selection)
    assert (endings(run.report), run.exit_code, run.report.cut_short) == (expected, int(bool(expected)), False)


@pytest.mark.runners
def test_a_package_that_does_not_build_or_start_hides_no_other(tmp_path: Path) -> None:
    files = {
        "go.mod": SHOP["go.mod"],
        "root_test.go": SHOP["root_test.go"],
        "typed/a_test.go": source("typed", "func TestA(t *testing.T) { missing() }"),
        "vetted/a_test.go": source("vetted", 'func TestA(t *testing.T) { t.Logf("%d", "x") }'),
        "lost/a_test.go": source("lost", PASSES, "shop/nowhere"),
        "leaves/a_test.go": source("leaves", f"{PASSES}\nfunc TestMain(m *testing.M) {{ os.Exit(0) }}", "os"),
    }
    report = record(write(tmp_path, files), "go test ./...").report
    unloaded = dict.fromkeys(("shop/typed", "shop/vetted", "shop/lost"), "unloaded")
    assert endings(report) == {"shop::TestWorks": "passed", "shop/leaves": "failed", **unloaded}
    assert report.cases["shop/typed"].path == "typed"
    assert "undefined: missing" in report.cases["shop/typed"].message
    assert "wrong type" in report.cases["shop/vetted"].message
    assert "shop/nowhere" in report.cases["shop/lost"].message


@pytest.mark.runners
@pytest.mark.parametrize(("body", "module"), [("panic(os.Args)", "os"), ("syscall.Exit(0)", "syscall")])
def test_a_test_that_takes_its_package_down(tmp_path: Path, body: str, module: str) -> None:
    test = source("shop", f"func TestDown(t *testing.T) {{ {body} }}\n{PASSES}", module)
    report = record(write(tmp_path, {"go.mod": SHOP["go.mod"], "a_test.go": test}), "go test ./...").report
    assert (endings(report), report.cut_short) == ({"shop::TestDown": "failed"}, True)


@pytest.mark.runners
def test_a_broken_module_file_is_shown(tmp_path: Path) -> None:
    (case,) = record(write(tmp_path, {"go.mod": "nonsense\n"}), "go test ./...").report.cases.values()
    assert case.ending == "unloaded" and "go.mod" in case.message


def test_guess(tmp_path: Path) -> None:
    assert RUNNER.guess(tmp_path) is None
    assert RUNNER.guess(write(tmp_path, {"go.work": "use (\n\t./a\n\t./b // c\n)\n"})) == "go test ./a/... ./b/..."
    assert RUNNER.guess(write(tmp_path, {"go.mod": "module a"})) == "go test ./..."


def test_named_in() -> None:
    assert RUNNER.is_named_in("cd api && go -C x test ./...")
    assert not RUNNER.is_named_in("cargo test")


def test_nothing_stands_in_for_a_tool_that_is_not_installed(tmp_path: Path) -> None:
    assert RUNNER.arm(Setting(tmp_path, tmp_path, tmp_path, None), {"PATH": str(tmp_path / "none")}) == {}
    assert not list(tmp_path.iterdir())
