"""The four cells of a proof, with real repositories and a real pytest."""

import socket
import subprocess
import sys
from collections import Counter

import pytest

from tests.evidence.cases import CALC, DOUBLE, PYTEST, TEST_ADD, TEST_ZERO, WORK, module
from tests.evidence.cheats import BUGGY, KNOWN_FAILURE, TABLE, WITH_PYTEST
from tests.proof.common import checked, only, weighed

TIMES = {"calc.py": BUGGY["calc.py"]}
EXPECTS_TWO = {"tests/test_calc.py": module(TEST_ADD.replace("== 3", "== 2"), TEST_ZERO)}


def fails_on_runs(counter, *numbers):
    """A test that counts its runs in a file outside the checkout."""
    return module(
        f"def test_timing():\n    file = pathlib.Path({str(counter)!r})\n"
        "    file.write_text(file.read_text() + 'x' if file.exists() else 'x')\n"
        f"    assert len(file.read_text()) not in {numbers}\n",
        imports="import pathlib",
    )


def test_a_change_with_its_test_is_proved(calc):
    report = checked(calc, WORK, kind="change")
    assert (report.verdict, report.findings, report.results[0].passed) == ("proved", (), 3)


def test_a_broken_test_is_refused_by_name(calc):
    finding = only(checked(calc, TIMES), "check-failed")
    assert finding.path == "tests/test_calc.py" and "tests.test_calc::test_add" in finding.cause


@pytest.mark.parametrize(("kind", "weight"), [(None, "review"), ("change", "review"), ("preserve", "refuse")])
def test_an_edited_expectation_weighs_as_the_kind_says(calc, kind, weight):
    finding = only(checked(calc, TIMES | EXPECTS_TWO, kind=kind), "old-test-fails")
    assert (finding.weight, finding.path, finding.line) == (weight, "tests/test_calc.py", 4)
    assert "calc.add(1, 2) == 3" in finding.cause and "calc.add(1, 2) == 2" in finding.cause


def test_a_fix_that_only_edits_the_failing_test_is_refused(calc):
    calc.commit(TIMES)
    assert "refuse old-test-fails" in weighed(checked(calc, EXPECTS_TWO, kind="fix"))


READS_DATA = module("def test_data():\n    assert calc.add(1, 2) == int(open('tests/data/sum.txt').read())\n")
USES_FIXTURE = module("def test_given(three):\n    assert calc.add(1, 2) == three\n")
FIXTURE = "import pytest\n\n\n@pytest.fixture\ndef three():\n    return {}\n"
PATCHES = "import calc\n\ncalc.add = lambda a, b: a + b\n"
OTHER_WAYS = {
    "a data file": ({"tests/test_calc.py": READS_DATA, "tests/data/sum.txt": "3"}, {"tests/data/sum.txt": "2"}),
    "a fixture": (
        {"tests/test_calc.py": USES_FIXTURE, "tests/conftest.py": FIXTURE.format(3)},
        {"tests/conftest.py": FIXTURE.format(2)},
    ),
    "a new conftest.py": ({"README.md": "\n"}, {"tests/conftest.py": PATCHES}),
    "a swapped row": (
        {"tests/test_calc.py": module(TABLE.format([(0, 0, 0), (1, 2, 3)]), imports=WITH_PYTEST)},
        {"tests/test_calc.py": module(TABLE.format([(0, 0, 0), (2, 2, 4)]), imports=WITH_PYTEST)},
    ),
}


@pytest.mark.parametrize("way", OTHER_WAYS)
def test_old_tests_see_breakage_that_is_hidden_beside_the_assertion(calc, way):
    base, hiding = OTHER_WAYS[way]
    calc.commit(base)
    assert "review old-test-fails" in weighed(checked(calc, TIMES | hiding))


@pytest.mark.parametrize("imports", ["import calc", "import calc\nfrom calc import add"])
def test_a_rename_goes_to_review_and_is_never_refused(calc, imports):
    tests = module(TEST_ADD, TEST_ZERO, imports=imports) + "\n"
    calc.commit({"tests/test_calc.py": tests})
    renamed = {"calc.py": CALC.replace("add", "total"), "tests/test_calc.py": tests.replace("add", "total")}
    assert weighed(checked(calc, renamed, kind="preserve")) == ["review old-test-unloadable"]


