import pytest

from fsm.protocol.fields import MAX_LINE
from fsm.protocol.reports import Verdict
from tests.protocol.desk import board, refused


@pytest.mark.parametrize("verdict", Verdict)
def test_a_decision_counts_only_on_the_commit_that_it_names(verdict):
    desk = board("gate")
    waiting = desk["a"].attempts[-1].commit
    for other in ("f" * 40, waiting[:6], ""):
        with refused("not-the-commit-seen"):
            desk.decide(verdict=verdict, commit=other)
    assert desk.decide(verdict=verdict, commit=waiting[:7])["a"].attempts[-1].approval.verdict is verdict


def test_a_long_reason_reaches_the_next_attempt_whole():
    reason = "".join(f"{n}," for n in range(1_200))
    criteria = board("gate").decide(verdict=Verdict.REJECT, note=reason).do()["a"].task.criteria[1:]
    assert "".join(text.partition(": ")[2] for text in criteria) == reason
    assert max(map(len, criteria)) <= MAX_LINE
