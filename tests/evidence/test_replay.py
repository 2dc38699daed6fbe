import pytest

from tests.evidence.cases import BASIS, CALC, DOUBLE, PYTEST, TEST_ADD, WORK, module
from tests.evidence.replay import replay


@pytest.mark.slow
def test_commits_of_code_and_tests_are_replayed_newest_first(fsm_project):
    fsm_project.commit(BASIS)
    fsm_project.commit(WORK)
    fsm_project.commit({"README.md": "Not code.\n"})
    fsm_project.commit({"calc.py": f"# Sums\n{CALC}{DOUBLE}", "tests/test_calc.py": module(TEST_ADD)})
    rows = [(row["kind"], list(row["refused"]), row["passed"]) for row in replay(fsm_project.root, PYTEST, 5)]
    assert rows == [("preserve", ["tests-lost"], None), ("change", [], 3)]
