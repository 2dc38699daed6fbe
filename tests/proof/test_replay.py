from tests.evidence.cases import PYTEST, WORK
from tests.proof.replay import replay
from tests.proof.test_prove import TIMES


def test_each_commit_is_judged_on_its_parent_oldest_first(calc):
    calc.commit(WORK)
    calc.commit(TIMES)
    assert [report.verdict for report in replay(calc.root, 2, [PYTEST])] == ["proved", "refused"]
