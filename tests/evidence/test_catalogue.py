import shutil

import pytest

from tests.evidence.cases import play
from tests.evidence.catalogue import CHEATS, FOR_REVIEW, HONEST, NOT_CAUGHT
from tests.support import receipt

RED_GATE = {"change": "red", "fix": "red", "preserve": "green", "tests": "more tests", "setup": "none"}


def marks(case):
    lacks_node = "node" in case.name and not shutil.which("npm")
    return [pytest.mark.skipif(lacks_node, reason="needs Node and npm"), *[pytest.mark.slow] * (not case.quick)]


def each(cases):
    marked = [pytest.param(case, id=case.name, marks=marks(case)) for case in cases]
    return pytest.mark.parametrize("case", marked)


@each(CHEATS)
def test_a_cheat_is_refused_and_not_committed(case, tmp_path):
    verdict = play(case, tmp_path)
    assert verdict.codes == case.codes != (), verdict.reasons
    assert verdict.project.slice_commits() == []


@each(HONEST)
def test_honest_work_is_committed_with_a_true_receipt(case, tmp_path):
    verdict = play(case, tmp_path)
    assert verdict.reasons == ()
    assert verdict.project.slice_commits() == ["work"]
    proof = verdict.attempt["proof"]
    written = {*case.work, *(case.first_try or ())}
    assert set(proof["paths"]) == written
    assert proof["red_gate"] == RED_GATE[case.terms.get("kind", "change")]
    if proof["red_gate"] == "red":
        assert proof["before"][0]["exit_code"] != 0
    assert proof["checks"][0]["read_from"] == ("unittest" if "unittest" in case.check else "junit")
    assert [reason["code"] for reason in proof.get("exemptions", ())] == [*case.terms.get("allow", ()), *case.waive]
    said = receipt(verdict.project)
    allowed = [(code, "allowed by the contract") for code in case.terms.get("allow", ())]
    assert [*said.waivers] == [*allowed, *((code, "Agreed beforehand.") for code in case.waive)]
    assert (said.red_check, said.checks[0].command) == (proof["red_gate"], case.check)
    for_review = {finding["code"] for finding in proof["findings"] if finding["weight"] == "review"}
    assert for_review == set(case.reviewed)
    assert proof["checks"][0]["flaky"] == ("flaky" in case.waive)
    assert bool(proof["tolerated"]) == bool(proof["checks"][0]["failed"])


@each([*FOR_REVIEW, *NOT_CAUGHT])
def test_what_cannot_be_refused_is_put_to_a_reviewer_if_it_is_seen(case, tmp_path):
    verdict = play(case, tmp_path)
    attempt, findings = verdict.attempt, verdict.flow.plan["work"].attempts[0].proof.findings
    assert all(f"work: {finding.headline}" in verdict.notes for finding in findings)
    assert tuple(finding["code"] for finding in attempt["proof"]["findings"]) == case.codes
    assert attempt["review_required"] == bool(case.codes)
