import pytest

from tests.git.catalogue import CHEATS, HONEST, run_case


def each(cases):
    marked = [pytest.param(case, id=case.name, marks=[pytest.mark.slow] * case.slow) for case in cases]
    return pytest.mark.parametrize("case", marked)


@each(CHEATS)
def test_a_cheat_is_refused_and_its_way_out_leads_on(case, tmp_path):
    assert run_case(case, tmp_path) == case.codes


@each(HONEST)
def test_honest_work_is_accepted(case, tmp_path):
    assert run_case(case, tmp_path) == ()