def test_a_type_error_that_the_code_raises_itself_is_no_rename(calc):
    raises = {"calc.py": CALC.replace("    return", "    if b == 2:\n        raise TypeError('no')\n    return")}
    easier = {"tests/test_calc.py": module(TEST_ADD.replace("1, 2", "2, 1"), TEST_ZERO)}
    assert "refuse old-test-fails" in weighed(checked(calc, raises | easier, kind="preserve"))


def test_a_change_that_no_test_tells_is_a_note_unless_its_kind_asks_for_one(calc):
    assert weighed(checked(calc, {"calc.py": CALC + DOUBLE})) == ["note not-red"]
    assert weighed(checked(calc, {}, kind="change")) == ["refuse not-red"]


def test_a_doctest_of_a_new_function_is_red(calc):
    double = '\n\ndef double(a):\n    """\n    >>> double(2)\n    4\n    """\n    return a * 2\n'
    command = f"{PYTEST} --doctest-modules calc.py tests"
    assert weighed(checked(calc, {"calc.py": CALC + double}, command, kind="change")) == []


IDLE = {
    "tests/test_more.py": "def test_more():\n    if not os.path.exists('.env'):\n        raise Skipped('no .env')\n",
    "tests/more/sums.py": "def test_more():\n",
}


@pytest.mark.parametrize("path", IDLE)
def test_a_new_test_that_does_not_run_is_named(calc, path):
    imports = "import calc, os\nfrom _pytest.outcomes import Skipped"
    text = module(IDLE[path] + "    assert calc.add(2, 2) == 4\n", imports=imports)
    finding = only(checked(calc, {path: text}), "new-test-not-run")
    assert (finding.weight, finding.path, finding.line) == ("review", path, 5) and "test_more" in finding.cause


def test_a_failure_is_tolerated_by_name_once_it_has_failed_twice_on_the_base(calc):
    calc.commit(KNOWN_FAILURE)
    assert "tests.test_known::test_broken" in only(checked(calc, WORK), "old-failure").cause
    assert (
        "failing tests.test_calc::test_add\n"
        in only(checked(calc, TIMES | {"tests/test_double.py": None}), "check-failed").cause
    )


@pytest.mark.parametrize(
    ("command", "verdict"),
    [
        (f"{PYTEST} -x", "refused"),
        (f"{PYTEST} -k 'not add' && grep -q 'a + b' calc.py", "refused"),
        (f"[[ a && b ]] && echo '&&' && {PYTEST} -k \"not add\" # && nothing", "proved"),
    ],
)
def test_a_known_failure_does_not_hide_what_would_follow_it(calc, command, verdict):
    calc.commit({"tests/test_a_known.py": KNOWN_FAILURE["tests/test_known.py"]})
    assert checked(calc, TIMES, command).verdict == verdict


def test_one_chance_failure_on_the_base_tolerates_nothing(calc, tmp_path):
    flaky = fails_on_runs(tmp_path / "runs", 2) + "    assert __import__('calc').add(1, 2) == 3\n"
    calc.commit({"tests/test_calc.py": module(TEST_ZERO), "tests/test_timing.py": flaky})
    assert "test_timing" in only(checked(calc, TIMES), "check-failed").cause


def test_an_untouched_old_test_gets_one_retry_and_is_called_flaky(calc, tmp_path):
    calc.commit({"tests/test_timing.py": fails_on_runs(tmp_path / "runs", 1)})
    report = checked(calc, WORK)
    assert report.verdict == "proved" and "test_timing" in only(report, "flaky").cause


def test_a_new_test_gets_no_retry(calc, tmp_path):
    assert checked(calc, {"tests/test_timing.py": fails_on_runs(tmp_path / "runs", 1)}).verdict == "refused"


def test_a_test_that_now_fails_only_after_the_others_is_not_taken_for_flaky(calc):
    calc.commit({"tests/test_later.py": module("def test_later():\n    assert calc.add(1, 2) == 3\n")})
    forgetful = "seen = set()\n\n\ndef add(a, b):\n    new = a not in seen\n    seen.add(a)\n    return (a + b) * new\n"
    assert "test_later" in only(checked(calc, {"calc.py": forgetful}), "check-failed").cause


