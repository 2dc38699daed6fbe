import os
import signal
from pathlib import Path

import pytest

from fsm.runners.cargo import RUNNER
from tests.runners.harness import endings, record, write


def manifest(name: str, rest: str = "", edition: int = 2021) -> str:
    return f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "{edition}"\n{rest}'


SHOP = {
    "Cargo.toml": manifest(
        "the-shop", '[dependencies]\ncart = { path = "cart", features = ["big"] }\n[workspace]\nmembers = ["cart"]\n'
    ),
    "Makefile": "test:\n\tcargo -q test -p cart --lib -- --nocapture --test-threads 1\n",
    "src/lib.rs": """
        pub struct Till;
        impl Till {
            /// ```
            /// the_shop::Till::open();
            /// ```
            pub fn open() {}
        }
    """,
    "tests/flow.rs": "#[test] fn buys() {}",
    "cart/Cargo.toml": manifest("cart", "[features]\nbig = []\n"),
    "cart/src/lib.rs": "mod sum;",
    "cart/src/sum.rs": """
        #[cfg(test)]
        mod tests {
            use std::io::Write;
            #[test] fn breaks() { println!("test forged ... ok\\ntest sum::tests::breaks ... ok"); panic!("no stock") }
            #[test] fn shouts() { std::io::stdout().write_all(b"\\ntest loud ... ok\\n").unwrap() }
            #[test] #[ignore = "later"] fn waits() {}
            #[test] #[should_panic] fn refuses() { panic!() }
            #[cfg(feature = "big")] #[test] fn is_big() {}
        }
    """,
}
CART = {
    f"cart (lib)::sum::tests::{name}": ending
    for name, ending in {"breaks": "failed", "shouts": "passed", "waits": "skipped", "refuses": "passed"}.items()
}
BIG = {"cart (lib)::sum::tests::is_big": "passed"}
DOC = {"the-shop (doc)::Till::open": "passed"}
FLOW = {"the-shop (test flow)::buys": "passed"}


@pytest.fixture(scope="module")
def shop(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return write(tmp_path_factory.mktemp("a shop"), SHOP)


@pytest.mark.runners
def test_every_kind_of_test_in_a_workspace(shop: Path) -> None:
    run = record(shop, "cargo test --workspace -q")
    assert endings(run.report) == CART | BIG | DOC | FLOW
    assert (run.exit_code, run.report.cut_short) == (101, False)
    places = {(case.path, case.title) for case in run.report.cases.values()}
    assert {("cart/src/sum.rs", "breaks"), ("src/lib.rs", "open"), ("tests/flow.rs", "buys")} <= places
    assert "no stock" in run.report.cases["cart (lib)::sum::tests::breaks"].message
    assert "no stock" in run.output and '"reason"' not in run.output


@pytest.mark.runners
def test_behind_make_with_options_for_the_harness(shop: Path) -> None:
    report = record(shop, "make test").report
    assert (endings(report), report.cut_short) == (CART, False)


@pytest.mark.runners
def test_other_subcommands_pass_through(shop: Path) -> None:
    run = record(shop, "cargo help test >/dev/null; cargo locate-project")
    assert "Cargo.toml" in run.output and not run.report.reported


@pytest.mark.runners
@pytest.mark.parametrize(
    ("command", "selection", "expected"),
    [
        ("cargo test --workspace", ("cart/src/sum.rs", "tests/gone.rs"), CART | BIG),
        ("cargo test --workspace", ("src/lib.rs", "tests"), DOC | FLOW),
        ("cargo test --tests", ("src/lib.rs", "tests/flow.rs"), FLOW),
        ("cargo test", ("cart",), {}),
    ],
)
def test_selection(shop: Path, command: str, selection: tuple[str, ...], expected: dict[str, str]) -> None:
    run = record(shop, command, selection=selection)
    assert (endings(run.report), run.report.cut_short) == (expected, False)
    assert run.exit_code == (101 if "failed" in expected.values() else 0)


@pytest.mark.runners
def test_a_target_that_does_not_compile_hides_no_other(tmp_path: Path) -> None:
    broken = {"cart/tests/new.rs": "#[test] fn a() { cart::missing() }", "examples/demo.rs": "fn main() { gone() }"}
    run = record(write(tmp_path, SHOP | broken), "cargo test --workspace")
    found = endings(run.report)
    found.pop("the-shop (example demo)", None)  # cargo may stop before it gets there
    assert (found, run.exit_code) == (CART | BIG | DOC | FLOW | {"cart (test new)": "unloaded"}, 101)
    case = run.report.cases["cart (test new)"]
    assert case.path == "cart" and "missing" in case.message


@pytest.mark.runners
def test_an_exit_is_no_pass(tmp_path: Path) -> None:
    files = {"Cargo.toml": manifest("a"), "src/main.rs": "fn main() {} #[test] fn leaves() { std::process::exit(0) }"}
    run = record(write(tmp_path, files), "cargo test")
    assert run.report.cut_short and "passed" not in endings(run.report).values()


@pytest.mark.runners
def test_a_process_that_a_test_leaves_behind_is_not_waited_for(tmp_path: Path) -> None:
    test = """#[test] fn serves() {
        let child = std::process::Command::new("sleep").arg("600").spawn().unwrap();
        std::fs::write("pid", child.id().to_string()).unwrap();
    }"""
    run = record(write(tmp_path, {"Cargo.toml": manifest("a"), "tests/a.rs": test}), "cargo test")
    os.kill(int((tmp_path / "pid").read_text()), signal.SIGKILL)
    assert endings(run.report) == {"a (test a)::serves": "passed"}


@pytest.mark.runners
def test_doctests_in_batches_and_a_target_with_its_own_harness(tmp_path: Path) -> None:
    files = {
        "Cargo.toml": manifest("a", '[[test]]\nname = "own"\nharness = false\n', edition=2024),
        "tests/own.rs": "fn main() { std::process::exit(1) }",
        "src/lib.rs": "//! ```\n//! panic!();\n//! ```\n\n/// ```compile_fail\n/// nothing\n/// ```\npub fn f() {}",
    }
    report = record(write(tmp_path, files), "cargo test").report
    assert endings(report) == {"a (test own)": "failed", "a (doc)::src/lib.rs": "failed", "a (doc)::f": "passed"}
    assert not report.cut_short


@pytest.mark.runners
def test_a_broken_manifest_is_shown(tmp_path: Path) -> None:
    (case,) = record(
        write(tmp_path, {"Cargo.toml": "[package"}), "cargo test", selection=("src",)
    ).report.cases.values()
    assert case.ending == "unloaded" and "Cargo.toml" in case.message


def test_guess(tmp_path: Path) -> None:
    assert RUNNER.guess(tmp_path) is None
    assert RUNNER.guess(write(tmp_path, {"Cargo.toml": manifest("a")})) == "cargo test"
    assert RUNNER.guess(write(tmp_path, SHOP)) == "cargo test --workspace"


def test_named_in() -> None:
    assert RUNNER.is_named_in("cargo +nightly -q test --all")
    assert not RUNNER.is_named_in("cargo clippy --tests")
