import pytest

from tests.crashes.scenarios import Scenario
from tests.crashes.trial import Trial

QUICK = Scenario("a", policy="judges = 1\nlanes.review_auto = false")


@pytest.fixture
def killed(fsm_project, tmp_path):
    """A run whose controller was killed at a named point."""

    def killed(point, **changes):
        trial = Trial(QUICK._replace(**changes), tmp_path.resolve() / "trial")
        trial.kill_at(point)
        return trial

    return killed


def slow(*cases):
    """More cases of a kind that the default suite already tries."""
    return [pytest.param(*case if isinstance(case, tuple) else (case,), marks=pytest.mark.slow) for case in cases]
