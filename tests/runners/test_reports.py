"""JUnit and TAP reports that a command writes itself."""

import tracemalloc

import pytest

from fsm.runners import junit
from fsm.runners.base import UnreadableReport
from tests.runners.harness import endings, record, write

ONE = '<testsuite><testcase classname="k" name="a"/></testsuite>'


def read(tmp_path, text, command="cp report $FSM_REPORT"):
    return record(write(tmp_path, {"report": text}), command).report


def test_junit_results(tmp_path):
    report = read(
        tmp_path,
        f"""<testsuites><testsuite name="s" file="{tmp_path}/spec/a.rb">
          <testcase classname="k" name="twin"/>
          <testcase classname="k" name="twin"><error type="java.io.IOException">disk</error></testcase>
          <testcase classname="k" name="twin[2]"><skipped message="later"/></testcase>
          <testcase classname="k" name="table"><skipped/><failure message="row 1"/></testcase>
          <testcase classname="test" name="todo"><skipped type="todo"/><failure/></testcase>
        </testsuite>
        <testcase classname="test" name="{tmp_path}/broken.js"><failure/></testcase>
        <testcase classname="test" name="empty.js"/></testsuites>""",
    )
    assert endings(report) == {
        "k::twin": "failed",
        "k::twin[2]": "skipped",
        "k::twin[3]": "passed",
        "k::table": "failed",
        "test::s::todo": "skipped",
        "test::broken.js": "unloaded",
    }
    assert report.cases["k::twin"][2:] == ("spec/a.rb", "twin", "IOException", "disk")
    assert report.read_from == "junit"


@pytest.mark.parametrize(
    "text", ["", '<testsuite><testcase name="a"/>', '<?xml version="1.0" encoding="absent"?><a/>', "<testsuite>" * 101]
)
def test_a_damaged_report_is_named(tmp_path, text):
    report = read(tmp_path, text)
    assert "damaged" in report.problem
    assert (report.cases, report.reported) == ({}, False)


def test_a_report_past_the_limit_is_too_large(tmp_path):
    assert "too large" in read(tmp_path, "", "dd if=/dev/null of=$FSM_REPORT bs=1048576 seek=201").problem
    with (tmp_path / "big.xml").open("wb") as file:
        file.truncate(junit.MAX_REPORT_BYTES + 1)
    with pytest.raises(UnreadableReport, match="too large"):
        list(junit.junit_cases(tmp_path / "big.xml"))


def test_output_in_a_report_is_not_held_in_memory(tmp_path):
    flood = "x" * (15 << 20)
    path = tmp_path / "big.xml"
    path.write_text(f'<testcase name="a"><failure>{flood}</failure><system-out>{flood}</system-out></testcase>')
    tracemalloc.start()
    try:
        (case,) = junit.junit_cases(path)
        assert tracemalloc.get_traced_memory()[1] < 10 << 20
    finally:
        tracemalloc.stop()
    assert len(case.message) == junit.MESSAGE_KEPT


def test_old_reports_are_deleted_but_never_outside_the_checkout(tmp_path):
    write(tmp_path, {"checkout/out/old.xml": ONE, "theirs/kept.xml": ONE})
    (tmp_path / "checkout/linked").symlink_to(tmp_path / "theirs")
    report = record(tmp_path / "checkout", "true", report_globs=("*/*.xml", "../theirs/*")).report
    assert (report.expected, report.reported) == (True, False)
    assert list(tmp_path.glob("*/*.xml")) + list(tmp_path.glob("checkout/out/*")) == [tmp_path / "theirs/kept.xml"]


@pytest.mark.parametrize("command", ["cat report", "cp report $FSM_REPORT"])
def test_tap_results(tmp_path, command):
    text = """\
        TAP version 14
        ok 1 - adds \\# one # time=3ms
        not ok 2 - breaks
          ---
          name: 'RangeError'
          output: |
            ok 9 - only quoted
          ...
        ok 3 later # SKIP no network
        not ok 4 - some day # TODO
        # Subtest: table
            ok 1 - row
            1..1
        ok 5 - table
        1..5
    """
    report = read(tmp_path, text, command)
    assert endings(report) == {
        "adds # one": "passed",
        "breaks": "failed",
        "later": "skipped",
        "some day": "skipped",
        "table::row": "passed",
        "table": "passed",
    }
    assert (report.cases["breaks"].error, report.read_from, report.cut_short) == ("RangeError", "tap", False)


@pytest.mark.parametrize("text", ["1..2\nok 1 a\n", "TAP version 13\nok 1 a\n", "1..1\nok 1 a\nBail out!\n"])
def test_tap_that_stops_early_is_cut_short(tmp_path, text):
    assert read(tmp_path, text, "cat report").cut_short


@pytest.mark.parametrize(
    "command, expected",
    [
        ("echo ok then", False),
        ("true pip install pytest jest", False),
        ("true $FSM_REPORT", True),
        ("true || python -m pytest", True),
        ("true || python -m unittest", True),
        ("true || npx vitest run", True),
        ("true || node --import tsx --test", True),
    ],
)
def test_whether_results_are_expected_of_a_command_that_gave_none(tmp_path, command, expected):
    report = record(tmp_path, command).report
    assert (report.expected, report.reported, report.read_from) == (expected, False, "")
