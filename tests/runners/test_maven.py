from pathlib import Path

import pytest

from fsm.runners.base import Setting
from fsm.runners.maven import RUNNER
from tests.runners.harness import endings, record, write
from tests.runners.java_sources import JUPITER, VINTAGE, junit4

TESTS = "src/test/java/shop"


def coordinates(spelled: str) -> str:
    return "<groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>".format(*spelled.split(":"))


def module(name: str, *dependencies: str) -> str:
    listed = "".join(f"<dependency>{coordinates(one)}</dependency>" for one in dependencies)
    return f"""<project><modelVersion>4.0.0</modelVersion><parent>{coordinates("shop:parent:1")}</parent>
        <artifactId>{name}</artifactId><name>The {name}</name><dependencies>{listed}</dependencies></project>"""


SHOP = {
    "pom.xml": f"""<project xmlns="http://maven.apache.org/POM/4.0.0"><modelVersion>4.0.0</modelVersion>
        {coordinates("shop:parent:1")}<packaging>pom</packaging>
        <modules><module>cart</module><module>till</module></modules>
        <properties>
            <maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target>
        </properties>
        <dependencies><dependency>{coordinates("junit:junit:4.13.2")}</dependency></dependencies>
        <build><plugins>
            <plugin>{coordinates("org.apache.maven.plugins:maven-surefire-plugin:3.5.4")}</plugin>
            <plugin>{coordinates("org.apache.maven.plugins:maven-failsafe-plugin:3.5.4")}<executions><execution>
                <goals><goal>integration-test</goal><goal>verify</goal></goals>
            </execution></executions></plugin>
        </plugins></build></project>""",
    "mvnw": '#!/bin/sh\nexec mvn "$@"\n',
    "cart/pom.xml": module(
        "cart", "org.junit.jupiter:junit-jupiter:5.11.4", "org.junit.vintage:junit-vintage-engine:5.11.4"
    ),
    f"cart/{TESTS}/CartTest.java": JUPITER,
    f"cart/{TESTS}/OldTest.java": VINTAGE,
    "cart/target/surefire-reports/TEST-Stale.xml": '<testsuite><testcase classname="Stale" name="old"/></testsuite>',
    "till/pom.xml": module("till", "shop:cart:1"),
    f"till/{TESTS}/TillTest.java": junit4("TillTest"),
    f"till/{TESTS}/TillIT.java": junit4("TillIT"),
}


@pytest.mark.runners
def test_every_module_is_tested_though_the_first_fails(tmp_path: Path) -> None:
    run = record(write(tmp_path / "a shop", SHOP), "sh mvnw -q verify")
    assert (run.exit_code, run.report.cut_short) == (1, False)
    assert sorted((Path(case.path).stem, case.title, case.ending) for case in run.report.cases.values()) == [
        ("CartTest", "adds", "passed"),
        ("CartTest", "breaks", "failed"),
        *[("CartTest", "costs", "passed")] * 2,
        ("CartTest", "holds", "failed"),
        ("CartTest", "holds", "passed"),
        ("CartTest", "refuses", "passed"),
        ("CartTest", "startsEmpty", "passed"),
        ("CartTest", "waits", "skipped"),
        ("OldTest", "isOdd", "failed"),
        ("OldTest", "isOdd", "passed"),
        ("TillIT", "works", "passed"),
        ("TillTest", "works", "passed"),
    ]
    case = run.report.cases["cart::shop.CartTest::A cart::breaks"]
    assert (case.path, case.error, case.message) == (f"cart/{TESTS}/CartTest.java", "IllegalStateException", "no stock")
    assert "no stock" in run.output


@pytest.mark.runners
def test_selection_keeps_to_what_the_command_runs(tmp_path: Path) -> None:
    run = record(write(tmp_path, SHOP), "mvn test", selection=("till/src", f"cart/{TESTS}/GoneTest.java"))
    assert (endings(run.report), run.exit_code) == ({"till::shop.TillTest::works": "passed"}, 0)


@pytest.mark.runners
def test_a_module_that_does_not_compile(tmp_path: Path) -> None:
    write(tmp_path, SHOP | {f"cart/{TESTS}/NewTest.java": junit4("NewTest", "missing();")})
    report = record(tmp_path, "mvn test").report
    assert [(case.ending, case.path) for case in report.cases.values()] == [("unloaded", "cart"), ("unloaded", "till")]
    assert "cannot find symbol" in report.cases["cart"].message and not report.cut_short


@pytest.mark.runners
def test_an_exit_is_no_pass(tmp_path: Path) -> None:
    test = f"till/{TESTS}/TillTest.java"
    run = record(write(tmp_path, SHOP | {test: junit4("TillTest", "System.exit(0);")}), "mvn test", selection=(test,))
    assert (run.exit_code, run.report.cut_short) == (1, True)


@pytest.mark.runners
def test_a_broken_pom_is_shown_and_other_goals_pass_through(tmp_path: Path) -> None:
    (case,) = record(write(tmp_path, {"pom.xml": "<project"}), "mvn test").report.cases.values()
    assert case.ending == "unloaded" and "pom.xml" in case.message
    run = record(tmp_path, 'mvn -v && "$JAVA_HOME/bin/javac" -version')
    assert (run.exit_code, run.report.reported) == (0, False)


def test_guess(tmp_path: Path) -> None:
    assert RUNNER.guess(tmp_path) is None
    assert RUNNER.guess(write(tmp_path, {"pom.xml": ""})) == "mvn -B test"
    (tmp_path / "mvnw").touch(0o755)
    assert RUNNER.guess(tmp_path) == "./mvnw -B test"


def test_named_in() -> None:
    assert RUNNER.is_named_in("./mvnw -B clean verify")
    assert not RUNNER.is_named_in("mvn package -DskipTests")
    assert not RUNNER.is_named_in("mvn spotless:check && make test")


def test_java_is_left_alone_in_other_projects(tmp_path: Path) -> None:
    write(tmp_path, {"jdk/bin/java": "", "node_modules/a/pom.xml": ""})
    (tmp_path / "jdk/bin/java").chmod(0o755)
    assert RUNNER.arm(Setting(tmp_path, tmp_path, tmp_path, None), {"JAVA_HOME": str(tmp_path / "jdk")}) == {}
