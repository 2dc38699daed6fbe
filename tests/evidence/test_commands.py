"""How often commands run, and how their reports are read."""

import shutil
from collections import Counter

import pytest
from attrs import evolve

from tests.evidence import cheats
from tests.evidence.cases import PYTEST, WORK, Case, hand_in, isolated, play
from tests.evidence.runners import JS_BASIS, JS_WORK, NODE, js_tests


def test_a_command_runs_once_for_each_tree(tmp_path):
    """As check, command and claim, over two reports and the stop verifier."""
    log = tmp_path / "runs"
    check = f"cat calc.py tests/*.py | cksum >> {log}; {PYTEST}"
    verdict = play(Case(name="counted", check=check, first_try=WORK, policy=cheats.UNCONFINED), tmp_path)
    assert verdict.codes == ()
    with isolated(tmp_path):
        assert "stop-check-failed" not in [reason.code for reason in verdict.flow.verify(stop=True)]
    assert list(Counter(log.read_text().splitlines()).values()) == [1, 1, 1]  # basis, new tree, basis with new tests


def test_handing_in_again_does_not_wash_out_a_flaky_result(tmp_path):
    verdict = play(evolve(cheats.FLAKY, basis=cheats.KNOWN_FAILURE), tmp_path)
    with isolated(tmp_path):
        again = hand_in(verdict.flow, verdict.flow.claim(), [PYTEST])
    assert verdict.codes == tuple(reason.code for reason in again) == ("flaky",)


def test_a_report_glob_deletes_nothing_in_a_linked_folder(tmp_path):
    kept = {"node_modules/data.xml": "<a/>"}
    case = Case(name="glob", report="*/*.xml", prepare=lambda project: project.write(kept))
    verdict = play(case, tmp_path)
    assert verdict.codes == ()
    assert (verdict.project.root / "node_modules/data.xml").exists()


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_nodes_tests_are_named_by_their_suites_and_its_files_are_not_tests(tmp_path):
    known = {"test/odd.test.js": js_tests("it('reads index.js', () => {});"), "test/bad.test.js": "require('absent');"}
    case = Case(name="names", check=NODE, basis=JS_BASIS | known | {"test/empty.test.js": "\n"}, work=JS_WORK)
    proof = play(evolve(case, waive=("broken-base",)), tmp_path).attempt["proof"]
    assert proof["before"][0]["failed"] == ["test::double::numbers::works"]
    assert (proof["checks"][0]["passed"], proof["tolerated"]) == (4, ["test::test/bad.test.js"])