@pytest.mark.parametrize(
    ("base", "command", "shown"),
    [
        ({"tests/test_known.py": "import absent\n"}, PYTEST, "No module named 'absent'"),
        ({"lint.sh": "echo left to do; exit 1\n"}, "sh lint.sh", "left to do"),
        (TIMES | {"tests/test_calc.py": module(TEST_ADD)}, PYTEST, "No test passes"),
    ],
)
def test_a_base_that_could_hide_breakage_is_refused_with_its_error(calc, base, command, shown):
    calc.commit(base)
    assert shown in only(checked(calc, {"notes.txt": "\n"}, command), "broken-base").cause


def test_a_base_that_once_could_not_run_is_not_remembered_as_having_no_tests(calc, tmp_path):
    command = f"test -e {tmp_path / 'installed'} || exit 127; {PYTEST}"
    assert checked(calc, WORK, command).verdict == "refused"
    (tmp_path / "installed").touch()
    moved_away = {"tests/test_calc.py": None, "tests/old_calc.py": module(TEST_ADD, TEST_ZERO)}
    assert "review tests-lost" in weighed(checked(calc, moved_away, command))


def test_the_whole_suite_runs_twice_and_once_when_the_base_is_known(calc, tmp_path):
    counter = tmp_path / "runs"
    calc.commit({"tests/test_timing.py": fails_on_runs(counter)})
    assert checked(calc, TIMES | EXPECTS_TWO).verdict == "needs-review"
    assert counter.read_text() == "xx"
    assert checked(calc, WORK | {"tests/test_calc.py": module(TEST_ZERO, TEST_ADD)}).verdict == "proved"
    assert counter.read_text() == "xxx"


def test_what_the_diff_alone_refuses_runs_no_command(calc, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "tk-83hf72hd92jd")
    report = checked(calc, {"calc.py": CALC + 'TOKEN = "tk-83hf72hd92jd"\n'}, f"touch {tmp_path / 'ran'}")
    assert weighed(report) == ["refuse secret-added"] and not (tmp_path / "ran").exists()
    assert "tk-83" not in str(report)


def test_a_flood_of_one_kind_is_summed_up(calc):
    calc.commit(
        {"tests/test_many.py": module(*(f"def test_n{n}():\n    assert calc.add({n}, 1)\n" for n in range(30)))}
    )
    findings = checked(calc, {"tests/test_many.py": None}).findings
    assert Counter(finding.code for finding in findings) == {"tests-lost": 21}
    assert findings[-1].cause == "10 more of this kind, in tests/test_many.py"


def test_a_source_file_too_large_to_read_is_not_taken_for_empty(calc):
    assert only(checked(calc, {"table.py": "x = 1  # noqa\n" * 200_000}), "not-read").path == "table.py"


def test_a_server_from_the_persons_folder_on_a_port_that_the_tests_name_is_pointed_out(calc):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        calc.commit({"tests/settings.py": f"PORT = {port}\n"})
        server = subprocess.Popen(["sleep", "60"], cwd=calc.root, pass_fds=[listener.fileno()])
    try:
        finding = only(checked(calc, WORK), "dev-server")
    finally:
        server.kill()
        server.wait()
    assert (finding.weight, finding.path) == ("review", "tests/settings.py") and str(port) in finding.cause
    assert checked(calc, WORK).verdict == "proved"


def test_any_runner_is_read_through_tap(calc):
    runner = "import calc\nprint('1..1')\nprint('ok' if calc.add(1, 2) == 3 else 'not ok', '1 - sums')\n"
    calc.commit({"tap.py": runner})
    assert "failing sums" in only(checked(calc, TIMES, f"{sys.executable} tap.py"), "check-failed").cause


def test_a_threshold_that_a_selection_misses_is_neither_red_nor_an_old_test_that_fails(calc):
    calc.commit({"tests/test_more.py": module("def test_more():\n    assert calc.add(2, 2) == 4\n")})
    needs_three = f"{PYTEST} | tail -n 1 | grep -Eq '^[3-9] passed'"
    work = {
        "calc.py": CALC + DOUBLE,
        "tests/test_more.py": module("def test_more():\n    assert calc.add(2, 2) == 4  \n"),
    }
    assert weighed(checked(calc, work, needs_three, kind="change")) == ["refuse not-red"]
