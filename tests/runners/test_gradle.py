from pathlib import Path

import pytest

from fsm.runners.gradle import RUNNER
from tests.runners.harness import endings, record, write
from tests.runners.java_sources import JUPITER, VINTAGE, junit4

TESTS = "src/test/java/shop"
BUILD = """
    plugins { id 'java' }
    repositories { mavenCentral() }
    dependencies { testImplementation 'junit:junit:4.13.2' }
"""
PLATFORM = """
    dependencies {
        testImplementation 'org.junit.jupiter:junit-jupiter:5.11.4'
        testRuntimeOnly 'org.junit.vintage:junit-vintage-engine:5.11.4', 'org.junit.platform:junit-platform-launcher'
    }
    test { useJUnitPlatform(); failFast = true }
"""
SHOP = {
    "settings.gradle": "include 'cart', 'till', 'stock'",
    "gradle.properties": "org.gradle.caching=true\norg.gradle.configuration-cache=true\n",
    "gradlew": '#!/bin/sh\nexec gradle "$@"\n',
    "cart/build.gradle": BUILD + PLATFORM,
    f"cart/{TESTS}/CartTest.java": JUPITER,
    f"cart/{TESTS}/OldTest.java": VINTAGE,
    "till/build.gradle": BUILD,
    f"till/{TESTS}/TillTest.java": junit4("TillTest"),
    "stock/build.gradle": BUILD,
    f"stock/{TESTS}/StockTest.java": junit4("StockTest", "missing();"),
}


@pytest.mark.runners
def test_every_project_is_tested_and_tested_again(tmp_path: Path) -> None:
    shop = write(tmp_path / "a shop", SHOP)
    run = record(shop, "sh gradlew -q test")
    assert (run.exit_code, run.report.cut_short) == (1, False)
    assert endings(run.report) == {
        ":cart:test::shop.CartTest::adds()": "passed",
        ":cart:test::shop.CartTest::breaks()": "failed",
        ":cart:test::shop.CartTest::waits()": "skipped",
        ":cart:test::shop.CartTest::startsEmpty()": "passed",
        ":cart:test::shop.CartTest::holds(Object)[1]": "passed",
        ":cart:test::shop.CartTest::holds(Object)[2]": "failed",
        ":cart:test::shop.CartTest::costs(Object)[1]": "passed",
        ":cart:test::shop.CartTest::costs(Object)[2]": "passed",
        ":cart:test::shop.CartTest$Full::refuses()": "passed",
        ":cart:test::shop.OldTest::isOdd[0]": "passed",
        ":cart:test::shop.OldTest::isOdd[1]": "failed",
        ":till:test::shop.TillTest::works": "passed",
        ":stock:test": "unloaded",
    }
    titles = {"adds", "breaks", "waits", "startsEmpty", "holds", "costs", "refuses", "isOdd", "works", ""}
    assert {case.title for case in run.report.cases.values()} == titles
    case = run.report.cases[":cart:test::shop.CartTest::breaks()"]
    assert (case.path, case.error, case.message) == (f"cart/{TESTS}/CartTest.java", "IllegalStateException", "no stock")
    case = run.report.cases[":stock:test"]
    assert case.path == "stock" and "cannot find symbol" in case.message

    again = record(shop, "gradle :cart:test :till:test", selection=("till", f"cart/{TESTS}/GoneTest.java"))
    assert (endings(again.report), again.exit_code) == ({":till:test::shop.TillTest::works": "passed"}, 0)


@pytest.mark.runners
def test_an_exit_is_no_pass(tmp_path: Path) -> None:
    files = {"build.gradle": BUILD, f"{TESTS}/TillTest.java": junit4("TillTest", "System.exit(0);")}
    report = record(write(tmp_path, files), "gradle test").report
    assert report.cut_short and "passed" not in endings(report).values()


@pytest.mark.runners
def test_a_broken_build_script_is_shown(tmp_path: Path) -> None:
    (case,) = record(write(tmp_path, {"build.gradle": "nonsense()"}), "gradle test").report.cases.values()
    assert case.ending == "unloaded" and "nonsense" in case.message


def test_guess(tmp_path: Path) -> None:
    assert RUNNER.guess(tmp_path) is None
    assert RUNNER.guess(write(tmp_path, {"build.gradle.kts": ""})) == "gradle test"
    (tmp_path / "gradlew").touch(0o755)
    assert RUNNER.guess(tmp_path) == "./gradlew test"


def test_named_in() -> None:
    assert RUNNER.is_named_in("./gradlew --offline :app:test")
    assert not RUNNER.is_named_in("gradle build -x test")
    assert not RUNNER.is_named_in("gradle spotlessCheck")
